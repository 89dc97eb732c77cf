import time
from email.utils import formatdate

import pytest
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.language_models import FakeListChatModel
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langgraph.errors import GraphInterrupt
from model_calls import QUESTION, TOOLS, Watched, ask
from openai_server import Failure, OpenAIServer, Reply

from context_sculpting.core.thread import LimitReached, Limits
from context_sculpting.models import ModelError, Overflow, make_model, was_cut_off
from context_sculpting.models.route import MAX_WAIT


def fail(answer, thread=None, error=ModelError, attempts=None, **options):
    """The error of a model that always gives this answer, and the requests that it took."""
    with OpenAIServer(lambda _: answer) as server, pytest.raises(error) as raised:
        ask(make_model(server.setting("gpt-5.4-mini", **options)), thread, attempts=attempts)
    return raised.value, server.requests


def test_retries_are_bounded_back_off_and_are_shown(waits):
    thread = Watched()
    error, requests = fail(Failure(503, "Down for repairs."), thread)
    assert str(error) == (
        "The inner model (gpt-5.4-mini) had a server error (HTTP 503: Down for repairs). "
        "Tried 6 times. Try again later."
    )
    assert (len(requests), len(thread.warnings), error.permanent, thread.usage) == (6, 5, False, {})
    assert all(0.75 * 2**n <= wait <= 2**n for n, wait in enumerate(waits))


@pytest.mark.parametrize(("options", "count"), [({"max_retries": 0}, 1), ({"attempts": 2}, 2)])
def test_the_number_of_attempts_can_be_set(options, count):
    assert len(fail(Failure(500), **options)[1]) == count


@pytest.mark.parametrize(
    ("headers", "least", "most"),
    [
        ({"Retry-After": "86400"}, MAX_WAIT, MAX_WAIT),
        ({"Retry-After": "-5"}, 0, 0),
        ({"retry-after-ms": "1500", "Retry-After": "2"}, 1.5, 1.5),
        ({"Retry-After": formatdate(time.time() + 86400, usegmt=True)}, MAX_WAIT, MAX_WAIT),
        ({"Retry-After": "soon"}, 0.75, 1),
        ({"Retry-After": "nan"}, 0.75, 1),
    ],
)
def test_retry_after_is_read_and_capped(headers, least, most, waits):
    fail(Failure(429, headers=headers), attempts=2)
    assert least <= waits[0] <= most


def test_a_wait_does_not_outlast_max_seconds(waits):
    fail(Failure(429, headers={"Retry-After": "50"}), Watched(Limits(seconds=20)), attempts=2)
    assert waits[0] <= 20


@pytest.mark.parametrize(
    "failure",
    [
        Failure(429, "You exceeded your current quota.", "insufficient_quota"),
        Failure(429, "No credit.", "credit_balance_exhausted"),
        Failure(429, "Limit reached.", "project_spend_limit_exceeded"),
        Failure(400, "Your credit balance is too low to access the Anthropic API."),
        Failure(402, "Insufficient credits."),
        Failure(200, "You exceeded your current quota.", "insufficient_quota"),
    ],
)
def test_spent_quota_is_never_tried_again(failure):
    error, requests = fail(failure)
    assert error.permanent and "no quota left" in str(error) and len(requests) == 1


GEMINI_OVERFLOW = "The input token count (1200293) exceeds the maximum number of tokens allowed (1048576)."


@pytest.mark.parametrize(
    ("failure", "limit"),
    [
        (Failure(400, "Too much.", "context_length_exceeded"), None),
        (
            Failure(400, "This model's maximum context length is 128000 tokens. However, you sent 130000."),
            128000,
        ),
        (Failure(400, "Input tokens exceed the configured limit of 272,000 tokens."), 272000),
        (Failure(400, "Your input exceeds the context window of this model."), None),
        (Failure(200, "Your input exceeds the context window of this model."), None),
        (Failure(400, "prompt is too long: 210000 tokens > 200000 maximum"), 200000),
        (Failure(400, "input length and `max_tokens` exceed context limit: 188240 + 21333 > 200000"), 200000),
        (Failure(400, body=[{"error": {"code": 400, "message": GEMINI_OVERFLOW}}]), 1048576),
        (Failure(400, "request (3032 tokens) exceeds the available context size (2048 tokens)"), 2048),
        (Failure(500, body={"error": {"type": "exceed_context_size_error", "n_ctx": 4096}}), 4096),
        (Failure(400, "This endpoint's maximum context length is 32768 tokens."), 32768),
        (Failure(400, body={"error": "the input length exceeds the context length"}), None),
        (Failure(429, "Request too large on tokens per min (TPM): Limit 30000, Requested 41000."), 30000),
        (Failure(413, body="<html>Request Entity Too Large</html>"), None),
    ],
)
def test_every_wording_of_an_overflow_is_known(failure, limit):
    error, requests = fail(failure, error=Overflow)
    assert (error.limit, len(requests)) == (limit, 1)


def test_a_server_that_counts_few_tokens_is_not_taken_for_ollama():
    class Frugal(OpenAIServer):
        def whole(self, *args):
            return {**super().whole(*args), "usage": {"prompt_tokens": 9, "completion_tokens": 1}}

    with Frugal(["Hello."]) as server:
        assert (
            ask(make_model(server.setting("mine")), messages=[HumanMessage("word " * 9000)]).text == "Hello."
        )


@pytest.mark.parametrize(
    ("reply", "count"), [(Reply(" \n"), 3), (Reply("No.", stop="refusal"), 2), (Reply(stop="length"), 2)]
)
def test_a_reply_that_is_no_answer_is_billed(reply, count):
    thread = Watched()
    _, requests = fail(reply, thread)
    assert len(requests) == thread.usage["inner"]["calls"] == count


def test_after_an_empty_reply_the_model_is_told_so():
    _, requests = fail(Reply(""))
    assert [request.text.count("Your reply was empty") for request in requests] == [0, 1, 1]


def test_limits_are_checked_before_each_attempt():
    _, requests = fail(Reply(""), Watched(Limits(dollars=1e-9)), error=LimitReached)
    assert len(requests) == 1


def test_send_replaces_the_chat_model_and_is_retried():
    answers = [ConnectionError("reset"), AIMessage("From the host.")]

    async def send(messages):
        assert messages == QUESTION
        if isinstance(answer := answers.pop(0), Exception):
            raise answer
        return answer

    assert ask(make_model("gpt-5.4"), send=send).text == "From the host."


@pytest.mark.parametrize(
    ("raised", "seen"), [(GraphInterrupt(), GraphInterrupt), (KeyError("bug"), ModelError)]
)
def test_control_flow_passes_and_a_bug_is_not_retried(raised, seen, waits):
    async def send(_):
        raise raised

    with pytest.raises(seen):
        ask(make_model("gpt-5.4"), send=send)
    assert waits == []


@pytest.mark.parametrize(
    ("role", "agent", "hidden"), [("inner", (), False), ("outer", (), True), ("inner", ("a",), True)]
)
def test_callbacks_see_the_role(role, agent, hidden):
    starts = []

    class Tracer(BaseCallbackHandler):
        def on_chat_model_start(self, *_, name, tags, metadata, **__):
            starts.append((name, metadata["sculpt_role"], "mine" in tags, "nostream" in tags))

    thread = Watched(agent=agent, callbacks=[Tracer()], tags=["mine"])
    ask(make_model(FakeListChatModel(responses=["Hello."])), thread, role=role, tools=TOOLS)
    assert starts == [(role, role, True, hidden)]


def test_tools_are_bound_once():
    bound = []

    class Counting(FakeListChatModel):
        def bind_tools(self, tools):
            bound.append(tools)
            return self

    model = make_model(Counting(responses=["Hello."]))
    for _ in range(3):
        ask(model, tools=TOOLS)
    assert bound == [TOOLS]


def test_a_picture_in_a_result_follows_the_results():
    picture = {"type": "image", "base64": "aGk=", "mime_type": "image/png"}
    calls = [{"name": "look", "args": {}, "id": id} for id in "ab"]
    results = [ToolMessage([picture], tool_call_id="a"), ToolMessage("Nothing.", tool_call_id="b")]
    with OpenAIServer(["A cat."]) as server:
        ask(
            make_model(server.setting("gpt-5.4")),
            messages=[*QUESTION, AIMessage("", tool_calls=calls), *results],
        )
    last = server.requests[0]["messages"][-1]
    assert (last["role"], last["content"][-1]["image_url"]["url"]) == ("user", "data:image/png;base64,aGk=")


@pytest.mark.parametrize(
    "metadata",
    [
        {"stop_reason": "model_context_window_exceeded"},
        {"done_reason": "length"},
        {"stopReason": "max_tokens"},
    ],
)
def test_other_providers_length_stops_are_seen(metadata):
    assert was_cut_off(AIMessage("Half", response_metadata=metadata))


def test_a_chat_template_that_wants_roles_to_alternate_gets_its_way():
    def respond(request):
        roles = [message["role"] for message in request["messages"]]
        return "A cat." if roles == ["system", "user"] else Failure(500, "Conversation roles must alternate.")

    with OpenAIServer(respond) as server:
        model = make_model(server.setting("gemma"))
        for _ in range(2):
            ask(model, messages=[*QUESTION, HumanMessage("Look closely.")])
    assert len(server.requests) == 3
    assert server.requests[-1]["messages"][1]["content"] == "What is in the box?\n\nLook closely."
