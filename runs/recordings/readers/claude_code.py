"""A session of Claude Code, or any log that wraps each message and has other entries between them."""

from typing import Any

from ..formats import Compaction, Json
from . import messages
from .transcript import Items, Transcript, at


def fits(item: Any) -> bool:
    match item:
        case {"message": {"role": _}}:
            return True
        case _:
            return False


def read(items: Items) -> list[Transcript]:
    run, seen = Transcript(), set[str]()
    has_main_agent = any(fits(entry) and not _is_sub_agent(entry) for _, entry in items)
    for place, entry in items:
        if not isinstance(entry, dict) or (identity := str(entry.get("uuid") or place)) in seen:
            continue  # a resumed session repeats lines
        seen.add(identity)
        if has_main_agent and _is_sub_agent(entry):
            run.left_out["sub-agents' messages"] += fits(entry)
            continue
        compacted = entry.get("subtype") == "compact_boundary" or entry.get("isCompactSummary")
        if compacted and run.messages and not isinstance(run.messages[-1], Compaction):
            run.messages.append(Compaction.to([]))
        if fits(entry) and entry["message"].get("model") != "<synthetic>":  # no model wrote those
            with at(place):
                messages.add(run, entry)
    return [run]


def _is_sub_agent(entry: Json) -> bool:
    """The second is how the Agent SDK and `--output-format stream-json` tell it."""
    return bool(entry.get("isSidechain") or entry.get("parent_tool_use_id"))
