"""Works out what the state that tools write, such as a todo list, would be without an attempt's calls.

The checkpointer's history tells who wrote each key. Other writes to it, such as a person's, are made again.
"""

from collections.abc import Collection, Mapping
from itertools import pairwise
from typing import Any, NamedTuple

from langgraph.channels import BaseChannel, BinaryOperatorAggregate, DeltaChannel, LastValue
from langgraph.checkpoint.base import CheckpointTuple
from langgraph.types import Overwrite

from ..core.internals import NO_TASK, checkpointer_in, runs_tools, state_channels
from ..core.io import either, sleep
from ..core.thread import HOSTED, Thread
from .past import WAITS, at_checkpoint, current_checkpoint, state_at

_REDUCING = (BinaryOperatorAggregate, DeltaChannel)


class _Write(NamedTuple):
    key: str
    value: Any
    by_tool: bool


async def restore_tool_state(
    thread: Thread, checkpoint: str, ours: Collection[str], marked_late: bool = False, rewinds: bool = False
) -> bool:
    """Add the writes that take it back to a turn's checkpoint. False if the history cannot be read.

    The keys in `ours` stay. With `marked_late`, that checkpoint follows the next turn's calls. With
    `rewinds`, an earlier rollback is undone too.
    """
    channels = {
        key: channel
        for key, channel in state_channels(thread.config).items()
        if isinstance(channel, (LastValue, *_REDUCING)) and not (key in ours or key.startswith(HOSTED))
    }
    if not channels:
        return True
    if not (history := await _history(thread, checkpoint, marked_late)):
        return False
    writes = _writes(thread, history, channels, rewinds)
    changed = {write.key: channels[write.key] for write in writes if write.by_tool}
    past = await state_at(thread, history[0].checkpoint["id"], changed) if changed else {}
    for key, channel in changed.items():
        replay = channel.from_checkpoint(past[key] if key in past else _empty(channel))
        for write in writes:
            if write.key == key and not write.by_tool:
                replay.update([write.value])
        thread.writes[key] = Overwrite(replay.get()) if isinstance(channel, _REDUCING) else replay.get()
        thread.state = {
            **thread.state,
            key: replay.get(),
        }  # in the middleware, this step goes on to the model
    return True


async def _history(thread: Thread, checkpoint: str, marked_late: bool) -> list[CheckpointTuple]:
    """The checkpoints from the end of the turn to now."""
    saver = checkpointer_in(thread.config)
    assert saver, "the turn's context was read from it"

    async def read(id: str | None) -> CheckpointTuple | None:
        for wait in WAITS:
            if saved := await either(saver.get_tuple, saver.aget_tuple, at_checkpoint(thread, id)):
                return saved
            await sleep(wait)
        return None

    history: list[CheckpointTuple] = []
    saved, reached = await read(current_checkpoint(thread)), False
    while saved:
        # The middleware marks a turn only after the next one's calls, so it goes on to that one's reply.
        if (
            reached
            and not runs_tools(saved.checkpoint)
            and any(w[1] == "sculpt_turns" for w in saved.pending_writes or ())
        ):
            break
        history.append(saved)
        reached = reached or saved.checkpoint["id"] == checkpoint
        if not saved.parent_config or (reached and not marked_late):
            break
        saved = await read(saved.parent_config.get("configurable", {})["checkpoint_id"])
    return history[::-1] if reached else []


def _writes(
    thread: Thread, history: list[CheckpointTuple], channels: Mapping[str, object], rewinds: bool
) -> list[_Write]:
    found: list[_Write] = []
    for saved, following in pairwise(history):
        if (source := following.metadata.get("source")) == "input":  # it drops a step that was cut short
            continue
        writes, tools = saved.pending_writes or [], source == "loop" and runs_tools(saved.checkpoint)
        steps = {task for task, key, _ in writes if key == f"{thread.prefix}ledger"}
        for task, key, value in writes:
            if key in channels:
                replaces = isinstance(value, Overwrite) or not isinstance(channels[key], _REDUCING)
                if tools or task not in steps or not replaces:
                    found.append(_Write(key, value, tools and task != NO_TASK))
                elif rewinds:
                    found.append(_Write(key, value, True))
    return found


def _empty(channel: BaseChannel[Any, Any, Any]) -> Any:
    """The value that stands for no value, since LangGraph cannot unset a key."""
    value = channel.get() if channel.is_available() else None
    return type(value)() if type(value) in (list, dict, set, tuple, str, int, float, bool) else None
