"""The task format: a folder with task.yaml, workspace/ and, optionally, verify/."""

import json
import logging
import os
import re
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NotRequired, TypedDict

from ..core.config.documents import Document
from ..core.config.problems import suggestion
from ..core.config.values import word
from ..core.errors import SculptError, SettingsError
from ..tools import Sandbox, run_command
from .copies import end_of, lay_over, links_out, remove
from .task_file import TaskFile, read_task_file
from .verification import Verification, outcome, verify

_SHIPPED = Path(__file__).with_name("shipped")
_TRANSCRIPT = "transcript.json"


class TranscriptItem(TypedDict):
    """A user's message, an answer that the user got, or a call with its result."""

    role: Literal["user", "assistant", "tool"]
    content: str
    name: NotRequired[str]
    args: NotRequired[dict[str, Any]]
    failed: NotRequired[bool]
    """The tool gave an error, or the call was kept from running."""
    rolled_back: NotRequired[bool]


@dataclass(frozen=True)
class Task:
    name: str
    folder: Path
    prompt: str
    verify_command: str
    setup_command: str | None
    timeout: float
    messages: tuple[str, ...] = ()
    """In a chat: what the user says, in order. The first is `prompt` too."""
    workspace_tools: bool = True

    def prepare(self, destination: Path, sandbox: Sandbox) -> None:
        """Make a fresh workspace in a new or empty folder. If that fails, the folder is removed."""
        source, destination = self.folder / "workspace", destination.resolve()
        if destination.is_relative_to(source):
            raise SettingsError(f"{destination} is inside the task's own workspace. Choose a folder outside.")
        if destination.exists() and (not destination.is_dir() or any(destination.iterdir())):
            raise SettingsError(f"{destination} is not an empty folder. Choose a new one for the workspace.")
        try:
            destination.mkdir(parents=True, exist_ok=True)
            if source.is_dir():
                lay_over(source, destination)
            self._set_up(destination, sandbox)
        except BaseException as error:
            remove(destination)
            if isinstance(error, OSError):
                raise SculptError(f"The workspace of {self.name} could not be copied: {error}") from error
            raise

    def verify(
        self, workspace: Path, sandbox: Sandbox, transcript: Sequence[TranscriptItem] = ()
    ) -> Verification:
        """Run the task's verifier. For a chat, it gets the `transcript` as one more file of verify/."""
        own = self.folder / "verify"
        if not self.messages:
            return self._verify(workspace, sandbox, own)
        with tempfile.TemporaryDirectory(prefix="sculpt-chat-") as temporary:
            if own.is_dir():
                lay_over(own, Path(temporary))
            Path(temporary, _TRANSCRIPT).write_text(json.dumps(list(transcript), indent=1))
            return self._verify(workspace, sandbox, Path(temporary))

    def _verify(self, workspace: Path, sandbox: Sandbox, overlay: Path) -> Verification:
        return verify(
            self.verify_command,
            workspace,
            sandbox,
            self.timeout,
            overlay if overlay.is_dir() else None,
            prepare=lambda folder: self.prepare(folder, sandbox),
        )

    def _set_up(self, workspace: Path, sandbox: Sandbox) -> None:
        if self.setup_command is None:
            return
        done = run_command(self.setup_command, workspace, sandbox, self.timeout)
        if done.exit_code != 0:
            fix = "Raise `timeout`." if done.exit_code is None else "Correct the command."
            ending = outcome(done, self.timeout)[-2000:]
            raise SettingsError(f"{self.folder / 'task.yaml'}: setup failed. {fix}\n{ending}")


def shipped_tasks() -> list[str]:
    return sorted(file.parent.name for file in _SHIPPED.glob("*/task.yaml"))


def load_task(name_or_folder: str | Path) -> Task:
    """Load a shipped task by its name, or the task in a folder. A `Path` is always a folder."""
    folder = _find(name_or_folder)
    _check_links(folder)
    document = Document.read(folder / "task.yaml")
    spec = read_task_file(document)
    _check_layout(document, spec)
    prompt, chat = spec.prompt or spec.messages[0], tuple(spec.messages)
    return Task(
        folder.name, folder, prompt, spec.verify, spec.setup, spec.timeout, chat, spec.workspace_tools
    )


def _find(given: str | Path) -> Path:
    folder = end_of(Path(os.path.expanduser(given)))
    if isinstance(given, str) and (name := word(given).replace("_", "-")) in shipped_tasks():
        if (folder / "task.yaml").exists() and folder != end_of(_SHIPPED / name):
            logging.getLogger(__name__).warning("Using the shipped %s. For your own, write ./%s", name, given)
        return end_of(_SHIPPED / name)
    if Path(given).name == "task.yaml" and os.path.isfile(folder):
        return end_of(Path(given).expanduser().parent)
    if not os.path.exists(folder):
        hint = suggestion(Path(given).name, shipped_tasks())
        raise SettingsError(f"{str(given)!r} is neither a folder nor a shipped task. {hint}")
    if not os.path.lexists(folder / "task.yaml"):
        if (folder / "task.yml").exists():
            raise SettingsError(f"{folder / 'task.yml'}: rename this file to task.yaml.")
        raise SettingsError(
            f"{given} is not a task: name a folder that has a task.yaml, with prompt and verify."
        )
    return folder


def _check_links(folder: Path) -> None:
    """Refuse links that lead out of the task, by which a stranger's task could read the user's files."""
    for part in (folder / name for name in ("task.yaml", "demo.yaml", "workspace", "verify")):
        if links := [part] if part.is_symlink() else links_out(part):
            raise SettingsError(
                f"{links[0]} is a link that leads out of {part.name}. Put a copy of its target in its place."
            )


def _check_layout(document: Document, spec: TaskFile) -> None:
    """Catch files in the wrong place now, before a run is paid for."""
    folder = document.path.parent
    beside = {
        entry.name: entry for entry in sorted(folder.iterdir()) if entry.name not in ("workspace", "verify")
    }
    others = [name for name, entry in beside.items() if entry.is_dir() and name[0] not in "._"]
    if others and not (folder / "workspace").is_dir():
        raise SettingsError(
            f"{folder} has {others[0]}/ but no workspace/. Put the agent's starting files in workspace/."
        )
    for key, command, home in (("setup", spec.setup, "workspace"), ("verify", spec.verify, "verify")):
        for name in re.findall(r"[\w.-]+\.(?:py|sh|[cm]?js|ts|rb)\b", command or ""):
            if name in beside and not any((folder / place / name).exists() for place in ("workspace", home)):
                raise document.error([key], f"the command cannot see {name}. Move that file into {home}/.")
    for place in ("workspace", "verify") if spec.messages else ():
        if (taken := folder / place / _TRANSCRIPT).exists():
            raise SettingsError(f"{taken} would be replaced by the chat's transcript. Rename this file.")
    for name in re.findall(r"(?<![\w/.-])(?:\./)?verify/([\w./-]+)", spec.verify):
        if (folder / "verify" / name).exists() and not (folder / "verify" / "verify").exists():
            raise document.error(
                ["verify"], f"what is in verify/ lands in the workspace itself. Write {name}."
            )
