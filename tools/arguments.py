"""A call's arguments, as its tool's schema reads them."""

from contextlib import suppress
from typing import Any

from jsonschema import SchemaError, ValidationError, validate
from langchain_core.tools import BaseTool
from referencing import Registry


def as_read(tool: BaseTool | None, args: dict[str, Any], defaults: bool) -> dict[str, Any]:
    """As the tool gets them: "1" may be 1. With `defaults` those are filled in, and else left out."""
    schema: Any = tool and tool.tool_call_schema
    with suppress(Exception):  # it may have a JSON Schema, or refuse them
        parsed = schema.model_validate(args)
        return parsed.model_dump(mode="json", exclude_unset=not defaults, exclude_defaults=not defaults)
    return args


def problem_with(tool: BaseTool, args: dict[str, Any]) -> str | None:
    """Why the tool's schema refuses the arguments, if it does."""
    schema: Any = tool.tool_call_schema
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
