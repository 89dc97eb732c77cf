"""A structured final answer, given by calling a tool, which every provider can do beside other tools."""

import json
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from langchain.agents.structured_output import AutoStrategy, OutputToolBinding, ProviderStrategy, ToolStrategy
from langchain_core.messages import BaseMessage
from langchain_core.tools import StructuredTool, ToolException

from ..core.calling import usable_name
from ..core.errors import SettingsError
from ..core.messages import calls_of, text_of
from .arguments import problem_with


class AnswerFormat:
    def __init__(self, schema: Any) -> None:
        """`schema` is a Pydantic model, a dataclass, a TypedDict or a JSON Schema."""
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
        """From the call, or from a reply that is the JSON itself. None if there is none."""
        calls = [call["args"] for call in calls_of(turn[0]) if call["name"] == self.tool.name]
        with suppress(ValueError, TypeError):
            return self._parse(calls[-1] if calls else json.loads(text_of(turn[0])))

    def _parse(self, values: Any) -> Any:
        if self._is_json_schema and (
            problem := problem_with(self.tool, values)
        ):  # LangChain checks the others
            raise ValueError(f"The answer is not valid: {problem}.")
        return self._binding.parse(values)

    def _accept(self, /, **values: Any) -> str:
        try:
            self._parse(values)
        except ValueError as error:
            raise ToolException(f"{error}\nCorrect it and call again.") from error
        return json.dumps(values, ensure_ascii=False)
