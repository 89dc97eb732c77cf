"""Random histories, strategies and verdicts."""

import itertools

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from langchain_core.messages import AIMessage, HumanMessage
from scripted import PASS, THREAD, Scripted, calls, filler, references_in, reviewer, sculptor, text_in
from shorthand import back_to, extends, managed, reachable, returning, rewriting, saying

from context_sculpting.context import ContextInjector, Offload, pin

WINDOW = 6_000
SYSTEM = "The system prompt."

sizes = st.sampled_from([10, 10, 300, 1_200, 2_500, 9_000])
small = st.sampled_from([10, 200])
tool_calls = st.tuples(st.sampled_from(["works", "fails", "echo", "unknown"]), sizes)
own_edits = st.sampled_from(
    [
        ("truncate_context", {"keep_recent": 2}),
        ("summarize_context", {"keep_recent": 2, "summary_ratio": 0.8}),
        ("pin_context", {}),
    ]
)
replies = st.tuples(
    st.sampled_from([0, 0, 50, 1_500]), st.lists(tool_calls | own_edits, min_size=1, max_size=3)
)
# What the user says, whether it is pinned, the rounds of calls, and the size of the answer.
exchanges = st.tuples(small | small | sizes, st.booleans(), st.lists(replies, max_size=5), sizes)

targets = st.sampled_from(
    ["*", "*", "tool_results", "tool_result_errors", "assistant_text", "user_text", ["works"], ["!works"]]
)
conditions = st.fixed_dictionaries(
    {},
    optional={
        "threshold": st.sampled_from([150, 1_000, "20%"]),
        "utilization": st.sampled_from([0.2, 0.85, 2_000]),
        "preserve_recent": st.sampled_from([1, 4, "50%"]),
    },
)
actions = st.sampled_from(
    [Offload.drop, Offload.summarize, lambda t: Offload.truncate(t, preview_tokens=100)]
)
strategies = st.just("auto") | st.builds(lambda a, t, c: a(t).when(**c), actions, targets, conditions)

turns = st.integers(0, 12)
items = (
    turns.map(str)
    | st.tuples(turns, turns).map(lambda ends: f"{min(ends)}-{max(ends)}")
    | st.builds(
        saying, sizes.map(lambda size: filler("remark", size)), st.sampled_from(["user", "assistant"])
    )
)
failures = st.sampled_from([RuntimeError("BROKEN"), " "])
judgements = (
    st.just(PASS | {"reason": "SECRET", "strategy_notes": "SECRET"})
    | st.lists(items, min_size=1, max_size=3).map(lambda listed: rewriting(*listed, strategy_notes="SECRET"))
    | st.builds(back_to, turns, st.sampled_from([None, "A lesson."]))
    | failures
)


class Play:
    """Runs the exchanges, and notes with each request what it must hold."""

    def __init__(self, conversation, listed, given, summary, schedule):
        self.labels, self.waiting = itertools.count(), []
        self.written, self.kept, self.edited, self.pins = [], [], False, []
        self.sent, self.previous = [], None
        works, fails = returning("", name="works"), returning("", name="fails")
        works.func, fails.func = self.produce, self.fail
        self.inner = Scripted(then=self.reply, window=WINDOW)
        self.outer = reviewer(given, window=WINDOW)
        self.graph = sculptor(
            self.inner,
            self.outer,
            tools=[works, fails, returning("OK", name="echo", effects="irreversible")],
            system_prompt=SYSTEM,
            context_manager=managed(*listed, agentic=True, summarizer=Scripted(then=summary, window=WINDOW)),
            injectors=[ContextInjector(lambda _: "INJECTED", "everyTurn")],
            review={"schedule": schedule, "every": 2, "cooldown": 0},
        )
        self.events = []
        for exchange in conversation:
            self.exchange(*exchange)

    def text(self, size):
        self.written.append(filler(f"text{next(self.labels)}", size))
        return self.written[-1]

    def produce(self, what):
        return self.text(int(what))

    def fail(self, what):
        raise RuntimeError(self.produce(what))

    def reply(self, request):
        self.sent.append((request, list(self.kept)))
        if not self.waiting:
            return self.text(self.answer)
        prose, wanted = self.waiting.pop(0)
        made = [
            (
                name,
                value
                if isinstance(value, dict)
                else {"what": self.text(value) if name == "echo" else str(value)},
            )
            for name, value in wanted
        ]
        return calls(*made, text=self.text(prose) if prose else "")

    def exchange(self, size, pinned, rounds, answer):
        message = HumanMessage(self.text(size))
        self.waiting, self.answer = list(rounds), answer
        if not self.pins or (pinned and size <= 200):
            self.pins.append(message)
        self.kept = [*self.pins, *([] if message in self.pins else [message])]
        entry = {"messages": [pin(message) if pinned and size <= 200 else message]}
        for mode, value in self.graph.stream(entry, THREAD, stream_mode=["values", "custom"]):
            if mode == "custom":
                self.events.append(value)
            else:
                self.out = value


@settings(max_examples=settings.default.max_examples // 3, suppress_health_check=list(HealthCheck))
@given(
    st.lists(exchanges, min_size=1, max_size=3),
    st.lists(strategies, max_size=3),
    st.dictionaries(st.integers(1, 12), judgements, max_size=5),
    st.just("A summary.") | st.just(filler("summary", 700)) | failures,
    st.sampled_from(["every_turn", "adaptive"]),
)
def test_requests_fit_keep_the_users_words_lose_nothing_and_change_only_on_record(
    conversation, listed, given, summary, schedule
):
    play = Play(conversation, listed, given, summary, schedule)

    # Every request is valid and fits: the models refuse any other.
    assert (
        play.out["status"] in ("done", "rejected", "unreviewed")
        and not play.inner.refused
        and not play.outer.refused
    )
    assert not [e for e in play.events if e["type"] == "warning" and e["source"] == "strategy"]

    # The user's words stay, in their order. Only those that leave no room are previewed.
    for request, kept in play.sent:
        assert request[0].text == SYSTEM
        found = [message for message in request if message.id in {m.id for m in kept}]
        assert [m.id for m in found] == [m.id for m in kept]
        for shown, original in zip(found, kept, strict=True):
            assert shown.text == original.text or (len(original.text) > 2_000 and references_in([shown]))

    # Nothing is lost. What a rollback abandons is found by a search, and all else by reference.
    everything = reachable(play.graph, play.out["messages"])
    if any(event["type"] == "rollback" for event in play.events):
        everything += "".join(item["text"] for item in play.out["stash"].values())
    everything += "".join(str(v) for m in play.out["messages"] for v in arguments_of(m))
    assert [text[:12] for text in play.written if text not in everything] == []

    # The prefix is stable, but for a recorded edit.
    kinds = [e["type"] for e in play.events if e["type"] in ("turn", "compaction", "rewrite", "rollback")]
    unedited = [before == "turn" for before, kind in itertools.pairwise(kinds) if kind == "turn"]
    requests = [request[:-1] for request, _ in play.sent]
    for (earlier, later), stable in zip(
        itertools.pairwise(requests), unedited[1 - len(requests) :], strict=False
    ):
        assert extends(later, earlier) or not stable

    # The inner model is unaware, and no marker is in its voice. Nor does a failure reach it.
    for request in requests:
        assert not any(word in text_in(request) for word in ("SECRET", "BROKEN", "INJECTED", "eview"))
        assert not any("left out of" in m.text for m in request if isinstance(m, AIMessage))


def arguments_of(message):
    return [value for made in getattr(message, "tool_calls", []) for value in made["args"].values()]
