"""Joins requests into runs. Each request repeats the history, which must be played only once."""

import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate, takewhile

from langchain_core.messages import AIMessage, BaseMessage, SystemMessage, ToolMessage

from ....core.messages import calls_of
from ..formats import Compaction, Json
from .transcript import Transcript


@dataclass
class Request:
    sent: Transcript
    reply: Sequence[BaseMessage] = ()
    """Empty where the log does not have it."""

    def __post_init__(self) -> None:
        self.system = list(takewhile(lambda m: isinstance(m, SystemMessage), self.sent.messages))
        self.history = self.sent.messages[len(self.system) :]
        # A hash of each prefix. The system prompt is left out, since it may hold the time.
        self.prefixes = list(accumulate(self.history, _hash_on, initial=0))


@dataclass(eq=False)
class _Chain:
    first: Request
    latest: Request
    earlier: list[BaseMessage] = field(default_factory=list[BaseMessage])
    """The messages up to its last compaction."""
    kept: int = 0
    """How many messages that compaction kept."""

    def restart(self, request: Request, results_at: int) -> None:
        results = takewhile(lambda m: isinstance(m, ToolMessage), request.history[results_at:])
        self.earlier = [*self._said(), *results, Compaction.to(request.history)]
        self.kept = len(request.history)

    def transcript(self) -> Transcript:
        first, latest = self.first.sent, self.latest.sent
        messages = [*self.first.system, *self._said()]
        is_whole_run = self.latest.history and isinstance(self.latest.history[-1], AIMessage)
        name = (is_whole_run and latest.name) or first.name
        return replace(latest, name=name, model=latest.model or first.model, messages=messages)

    def _said(self) -> list[BaseMessage]:
        return [*self.earlier, *self.latest.history[self.kept :], *self.latest.reply]


def chained(requests: Iterable[Request]) -> list[Transcript]:
    """Group requests into runs. Each joins the run whose last request it extends, or whose reply it has."""
    chains: list[_Chain] = []
    by_history, by_reply = defaultdict[int, list[_Chain]](list), dict[int | None, _Chain]()
    # By the history that it counts, since a later request repeats a reply without its usage.
    usage: dict[int, Json] = {}
    for request in requests:
        replies = [n for n, message in enumerate(request.history) if isinstance(message, AIMessage)]
        usage[request.prefixes[-1]] = request.reply[0].response_metadata if request.reply else {}
        for n in replies:
            request.history[n].response_metadata |= usage.get(request.prefixes[n], {})
        answered = by_reply.get(_key(request.history[: replies[-1] + 1])) if replies else None
        extended = [
            chain
            for prefix in reversed(request.prefixes[1:])
            for chain in by_history.get(prefix, ())
            if prefix != request.prefixes[-1] or _is_unanswered(chain.latest)  # a retry
        ]
        # Conversations may begin with the same words.
        extended = [chain for chain in extended if chain.latest.sent.name == request.sent.name] or extended
        chain = extended[0] if extended and answered not in extended else answered
        if chain is None:
            chains.append(chain := _Chain(request, request))
        else:
            by_history[chain.latest.prefixes[-1]].remove(chain)
            by_reply.pop(_key(chain.latest.reply), None)
            if not extended:
                chain.restart(request, replies[-1] + 1)
            chain.latest = request
        by_history[request.prefixes[-1]].append(chain)
        by_reply[_key(request.reply)] = chain
    return [chain.transcript() for chain in chains]


def _hash_on(prefix: int, message: BaseMessage) -> int:
    """Extend a history's hash by one message. Ids of calls are left out, as a client may renew them."""
    calls = json.dumps([(call["name"], call["args"]) for call in calls_of(message)], sort_keys=True)
    return hash((prefix, message.type, str(message.content), calls))


def _is_unanswered(request: Request) -> bool:
    return not request.reply and not isinstance(request.history[-1], AIMessage)


def _key(messages: Sequence[BaseMessage]) -> int | None:
    """Hash the last message, with the ids of its calls."""
    last = messages[-1] if messages else None
    return last and hash((_hash_on(0, last), *(call["id"] for call in calls_of(last))))
