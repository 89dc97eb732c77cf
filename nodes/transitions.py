"""The one table of steps and edges. The graph is wired from it, and the middleware walks it."""

from typing import NamedTuple

from .begin import begin
from .call_review import call_approval, call_review
from .finish import finish
from .harness import END, Step
from .inner import inner
from .intake import take_answer, take_results
from .offloader import offloader
from .reviewer import reviewer
from .summarizer import summarizer
from .verdicts import carry_out


class Node(NamedTuple):
    step: Step
    edges: tuple[str, ...]
    """What the step may return. An edge leads to the node of its name, but for the verdicts."""


# LangGraph draws no label that repeats its target's name, hence "roll_back".
VERDICTS = {
    "pass_through": "summarizer",
    "rewrite_context": "rewrite",
    "rollback": "roll_back",
    "terminate": "finish",
}
# "tools" is the pass. "offloader" is an objection whose edit cannot be made.
_AFTER_CALL_REVIEW = ("tools", "rewrite_context", "rollback", "terminate", "offloader", END)

NODES = {
    "begin": Node(begin, ("offloader", END)),
    "offloader": Node(offloader, ("reviewer", "summarizer", "inner", END)),
    "reviewer": Node(reviewer, (END, *VERDICTS)),
    "summarizer": Node(summarizer, ("inner", END)),
    "inner": Node(inner, ("tools", "call_review", "offloader", END)),
    "call_review": Node(call_review, ("call_approval", *_AFTER_CALL_REVIEW)),
    "call_approval": Node(call_approval, _AFTER_CALL_REVIEW),
    "rewrite": Node(carry_out, ("offloader",)),
    "roll_back": Node(carry_out, ("offloader",)),
    "finish": Node(finish, (END,)),
    # The graph runs the calls here. Another agent has run them by now, and the step takes their results in.
    "tools": Node(take_results, ("offloader",)),
    # Only in another agent, which decides for itself when a turn is the last.
    "answer": Node(take_answer, ("offloader",)),
}


def target(edge: str) -> str:
    return VERDICTS.get(edge, edge)
