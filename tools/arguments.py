"""A call's arguments, as its tool's schema reads them."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from decimal import Decimal
from typing import Any

from jsonschema import SchemaError, ValidationError, validate
from langchain_core.tools import BaseTool
from pydantic_core import to_jsonable_python
from referencing import Registry

_LONG_NUMBER = re.compile(r"-?[1-9][0-9]{18,}")
_DEEPEST_REFERENCE = 8


def as_read(tool: BaseTool | None, args: dict[str, Any], defaults: bool) -> dict[str, Any]:
    """The arguments as the tool reads them, in JSON's types: "1" may be 1.

    With `defaults`, default values are filled in. Without it, they are dropped.
    """
    schema: Any = tool and _schema(tool)
    with suppress(Exception):  # it may have a JSON Schema, or refuse them
        parsed = schema.model_validate(args)
        values = parsed.model_dump(exclude_unset=not defaults, exclude_defaults=not defaults)
        return json.loads(json.dumps(values, default=_plain))
    return args


def _plain(value: object) -> object:
    return float(value) if isinstance(value, Decimal) else to_jsonable_python(value)


def _schema(tool: BaseTool) -> Any:
    """The schema to check arguments with.

    The one for models has lost the validators, so it is used only where some arguments are injected.
    """
    own, for_models = tool.args_schema, tool.tool_call_schema
    fields = [getattr(schema, "model_fields", {}).keys() for schema in (own, for_models)]
    return own if fields[0] and fields[0] == fields[1] else for_models


def problem_with(tool: BaseTool, args: dict[str, Any]) -> str | None:
    """Why the tool's schema refuses the arguments, if it does."""
    schema = _schema(tool)
    try:
        if isinstance(schema, dict):
            # An empty registry fetches no remote $ref.
            validate(with_numbers(args, schema), schema, registry=Registry())
        elif unknown := sorted(args.keys() - schema.model_json_schema().get("properties", {}).keys()):
            return f"it has no argument {unknown[0]!r}"
        else:
            schema.model_validate(args)
    except (ValidationError, SchemaError) as error:
        return error.message[:300]
    except Exception as error:  # a validator of the user's may raise anything
        return " ".join(str(error).split())[:300]
    return None


def with_numbers(args: dict[str, Any], schema: Any) -> dict[str, Any]:
    """Turn each long number, which is stored as text, back into a number where the JSON Schema wants one."""

    def restored(value: Any, parts: list[Any]) -> Any:
        forms = [form for part in parts for form in _alternatives(part, schema)]
        if isinstance(value, dict):
            fields = [form.get("properties", {}) for form in forms]
            return {key: restored(item, [one.get(key) for one in fields]) for key, item in value.items()}
        if isinstance(value, list):
            return [restored(item, [form.get("items") for form in forms]) for item in value]
        if not isinstance(value, str) or not _LONG_NUMBER.fullmatch(value):
            return value
        stated = [form.get("type") for form in forms]
        types = [name for one in stated for name in (one if isinstance(one, list) else [one])]
        return int(value) if "string" not in types and ("integer" in types or "number" in types) else value

    return restored(args, [schema])


def _alternatives(part: Any, schema: Any, depth: int = 0) -> Iterator[dict[str, Any]]:
    """A part of a JSON Schema, the members of its unions, and the definition that it refers to."""
    if not isinstance(part, dict) or depth > _DEEPEST_REFERENCE:
        return
    yield part
    members = [member for key in ("anyOf", "oneOf", "allOf") for member in part.get(key, [])]
    if reference := re.fullmatch(r"#/(\$defs|definitions)/(.+)", part.get("$ref", "")):
        members.append(schema.get(reference[1], {}).get(reference[2]))
    for member in members:
        yield from _alternatives(member, schema, depth + 1)
