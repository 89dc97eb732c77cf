"""Shortens a result as it arrives, which breaks no cache: records with no loss, and others to a preview."""

from collections.abc import Sequence
from dataclasses import dataclass

from langchain_core.messages import BaseMessage

from ...core.io import off_loop
from ...core.messages import tag_of
from ...core.tokens import message_tokens, text_tokens
from ..editing.draft import MARKER_TOKENS, Changes, Draft
from ..editing.groups import groups, latest_turn
from ..editing.transcript import readable
from ..reducers import compact, is_source
from ..stash.retrieval import RETRIEVE
from ..strategies.conditions import amount_of
from ..strategies.offload import Rule
from .exchanges import Exchange, agent_question, exchanges, user_question
from .file_calls import is_command
from .guidance import is_from_person, is_instruction, keeps_list
from .names import hidden_names, names_in
from .working_set import file_name

# Tokens
_THRESHOLD = 4_000
_COMMAND_OUTPUT = 2_000
_SOURCE_OR_RECORDS = 10_000
_ASKED_FOR = 20_000
_PREVIEW, _PREVIEW_OF_RECORDS = 750, 2_000
_NAMES = 100
_LEAST_SAVING = 60

# Shares of the window
_LARGEST_RESULT = 0.5
_LARGEST_SOURCE_OR_RECORDS = 0.1

_LEAST_SAVED_SHARE = 0.2
_CHEAP_READ = 0.05  # of a write to the cache
_BROWSED = 2  # large files that were read and not edited


@dataclass(frozen=True)
class PreviewLarge(Rule):
    threshold: int | str | None

    async def apply(self, draft: Draft) -> None:
        if not (latest := latest_turn(draft.messages)):
            return
        new = [
            exchange
            for exchange in exchanges([latest])
            if text_tokens(text := readable(exchange.result))
            > (_LEAST_SAVING if "{" in text else self._limit(draft, exchange))
            and exchange.call["name"] not in draft.frame.kept_tools
            and not (exchange.shortened or draft.protects(exchange.result))
        ]
        if new:
            await off_loop(self._shorten, draft, latest[0], new)

    def _limit(self, draft: Draft, exchange: Exchange) -> int:
        limit = _THRESHOLD if self.threshold is None else amount_of(self.threshold, draft.window)
        # At such prices a look-up is cheap, and a fold seldom pays: what arrives whole stays for long.
        is_output = is_command(exchange.call) and not exchange.file
        if self.threshold is None and is_output and draft.frame.model.cache_ratio <= _CHEAP_READ:
            limit = _COMMAND_OUTPUT
        return min(limit, int(draft.window * _LARGEST_RESULT))

    def _shorten(self, draft: Draft, reply: BaseMessage, new: Sequence[Exchange]) -> None:
        asked, changes = user_question(draft.messages), Changes()
        for exchange in new:
            text, limit = readable(exchange.result), self._limit(draft, exchange)
            short = None if exchange.file or exchange.call["name"] == RETRIEVE else compact(text)
            size = text_tokens(short or text)
            tokens = min(_PREVIEW_OF_RECORDS if short else _PREVIEW, limit * 3 // 4)
            is_large = size > max(limit, tokens + 2 * MARKER_TOKENS)
            if is_large and size > self._room(draft, exchange, is_records=bool(short)):
                shown = exchange.excerpt(text, tokens, f"{asked}\n{agent_question(reply)}")
                names = hidden_names(text, names_in(shown), min(_NAMES, tokens // 10))
                detail = f"It also mentions: {names}. An excerpt:" if names else "An excerpt:"
                changes |= draft.cutting(exchange.result, end=shown, detail=detail, keep_media=True)
            elif short and (text_tokens(text) > max(limit, size) or _is_worth_it(text, size)):
                changes |= draft.cutting(exchange.result, end=short, form="compact", keep_media=True)
        draft.change(changes)

    def _room(self, draft: Draft, exchange: Exchange, is_records: bool) -> float:
        """The size up to which this result arrives whole, though it is above the threshold."""
        past = [earlier for earlier in exchanges(groups(draft.messages)) if earlier.turn < exchange.turn]
        changed = max((earlier.turn for earlier in past if earlier.changes_file), default=0)
        previewed = {(e.key, tag_of(e.result).get("tokens")) for e in past if e.turn > changed}
        text, asked = readable(exchange.result), user_question(draft.messages)
        if (exchange.key, text_tokens(text)) in previewed or _is_needed_whole(exchange, asked):
            return min(_ASKED_FOR, draft.window * _LARGEST_RESULT)
        is_code = exchange.file and is_source(text) and not _is_browsing(past)
        if self.threshold is None and (is_records or is_code):
            return min(_SOURCE_OR_RECORDS, draft.window * _LARGEST_SOURCE_OR_RECORDS)
        return 0


def _is_worth_it(text: str, size: int) -> bool:
    """Whether the compact form saves enough.

    Less space alone is no reason: indented JSON may be a text that the agent will edit.
    """
    before = text_tokens(" ".join(text.split()))
    return before - size >= max(_LEAST_SAVING, before * _LEAST_SAVED_SHARE)


def _is_needed_whole(exchange: Exchange, question: str) -> bool:
    """Whether a preview of the result would only make the agent ask again."""
    return (
        exchange.call["name"] == RETRIEVE
        or (exchange.file is not None and exchange.file.ranged)
        or is_instruction(exchange, question)
        or is_from_person(exchange)
        or keeps_list(exchange)
    )


def _is_browsing(past: Sequence[Exchange]) -> bool:
    """Whether the agent opens one large file after another.

    It is then looking for a place, and an outline serves that.
    """
    edited = {file_name(exchange.subject) for exchange in past if exchange.changes_file}
    large = {
        file_name(exchange.subject)
        for exchange in past
        if exchange.file and (exchange.shortened or message_tokens(exchange.result) > _THRESHOLD)
    }
    return len(large - edited) >= _BROWSED
