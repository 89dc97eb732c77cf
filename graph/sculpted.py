"""The model of a hand-written graph's node. Its call is the middleware's model step."""

from collections.abc import Callable, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from itertools import takewhile
from typing import Any

from langchain.agents.middleware import ModelRequest, ModelResponse
from langchain_core.language_models import LanguageModelInput
from langchain_core.messages import AIMessage, BaseMessage, convert_to_messages, merge_message_runs
from langchain_core.prompt_values import PromptValue
from langchain_core.runnables import Runnable, RunnableConfig
from langchain_core.tools import BaseTool
from langchain_core.utils.function_calling import convert_to_openai_tool
from langgraph.errors import GraphBubbleUp
from langgraph.runtime import get_runtime

from ..core.errors import SettingsError
from ..core.io import either, run_blocking
from ..core.messages import is_placeholder
from ..models.shaping import with_properties
from ..review.gate.checks import holds
from ..tools.effects import metadata_of
from .middleware import SculptMiddleware
from .unchecked import refuse_if_checked


class NoReply(GraphBubbleUp):
    """Ends the node: a limit, a verdict or a question for a person came before the model's turn."""


@dataclass
class ModelStep:
    """One run of the model node."""

    middleware: SculptMiddleware
    state: Any
    tools: Mapping[str, BaseTool]
    """Those of the graph's `ToolNode`s."""
    reply: BaseMessage | None = None
    update: dict[str, Any] = field(default_factory=dict[str, Any])


running_step: ContextVar[ModelStep] = ContextVar("running_step")


def sculpted(model: Runnable[Any, Any]) -> "_Sculpted":
    """A chat model that is sent the managed context. It is for the node that `add_sculptor` names."""
    if "tools" in getattr(model, "kwargs", ()):
        raise SettingsError("Bind the tools afterwards: sculpted(model).bind_tools(tools).")
    return _Sculpted(model, (), {})


class _Sculpted(Runnable[LanguageModelInput, AIMessage]):
    def __init__(self, model: Any, tools: Sequence[Any], options: Mapping[str, Any]) -> None:
        self._model, self._tools, self._options = model, tools, options

    def bind_tools(self, tools: Sequence[Any], **options: Any) -> "_Sculpted":
        return _Sculpted(self._model, tools, options)

    def invoke(
        self, input: LanguageModelInput, config: RunnableConfig | None = None, **options: Any
    ) -> AIMessage:
        return run_blocking(self._ask(input, config, options, run_blocking))

    async def ainvoke(
        self, input: LanguageModelInput, config: RunnableConfig | None = None, **options: Any
    ) -> AIMessage:
        return await self._ask(input, config, options, lambda reply: reply)

    async def _ask(
        self,
        given: Any,
        config: RunnableConfig | None,
        options: Mapping[str, Any],
        drive: Callable[[Any], Any],
    ) -> AIMessage:
        if not (step := running_step.get(None)):
            raise SettingsError(
                "sculpted(model) works only in the node that add_sculptor(builder, node) names."
            )

        async def send(request: ModelRequest[Any]) -> ModelResponse[Any]:
            model: Any = request.model
            if tools := [*self._tools, *step.middleware.tools]:
                model = model.bind_tools(list(map(with_properties, tools)), **request.model_settings)
            messages = [*filter(None, [request.system_message]), *request.messages]
            return ModelResponse([await either(model.invoke, model.ainvoke, messages, config, **options)])

        if step.reply is None:
            response = await step.middleware.awrap_model_call(
                self._request(step, given), lambda request: drive(send(request))
            )
            command: Any = response.command
            step.reply, step.update = response.model_response.result[0], command.update
        elif not is_placeholder(step.reply):
            raise SettingsError("A node's run is one turn. For a second call in it, use the model itself.")
        if is_placeholder(step.reply) or not isinstance(step.reply, AIMessage):
            raise NoReply
        return step.reply

    def _request(self, step: ModelStep, given: Any) -> ModelRequest[Any]:
        if isinstance(given, PromptValue):
            given = given.to_messages()
        messages: list[Any] = convert_to_messages([given] if isinstance(given, str) else given)
        # One that is in the transcript is part of the context already.
        kept = {message.id for message in step.state["messages"] if message.type == "system"}
        leading = list(
            takewhile(lambda message: message.type == "system" and message.id not in kept, messages)
        )
        prompt: list[Any] = merge_message_runs(leading, chunk_separator="\n\n")
        return ModelRequest(
            model=self._model,
            system_message=prompt[0] if prompt else None,
            messages=messages[len(leading) :],
            tools=[*(_as_run(step, tool) for tool in self._tools), *step.middleware.tools],
            model_settings=dict(self._options),
            state=step.state,
            runtime=get_runtime(),
        )


def _as_run(step: ModelStep, tool: Any) -> Any:
    """The `ToolNode`'s version, which has the effects. Of a tool that none runs, only the schema."""
    if (name := getattr(tool, "name", None) or getattr(tool, "__name__", "")) in step.tools:
        return step.tools[name]
    schema = convert_to_openai_tool(tool) if not isinstance(tool, dict) else tool
    name = schema.get("function", schema).get("name")
    if name in step.tools:
        return step.tools[name]
    # A mere schema has no code to run. It may be a signal for the graph's own edges.
    has_code = isinstance(tool, BaseTool) or (callable(tool) and not isinstance(tool, type))
    review = step.middleware.checks[0]
    if has_code or (review and holds(review, name, "low")):
        metadata = metadata_of(tool) if isinstance(tool, BaseTool) else {}
        refuse_if_checked(step.middleware, name, metadata, "no ToolNode of the graph has that tool")
    return schema
