"""The script by which `sculpt demo` plays a task with no real model."""

from typing import Any, Literal

from pydantic import Field, model_validator

from ..core.config.documents import Document
from ..core.config.values import Options
from ..review import Verdict
from .task import Task


class DemoCall(Options):
    """A scripted tool call, written as `- bash: {command: ls}`."""

    name: Literal["bash", "read_file", "write_file", "edit_file", "retrieve_context"]
    args: dict[str, Any]

    @model_validator(mode="before")
    @classmethod
    def _from_one_key(cls, value: Any) -> Any:
        if isinstance(value, dict) and len(value) == 1:
            [(name, args)] = value.items()
            return {"name": name, "args": args}
        return value


class DemoTurn(Options):
    say: str = ""
    calls: tuple[DemoCall, ...] = ()
    """With none, the turn is a final answer."""
    verdict: Verdict | None = None
    """What the reviewer says after this turn. None is `pass_through`."""


class Demo(Options):
    turns: list[DemoTurn] = Field(min_length=1)
    """Turn 1 comes first. After a rollback or a rewrite the script goes on, as the numbering does."""
    settings: dict[str, Any] = Field(default_factory=dict)
    """Keywords for `create_sculptor`."""


def load_demo(task: Task) -> Demo:
    return Document.read(task.folder / "demo.yaml").validate(Demo)
