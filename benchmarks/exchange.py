"""A chat model that is a folder, for a model that has no API: requests go out as files, answers come back.

Each request is `<hash>.request.txt`, which says how to write `<hash>.answer.json` beside it. The name comes
from the request alone, so it gives nothing away, and an answer is used again only for the very same request.

python benchmarks/exchange.py FOLDER   # lists the open requests in it and below it, oldest first
"""

import hashlib
import json
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.runnables import Runnable

from context_sculpting.core.messages import call_text, calls_of, text_of
from context_sculpting.graph import SculptError
from context_sculpting.runs.experiment.intervals import wilson

_ROLES = {"human": "user", "ai": "assistant"}
_ANY_REPLY = """Answer with the assistant's next message, as one JSON object:
{"text": "...", "calls": [{"name": "a tool's name", "args": {...}}]}
With no calls, the text is your final answer. The tools:"""
_FORCED = "Answer with one JSON object that fits this schema:"


class Unanswered(SculptError):
    pass


class Exchange(BaseChatModel):
    folder: Path
    model_name: str = "by-files"
    wait: bool = False
    """Wait for a missing answer, instead of raising `Unanswered`."""

    @property
    def _llm_type(self) -> str:
        return "exchange"

    def bind_tools(
        self, tools: Sequence[Any], *, tool_choice: str | None = None, **_: Any
    ) -> Runnable[Any, Any]:
        return self.bind(tools=[tool["function"] for tool in tools], forced=bool(tool_choice))

    def _generate(self, messages: list[BaseMessage], *_: Any, **options: Any) -> ChatResult:
        tools, forced = options.get("tools", []), options.get("forced", False)
        form = (
            [_FORCED, json.dumps(tools[0]["parameters"])] if forced else [_ANY_REPLY, *map(json.dumps, tools)]
        )
        request = "\n".join([*map(_rendered, messages), "<<<how to answer>>>", *form, ""])
        request = request.replace("\0", "\\0")  # or viewers take the file for binary
        key = hashlib.sha256(request.encode()).hexdigest()[:12]
        self.folder.mkdir(parents=True, exist_ok=True)
        answer = self._answer(self.folder / f"{key}.request.txt", request)
        if not forced:
            given = json.loads(answer)
            calls = [{**call, "id": f"call_{key}_{n}"} for n, call in enumerate(given.get("calls") or [])]
        reply = AIMessage(answer) if forced else AIMessage(given.get("text") or "", tool_calls=calls)
        return ChatResult(generations=[ChatGeneration(message=reply)])

    def _answer(self, path: Path, request: str) -> str:
        while (answer := _answer_to(path)) is None:
            if not path.exists():
                path.write_text(request, encoding="utf-8")
            if not self.wait:
                raise Unanswered(str(path))
            time.sleep(0.5)
        return answer


def _answer_to(request: Path) -> str | None:
    path = request.with_name(request.name.replace("request.txt", "answer.json"))
    with suppress(FileNotFoundError, ValueError):  # it may be half written
        json.loads(answer := path.read_text(encoding="utf-8"))
        return answer
    return None


def open_requests(folder: Path) -> list[Path]:
    """Those that have no answer, or one that is not JSON, oldest first."""
    unanswered = [path for path in folder.rglob("*.request.txt") if _answer_to(path) is None]
    return sorted(unanswered, key=lambda path: path.stat().st_mtime)


def _rendered(message: BaseMessage) -> str:
    calls = [f"calls {call_text(call)}" for call in calls_of(message)]
    return "\n".join(
        filter(None, [f"<<<{_ROLES.get(message.type, message.type)}>>>", text_of(message), *calls])
    )


def played_in(folder: Path, wait: bool = False) -> dict[str, Any]:
    """It has the price of gpt-5.4-mini, by which the policy times its folds."""
    price = {"input": 0.75, "cached_input": 0.075, "output": 4.5}
    return {"model": Exchange(folder=folder, wait=wait), "window": 128_000, "price": price}


def share(outcomes: Sequence[bool]) -> str:
    """Such as `3 of 4, 75% (30-95%)`, with Wilson's 95% interval."""
    if not outcomes:
        return ""
    count, total = sum(outcomes), len(outcomes)
    low, high = wilson(count, total)
    return f"{count} of {total}, {count / total:.0%} ({low * 100:.0f}-{high:.0%})"


if __name__ == "__main__":
    for open_request in open_requests(Path(sys.argv[1])):
        print(open_request)
