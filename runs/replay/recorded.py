"""Models and tools that only repeat a recording. Neither can reach a network or run anything."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from genai_prices import Usage, calc_price
from langchain_core.callbacks import CallbackManagerForLLMRun
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage, ToolMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.runnables import Runnable
from langchain_core.tools import BaseTool

from ...core.internals import profiles_in
from ...models.providers import PROVIDERS, profile_window, split_name
from ..recordings import Recording


class RecordedModel(BaseChatModel):
    """Has a real model's name, and so its price. `answer` gets the role, the messages and the tools."""

    model_name: str
    base_url: str | None = None
    """Tells a reseller's prices from the maker's."""
    max_tokens: int | None = None
    answer: Callable[[Any, list[BaseMessage], Sequence[dict[str, Any]]], AIMessage] | None = None

    @property
    def _llm_type(self) -> str:
        return "replay"

    def bind_tools(self, tools: Sequence[Any], **options: Any) -> Runnable[Any, AIMessage]:
        return self.bind(tools=tools)

    def _generate(
        self,
        messages: list[BaseMessage],
        stop: list[str] | None = None,
        run_manager: CallbackManagerForLLMRun | None = None,
        **options: Any,
    ) -> ChatResult:
        assert self.answer, "this one is only for its price"
        role = run_manager.metadata.get("sculpt_role") if run_manager else None
        reply = self.answer(role, messages, options.get("tools", []))
        return ChatResult(generations=[ChatGeneration(message=reply)])


def known_window(name: str) -> int | None:
    """Look up a model's window in its client's table or, if that is not installed, in the price table."""
    provider, model = split_name(name)
    with suppress(LookupError, AttributeError):
        try:
            profile: Any = profiles_in(PROVIDERS[provider].module)[model]
        except ImportError:
            profile = {"max_input_tokens": calc_price(Usage(), model).model.context_window}
        return profile_window(RecordedModel(model_name=model, profile=profile))
    return None


class RecordedTool(BaseTool):
    results: dict[str, ToolMessage]

    def run(self, *args: Any, tool_call_id: str | None = None, **kwargs: Any) -> ToolMessage:
        return self.results[tool_call_id or ""].model_copy()

    def _run(self) -> None:
        raise NotImplementedError  # `run` is replaced, so that no argument is even parsed


def recorded_tools(recording: Recording) -> list[BaseTool]:
    functions = [tool["function"] for tool in recording.tools]
    return [
        RecordedTool(
            name=f["name"],
            description=f["description"],
            args_schema=f["parameters"],
            results=recording.results,
        )
        for f in functions
    ]
