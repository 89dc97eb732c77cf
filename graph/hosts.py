"""The two hosts of the steps."""

from collections.abc import Sequence

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage

from ..checkpoints.past import at_checkpoint
from ..checkpoints.tool_state import restore_tool_state
from ..checkpoints.writes import stored_past
from ..core.internals import checkpointer_in, shared_by_tasks, stream_message
from ..core.messages import is_fallback, tag_of, tagged
from ..core.state import State
from ..core.thread import HOSTED, Thread
from ..nodes.call_review import drop_waiting_calls
from ..nodes.dropped import recover_dropped
from ..nodes.tools import announce_result
from .history import first_versions


class OwnGraph:
    """The sculptor's own graph, whose `messages` are the context."""

    prefix, stores_results = "", True

    async def recover(self, thread: Thread) -> None:
        thread.messages += await recover_dropped(thread, thread.messages)
        drop_waiting_calls(thread, self)

    def answer_calls(self, thread: Thread, results: Sequence[ToolMessage]) -> None:
        for result in results:
            thread.messages.append(result := tagged(result, turn=thread.ledger.turn))
            announce_result(thread, result.name or "", result)

    def rollback_point(self, thread: Thread) -> int | None:
        return thread.ledger.head

    async def restore_tool_state(self, thread: Thread, checkpoint: str) -> bool:
        return await restore_tool_state(
            thread, checkpoint, State.__annotations__.keys() - {"state"}, rewinds=True
        )

    async def history(self, thread: Thread) -> Sequence[BaseMessage]:
        """Read from the checkpointer once in an invocation, and only if the context has lost something."""
        shared, saver = shared_by_tasks(thread.config), checkpointer_in(thread.config)
        if "history" not in shared:
            has_lost = thread.ledger.edited or any("form" in tag_of(message) for message in thread.messages)
            past = await stored_past(saver, at_checkpoint(thread, None)) if saver and has_lost else None
            shared["history"] = first_versions(past.messages) if past else {}
        for message in thread.messages:
            if "note" not in tag_of(message):
                shared["history"].setdefault(message.id, message)
        return [message for message in shared["history"].values() if not is_fallback(message)]

    def tell_user(self, thread: Thread, message: AIMessage) -> None:
        thread.messages.append(message)
        stream_message(message)


class OtherAgent:
    """Another agent. It keeps its own `messages` whole, runs the calls, and may redact their results."""

    prefix, stores_results = HOSTED, False

    async def recover(self, thread: Thread) -> None:
        """Do nothing: `before_agent` gave the results to the host's messages."""

    def answer_calls(self, thread: Thread, results: Sequence[ToolMessage]) -> None:
        """Do nothing: each call was answered where it would have run."""

    def rollback_point(self, thread: Thread) -> int | None:
        """None, since a turn joins the context only in the next model step, and is marked after that."""
        return None

    async def restore_tool_state(self, thread: Thread, checkpoint: str) -> bool:
        return await restore_tool_state(
            thread, checkpoint, {"messages", "structured_response"}, marked_late=True
        )

    async def history(self, thread: Thread) -> Sequence[BaseMessage]:
        return [message for message in thread.state["messages"] if not is_fallback(message)]

    def tell_user(self, thread: Thread, message: AIMessage) -> None:
        thread.writes["messages"] = [*thread.writes.get("messages", []), message]
        if thread.state.get("structured_response") is not None:
            thread.writes["structured_response"] = None
