"""What the steps need of whatever runs them: our own graph, or another agent."""

from collections.abc import Sequence
from typing import Protocol

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage

from ..core.thread import Thread


class Host(Protocol):
    prefix: str
    """Of our keys in the state."""
    stores_results: bool
    """Whether a call's result may be recorded as the tool gave it, before the host has seen it."""

    async def recover(self, thread: Thread) -> None:
        """Take in what is left of a step that new input has dropped."""

    def answer_calls(self, thread: Thread, results: Sequence[ToolMessage]) -> None:
        """See that calls which will not run get these results."""

    def rollback_point(self, thread: Thread) -> int | None:
        """The turn whose end the running step's checkpoint holds, if that is not marked elsewhere."""
        ...

    async def restore_tool_state(self, thread: Thread, checkpoint: str) -> bool:
        """Take back what tools have written to the state since. False if that cannot be worked out."""
        ...

    async def history(self, thread: Thread) -> Sequence[BaseMessage]:
        """All that was said, whole."""
        ...

    def tell_user(self, thread: Thread, message: AIMessage) -> None:
        """End the output with a message that no model reads."""
