"""The tool by which the inner model asks the outer one for advice. Only here does it know of that model."""

from collections.abc import Callable

from langchain_core.tools import BaseTool, ToolException
from pydantic import BaseModel

from ..context.editing.previews import clip
from ..context.editing.sizes import Frame
from ..core.calling import thread_tool
from ..core.messages import text_of
from ..core.thread import Thread
from ..models import ModelError
from .briefing import as_sent
from .reviewer import PROMPTS, Question, Reviewer, request_for
from .view import quoted

ADVISOR = "ask_advisor"
ROLE = "advisor"


class _Question(BaseModel):
    question: str


def advisor_tool(reviewer: Reviewer, frame: Callable[[], Frame]) -> BaseTool:
    """Make the tool. `frame` is a function, since the frame holds this tool's own schema."""

    async def advise(thread: Thread, asked: _Question) -> str:
        closing = f"The agent asks:\n{quoted(clip(asked.question, 1_000))}"
        question = Question(PROMPTS["advisor"], closing, "full")
        request = await request_for(thread, as_sent(thread, frame()), reviewer.model, question)
        try:
            return text_of(await reviewer.model.ask(thread, ROLE, request, attempts=2))
        except ModelError as error:
            thread.warn(ROLE, str(error))
            raise ToolException("The advisor did not answer. Go on without it.") from error

    description = (
        "Ask a stronger model, which sees your conversation, when you are stuck or before a costly step. "
        f"At most {reviewer.options.max_advice} times."
    )
    return thread_tool(ADVISOR, description, _Question, advise)
