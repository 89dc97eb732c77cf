"""The JSON Schema of a settings file, for editors. `python -m context_sculpting.graph.schema` prints it."""

import json
from typing import Any

from pydantic.json_schema import GenerateJsonSchema

from .settings import Settings


class _ForEditors(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False  # it would repeat the key

    def literal_schema(self, schema: Any) -> dict[str, Any]:
        """A choice's schema, which also allows its other spellings.

        An editor offers `every_turn`, and does not object to `Every-Turn`.
        """
        offered = super().literal_schema(schema)
        words = [value for value in schema["expected"] if isinstance(value, str) and value[0].isalpha()]
        spellings = ("[-_ ]?".join(f"[{p[0].upper()}{p[0]}]{p[1:]}" for p in w.split("_")) for w in words)
        loose = {"type": "string", "pattern": f"^({'|'.join(spellings)})$"}
        return {"anyOf": [offered, loose]} if words else offered


def settings_schema() -> dict[str, Any]:
    return {"$schema": _ForEditors.schema_dialect, **Settings.model_json_schema(schema_generator=_ForEditors)}


if __name__ == "__main__":
    print(json.dumps(settings_schema(), indent=2))
