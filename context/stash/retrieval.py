"""The tool by which a model reads the stash."""

import re
import time
from collections.abc import Iterator, Sequence
from typing import Annotated, Any

import regex
from langchain_core.tools import BaseTool, ToolException
from pydantic import BaseModel, BeforeValidator, WithJsonSchema

from ...core.calling import thread_tool
from ...core.io import off_loop
from ...core.patterns import compile_pattern
from ...core.state import StashItem
from ...core.thread import Thread
from ...core.tokens import head, text_tokens
from ..reducers.cuts import cut_after, cut_before, start_of
from .search import Ranking
from .store import REFERENCE, Stash

RETRIEVE = "retrieve_context"

_MOST_TOKENS = 10_000
_SEARCH_TOKENS = 2_000
_SEARCH_SECONDS = 2.0
_LONGEST_PATTERN = 200
_LINE_CHARS = 400
_MOST_HITS = 5_000
_MOST_PASSAGES = 30


def read_range(value: Any) -> tuple[int, int] | None:
    """Read a range of lines, which models write in many ways. An end of -1 is the last line."""
    if not value:
        return None
    if isinstance(value, dict):
        value = [value.get("start") or 1, value.get("end") or -1]
    elif isinstance(value, str | int):
        value = re.findall(r"(?<![\d ])-?\d+|\d+", re.sub(r"-\s*$", ":-1", str(value)))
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
    query: _Text = None
    pattern: _Text = None
    line_range: LineRange = None
    context_lines: _Number = None
    offset: _Number = None


def retrieval_tool() -> BaseTool:
    description = (
        'Read text that was left out of the context: by reference, with line_range ("10-50"), a query in '
        "plain words or a regex pattern. With no reference, search or list all of it."
    )
    return thread_tool(RETRIEVE, description, _Arguments, _retrieve)


async def find(thread: Thread, reference: str) -> StashItem:
    written = REFERENCE.search(reference)
    item = await Stash(thread).get(written[0]) if written else None
    if item is None:
        raise ToolException(
            f"There is no reference {reference[:80]!r}. Call {RETRIEVE} with a query alone to search "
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
    if asked.query and not search:
        return _page(await _ranked(thread, asked, min(budget, _SEARCH_TOKENS)), offset, budget)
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
    rest = text[offset : offset + tokens * 4 + 2_000]  # with enough after it to tell where a value ends
    part = start_of(rest, tokens) or head(rest, tokens)  # a word that is larger than a page must be readable
    if (end := offset + len(part)) >= len(text):
        return part or "[no text]"
    return f"{part}\n[{len(text) - end:,} more characters: repeat the call with offset={end}]"


async def _ranked(thread: Thread, asked: _Arguments, tokens: int) -> str:
    """The passages that best match the query, in one item or in all."""
    stash, ranking = Stash(thread), Ranking(asked.query or "")
    items: dict[str, StashItem | None] = {}
    if asked.reference:
        item = await find(thread, asked.reference)
        items[asked.reference] = item
        await off_loop(ranking.add, [(asked.reference, item["text"])])
    else:
        async for page in stash.pages():
            await off_loop(ranking.add, [(reference, item["text"]) for reference, item in page])
    # Of equal passages the newest comes first, as it may supersede the others.
    ranked = sorted(
        await off_loop(ranking.best), key=lambda hit: (-round(hit[0], 1), -_turn(hit[1].reference))
    )
    shown: dict[str, str] = {}
    for _, passage in ranked[:_MOST_PASSAGES]:
        if passage.reference not in items:
            items[passage.reference] = await stash.get(passage.reference)
        if item := items[passage.reference]:
            where, words = passage.quote(item["text"])
            entry = f"{passage.reference} ({item['label']}), {where}:\n{words}"
            if words not in shown:
                if (tokens := tokens - text_tokens(entry)) < 0 and shown:
                    return _admitting(stash, [*shown.values(), "[More passages match: narrow the query.]"])
                shown[words] = entry
    return _admitting(stash, list(shown.values()) or ["Nothing matches. Try other words, or a pattern."])


async def _survey(thread: Thread, search: "_Search | None") -> str:
    """Every item, or every item's hits, the newest first."""

    def describe(page: Sequence[tuple[str, StashItem]]) -> None:
        for reference, item in page:
            text, title, turn = item["text"], f"{reference} ({item['label']}", _turn(reference)
            if search is None:
                lines, start = text.count("\n") + 1, start_of(text, 15)
                size = f"{text_tokens(text):,} tokens, {lines:,} lines"
                entries.append((turn, f"{title}, {size}) {start!r}{'' if start == text else '...'}"))
            elif hits := search.within(text, None, 0):
                shown = start_of(hits, _SEARCH_TOKENS // 4)
                more = "" if shown == hits else "\n[more: give this reference with the pattern]"
                entries.append((turn, f"{title})\n{shown.rstrip()}{more}"))

    entries: list[tuple[int, str]] = []
    stash = Stash(thread)
    async for page in stash.pages():
        await off_loop(describe, page)
    nothing = "Nothing that left the context matches." if search else "Nothing has left the context."
    return _admitting(stash, [entry for _, entry in sorted(entries, reverse=True)] or [nothing])


def _admitting(stash: Stash, entries: Sequence[str]) -> str:
    failure = [f"[Some may be missing, as the store failed: {stash.failure}]"] if stash.failure else []
    return "\n".join([*failure, *entries])


def _turn(reference: str) -> int:
    return int(written[1]) if (written := REFERENCE.search(reference)) else 0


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
            if around and previous and number > previous + 1:
                out.append("--")
            out += hits.get(number) or [f"  {number}: {_part(lines[number], 0)[0]}"]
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
                part, start, end = _part(line, at - line_start)
                where = f" (at offset {line_start + start})" if len(line) > _LINE_CHARS else ""
                found.setdefault(number, []).append(f"> {number}{where}: {part}")
                covered = line_start + max(end, at - line_start + 1)
                if len(found) >= _MOST_HITS or len(found[number]) >= _MOST_HITS:
                    found[number].append("[too many matches: narrow the pattern]")
                    break
        except (TimeoutError, MemoryError):
            raise ToolException(
                "The pattern took too long. Use a simpler one, with no nested repeats."
            ) from None
        self._seconds -= time.monotonic() - started
        yield from found.items()


def _part(line: str, at: int) -> tuple[str, int, int]:
    """The line, or what is around that place in a long one, with where it starts and ends."""
    if len(line) <= _LINE_CHARS:
        return line, 0, len(line)
    start = cut_before(line, max(0, at - _LINE_CHARS // 4))
    end = cut_after(line, min(len(line), max(start + _LINE_CHARS * 3 // 4, at + _LINE_CHARS // 4)))
    return ("... " if start else "") + line[start:end] + (" ..." if end < len(line) else ""), start, end
