"""A structured final answer, given by calling a tool, which every provider can do beside other tools."""

import json
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from langchain.agents.structured_output import AutoStrategy, OutputToolBinding, ProviderStrategy, ToolStrategy
from langchain_core.messages import BaseMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import StructuredTool, ToolException
from pydantic_core import to_jsonable_python

from ..core.calling import usable_name
from ..core.errors import SettingsError
from ..core.internals import checkpointer_in
from ..core.messages import calls_of, text_of
from ..core.secrets import storable
from .arguments import problem_with, with_numbers


class AnswerFormat:
    def __init__(self, schema: Any) -> None:
        """Make the tool for `schema`: a Pydantic model, a dataclass, a TypedDict or a JSON Schema."""
        if isinstance(schema, ToolStrategy | ProviderStrategy | AutoStrategy):  # as `create_agent` takes it
            schema = schema.schema
        if isinstance(schema, dict):
            schema = {"title": "final_answer"} | schema
        spec, *others = ToolStrategy(schema).schema_specs
        if others:
            raise SettingsError(
                "response_format: expected one type, not a union. Make the union a field of it."
            )
        self._binding = OutputToolBinding.from_schema_spec(spec)
        self._is_json_schema = spec.schema_kind == "json_schema"
        self.tool = StructuredTool(
            name=usable_name(spec.name),
            description=f"Give your final answer. {spec.description}".strip(),
            args_schema=spec.json_schema,
            func=self._accept,
            return_direct=True,
            handle_tool_error=True,
            metadata={"effects": "none"},
        )

    def answer_in(self, turn: Sequence[BaseMessage]) -> Any:
        """The turn's answer, from its call or from a reply that is the JSON itself. None if it has none."""
        calls = [call["args"] for call in calls_of(turn[0]) if call["name"] == self.tool.name]
        with suppress(ValueError, TypeError):
            return self._parse(calls[-1] if calls else json.loads(text_of(turn[0])))

    def _parse(self, values: Any) -> Any:
        if self._is_json_schema:  # LangChain checks the other kinds
            if problem := problem_with(self.tool, values):
                raise ValueError(f"The answer is not valid: {problem}.")
            values = with_numbers(values, self.tool.args_schema)
        return self._binding.parse(values)

    def _accept(self, /, **values: Any) -> str:
        try:
            self._parse(values)
        except ValueError as error:
            raise ToolException(f"{error}\nCorrect it and call again.") from error
        return json.dumps(values, ensure_ascii=False)


def storable_answer(answer: Any, config: RunnableConfig) -> Any:
    """The answer itself or, if the run's checkpointer cannot store its numbers, a dict with those as text.

    The answer's own class would not do: it makes them numbers again when the checkpoint is read.
    """
    if answer is None or checkpointer_in(config) is None:
        return answer
    data = to_jsonable_python(answer, fallback=str)
    return storable(data) if _has_long_number(data) else answer


def _has_long_number(data: Any) -> bool:
    if isinstance(data, dict | list):
        return any(map(_has_long_number, data.values() if isinstance(data, dict) else data))
    return isinstance(data, int) and storable(data) != data
