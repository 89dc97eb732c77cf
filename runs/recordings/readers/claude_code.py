"""A session of Claude Code, or any log that wraps each message and has other entries between them."""

from collections.abc import Iterator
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


def read(items: Items) -> Iterator[Transcript]:
    has_main_agent = any(fits(entry) and not _is_sub_agent(entry) for _, entry in items)
    sessions: list[tuple[Transcript, dict[str, tuple[str, Json]]]] = []
    for place, entry in (item for item in items if isinstance(item[1], dict)):
        aside, name = has_main_agent and _is_sub_agent(entry), entry.get("sessionId")
        if not sessions or (_is_root(entry) and not aside and name != sessions[-1][0].name):
            sessions.append((Transcript(name), {}))
        run, entries = sessions[-1]
        if aside:
            run.left_out["sub-agents' messages"] += 1 if fits(entry) else 0
        else:  # a resumed session repeats lines
            entries.setdefault(str(entry.get("uuid") or place), (place, entry))
    for run, entries in sessions:
        live = _live({key: entry for key, (_, entry) in entries.items()})
        for key, (place, entry) in entries.items():
            with at(place):
                if key in live:
                    _add(run, entry)
                else:
                    run.left_out["rewound messages"] += 1 if fits(entry) else 0
        if run.messages:
            yield run


def _add(run: Transcript, entry: Json) -> None:
    if _is_compaction(entry) and run.messages and not isinstance(run.messages[-1], Compaction):
        run.messages.append(Compaction.to([]))
    if fits(entry) and entry["message"].get("model") != "<synthetic>":  # no model wrote those
        messages.add(run, entry)
    match entry.get("attachment"):
        case {"type": "queued_command", "prompt": prompt} as queued:  # it came while the agent worked
            is_users = queued.get("commandMode", "prompt") == "prompt" and not queued.get("isMeta")
            messages.add(run, {"role": "user" if is_users else "system", "content": prompt})
        case _:
            pass


def _live(entries: dict[str, Json]) -> set[str]:
    """Find the last message, its ancestors and their parallel calls. Other branches were rewound."""
    keys = list(entries)
    before, live = dict(zip(keys[1:], keys, strict=False)), set[str]()
    key = next((key for key in reversed(keys) if fits(entries[key])), None)
    while key and key not in live:
        live.add(key)
        parent = str(entries[key].get("parentUuid") or entries[key].get("logicalParentUuid"))
        if parent in entries:
            key = parent
        elif _is_root(entries[key]):
            break
        else:  # its parent's line is lost
            key = before.get(key)
    ours = {one for key in live for one in _ids(entries[key])}
    for key, entry in entries.items():
        if ours.intersection(_ids(entry)):
            live.add(key)
            ours.update(_ids(entry))
    return live


def _ids(entry: Json) -> list[str]:
    """What ties the lines of one turn together: the id of its reply, and of its calls."""
    message = entry["message"] if fits(entry) else {}
    blocks = message["content"] if isinstance(message.get("content"), list) else []
    found = (
        part.get("tool_use_id") or part.get("id") for part in (message, *blocks) if isinstance(part, dict)
    )
    return [str(one) for one in found if one]


def _is_root(entry: Json) -> bool:
    return entry.get("parentUuid", "") is None and not _is_compaction(entry)


def _is_compaction(entry: Json) -> bool:
    return entry.get("subtype") == "compact_boundary" or bool(entry.get("isCompactSummary"))


def _is_sub_agent(entry: Json) -> bool:
    """Whether a sub-agent wrote it. The Agent SDK and `stream-json` mark that by `parent_tool_use_id`."""
    return bool(entry.get("isSidechain") or entry.get("parent_tool_use_id"))
