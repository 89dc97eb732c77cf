"""The tool by which a model reads the stash."""

import re
import time
from collections.abc import Iterator
from typing import Annotated, Any

import regex
from langchain_core.tools import BaseTool, ToolException
from pydantic import BaseModel, BeforeValidator, WithJsonSchema

from ..core.calling import thread_tool
from ..core.io import off_loop
from ..core.patterns import compile_pattern
from ..core.state import StashItem
from ..core.thread import Thread
from ..core.tokens import head, text_tokens
from .stash import REFERENCE, Stash

RETRIEVE = "retrieve_context"

_MOST_TOKENS = 10_000
_SEARCH_TOKENS = 2_000
_SEARCH_SECONDS = 2.0
_LONGEST_PATTERN = 200
_LINE_CHARS = 400
_MOST_HITS = 5_000


def read_range(value: Any) -> tuple[int, int] | None:
    """Models write a range in many ways. An end of -1 is the last line."""
    if not value:
        return None
    if isinstance(value, dict):
        value = [value.get("start") or 1, value.get("end") or -1]
    elif isinstance(value, str | int):
        value = re.findall(r"(?<![\d ])-?\d+|\d+", str(value)) + [-1] * str(value).rstrip().endswith("-")
    try:
        first, last = value * 2 if len(value) == 1 else value
        return int(first), int(last)
    except (TypeError, ValueError):
        raise ValueError('expected lines such as "10-50"') from None


LineRange = Annotated[tuple[int, int] | None, BeforeValidator(read_range), WithJsonSchema({"type": "string"})]
_Text = Annotated[str | None, WithJsonSchema({"type": "string"})]
_Number = Annotated[int | None, WithJsonSchema({"type": "integer"})]


class _Arguments(BaseModel):
    reference: _Text = None
    pattern: _Text = None
    line_range: LineRange = None
    context_lines: _Number = None
    offset: _Number = None


def retrieval_tool() -> BaseTool:
    description = (
        'Read text that was left out of the context: by reference, with line_range ("10-50") or a regex '
        "pattern. A pattern alone searches all of it; no arguments lists it."
    )
    return thread_tool(RETRIEVE, description, _Arguments, _retrieve)


async def find(thread: Thread, reference: str) -> StashItem:
    written = REFERENCE.search(reference)
    item = await Stash(thread).get(written[0]) if written else None
    if item is None:
        raise ToolException(
            f"There is no reference {reference[:80]!r}. Call {RETRIEVE} with a pattern alone to search "
            "everything, or with no arguments for a list."
        )
    return item


def lines_in(text: str, line_range: tuple[int, int] | None) -> list[tuple[int, str]]:
    lines = text.split("\n")
    first, last = line_range or (1, -1)
    if first > len(lines) or 0 <= last < first:
        raise ToolException(
            f"Lines {first}-{last} are no range in this text, which has {len(lines):,} lines."
        )
    first = max(1, first)
    return list(enumerate(lines[first - 1 : last if last >= 0 else None], first))


async def _retrieve(thread: Thread, asked: _Arguments) -> str | list[dict[str, Any]]:
    budget = min(_MOST_TOKENS, (thread.ledger.window or 10**9) // 3)
    offset = max(0, asked.offset or 0)
    search = _Search(asked.pattern, asked.context_lines) if asked.pattern else None
    if not asked.reference:
        return _page(await _survey(thread, search), offset, min(budget, _SEARCH_TOKENS))

    item = await find(thread, asked.reference)
    if search:
        found = await off_loop(search.within, item["text"], asked.line_range, 5)
        return _page(found or f"No line matches {asked.pattern!r}.", offset, budget)
    if asked.line_range:
        lines = lines_in(item["text"], asked.line_range)
        return _page("\n".join(f"{number}: {line}" for number, line in lines), offset, budget)
    page = _page(item["text"], offset, budget)
    media = item.get("media", [])
    return [{"type": "text", "text": page}, *media] if media and not offset else page


def _page(text: str, offset: int, tokens: int) -> str:
    if offset and offset >= len(text):
        raise ToolException(f"The offset {offset:,} is past the end: there are {len(text):,} characters.")
    part = head(text[offset : offset + tokens * 4], tokens)
    if (end := offset + len(part)) >= len(text):
        return part or "[no text]"
    return f"{part}\n[{len(text) - end:,} more characters: repeat the call with offset={end}]"


async def _survey(thread: Thread, search: "_Search | None") -> str:
    """Every item, or every item's hits, the newest first."""
    entries: list[tuple[int, str]] = []
    stash = Stash(thread)
    async for reference, item in stash.items():
        text, title = item["text"], f"{reference} ({item['label']}"
        turn = int(reference[1:].partition("-")[0])
        if search is None:
            lines = text.count("\n") + 1
            entries.append((turn, f"{title}, {text_tokens(text):,} tokens, {lines:,} lines) {text[:60]!r}"))
        elif hits := await off_loop(search.within, text, None, 0):
            shown = head(hits, _SEARCH_TOKENS // 4)
            more = "" if shown == hits else "\n[more: give this reference with the pattern]"
            entries.append((turn, f"{title})\n{shown}{more}"))
    nothing = "Nothing that left the context matches." if search else "Nothing has left the context."
    found = "\n".join(entry for _, entry in sorted(entries, reverse=True)) or nothing
    return f"[Some may be missing, as the store failed: {stash.failure}]\n{found}" if stash.failure else found


class _Search:
    def __init__(self, pattern: str, context_lines: int | None) -> None:
        if len(pattern) > _LONGEST_PATTERN:
            raise ToolException(f"The pattern is longer than {_LONGEST_PATTERN} characters. Shorten it.")
        try:
            self._pattern = compile_pattern(pattern)
        except (regex.error, ValueError, RecursionError):
            self._pattern = regex.compile(regex.escape(pattern))
        self._around = context_lines
        self._seconds = _SEARCH_SECONDS

    def within(self, text: str, line_range: tuple[int, int] | None, default_around: int) -> str:
        around = min(50, max(0, default_around if self._around is None else self._around))
        lines = dict(lines_in(text, line_range))
        hits = dict(self._hits(text, lines))
        shown = sorted({n for hit in hits for n in range(hit - around, hit + around + 1)} & lines.keys())
        out: list[str] = []
        for previous, number in zip([0, *shown], shown, strict=False):
            out += ["--"] * bool(around and previous and number > previous + 1)
            out += hits.get(number) or [f"  {number}: {lines[number][:_LINE_CHARS]}"]
        return "\n".join(out)

    def _hits(self, text: str, lines: dict[int, str]) -> Iterator[tuple[int, list[str]]]:
        started, found = time.monotonic(), dict[int, list[str]]()
        number, line_start, scanned, covered = 1, 0, 0, -1
        try:
            for match in self._pattern.finditer(text, timeout=max(0.01, self._seconds), concurrent=True):
                at = match.start()
                if newlines := text.count("\n", scanned, at):
                    number, line_start = number + newlines, text.rfind("\n", scanned, at) + 1
                scanned, line = at, lines.get(number)
                if line is None or (number in found and at < covered):
                    continue
                start = 0 if len(line) <= _LINE_CHARS else max(0, at - line_start - _LINE_CHARS // 2)
                where = f" (at offset {line_start + start})" if len(line) > _LINE_CHARS else ""
                found.setdefault(number, []).append(f"> {number}{where}: {line[start : start + _LINE_CHARS]}")
                covered = line_start + start + _LINE_CHARS
                if len(found) >= _MOST_HITS or len(found[number]) >= _MOST_HITS:
                    found[number].append("[too many matches: narrow the pattern]")
                    break
        except (TimeoutError, MemoryError):
            raise ToolException(
                "The pattern took too long. Use a simpler one, with no nested repeats."
            ) from None
        self._seconds -= time.monotonic() - started
        yield from found.items()
