"""Each provider's real client, streaming and not, against each thing that its server can do."""

import json

import pytest
from loopback import Failure, Reply, call
from model_calls import QUESTION, TOOLS, Watched, ask, ask_async, every_wire
from pydantic import BaseModel

from context_sculpting.core.io import run_blocking
from context_sculpting.models import ModelError, Overflow, make_model, was_cut_off

pytestmark = [every_wire, pytest.mark.parametrize("streaming", [False, True], ids=["whole", "streamed"])]


class Finding(BaseModel):
    """What was found."""

    thing: str
    count: int | None = None


@pytest.fixture
def play(wire, streaming):
    """Returns a model whose server gives these answers in turn, and that server."""
    with wire.serve([]) as server:

        def play(*answers, **options):
            waiting = list(answers)
            server.respond = lambda _: waiting.pop(0)
            return make_model(wire.setting(server, streaming=streaming, **options)), server

        yield play
    assert server.refused == []
    assert {request.streams for request in server.requests} == {streaming}


def test_a_call_comes_back_and_is_billed(play):
    model, _ = play(call("look", at="box"))
    thread = Watched()
    reply = ask(model, thread, tools=TOOLS)
    assert [(made["name"], made["args"]) for made in reply.tool_calls] == [("look", {"at": "box"})]
    assert not was_cut_off(reply)
    assert thread.usage["inner"]["input_tokens"] == reply.usage_metadata["input_tokens"] > 0
    assert thread.usage["inner"]["output_tokens"] == 20
    assert thread.usage["inner"]["cost_usd"] > 0
    assert thread.warnings == []


def test_json_is_asked_for_natively(play):
    model, server = play({"thing": "cat", "count": 1})
    text = run_blocking(model.ask_json(Watched(), "outer", QUESTION, Finding))
    assert json.loads(text) == {"thing": "cat", "count": 1}
    assert set(server.requests[0].schema["properties"]) == {"thing", "count"}


def test_cut_off_json_is_billed_and_not_returned(play):
    model, _ = play(*[Reply('{"thing": "ca', stop="length")] * 2)
    thread = Watched()
    with pytest.raises(ModelError, match="max_tokens"):
        run_blocking(model.ask_json(thread, "outer", QUESTION, Finding))
    assert thread.usage["outer"]["calls"] == 2
    assert thread.usage["outer"]["cost_usd"] > 0


PASSING = {
    "429": Failure(429, "Slow down."),
    "500": Failure(500),
    "529": Failure(529, "Overloaded"),
    "a proxy's page": Failure(502, body="<html>Bad gateway</html>"),
    "an error with status 200": Failure(200),
    "a dropped connection": Reply("Half of an answer", cut="drop"),
    "a body that ends early": Reply("Half of an answer", cut="close"),
    "an empty reply": Reply(""),
    "a refusal": Reply("I cannot help with that.", stop="refusal"),
}


@pytest.mark.parametrize("ask", [ask, ask_async], ids=["sync", "async"])
def test_a_passing_fault_is_tried_again(play, ask):
    model, server = play(*(answer for fault in PASSING.values() for answer in (fault, "A cat.")))
    for number, name in enumerate(PASSING, 1):
        thread = Watched()
        assert ask(model, thread).text == "A cat.", name
        assert len(server.requests) == 2 * number, name  # so the client made no attempts of its own
        assert len(thread.warnings) == 1, name


def test_a_hang_ends_at_the_timeout(play):
    model, _ = play(Reply(hang=True), timeout=0.3, max_retries=0)
    with pytest.raises(ModelError, match="did not answer in time") as raised:
        ask(model)
    assert not raised.value.permanent


def test_retry_after_is_honoured(play, waits):
    model, _ = play(Failure(429, headers={"Retry-After": "7"}), "A cat.")
    ask(model)
    assert waits == [7]


@pytest.mark.parametrize(
    ("failure", "words"),
    [
        (Failure(401, "Bad key."), "did not accept the key"),
        (Failure(400, "No such option."), "No such option"),
    ],
)
def test_a_lasting_fault_is_not_tried_again(play, failure, words):
    model, server = play(failure)
    with pytest.raises(ModelError, match=words) as raised:
        ask(model)
    assert raised.value.permanent
    assert len(server.requests) == 1


def test_an_overflow_is_raised_at_once(play):
    model, _ = play(Failure(400, "prompt is too long: 9000 tokens > 8192 maximum"))
    with pytest.raises(Overflow) as raised:
        ask(model)
    assert raised.value.limit == 8192


def test_a_length_stop_is_seen(play):
    model, _ = play(Reply(calls=(("look", {"at": "bo"}),), stop="length"))
    assert was_cut_off(ask(model, tools=TOOLS))


def test_missing_usage_is_estimated(play):
    model, _ = play(Reply("A cat.", usage=False))
    thread = Watched()
    ask(model, thread)
    assert all(thread.usage["inner"][key] > 0 for key in ("input_tokens", "output_tokens", "cost_usd"))
