"""What every reader gives, and how it names the place of an error."""

import re
from collections import Counter
from collections.abc import Generator, Iterable, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from langchain_core.messages import BaseMessage, HumanMessage, SystemMessage

from ....core.errors import SettingsError
from ....core.messages import text_of
from ..formats import TOO_DEEP, Compaction, read_tool
from ..recording import Recording
from .cline import with_results

Items = Sequence[tuple[str, Any]]
"""JSON values, each after its place in the file, such as "line 3"."""

# Codex, Gemini CLI and Claude Code send these in the user's role. Left there, one would count as the task.
_SET_UP = re.compile(
    r"(?s)<(skill|turn_aborted|user_shell_command|subagent_notification|session_context"
    r"|local-command-\w+)>.*</\1>|This is the Gemini CLI\. We are.*"
    r"|(<environment_context>|<user_instructions>|# AGENTS\.md instructions).*"
    r"|<command-name>/(clear|model)<.*>|Here is the user's editor context.*|Caveat: The messages below[^\n]*"
)


@dataclass
class Transcript:
    """One run. The name, the model and the tools are as the log has them, and may be anything."""

    name: object = None
    model: object = None
    tools: object = None
    messages: list[BaseMessage] = field(default_factory=list[BaseMessage])
    left_out: Counter[str] = field(default_factory=Counter[str])

    def recording(self, number: int) -> Recording:
        tools = list(filter(None, map(read_tool, self.tools))) if isinstance(self.tools, list) else []
        model = self.model if isinstance(self.model, str) else None
        name = f"run {number}" if self.name in (None, "") else str(self.name)
        recording = Recording(name, _in_their_roles(self.messages), tools, model)
        recording.repaired.update({f"{what} left out": count for what, count in self.left_out.items()})
        return recording


def is_set_up(message: BaseMessage) -> bool:
    return isinstance(message, HumanMessage) and bool(_SET_UP.fullmatch(text_of(message).strip()))


def _in_their_roles(messages: list[BaseMessage]) -> list[BaseMessage]:
    found = with_results([SystemMessage(m.content) if is_set_up(m) else m for m in messages])
    return [Compaction.to(_in_their_roles(m.kept)) if isinstance(m, Compaction) else m for m in found]


def numbered(what: str, values: Iterable[Any]) -> Items:
    return [(f"{what} {number}", value) for number, value in enumerate(values, 1)]


@contextmanager
def at(place: str) -> Generator[None]:
    """Turn an error from a file with the wrong shape into a message that names the place."""
    try:
        yield
    except SettingsError as error:
        raise SettingsError(f"{place}, {error}") from None
    except RecursionError:
        raise SettingsError(f"{place}: {TOO_DEEP}") from None
    except ValueError as error:
        raise SettingsError(f"{place}: {error}.") from None
    except KeyError as error:
        raise SettingsError(f"{place}: {error} is missing. Add it, or remove the entry.") from None
    except (TypeError, AttributeError, IndexError):
        raise SettingsError(f"{place}: a value has the wrong type. Fix it, or remove the entry.") from None
