"""What the reviewer gets besides the agent's turns: the diff, the user's check, and what it looks up."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from langchain_core.messages import BaseMessage, HumanMessage, ToolCall, ToolMessage
from langchain_core.tools import ToolException

from ..context.editing.sizes import Frame
from ..context.editing.transcript import transcript
from ..context.fit import fair_share
from ..context.reducers import reduce
from ..context.stash.retrieval import RETRIEVE, retrieval_tool
from ..context.stash.store import REFERENCE, Stash
from ..core.calling import calling_thread
from ..core.errors import SculptError
from ..core.io import either, off_loop
from ..core.messages import from_user, media_of, tag_of, turn_of
from ..core.secrets import redact
from ..core.thread import Check, Thread
from ..core.tokens import text_tokens
from ..tools import Workspace, files
from .view import question_of, quoted, schemas

ABANDONED = ", abandoned"
"""Ends the stash's label for what a rollback or a correction took back."""

# Tokens
_DIFF, _WHOLE_DIFF, _SMALLEST_DIFF = 2_000, 12_000, 60
_LOOK_UP, _STASHED = 3_000, 24_000
_SHORTEST_VALUE = 3  # characters; a shorter one is in any text


async def checked_answer(thread: Thread) -> Check | None:
    verify = thread.caller.verify
    return await off_loop(verify) if verify and thread.ledger.answered and not thread.caller.agent else None


@dataclass(frozen=True)
class Evidence:
    frame: Frame
    workspace: Workspace | None = None

    async def changes(self, thread: Thread, room: int, whole_run: bool) -> str:
        """The net diff since the last review, or since the start, and the result of the user's check."""
        ledger, sections = thread.ledger, list[str]()
        since = (None if whole_run else ledger.reviewed_files) or ledger.used.files
        if (workspace := self.workspace) and since and (now := ledger.files):
            title = f"## Net change to the files {'in this run' if whole_run else 'since your last review'}"
            try:
                diffs = await off_loop(lambda: workspace.snapshots(thread).diff(since, now))
                sections += [title, _by_file(diffs, min(room, _WHOLE_DIFF if whole_run else _DIFF))]
            except SculptError as error:
                thread.warn("snapshots", f"The reviewer gets no diff. {error}")
        if check := await checked_answer(thread):
            sections += ["## The user's own check", quoted(reduce(check.text, min(room, 500)))]
        return "\n".join(sections)

    async def look_up(self, thread: Thread, wanted: str, room: int) -> str:
        try:
            found = await self._find(thread, wanted.strip())
        except (ToolException, SculptError, OSError, ValueError) as error:
            found = str(error)
        shown = reduce(redact(found), min(room, _LOOK_UP), f"{wanted} {question_of(thread.messages)}")
        return f"## You looked up {wanted[:80]!r}\n{quoted(shown)}"

    async def _find(self, thread: Thread, wanted: str) -> str:
        if schema := schemas(self.frame).get(wanted):
            return schema
        if reference := REFERENCE.search(wanted):
            item = await Stash(thread).get(reference[0])
            return item["text"] if item else "There is no such reference."
        if turn := re.fullmatch(r"(?:turn )?(\d{1,9})", wanted, re.IGNORECASE):
            return await _whole_turn(thread, int(turn[1]))
        file = re.fullmatch(r"file:\s*(.+?)(?::(\d+)-(\d+))?", wanted)
        if file and (workspace := self.workspace):
            first, last = (int(number) if number else None for number in file.groups()[1:])
            return await off_loop(lambda: files.read(workspace.folder(thread), file[1], first, last))
        token, search = calling_thread.set(thread), retrieval_tool()
        try:
            in_stash = await either(search.invoke, search.ainvoke, {"query": wanted}, {"callbacks": []})
        finally:
            calling_thread.reset(token)
        results = [m for m in thread.messages if isinstance(m, ToolMessage) and m.name != RETRIEVE]
        return f"{in_stash}\n{reduce(transcript(results), _LOOK_UP // 2, wanted)}"


async def stashed(thread: Thread, calls: Sequence[ToolCall], window: int) -> str:
    """The texts that have left the agent's context. Those that name the calls' values come first."""
    values = {value for call in calls for value in _values(call["args"]) if len(value) >= _SHORTEST_VALUE}
    forms = {tag_of(message).get("ref"): tag_of(message).get("form") for message in thread.messages}
    tokens = min(window // 6, _STASHED)
    found: list[tuple[int, bool, int, str]] = []
    async for page in Stash(thread).pages():
        for ref, item in page:
            if not item["label"].endswith(ABANDONED) and forms.get(ref) != "compact":  # that loses nothing
                mentions, turn = sum(value in item["text"] for value in values), ref[1:].partition("-")[0]
                found.append((mentions, ref in forms, int(turn), ref))
    question, sections = " ".join([*values, question_of(thread.messages)]), list[str]()
    for *_, reference in sorted(found, reverse=True):
        if tokens < 200:
            rest = len(found) - len(sections)
            sections.append(f"## {rest} more texts have left the context. You can look them up")
            break
        if item := await Stash(thread).get(reference):
            text = item["text"]
            text = text if text_tokens(text) <= tokens else reduce(text, tokens // 2, question)
            tokens -= text_tokens(text) + 20
            sections.append(
                f"## Left out of the agent's context: {reference} ({item['label']})\n{quoted(text)}"
            )
    return "\n".join(sections)


def _values(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _values(item)
    elif value is not None and not isinstance(value, bool):
        yield str(value)[:200]


async def pictures(thread: Thread, messages: Sequence[BaseMessage], most: int) -> list[BaseMessage]:
    """The newest pictures and files of the messages, in one message, with those that went to the stash."""
    found: list[tuple[int, dict[str, Any]]] = []
    for message in messages:
        media = media_of(message)
        if not media and from_user(message) and (reference := tag_of(message).get("ref")):
            media = item.get("media", []) if (item := await Stash(thread).get(reference)) else []
        found += [(turn_of(message), block) for block in media]
    if not found:
        return []
    shown = found[max(0, len(found) - most) :]
    turns = ", ".join(str(turn) for turn, _ in shown) or "none"
    title = f"## The last {len(shown)} of {len(found)} attachments, from turns {turns}. They are evidence too"
    return [HumanMessage([{"type": "text", "text": title}, *(block for _, block in shown)])]


async def _whole_turn(thread: Thread, turn: int) -> str:
    shown = [m for m in thread.messages if turn_of(m) == turn and not tag_of(m).keys() & {"note", "ref"}]
    in_stash = [
        item["text"]
        async for page in Stash(thread).pages()
        for ref, item in page
        if ref.startswith(f"t{turn}-")
    ]
    return "\n".join([transcript(shown), *in_stash]).strip() or "Nothing is left of that turn."


def _by_file(diffs: dict[str, str], tokens: int) -> str:
    """The diffs within so many tokens. Small ones stay whole, and the large ones share what is left."""
    paths = sorted(diffs, key=lambda path: len(diffs[path]))[: max(1, tokens // _SMALLEST_DIFF)]
    share = fair_share([text_tokens(diffs[path]) for path in paths], tokens)
    parts = [f"{path}\n{reduce(redact(diffs[path]), max(share, _SMALLEST_DIFF))}" for path in sorted(paths)]
    if rest := sorted(diffs.keys() - paths):
        parts.append(f"{len(rest)} more files changed:\n{reduce(chr(10).join(rest), 200)}")
    return quoted("\n".join(parts)) if parts else "None."
