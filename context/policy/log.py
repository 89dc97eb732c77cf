"""Old turns in brief, written by rule: what the agent concluded, what it called, and what came back."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property

from langchain_core.messages import BaseMessage

from ...core.messages import LoggedCall, media_of, tag_of, tagged, text_of
from ...core.tokens import text_tokens
from ..editing.draft import Draft, note_for
from ..editing.groups import span_text
from ..editing.transcript import readable, transcript
from ..reducers import reduce
from ..reducers.cuts import end_of, start_of
from .exchanges import Exchange, agent_question
from .file_calls import is_old_text, leaves
from .guidance import rewrites_list
from .names import hidden_names, names_in
from .working_set import LOGGED_ARGUMENTS, LOGGED_RESULT, WorkingSet, file_name

OPENING, CLOSING = "[A shortened log of ", "[End of the log.]"

# Tokens
_CONCLUSION = 32
_OUTPUT, _OLD_OUTPUT = 100, 60
_SHORT_ARGUMENT = 40
_NAMES = 20
_FRAME = 8

_CODE_BLOCK = re.compile(r"^```.*?^```", re.MULTILINE | re.DOTALL)
_SENTENCE_END = re.compile(r"(?<=[^\d][.!?])\s+|(?<=[。！？])|\n+")


class Log:
    def __init__(self, draft: Draft, working: WorkingSet) -> None:
        self._draft, self._working = draft, working
        self._by_group: dict[int, list[Exchange]] = defaultdict(list)
        for exchange in working.exchanges:
            self._by_group[exchange.index].append(exchange)

    def size(self, index: int) -> int:
        """About the most that a group takes in the log."""
        size = _FRAME + _NAMES + min(_CONCLUSION, text_tokens(text_of(self._working.groups[index][0])))
        for exchange in self._by_group[index]:
            arguments = sum(text_tokens(str(value)) for value in exchange.call["args"].values())
            most = _SHORT_ARGUMENT if self._is_replaced(exchange) else LOGGED_ARGUMENTS
            size += _FRAME + min(arguments, most)
            size += min(text_tokens(text_of(exchange.result)), self._result_tokens(exchange))
        return size

    def write(self, indices: Sequence[int], originals: Mapping[str, str]) -> BaseMessage:
        """One note for these groups. `originals` has the text behind each preview."""
        draft, working = self._draft, self._working
        run = [message for index in indices for message in working.groups[index]]
        how = " retrieve_context has each # reference in full." if draft.stashing else ""
        lines, calls = [f"{OPENING}{span_text(run)}.{how}]"], list[LoggedCall]()
        changed: dict[str, None] = {}
        for index in indices:
            group = working.groups[index]
            start, end = conclusion(text_of(group[0]), _CONCLUSION)
            said = f"{start} [...] {end}".lstrip() if end else start
            lines.append(f"# {draft.keep_all(group) or span_text(group)} {said}".rstrip())
            for exchange in self._by_group[index]:
                text = originals.get(tag_of(exchange.result).get("ref", "")) or readable(exchange.result)
                lines += [self._call(exchange), self._result(exchange, text.strip("\n"))]
                is_cut = text_tokens(text) > self._result_tokens(exchange)
                lost = is_cut and exchange not in working.superseded
                calls.append(exchange.logged(hidden=lost and not exchange.changes_file))
                if exchange.changes_file and not exchange.failed and self._outdates(exchange):
                    changed[exchange.subject] = None
        if changed:
            lines.append(f"[Text from before these edits may be outdated: {', '.join(changed)}]")
        self._names.update(names_in("\n".join(lines)))
        if names := hidden_names(transcript(run), self._names, _NAMES * len(indices)):
            lines.append(f"[What is left out also mentions: {names}]")
            self._names.update(names.split())
        return tagged(note_for(run, "log", "\n".join([*lines, CLOSING])), logged=calls)

    def _call(self, exchange: Exchange) -> str:
        if self._is_replaced(exchange) and not exchange.file:
            return exchange.call["name"]
        if self._is_replaced(exchange) and exchange.changes_file:
            turn = self._working.superseded[exchange]
            return f"{exchange.call['name']} [a change to {exchange.subject}, superseded by turn {turn}]"
        values = [(name, str(value)) for name, value in leaves(exchange.call["args"])]
        long = sum(text_tokens(value) > _SHORT_ARGUMENT and not is_old_text(name) for name, value in values)
        share = max(_SHORT_ARGUMENT, LOGGED_ARGUMENTS // max(1, long))
        parts = [exchange.call["name"]]
        for name, value in values:
            replaced = exchange.changes_file and is_old_text(name)
            parts.append(f"{name}={'[...]' if replaced else reduce(value, share, self._working.question)}")
        return " ".join(parts)

    def _result(self, exchange: Exchange, text: str) -> str:
        working, reference = self._working, tag_of(exchange.result).get("ref")
        arrow = "-> failed:" if exchange.failed else "->"
        arrow += f" (all of it: {reference})" if reference else ""
        arrow += "".join(f" ({block['type']})" for block in media_of(exchange.result))
        if self._is_replaced(exchange) and not exchange.changes_file:
            return f"{arrow} [superseded by turn {working.superseded[exchange]}]"
        if exchange in working.superseded and not exchange.changes_file:
            arrow += f" [older: called again in turn {working.superseded[exchange]}]"
        elif not exchange.changes_file and (earlier := self._shown_before(exchange)):
            arrow += f" [newer than turn {earlier}]"
        # What the agent did next tells what it was looking for.
        near = [group[0] for group in working.groups[exchange.index : exchange.index + 2]]
        question = "\n".join([working.question, *map(agent_question, reversed(near))])
        text = exchange.excerpt(text, self._result_tokens(exchange), question)
        return f"{arrow}\n{text}" if "\n" in text else f"{arrow} {text}"

    def _shown_before(self, exchange: Exchange) -> int | None:
        turn = self._first_shown.get(exchange.subject, exchange.turn)
        return turn if turn < exchange.turn else None

    def _outdates(self, change: Exchange) -> bool:
        return self._first_named.get(file_name(change.subject), change.turn) < change.turn

    @cached_property
    def _first_named(self) -> dict[str, int]:
        return {file_name(call["subject"]): call["turn"] for call in reversed(self._working.calls)}

    @cached_property
    def _first_shown(self) -> dict[str, int]:
        return {call["subject"]: call["turn"] for call in reversed(self._working.calls)}

    @cached_property
    def _names(self) -> set[str]:
        """The names that stay in view anyway."""
        lasting = (group[0] for group in self._working.groups if group[0].type == "human")
        return {name for message in lasting for name in names_in(text_of(message))}

    def _is_replaced(self, exchange: Exchange) -> bool:
        """Whether a later call gave a newer copy of the same file or list.

        Any other call may give something new each time, as one that takes the next ticket does.
        """
        is_copy = not exchange.file.mixed if exchange.file else rewrites_list(exchange)
        return is_copy and exchange in self._working.superseded

    def _result_tokens(self, exchange: Exchange) -> int:
        if exchange in self._working.superseded:
            return _OLD_OUTPUT
        return LOGGED_RESULT if exchange.file else _OUTPUT


def conclusion(text: str, tokens: int) -> tuple[str, str]:
    """The first and the last sentences, where a reply says what it found and what it will do.

    A text that is hardly longer comes back whole, as the first.
    """
    text = text.strip()
    if text_tokens(text) <= tokens * 4 // 3:
        return text, ""
    text = _CODE_BLOCK.sub("[...]", text)
    if text_tokens(text) <= tokens:
        return text, ""
    first = _SENTENCE_END.split(text, 1)[0]
    first = first if first == start_of(first, tokens // 2) else ""
    end = end_of(text[len(first) :], tokens - text_tokens(first))
    # From the start of a sentence, even if that takes more.
    longer = end_of(text[len(first) :], tokens * 2)
    starts = [match.end() for match in _SENTENCE_END.finditer(longer) if match.end() < len(longer)]
    within = [start for start in starts if start >= len(longer) - len(end)]
    return first, longer[min(within, default=max(starts, default=0)) :].lstrip() or "..."
