"""Old turns in brief, written by rule: what was called, and what each result was about."""

from collections.abc import Sequence

from langchain_core.messages import BaseMessage, ToolMessage

from ..core.messages import calls_of, tag_of, text_of, turn_of
from ..core.tokens import head, tail, text_tokens
from .draft import Draft
from .excerpts import excerpt, interests, is_source, names, unseen
from .groups import groups, span_text
from .stash import Stash

# Tokens
_PROSE = 15
_ARGUMENT = 800
_SMALL_RESULT = 40
_OUTPUT_END, _OUTPUT_NAMES = 20, 30
_SOURCE, _SOURCE_NAMES = 200, 100


async def log_of(draft: Draft, run: Sequence[BaseMessage]) -> str:
    log = _Log(draft, run[0])
    for group in groups(run):
        reply, *results = group
        log.add(f"# {draft.keep_all(group) or f'turn {turn_of(reply)}'} {_gist(text_of(reply), _PROSE)}")
        for call, result in zip(calls_of(reply), results, strict=True):
            log.add(
                " ".join([call["name"], *(f"{key}={log.brief(str(v))}" for key, v in call["args"].items())])
            )
            await log.add_result(result)
    how = " retrieve_context has each # reference in full." if draft.stashing else ""
    return "\n".join([f"[A shortened log of {span_text(run)}.{how}]", *log.lines])


class _Log:
    """Says nothing twice: what is above it in the context stays there, and need not be repeated."""

    def __init__(self, draft: Draft, first: BaseMessage) -> None:
        self.lines: list[str] = []
        self._stash, self._wanted = Stash(draft.thread), interests(draft.messages)
        self._known = "\n".join(map(text_of, draft.messages[: draft.messages.index(first)]))

    def add(self, line: str) -> None:
        if line := line.rstrip():
            self.lines.append(line)
            self._known += "\n" + line

    def brief(self, argument: str) -> str:
        lines = [line for line in argument.split("\n", 2_000) if line.strip()]
        text = "\n".join([*lines[:1], *unseen(lines[1:], self._known)])
        return text if text_tokens(text) <= _ARGUMENT else head(text, _ARGUMENT) + "..."

    async def add_result(self, result: BaseMessage) -> None:
        reference = tag_of(result).get("ref")
        whole = await self._stash.get(reference) if reference else None
        text = (whole["text"] if whole else text_of(result)).strip("\n")
        failed = isinstance(result, ToolMessage) and result.status == "error"
        arrow = "->" + " failed:" * failed + f" (all of it: {reference})" * bool(reference)
        if text_tokens(text) <= _SMALL_RESULT:
            self.add(f"{arrow} {text}")
            return
        if source := is_source(text):
            self.add(f"{arrow} {excerpt(text, _SOURCE, self._wanted, self._known) or '...'}")
        else:
            self.add(f"{arrow} ...{' '.join(tail(text, _OUTPUT_END).split())}")
        if more := names(text, _SOURCE_NAMES if source else _OUTPUT_NAMES, self._wanted, self._known):
            self.add(f"(also: {more})")


def _gist(text: str, tokens: int) -> str:
    text = " ".join(text[: tokens * 8].split())
    return text if text_tokens(text) <= tokens else head(text, tokens) + "..."
