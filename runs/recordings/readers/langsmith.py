"""Runs exported from LangSmith, flat or with `child_runs`. Those of type `llm` are the requests.

An export of root runs has none of those, but a graph's output holds its messages.
"""

import json
from collections.abc import Iterator
from typing import Any

from ....core.errors import SettingsError
from ....core.internals import SOURCE
from ..formats import Json, shallow
from .chains import Request
from .requests import RequestReader, body_of
from .spans import Span, runs_in, start_key
from .transcript import Items, Transcript, at


def fits(item: Any) -> bool:
    match item:
        case {"run_type": str()} | {"runs": [{"run_type": str()}, *_]} | {"post": [{"run_type": str()}, *_]}:
            return True
        case _:
            return False


def read(items: Items) -> list[Transcript]:
    by_id: dict[str, tuple[str, Json]] = {}
    for place, item in items:
        with at(place):
            listed = [run for key in ("runs", "post", "patch") for run in item.get(key) or ()]
            for run in (run for top in listed or [item] for run in _with_children(top)):
                # A client posts a run when it begins, and patches it when it ends.
                _, known = by_id.setdefault(str(run.get("id") or len(by_id)), (place, {}))
                known |= {key: value for key, value in run.items() if value}
    found = sorted(
        by_id.values(), key=lambda pair: start_key(pair[1].get("start_time") or pair[1].get("dotted_order"))
    )
    has_calls = any(run.get("run_type") == "llm" for _, run in found)
    reader, spans = RequestReader(), list[Span]()
    for place, run in found:
        with at(place):
            metadata = _parsed(run.get("extra")).get("metadata") or {}
            parent, request = str(run.get("parent_run_id") or ""), None
            if run.get("run_type") == "llm":
                request = _request(reader, run, metadata)
            elif not has_calls and not parent and (state := body_of(_parsed(run.get("outputs")))):
                request = reader.read(state | {"id": metadata.get("thread_id") or run.get("id")}, None)
            aside = run.get("run_type") == "tool" or _is_helper(metadata)
            spans.append(Span(str(run.get("id") or run.get("run_id")), parent, aside, request))
    if not any(span.request for span in spans):
        raise SettingsError(
            "these LangSmith runs hold no messages. Export the runs of type llm too, with their inputs and "
            "outputs."
        )
    return runs_in(spans)


def _is_helper(metadata: Json) -> bool:
    return metadata.get("sculpt_role", "inner") != "inner" or metadata.get(SOURCE) == "summarization"


def _with_children(run: Json) -> Iterator[Json]:
    yield run
    for child in run.get("child_runs") or ():
        yield from _with_children({"parent_run_id": run.get("id"), **child})


def _request(reader: RequestReader, run: Json, metadata: Json) -> Request | None:
    """Read a model's run, whose inputs are the provider's own request or LangChain's batch of one."""
    options = _parsed(run.get("extra")).get("invocation_params") or {}
    name = metadata.get("thread_id") or run.get("trace_id")
    body = {"model": metadata.get("ls_model_name"), **options, **_parsed(run.get("inputs")), "id": name}
    if isinstance(batch := body.get("messages"), list) and batch and isinstance(batch[0], list):
        body["messages"] = batch[0]
    return reader.read(body, _parsed(run.get("outputs"))) if body_of(body) is body else None


def _parsed(value: Any) -> Json:
    """Read an object that may be JSON text, as it is in a bulk export."""
    return (shallow(json.loads(value)) if isinstance(value, str) else value) or {}
