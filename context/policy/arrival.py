"""Previews a large result as it arrives, which breaks no cache."""

from collections.abc import Sequence
from dataclasses import dataclass

from langchain_core.messages import BaseMessage

from ...core.io import off_loop
from ...core.messages import tag_of
from ...core.tokens import message_tokens, text_tokens
from ..editing.draft import MARKER_TOKENS, Changes, Draft
from ..editing.groups import groups
from ..editing.transcript import readable
from ..reducers import is_source, reduce
from ..stash.retrieval import RETRIEVE
from ..strategies.conditions import amount_of
from ..strategies.offload import Rule
from .exchanges import Exchange, agent_question, exchanges, user_question
from .guidance import is_from_person, is_instruction, keeps_list
from .names import hidden_names, names_in
from .working_set import file_name

# Tokens
_THRESHOLD = 4_000
_SOURCE_FILE = 10_000
_ASKED_FOR = 20_000
_PREVIEW = 1_000
_NAMES = 100

# Shares of the window
_LARGEST_RESULT = 0.5
_LARGEST_SOURCE_FILE = 0.1

_BROWSED = 2  # large files that were read and not edited


@dataclass(frozen=True)
class PreviewLarge(Rule):
    threshold: int | str | None

    async def apply(self, draft: Draft) -> None:
        limit = _THRESHOLD if self.threshold is None else amount_of(self.threshold, draft.window)
        limit = min(limit, int(draft.window * _LARGEST_RESULT))
        latest = [group for group in groups(draft.messages) if group[0].type == "ai"][-1:]
        large = [
            exchange
            for exchange in exchanges(latest)
            if text_tokens(readable(exchange.result)) > limit
            and exchange.call["name"] not in draft.frame.kept_tools
            and not (exchange.shortened or draft.protects(exchange.result))
        ]
        if large:
            await off_loop(self._preview, draft, latest[0][0], large, limit)

    def _preview(self, draft: Draft, reply: BaseMessage, large: Sequence[Exchange], limit: int) -> None:
        asked, changes = user_question(draft.messages), Changes()
        past = [exchange for exchange in exchanges(groups(draft.messages)) if exchange.turn < large[0].turn]
        changed = max((exchange.turn for exchange in past if exchange.changes_file), default=0)
        previewed = {(e.key, tag_of(e.result).get("tokens")) for e in past if e.turn > changed}
        roomy = self.threshold is None and not _is_browsing(past)
        for exchange in large:
            text = readable(exchange.result)
            size = text_tokens(text)
            if (exchange.key, size) in previewed or _is_needed_whole(exchange, asked):
                whole = min(_ASKED_FOR, draft.window * _LARGEST_RESULT)
            elif roomy and exchange.file and is_source(text):
                whole = min(_SOURCE_FILE, draft.window * _LARGEST_SOURCE_FILE)
            else:
                whole = 0
            tokens = min(_PREVIEW, limit * 3 // 4)
            if size > max(whole, tokens + 2 * MARKER_TOKENS):
                shown = reduce(text, tokens, f"{asked}\n{agent_question(reply)}")
                names = hidden_names(text, names_in(shown), min(_NAMES, tokens // 10))
                detail = f"It also mentions: {names}. An excerpt:" if names else "An excerpt:"
                changes |= draft.cutting(exchange.result, end=shown, detail=detail, keep_media=True)
        draft.change(changes)


def _is_needed_whole(exchange: Exchange, question: str) -> bool:
    """A preview of these would only make the agent ask again."""
    return (
        exchange.call["name"] == RETRIEVE
        or (exchange.file is not None and exchange.file.ranged)
        or is_instruction(exchange, question)
        or is_from_person(exchange)
        or keeps_list(exchange)
    )


def _is_browsing(past: Sequence[Exchange]) -> bool:
    """An agent that opens one large file after another is looking for a place, and an outline serves that."""
    edited = {file_name(exchange.subject) for exchange in past if exchange.changes_file}
    large = {
        file_name(exchange.subject)
        for exchange in past
        if exchange.file and (exchange.shortened or message_tokens(exchange.result) > _THRESHOLD)
    }
    return len(large - edited) >= _BROWSED
