"""A call's arguments, as its tool's schema reads them."""

import json
from contextlib import suppress
from decimal import Decimal
from typing import Any

from jsonschema import SchemaError, ValidationError, validate
from langchain_core.tools import BaseTool
from pydantic_core import to_jsonable_python
from referencing import Registry


def as_read(tool: BaseTool | None, args: dict[str, Any], defaults: bool) -> dict[str, Any]:
    """As the tool reads them, in JSON's types: "1" may be 1. `defaults` fills those in, or drops them."""
    schema: Any = tool and _schema(tool)
    with suppress(Exception):  # it may have a JSON Schema, or refuse them
        parsed = schema.model_validate(args)
        values = parsed.model_dump(exclude_unset=not defaults, exclude_defaults=not defaults)
        return json.loads(json.dumps(values, default=_plain))
    return args


def _plain(value: object) -> object:
    return float(value) if isinstance(value, Decimal) else to_jsonable_python(value)


def _schema(tool: BaseTool) -> Any:
    """The one for models has lost the validators, so it serves only where some arguments are injected."""
    own, for_models = tool.args_schema, tool.tool_call_schema
    fields = [getattr(schema, "model_fields", {}).keys() for schema in (own, for_models)]
    return own if fields[0] and fields[0] == fields[1] else for_models


def problem_with(tool: BaseTool, args: dict[str, Any]) -> str | None:
    """Why the tool's schema refuses the arguments, if it does."""
    schema = _schema(tool)
    try:
        if isinstance(schema, dict):
            validate(args, schema, registry=Registry())  # an empty registry fetches no remote $ref
        elif unknown := sorted(args.keys() - schema.model_json_schema().get("properties", {}).keys()):
            return f"it has no argument {unknown[0]!r}"
        else:
            schema.model_validate(args)
    except (ValidationError, SchemaError) as error:
        return error.message[:300]
    except Exception as error:  # a validator of the user's may raise anything
        return " ".join(str(error).split())[:300]
    return None
