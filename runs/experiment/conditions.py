"""A condition is a name, and settings that override the file's."""

from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import BeforeValidator

from ...core.config.problems import suggestion
from ...core.config.values import word

BASELINE = "inner_only"
BUILT_IN = (BASELINE, "outer_harness", "outer_only")


def _by_name(value: Any) -> dict[str, Any]:
    items: list[Any] = value if isinstance(value, list) else [value]
    found: dict[str, Any] = {}
    for item in filter(None, items):
        for given, overrides in item.items() if isinstance(item, Mapping) else [(item, None)]:
            name = word(given) if word(given) in BUILT_IN else str(given).strip()
            if not name:
                raise ValueError("a condition needs a name")
            if name in found:
                raise ValueError(f"{name!r} is there twice. Rename one")
            if overrides is None and name not in BUILT_IN:
                raise ValueError(
                    f"{name!r} is not a built-in condition. {suggestion(name, BUILT_IN)} "
                    "For one of your own, indent its settings under its name."
                )
            if not isinstance(overrides, Mapping | None):
                raise ValueError(f"{name!r} should be a name with settings, such as short: {{max_turns: 10}}")
            found[name] = dict(overrides or {})
    if not found:
        raise ValueError(f"name at least one, such as {', '.join(BUILT_IN)}")
    return found


_Named = dict[str, dict[str, Any] | None]
Conditions = Annotated[
    dict[str, dict[str, Any]], BeforeValidator(_by_name, json_schema_input_type=_Named | list[str | _Named])
]


def changes_for(name: str, overrides: Mapping[str, Any], base: Mapping[str, Any]) -> dict[str, Any]:
    """The keys of `base` that a condition replaces. Raises `ValueError` if it contradicts its name."""
    changes = {key: _merged(key, base.get(key), value) for key, value in overrides.items()}
    if "outer" in changes and changes["outer"] is None:
        changes["outer"] = "none"  # the reviewer is taken away on purpose
    outer = _model(changes.get("outer", base.get("outer")))
    if name == BASELINE:
        if _model(changes.get("outer")):
            raise ValueError("it has no reviewer. Give the condition with one another name.")
        return changes | {"outer": "none"}
    if name == "outer_only" and (large := changes.get("inner") or outer or _model(base.get("outer"))):
        return changes | {"inner": large, "outer": "none"}
    if name in BUILT_IN and not outer:
        raise ValueError("it needs an outer model. Add one, such as outer: openai:gpt-5.4")
    return changes


def _model(setting: Any) -> Any:
    return None if word(setting) == "none" else setting


def _merged(key: str, old: Any, new: Any) -> Any:
    """Merge a condition's value into the file's, so that a new profile keeps the file's schedule."""
    if key == "review":
        old, new = ({"schedule": value} if isinstance(value, str) else value for value in (old, new))
    mergeable = key in ("review", "context_manager") and isinstance(old, Mapping) and isinstance(new, Mapping)
    return {**old, **new} if mergeable else new
