"""What stays whole in the context, and until when."""

import posixpath
import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property, lru_cache
from itertools import chain

from ...core.messages import LoggedCall, call_text, calls_of, tag_of, text_of, turn_of
from ...core.tokens import text_tokens, total_tokens
from ..editing.draft import Draft
from ..editing.groups import groups
from ..stash.retrieval import RETRIEVE
from .exchanges import Exchange, exchanges, logged_calls, user_question
from .file_calls import is_command, leaves, place_of
from .guidance import guidance, rewrites_list

# Shares of the window
_KEPT_SHARE = 0.65
_IN_USE_SHARE = 0.25

# Tokens that the log holds whole
LOGGED_RESULT = 60
LOGGED_ARGUMENTS = 400

# Turns since the agent last used a file
_READ, _EDITED = 4, 10
_READ_AGAIN = 60
_DRAWN_ON = 15  # turns since a call last took a new value from a result

# A small text is cheaper to keep than to fetch again. But each fold writes it to the cache anew, so it stays
# less long where a write costs more than ten reads.
_LOOK_UP = 2_500  # tokens times turns
_USUAL_READ = 0.1  # of a write

_COVERED_BY_WHOLE = 0.5  # of a text's lines; a later read of the whole file that shows fewer was cut short

_WORD = re.compile(r"[\w-]+")
_MOVE = re.compile(
    r"""(?:\b|\\n)(?:cd|pushd|chdir|change_dir\w*)(?:\(\{"\w+":| \w+(?==))?[ ="'\\]+([\w~./@+-]+)"""
)
_moves_in = lru_cache(1_024)(_MOVE.findall)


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
        latest: dict[tuple[str, str], int] = {}
        lines: dict[tuple[str, str], dict[str, int]] = defaultdict(dict)
        read_whole: set[tuple[str, str]] = set()
        folders = self._folders()
        for exchange in reversed(self.exchanges):
            file, call = exchange.file, exchange.call
            folder = folders[exchange.index] if file and not file.path.startswith("/") else ""
            subject = folder, exchange.subject
            same = (call["name"], place_of(call)) if rewrites_list(exchange) else (folder, exchange.key)
            own, shown = _lines(exchange.text) if file else frozenset[str](), lines[subject]
            again, mixed = [shown[line] for line in own & shown.keys()], file and file.mixed
            share = _COVERED_BY_WHOLE if subject in read_whole and not mixed else 1
            if turn := latest.get(same) or (not mixed and latest.get(subject)):
                found[exchange] = turn
            elif again and len(again) >= share * len(own):
                found[exchange] = max(again)
            elif not exchange.failed or not (file or rewrites_list(exchange)):
                latest[same] = exchange.turn
                if file and file.action == "write":
                    latest[subject] = exchange.turn
                elif file and file.action == "read":
                    shown.update(dict.fromkeys(own, exchange.turn))
                    read_whole.update([] if file.ranged or mixed or exchange.shortened else [subject])
        return found

    def _folders(self) -> list[str]:
        """For each group: where a shell would be that keeps its folder, as far as the calls and logs tell."""
        found, folder = list[str](), ""
        for first, *_ in self.groups:
            for text in [text_of(first)] if "note" in tag_of(first) else map(call_text, calls_of(first)):
                folder = posixpath.join(folder, *_moves_in(text))
            found.append(folder)
        return found

    @cached_property
    def expiry(self) -> dict[int, int]:
        """For each group with a file, a list in use or a text read again: the last turn that needs it."""
        used = {file_name(call["subject"]): call["turn"] for call in self.calls}
        changes = [file_name(call["subject"]) for call in self.calls if call["changed"]]
        used |= dict.fromkeys(changes[-1:], self.now)  # until the agent edits another
        look_up = int(_LOOK_UP * min(1, self._draft.frame.model.cache_ratio / _USUAL_READ))
        edited, found = set(changes), dict[int, int]()
        for exchange in self.exchanges:
            name, size = file_name(exchange.subject), text_tokens(exchange.text)
            if size <= (LOGGED_ARGUMENTS if exchange.changes_file else LOGGED_RESULT):
                continue
            last = 0
            if exchange.file:
                # An agent that picks out passages often reads them all before it edits the first.
                since = self._file_work_ends.get(used[name], 0) if exchange.file.ranged else 0
                last = max(used[name], since) + (_EDITED if name in edited else _READ) + look_up // size
            elif turn := self._drawn_on.get(exchange):
                last = turn + _DRAWN_ON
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
        """All calls in order, those in the log too."""
        calls = chain(logged_calls(self.groups), (exchange.logged() for exchange in self.exchanges))
        return sorted(calls, key=lambda call: call["turn"])

    @cached_property
    def _drawn_on(self) -> dict[Exchange, int]:
        """For each result: the last turn whose call took a value from it that no earlier call had."""
        found, used, sources = dict[Exchange, int](), set[str](), list[Exchange]()
        for exchange in self.exchanges:
            new = set[str]().union(*(_values(str(v)) for _, v in leaves(exchange.call["args"]))) - used
            used |= new
            for source in reversed(sources):
                if source.turn < exchange.turn and (taken := new & _words(source.text)):
                    found[source], new = exchange.turn, new - taken
            # A command's output shares many names with later commands, and is seldom a list to work through.
            is_records = tag_of(exchange.result).get("form") == "compact"
            if is_records or not (exchange.file or is_command(exchange.call)):
                sources.append(exchange)
        return found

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
            if call["hidden"]:
                turns[call["key"]].append(call["turn"])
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
    """The last part of a path.

    Calls name one file by different paths, and to keep a namesake too does no harm.
    """
    return subject.partition(" (")[0].rpartition("/")[2]


@lru_cache(256)
def _lines(text: str) -> frozenset[str]:
    """A text's lines without their numbers, which an edit above them changes."""
    return frozenset(line.lstrip("0123456789 \t→:|").rstrip() for line in text.split("\n")) - {""}


@lru_cache(256)
def _words(text: str) -> frozenset[str]:
    return frozenset(_WORD.findall(text))


@lru_cache(1_024)
def _values(argument: str) -> frozenset[str]:
    """Its one word, or those of its words that are not plain language."""
    words = _WORD.findall(argument)
    return frozenset(word for word in words if len(words) == 1 or not word.isalpha())
