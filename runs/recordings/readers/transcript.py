"""What every reader gives, and how it names the place of an error."""

from collections import Counter
from collections.abc import Generator, Iterable, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from langchain_core.messages import BaseMessage

from ....core.errors import SettingsError
from ..formats import TOO_DEEP, read_tool
from ..recording import Recording

Items = Sequence[tuple[str, Any]]
"""JSON values, each after its place in the file, such as "line 3"."""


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
        recording = Recording(str(self.name or f"run {number}"), self.messages, tools, model)
        recording.repaired.update({f"{what} left out": count for what, count in self.left_out.items()})
        return recording


def numbered(what: str, values: Iterable[Any]) -> Items:
    return [(f"{what} {number}", value) for number, value in enumerate(values, 1)]


@contextmanager
def at(place: str) -> Generator[None]:
    """A reader takes its format's shape for granted. Where a file departs from it, this says where."""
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
