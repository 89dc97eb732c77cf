"""Decides when a checkpoint holds the state whole.

Our large keys are stored as changes, so an invocation begins by reading each checkpoint back to the last
whole copy. More copies make that read shorter, and the database larger.
"""

from langgraph.channels import DeltaChannel

from ..core.channels import fold_items, fold_list, fold_messages
from ..core.internals import save_whole, state_channels, steps_since_snapshot
from ..core.thread import Thread

_OURS = (fold_messages, fold_items, fold_list)
_LONG_THREAD = 40  # messages
_LEAST_STEPS = 100

# Bytes
_FOR_EACH_STEP = 1_500  # what the copies may add to the database
_RECORD, _TOKEN = 150, 4


def copy_state_if_due(thread: Thread) -> None:
    """Have the running step's checkpoint hold our keys whole, all together so that one read finds them."""
    channels = state_channels(thread.config)
    own = [key for key, one in channels.items() if isinstance(one, DeltaChannel) and one.reducer in _OURS]
    behind = steps_since_snapshot(thread.config, own)
    if thread.caller.as_node or not isinstance(channels.get("messages"), DeltaChannel):
        # Each invocation stores all messages anyway, and a read would decode them for each that it passes.
        is_due = len(thread.state["messages"]) >= _LONG_THREAD
    else:
        steps, records = max(behind.values(), default=0), sum(len(channels[key].get()) for key in behind)
        is_due = steps >= _LEAST_STEPS and steps * _FOR_EACH_STEP >= records * _RECORD + _text_bytes(thread)
    if is_due:
        save_whole(thread.config, behind)


def _text_bytes(thread: Thread) -> int:
    stashed = sum(len(item["text"]) + len(str(item.get("media", ""))) for item in thread.stash.values())
    return thread.ledger.last_request[0] * _TOKEN + stashed
