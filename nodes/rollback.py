"""Takes the context and the files back to an earlier turn.

It rolls forward: the old context is read from the checkpointer and written as a new update. To resume from
the old checkpoint would rewind the spend, the turn count and the reviewer's notes too.
"""

from collections.abc import Sequence

from ..checkpoints import Restored
from ..checkpoints.past import context_at, current_checkpoint
from ..context import Draft
from ..context.editing.edits import commit_edit
from ..context.editing.groups import groups, paired
from ..core.io import off_loop
from ..core.messages import from_user, note, tag_of, text_of
from ..core.thread import Thread
from ..review import Verdict
from ..review.evidence import ABANDONED
from ..review.verdict import Unusable
from .harness import Harness

_NAMED = 40
_STATE_LEFT = (
    "State that tools keep, such as a todo list, may differ from what is shown: its history is gone."
)


def mark_rollback_point(thread: Thread, harness: Harness) -> None:
    """Record the state before this step as the end of the live branch's latest turn."""
    if (turn := harness.host.rollback_point(thread)) is None:
        return
    files = thread.ledger.files
    if (checkpoint := current_checkpoint(thread)) and (files or not harness.workspace):
        thread.turns.record_rollback_point(turn, checkpoint, thread.ledger.trimmed, files)
    else:
        thread.turns.drop_rollback_point(turn)  # it may lack what the user has said since


async def draft_rollback(draft: Draft, verdict: Verdict) -> None:
    """The context as it would be. Nothing is changed yet."""
    thread, now = draft.thread, draft.messages
    checkpoint = None if verdict.turn is None else thread.turns[verdict.turn].get("checkpoint")
    past = await context_at(thread, checkpoint) if checkpoint else None
    if past is None:
        raise Unusable(f"The checkpoint of turn {verdict.turn} cannot be read whole. Was it pruned?")
    pins = {m.id: m for group in groups(now) if any(tag_of(m).get("pinned") for m in group) for m in group}
    said = {m.id: m for m in now if from_user(m) and "form" not in tag_of(m)}  # the user may have edited one
    restored = [pins.pop(message.id, said.get(message.id, message)) for message in paired(past)]
    lesson = [note("notice", verdict.note, thread.ledger.turn + 1)] if verdict.note else []
    draft.become([*restored, *pins.values(), *lesson])
    kept = {message.id for message in draft.messages}
    if abandoned := [message for message in now if message.id not in kept]:
        draft.keep_all(abandoned, ABANDONED)


async def roll_back(draft: Draft, harness: Harness, verdict: Verdict, force: bool) -> None:
    thread, ledger, target = draft.thread, draft.thread.ledger, verdict.turn or 0
    mark_rollback_point(thread, harness)  # so that this too can be undone
    workspace, point = harness.workspace, thread.turns[target]
    snapshot = (force and point.get("forced_files")) or point.get("files")
    state_restored = await harness.host.restore_tool_state(thread, point.get("checkpoint", ""))
    files = Restored([], [])
    if workspace and snapshot:
        files = await off_loop(lambda: workspace.snapshots(thread).restore(snapshot, force))
        await harness.snapshot(thread, by_agent=True)
        if files.left:
            thread.turns.record_partial_restore(target, snapshot)

    lasting = ("unknown",) if workspace and snapshot else ("unknown", "workspace")
    # Every later turn is abandoned, those of earlier attempts too, unless the restored context names them.
    abandoned = sorted(turn for turn in thread.turns if turn > target)
    effects = [effect for turn in abandoned for effect in thread.turns[turn].get("deeds", [])]
    told = "\n".join(
        text_of(message) for message in draft.messages if tag_of(message).get("note") == "notice"
    )
    lines = _listed(
        "These calls were made in an attempt that is no longer shown, and their effects may remain:",
        [effect["call"] for effect in effects if effect["effects"] in lasting and effect["call"] not in told],
    )
    lines += _listed("These files may differ from what you saw above:", files.left)
    if not state_restored:
        thread.warn("rollback", _STATE_LEFT)
        lines.append(_STATE_LEFT)
    if lines:
        draft.become([*draft.messages, note("notice", "\n".join(lines), ledger.turn + 1)])
    ledger.return_to(target)
    await commit_edit(draft, "rollback", "verdict", (files.restored, files.left))


def _listed(title: str, items: Sequence[str]) -> list[str]:
    distinct = list(dict.fromkeys(items))
    more = [f"and {len(distinct) - _NAMED} earlier ones"] if len(distinct) > _NAMED else []
    return [title, *distinct[-_NAMED:], *more] if distinct else []
