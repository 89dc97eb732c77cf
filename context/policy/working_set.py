"""What stays whole in the context, and until when."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property, lru_cache
from itertools import chain

from ...core.messages import LoggedCall, turn_of
from ...core.tokens import text_tokens, total_tokens
from ..editing.draft import Draft
from ..editing.groups import groups
from ..stash.retrieval import RETRIEVE
from .exchanges import Exchange, exchanges, logged_calls, user_question
from .guidance import guidance, rewrites_list

# Shares of the window
_KEPT_SHARE = 0.65
_IN_USE_SHARE = 0.25

# Tokens that the log holds whole
LOGGED_RESULT = 120
LOGGED_ARGUMENTS = 400

# Turns since the agent last used a file
_READ, _EDITED = 4, 10
_READ_AGAIN = 60
_LOOK_UP = 2_500  # tokens times turns: a small text is cheaper to keep than to fetch again

# Shares of its lines that later reads must show, for a text to be superseded
_COVERED, _COVERED_BY_WHOLE = 0.9, 0.5


class WorkingSet:
    def __init__(self, draft: Draft) -> None:
        self._draft = draft
        self.groups = groups(draft.messages)
        self.sizes = list(map(total_tokens, self.groups))
        self.exchanges = exchanges(self.groups)
        self.now = max((turn_of(group[0]) for group in self.groups if group[0].type == "ai"), default=0)
        self.question = user_question(draft.messages)

    @cached_property
    def superseded(self) -> dict[Exchange, int]:
        """The exchanges of which there is a later copy, each with the turn of that copy."""
        found: dict[Exchange, int] = {}
        latest: dict[str, int] = {}
        lines: dict[str, dict[str, int]] = defaultdict(dict)
        read_whole: set[str] = set()
        for exchange in reversed(self.exchanges):
            file, shown = exchange.file, lines[exchange.subject]
            same = exchange.call["name"] if rewrites_list(exchange) else exchange.key
            own = _lines(exchange.text) if file else frozenset[str]()
            again = [shown[line] for line in own & shown.keys()]
            share = _COVERED_BY_WHOLE if exchange.subject in read_whole else _COVERED
            if turn := latest.get(same) or latest.get(exchange.subject):
                found[exchange] = turn
            elif again and len(again) >= share * len(own):
                found[exchange] = max(again)
            elif not exchange.failed or (same == exchange.key and not file):
                latest[same] = exchange.turn
                if file and file.action == "write":
                    latest[file.path] = exchange.turn
                elif file and file.action == "read":
                    shown.update(dict.fromkeys(own, exchange.turn))
                    read_whole.update([] if file.ranged or exchange.shortened else [file.path])
        return found

    @cached_property
    def expiry(self) -> dict[int, int]:
        """For each group that shows a file, or something that was read again: the last turn that needs it."""
        used = {file_name(call["subject"]): call["turn"] for call in self.calls}
        changes = [file_name(call["subject"]) for call in self.calls if call["changed"]]
        used |= dict.fromkeys(changes[-1:], self.now)  # until the agent edits another
        edited, found = set(changes), dict[int, int]()
        for exchange in self.exchanges:
            name, size = file_name(exchange.subject), text_tokens(exchange.text)
            if size <= (LOGGED_ARGUMENTS if exchange.changes_file else LOGGED_RESULT):
                continue
            last = 0
            if exchange.file:
                # An agent that picks out passages often reads them all before it edits the first.
                since = self._file_work_ends.get(used[name], 0) if exchange.file.ranged else 0
                last = max(used[name], since) + (_EDITED if name in edited else _READ) + _LOOK_UP // size
            if times := self._times_hidden(exchange):
                # Each time it stays twice as long, so reading again cannot go on for ever.
                last = max(last, exchange.turn + _READ_AGAIN * 2 ** (times - 1))
            last = self.superseded.get(exchange, last)
            found[exchange.index] = max(last, found.get(exchange.index, 0))
        return found

    @cached_property
    def guidance(self) -> set[int]:
        kept_tools = self._draft.frame.kept_tools
        wanted = guidance(self.groups, self.exchanges, self.superseded, kept_tools, self.question)
        return self._with(set(), wanted, _KEPT_SHARE)

    @cached_property
    def kept(self) -> set[int]:
        """The groups that steer the work, and then those in use, as far as they fit."""
        in_use = [index for index, last in self.expiry.items() if last > self.now]
        in_use.sort(key=lambda index: (self.expiry[index], index), reverse=True)
        again = {exchange.index for exchange in self.exchanges if self._times_hidden(exchange)}
        kept = self._with(self.guidance, filter(again.__contains__, in_use), _KEPT_SHARE)
        taken = sum(self.sizes[index] for index in kept) / self._draft.window
        return self._with(kept, in_use, min(taken + _IN_USE_SHARE, _KEPT_SHARE))

    def ids(self, indices: set[int]) -> set[str | None]:
        return {message.id for index in indices for message in self.groups[index]}

    def _times_hidden(self, exchange: Exchange) -> int:
        """How often the agent had read the same before, and lost sight of it."""
        if exchange.changes_file:
            return 0
        # To look at the effect of a change is not to read again.
        changes = self._changes[exchange.subject if exchange.file else None]
        changed = changes[at - 1] if (at := bisect_left(changes, exchange.turn)) else 0
        hidden = self._hidden[exchange.key]
        times = bisect_left(hidden, exchange.turn) - bisect_left(hidden, changed)
        return times + (exchange.call["name"] == RETRIEVE)

    @cached_property
    def calls(self) -> list[LoggedCall]:
        """In order, those in the log too."""
        calls = chain(logged_calls(self.groups), (exchange.logged() for exchange in self.exchanges))
        return sorted(calls, key=lambda call: call["turn"])

    @cached_property
    def _file_work_ends(self) -> dict[int, int]:
        """For each turn that reads or edits a file: the last such turn that follows it with no break."""
        ends: dict[int, int] = {}
        for turn in (exchange.turn for exchange in reversed(self.exchanges) if exchange.file):
            ends[turn] = ends.get(turn + 1, turn)
        return ends

    @cached_property
    def _changes(self) -> dict[str | None, list[int]]:
        turns: dict[str | None, list[int]] = defaultdict(list)
        for call in (call for call in self.calls if call["changed"]):
            turns[call["subject"]].append(call["turn"])
            turns[None].append(call["turn"])
        return turns

    @cached_property
    def _hidden(self) -> dict[str, list[int]]:
        turns: dict[str, list[int]] = defaultdict(list)
        for call in self.calls:
            turns[call["key"]] += [call["turn"]] * call["hidden"]
        return turns

    def _with(self, kept: set[int], more: Iterable[int], share: float) -> set[int]:
        """`kept`, and each of the others with which they still fit this share of the window."""
        kept = set(kept)
        room = self._draft.window * share - sum(self.sizes[index] for index in kept)
        for index in more:
            if index not in kept and self.sizes[index] <= room:
                room -= self.sizes[index]
                kept.add(index)
        return kept


def file_name(subject: str) -> str:
    """Calls name one file by different paths, and to keep a namesake too does no harm."""
    return subject.rpartition("/")[2]


@lru_cache(256)
def _lines(text: str) -> frozenset[str]:
    """Less their numbers, which an edit above them changes."""
    return frozenset(line.lstrip("0123456789 \t→:|").rstrip() for line in text.split("\n")) - {""}
