"""A verdict's right step, which takes the place of the agent's latest reply."""

from langchain_core.messages import AIMessage, ToolCall
from pydantic import BaseModel

from ..context import Draft
from ..context.editing.groups import groups
from ..context.policy.imitation import imitation
from ..core.messages import call_text, new_id, turn_of, whole_reply
from ..core.secrets import REDACTED
from ..core.thread import Thread
from ..review import Block, Verdict
from ..review.evidence import ABANDONED
from ..review.gate.checks import apply_rules
from ..review.verdict import Unusable
from ..tools.arguments import problem_with
from .gate import supervisors
from .harness import Harness


class Correction(BaseModel):
    """A verdict's step, which waits in the ledger for the next turn."""

    verdict: Verdict
    vouched: bool
    """Its calls count as passed by the agent's own reviewer."""


def step_of(verdict: Verdict) -> AIMessage:
    calls = [
        ToolCall(name=call.name, args=call.args, id=f"call_{new_id()[:20]}") for call in verdict.calls or []
    ]
    return AIMessage((verdict.reply or "").strip(), tool_calls=calls, id=new_id())


async def check_correction(thread: Thread, harness: Harness, verdict: Verdict, by_model: bool) -> None:
    """Raises `Unusable` unless the agent itself could have taken that step."""
    review, step = harness.review, step_of(verdict)
    if review and by_model and "rewrite_context" not in review.verdicts:
        raise Unusable("rewrite_context is turned off.")
    if review and by_model and thread.ledger.used.edits >= review.max_edits:
        raise Unusable("The edits of this run are used up.")
    form = harness.answer_format
    if not step.tool_calls and harness.structured and not (form and form.answer_in([step]) is not None):
        raise Unusable("The answer must have the response format.")
    if not step.tool_calls and imitation(step.text, harness.tools):
        raise Unusable("The reply is a call written as text.")
    offered = {tool.get("function", tool).get("name") for tool in harness.evidence(thread).frame.tools}
    for call in step.tool_calls:
        if call["name"] not in offered or call["name"] not in harness.tools:
            raise Unusable(f"The agent has no tool {call['name'][:64]!r}.")
        if REDACTED in call_text(call):
            raise Unusable(f"The call of {call['name']} holds a secret.")
        if problem := problem_with(harness.tools[call["name"]], call["args"]):
            raise Unusable(f"The arguments for {call['name']} are not valid: {problem}")
        said = await apply_rules(call, supervisors(thread, harness))
        if said and isinstance(said.decision, Block):
            raise Unusable(f"The rule {said.rule} blocks the call of {call['name']}.")


def remove_reply(draft: Draft) -> None:
    """Take the latest reply out, with no trace for the agent. One whose calls had effects stays."""
    reply = whole_reply(draft.messages)
    if not reply or draft.thread.turns[turn_of(reply[0])].get("deeds"):
        return
    gone = [message for group in groups(draft.messages) if group[0] in reply for message in group]
    draft.keep_all(gone, ABANDONED)
    draft.change({message.id: [] for message in gone})
