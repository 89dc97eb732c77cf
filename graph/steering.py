"""Changes a thread from outside, between invocations.

Each function invokes the graph with a `steer` input, which is also how to do it under async or on a server.
"""

from collections.abc import Mapping
from typing import Any

from langchain_core.runnables import RunnableConfig

from ..core.errors import SculptError, SettingsError
from ..core.thread import Thread
from ..nodes.steer import SOURCE, checked
from ..review import Verdict
from ..review.verdict import Unusable
from .sculptor import Sculptor


def apply_verdict(
    graph: Sculptor, config: RunnableConfig, verdict: Verdict | Mapping[str, Any]
) -> dict[str, Any]:
    """Apply a verdict as if a reviewer had given it. Returns the thread's output."""
    return _steer(
        graph, config, {"verdict": verdict.model_dump() if isinstance(verdict, Verdict) else dict(verdict)}
    )


def rewind(
    graph: Sculptor, config: RunnableConfig, turn: int, *, note: str | None = None, force: bool = False
) -> dict[str, Any]:
    """Take context and files to the end of any turn, even an abandoned one, which is how to undo a rewind.

    `force` also restores files that someone other than the agent has changed.
    """
    return _steer(graph, config, {"rewind": turn, "note": note, "force": force})


def compact(
    graph: Sculptor, config: RunnableConfig, turns: str, *, summary: str | None = None
) -> dict[str, Any]:
    """Replace turns such as "3-9" with a summary: this one, else the summarizer's."""
    return _steer(graph, config, {"compact": str(turns), "summary": summary})


def _steer(graph: Sculptor, config: RunnableConfig, request: dict[str, Any]) -> dict[str, Any]:
    if "steer" not in graph.channels:
        raise SculptError("Only a graph that create_sculptor or load_sculptor made can be steered.")
    if not graph.checkpointer:
        raise SculptError("There is no thread to change without a checkpointer. Give the sculptor one.")
    if (state := graph.get_state(config)).next:  # any input would drop the step that waits
        try:
            checked(Thread(state.values), request)
        except (Unusable, SettingsError) as problem:
            raise SculptError(str(problem)) from None
    out: dict[str, Any] = {}
    chunks: list[Any] = list(graph.stream({"steer": request}, config, stream_mode=["values", "custom"]))
    for mode, value in chunks:
        if mode == "values":
            out = value
        elif value.get("type") == "warning" and value["source"] == SOURCE:
            raise SculptError(value["message"])
    return {key: value for key, value in out.items() if key in graph.output_channels}
