"""The one table of steps and edges. The graph is wired from it, and the middleware walks it."""

from typing import NamedTuple

from .begin import begin
from .call_review import call_approval, call_decision, call_review
from .finish import finish
from .harness import END, Step
from .inner import inner
from .intake import take_results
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

NODES = {
    "begin": Node(begin, ("offloader", END)),
    "offloader": Node(offloader, ("reviewer", "summarizer", "inner", END)),
    "reviewer": Node(reviewer, (END, *VERDICTS)),
    "summarizer": Node(summarizer, ("inner", END)),
    "inner": Node(inner, ("tools", "call_review", "offloader", END)),
    "call_review": Node(call_review, ("tools", "call_approval", "call_decision")),
    "call_approval": Node(call_approval, ("call_decision",)),
    # "tools" is the pass, and "offloader" a block with no edit.
    "call_decision": Node(
        call_decision, ("tools", "rewrite_context", "rollback", "terminate", "offloader", END)
    ),
    "rewrite": Node(carry_out, ("offloader",)),
    "roll_back": Node(carry_out, ("offloader",)),
    "finish": Node(finish, (END,)),
    # The graph runs the calls here. Another agent has run them by now, and the step takes their results in.
    "tools": Node(take_results, ("offloader",)),
}


def target(edge: str) -> str:
    return VERDICTS.get(edge, edge)
