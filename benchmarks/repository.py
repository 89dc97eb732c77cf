"""How many turns of a real change only fetch what the default policy had hidden?

python benchmarks/repository.py PROJECT TASK_FILE --model openai:gpt-5.4
python benchmarks/repository.py PROJECT TASK_FILE --files FOLDER

It works in PROJECT in place. With --files, it waits while you write an answer beside each request.

The rule, written before any run. A call fetches hidden text if it is retrieve_context, or if it only reads
(a reading tool, or a command that begins with one of READERS) and at least half of its result's lines had
been in an earlier result or call, but were not in the request that it answers. Line numbers and lines under
20 characters are ignored. A turn is a look-up if all of its calls fetch hidden text.
"""

import argparse
import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from exchange import played_in
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import BaseMessage, ToolCall
from langgraph.checkpoint.memory import InMemorySaver

from context_sculpting.context.editing.groups import groups
from context_sculpting.context.editing.transcript import arguments_text, transcript
from context_sculpting.core.messages import calls_of
from context_sculpting.graph import create_sculptor, history

READERS = re.compile(r"(cd \S+ && )?(cat|sed -n|head|tail|grep|rg|nl|awk|git diff)\b")
_LINE_NUMBER = re.compile(r"^([\w./-]+[:-])?\s*\d+[\t:|-]")


class Requests(BaseCallbackHandler):
    def __init__(self) -> None:
        self.texts: list[str] = []

    def on_chat_model_start(self, serialized: Any, messages: list[list[BaseMessage]], **about: Any) -> None:
        if about["metadata"].get("sculpt_role") == "inner":
            self.texts.append(transcript(messages[0]))


def fetches_hidden(call: ToolCall, result: str, earlier: str, request: str) -> bool:
    if call["name"] == "retrieve_context":
        return True
    reads = call["name"] in ("read_file", "search_files", "list_files") or READERS.match(
        call["args"].get("command", "")
    )
    lines = {line for raw in result.split("\n") if len(line := _LINE_NUMBER.sub("", raw).strip()) >= 20}
    hidden = [line for line in lines if line in earlier and line not in request]
    return bool(reads and hidden) and len(hidden) >= len(lines) / 2


def look_ups(said: Sequence[BaseMessage], requests: Sequence[str]) -> dict[str, Any]:
    earlier, only, partly = "", list[int](), list[int]()
    turns = [group for group in groups(said) if group[0].type == "ai"]
    for turn, ((reply, *results), request) in enumerate(zip(turns, requests, strict=True), 1):
        made = list(zip(calls_of(reply), results, strict=True))
        fetched = [fetches_hidden(call, result.text, earlier, request) for call, result in made]
        if any(fetched):
            (only if all(fetched) else partly).append(turn)
        earlier += "".join(f"{arguments_text(call)}\n{result.text}\n" for call, result in made)
    return {"turns": len(turns), "look_ups": only, "partly_look_ups": partly}


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("project", type=Path)
    parser.add_argument("task", type=Path)
    parser.add_argument("--sandbox", choices=["auto", "none"], default="auto")
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("--model")
    source.add_argument("--files", type=Path)
    options = parser.parse_args(arguments)
    graph = create_sculptor(
        options.model or played_in(options.files, wait=True),
        workspace=options.project,
        sandbox=options.sandbox,
        max_turns=60,
        checkpointer=InMemorySaver(),
    )
    requests = Requests()
    config: Any = {"configurable": {"thread_id": str(options.project.resolve())}, "callbacks": [requests]}
    task = {"messages": options.task.read_text(encoding="utf-8")}
    events = list(graph.stream(task, config, stream_mode="custom"))
    about = {
        "status": events[-1]["status"],
        "folds": sum(event["type"] == "compaction" for event in events),
        "largest_request": max(event["context_tokens"] for event in events if event["type"] == "turn"),
    }
    print(json.dumps(about | look_ups(history(graph, config), requests.texts)))


if __name__ == "__main__":
    main()
