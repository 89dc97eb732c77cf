"""The entries that a run's log holds besides the graph's events. All are plain JSON."""

from typing import Any, Literal, NotRequired

from typing_extensions import TypedDict

from ..core.events import Event, Status

FORMAT = 1
"""The version of a run's folder and log. It rises when an older reader would misread them."""

RunStatus = Status | Literal["interrupted", "error", "waiting", "rewound"]
ENDINGS = ("done", "success", "failure", "unachievable", "blocked", "rejected", "incomplete")
"""The statuses with which the work on a user's message is over. In a chat, the next message follows."""


class Written(TypedDict):
    """Settings as the user wrote them, from which a run is resumed."""

    data: dict[str, Any]
    file: str | None
    folder: str
    """What their relative paths and imports start from."""
    withheld: list[str]
    """The settings from which a key or a password was left out."""


class Opening(TypedDict):
    """What a process records when it starts or resumes a run."""

    written: Written
    settings: dict[str, Any]
    """The validated settings, with every default."""
    tools: list[dict[str, Any]]
    """The schemas that go with each of the inner model's requests."""
    versions: dict[str, str]


class Branch(TypedDict):
    """Where `--branch` commits, and the repository's state when the run began."""

    name: str
    repository: str
    base: str
    uncommitted: list[str]


class Start(Opening):
    """The first line of a log: what the run is to do, and where."""

    type: Literal["start"]
    format: int
    id: str
    task: str | None
    prompt: str
    verify: str | None
    workspace: str | None
    """A path from the run's folder: `workspace`, or an absolute one for a run in place."""
    copied_from: str | None
    branch: NotRequired[Branch | None]
    scripted: bool
    """The models play a script, and show nothing of a real model's quality."""
    labels: dict[str, str | int]


class Resume(Opening):
    """Another process opened the run, to continue or to rewind it."""

    type: Literal["resume"]
    message: str | None
    verify: NotRequired[str]
    """A command that replaces the run's check."""
    unsaved: list[str]
    """The steps that had begun and were not saved."""


class Said(TypedDict):
    """A user's message: in a chat task, and in the log that is made from a thread's checkpoints."""

    type: Literal["user"]
    turn: int
    message: str
    number: NotRequired[int]
    """Its place among a chat task's messages, from 1."""


class Ready(TypedDict):
    """The workspace is prepared."""

    type: Literal["ready"]
    snapshot: str | None
    """What `changes.patch` starts from."""


class Verified(TypedDict):
    type: Literal["verification"]
    turn: int
    passed: bool
    output: str
    exit_code: NotRequired[int | None]
    """None if the command timed out, or did not decide the result."""


class Stop(TypedDict):
    """The process stopped working on the run. One that was killed writes no such entry."""

    type: Literal["stop"]
    status: RunStatus
    files_changed: list[str]
    branch: NotRequired[str | None]
    """The branch that holds those changes."""
    error: str | None
    traceback: str | None
    """Only for an unexpected error."""
    questions: NotRequired[list[Any]]
    """With the status `waiting`: the value of each interrupt that has no answer yet."""
    overflowed: NotRequired[bool]
    """The error is that the context outgrew the window, which no second try would fix."""


Entry = Event | Start | Resume | Said | Ready | Verified | Stop
