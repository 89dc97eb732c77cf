"""Old turns in brief, written by rule: what was called, and what each result was about."""

from collections.abc import Sequence

from langchain_core.messages import BaseMessage, ToolCall, ToolMessage

from ..core.messages import calls_of, tag_of, text_of, turn_of
from ..core.tokens import head, tail, text_tokens
from .draft import Draft
from .groups import groups, span_text
from .previews import names

PROSE = 30
ARGUMENT = 400
SMALL_RESULT = 40
RESULT_NAMES = 40


def log_of(draft: Draft, run: Sequence[BaseMessage]) -> str:
    earlier = draft.messages[: draft.messages.index(run[0])]
    log = _Log("\n".join(map(text_of, earlier)))
    for group in groups(run):
        reply, *results = group
        log.add(f"# {draft.keep_all(group) or f'turn {turn_of(reply)}'} {_gist(text_of(reply), PROSE)}")
        for call, result in zip(calls_of(reply), results, strict=True):
            log.add_call(call)
            log.add_result(result)
    return "\n".join(
        [f"[Log of {span_text(run)}, shortened. retrieve_context has each # reference whole.]", *log.lines]
    )


class _Log:
    def __init__(self, known: str) -> None:
        self.lines: list[str] = []
        self._known = known

    def add(self, line: str) -> None:
        self.lines.append(line.rstrip())
        self._known += "\n" + line

    def add_call(self, call: ToolCall) -> None:
        self.add(" ".join([call["name"], *(f"{k}={self._value(str(v))}" for k, v in call["args"].items())]))

    def _value(self, text: str) -> str:
        if "\n" not in text:
            return _gist(text, ARGUMENT)
        kept: list[str] = []
        for line in head(text, ARGUMENT).split("\n"):
            if len(line.strip()) >= 20 and line.strip() in self._known:
                line = "..."
            if line.strip() and not (line == "..." and kept[-1:] == ["..."]):
                kept.append(line)
        return "\n".join(kept)

    def add_result(self, result: BaseMessage) -> None:
        text = text_of(result).strip()
        arrow = "-> failed:" if isinstance(result, ToolMessage) and result.status == "error" else "->"
        if text_tokens(text) <= SMALL_RESULT:
            self.add(f"{arrow} {text}")
            return
        ending = " ".join(tail(text, 20).split())
        whole = f" (whole: {ref})" if (ref := tag_of(result).get("ref")) else ""
        self.add(f"{arrow}{whole} ...{ending} [{' '.join(names(text, RESULT_NAMES, self._known + ending))}]")


def _gist(text: str, tokens: int) -> str:
    text = " ".join(text[: tokens * 8].split())
    return text if text_tokens(text) <= tokens else head(text, tokens).rpartition(" ")[0] + "..."
