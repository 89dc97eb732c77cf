"""What the reviewer is sent, and what it can look up. The models are scripted."""

from itertools import count

from hosts import host
from scripted import (
    PASS,
    THREAD,
    Scripted,
    call,
    events,
    fetches,
    references_in,
    reviewer,
    run,
    sculptor,
    text_in,
)
from shorthand import back_to, both_ways, managed, returning, reviewed, rewriting, saying

from context_sculpting.context import Offload
from context_sculpting.graph import SculptMiddleware

PREVIEW = managed(Offload.truncate("tool_results", preview_tokens=50).when(threshold=100))


def test_a_review_shows_the_diff_since_the_last_and_an_answer_the_whole(tmp_path):
    commands = [call("bash", command=f"echo {name}-$((6*7)) > {name}") for name in "abc"]
    outer = reviewer()
    run(sculptor(Scripted(*commands), outer, workspace=tmp_path, sandbox="none", review={"every": 1}))
    shown = [[name for name in "abc" if f"+{name}-42" in request[-1].text] for request in outer.requests]
    assert shown == [["a"], ["b"], ["c"], ["a", "b", "c"]]


def test_a_large_diff_is_cut_by_file(tmp_path):
    inner, outer = (
        Scripted(call("bash", command="seq 200000 > large; echo small-$((6*7)) > small")),
        reviewer(),
    )
    run(sculptor(inner, outer, workspace=tmp_path, sandbox="none"))
    closing = outer.requests[-1][-1].text
    assert "+small-42" in closing and "| large" in closing
    assert len(closing) < (tmp_path / "large").stat().st_size / 10


def test_the_digest_keeps_a_failure_and_says_what_the_agent_saw():
    log = [f"tests/test_{n}.py::test_it PASSED" for n in range(900)]
    log[450] = "FAILED tests/test_tax.py::test_rounding - AssertionError"
    outer = reviewer()
    run(sculptor(Scripted(call("give")), outer, tools=[returning("\n".join(log))], context_manager=PREVIEW))
    seen = text_in(outer.requests[-1])
    assert "test_rounding" in seen and "\nThe agent saw only a part of the result of give" in seen


@both_ways
def test_it_looks_things_up_twice_at_most_and_each_request_is_paid(play, tmp_path):
    (tmp_path / "rules.txt").write_text("one\nThe limit is 77.\n")
    (tmp_path.parent / "outside.txt").write_text("Not for the reviewer.")

    def ask(request):
        first = [references_in(request)[0], "file:rules.txt:2-2", "file:../outside.txt"]
        return PASS | {"look_up": ["1", "doc1 line 133"] if "You looked up" in request[-1].text else first}

    outer = Scripted(then=ask)
    options = {"workspace": tmp_path, "sandbox": "none", "context_manager": PREVIEW}
    out = play(sculptor(Scripted(*fetches(1, 2_000)), outer, **options))
    first, second, third = (request[-1].text for request in outer.requests)
    assert "doc1 line 133 " not in first and "doc1 line 133 " in second and "The limit is 77." in second
    assert "Not for the reviewer." not in second and third.count("doc1 line 133 ") >= 3
    assert (out["status"], out["usage"]["outer"]["calls"], len(events(out, "verdict"))) == ("done", 3, 1)


def test_a_loop_is_noticed_through_ids_and_times_but_progress_is_not_one():
    def reviews(text):
        numbers = count(11)
        give = returning(lambda: text.format(next(numbers)))
        return reviewed(
            run(
                sculptor(Scripted(*[call("give") for _ in range(4)]), reviewer(), tools=[give], review="chat")
            )
        )

    assert reviews("Denied. Request req_a{0}f3 at 12:00:{0}, attempt {0}") == [3]
    assert reviews("Exporting: {}% done") == []


def test_chat_reviews_neither_answers_nor_by_routine():
    outer = reviewer()
    assert run(sculptor(Scripted(*fetches(25)), outer, review="chat"))["status"] == "done"
    assert not outer.requests


@both_ways
def test_a_host_agents_withdrawn_answers_are_marked(play):
    verdicts = {1: back_to(0, "No."), 2: rewriting("1-2", saying("Still no."))}
    agent = host(
        Scripted("First.", "Second.", "Third."), SculptMiddleware(reviewer(verdicts), review={"cooldown": 0})
    )
    play(agent)
    said = agent.get_state(THREAD).values["messages"]
    marks = [(m.text, m.response_metadata.get("sculpt", {}).get("withdrawn", False)) for m in said[1:]]
    assert marks == [("First.", True), ("Second.", True), ("Third.", False)]
