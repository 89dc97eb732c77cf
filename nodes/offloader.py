"""Takes in a turn's results, runs the strategies that cost nothing, and picks what comes next."""

from ..context.pictures import stash_old_pictures
from ..core.io import off_loop
from ..core.messages import note
from ..core.thread import Thread
from ..review.evidence import checked_answer
from ..review.schedule import trigger
from ..tools.instructions import new_instructions
from .harness import END, Harness
from .intake import take_in


async def offloader(thread: Thread, harness: Harness) -> str:
    ledger = thread.ledger
    await take_in(thread, harness)
    if thread.status:
        return END
    await _add_instructions(thread, harness)
    manager = None if ledger.answered else harness.manager
    paused_at = None
    if manager:
        await stash_old_pictures(draft := await harness.draft(thread))
        paused_at = await manager.run(draft, may_pay=False)
    ledger.hand_over(paused_at)
    if harness.review and trigger(thread, harness.review):
        check = await checked_answer(thread)
        observes = harness.reviewer and not harness.review.verdicts
        if not check or check.passed or observes:
            return "reviewer"
        thread.messages.append(note("notice", check.text, ledger.turn + 1))
        ledger.record_answer(False)
        await harness.snapshot(thread, by_agent=False)
    if ledger.answered:
        return END
    return "inner" if ledger.strategy is None else "summarizer"


async def _add_instructions(thread: Thread, harness: Harness) -> None:
    workspace, ledger = harness.workspace, thread.ledger
    if (
        workspace
        and harness.reads_instructions
        and thread.messages[-1].type == "tool"
        and not ledger.answered
    ):
        texts = await off_loop(
            lambda: new_instructions(workspace.folder(thread), thread.messages, ledger.window)
        )
        thread.messages += [note("notice", text, ledger.turn + 1) for text in texts]
