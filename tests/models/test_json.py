import json

import pytest
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from langchain_core.runnables import RunnableLambda
from model_calls import QUESTION, Watched
from openai_server import Failure, OpenAIServer
from pydantic import BaseModel

from context_sculpting.core.io import run_blocking
from context_sculpting.models import ModelError, make_model

CAT = {"thing": "cat {1}"}
UNSUPPORTED = Failure(400, "This model does not support that.")


class Finding(BaseModel):
    """What was found."""

    thing: str
    default: int = 0


class Fake(GenericFakeChatModel):
    def bind_tools(self, tools, **_):
        return self


def ask_json(model):
    return run_blocking(model.ask_json(Watched(), "outer", QUESTION, Finding))


def way(request):
    return "native" if request.schema else "tool" if request.tools else "text"


def test_a_strict_schema_requires_every_field():
    with OpenAIServer([CAT]) as server:
        ask_json(make_model(server.setting("mine")))
    assert server.refused == []
    assert server.requests[0].schema["required"] == ["thing", "default"]


@pytest.mark.parametrize("ways", [["native", "tool"], ["native", "tool", "text"]])
def test_a_way_that_is_rejected_is_not_tried_twice(ways):
    with OpenAIServer(lambda request: CAT if way(request) == ways[-1] else UNSUPPORTED) as server:
        model = make_model(server.setting("mine"))
        assert [json.loads(ask_json(model)) for _ in range(2)] == [CAT, CAT]
    assert list(map(way, server.requests)) == [*ways, ways[-1]]
    assert "What was found" in server.requests[-1].text or "JSON Schema" in server.requests[-1].text


def test_a_request_that_every_way_rejects_teaches_nothing():
    with OpenAIServer([UNSUPPORTED] * 3 + [CAT]) as server:
        model = make_model(server.setting("mine"))
        with pytest.raises(ModelError):
            ask_json(model)
        ask_json(model)
    assert way(server.requests[-1]) == "native"


def test_a_server_that_ignores_the_schema_gets_it_in_the_prompt():
    with OpenAIServer(["It is a cat.", CAT]) as server:
        model = make_model(server.setting("mine"))
        assert ask_json(model) == "It is a cat."
        ask_json(model)
    assert ["JSON Schema" in request["messages"][0]["content"] for request in server.requests] == [
        False,
        True,
    ]


@pytest.mark.parametrize("cls", [Fake, GenericFakeChatModel])
@pytest.mark.parametrize(
    "reply",
    [
        json.dumps(CAT),
        f"Of {{course}}:\n```json\n{json.dumps(CAT)}\n```\n",
        f'<think>Perhaps {{"thing": "dog"}}.</think>\n{json.dumps(CAT)}',
        AIMessage("", tool_calls=[{"name": "Finding", "args": CAT, "id": "1"}]),
    ],
)
def test_the_json_is_found_in_any_form_of_reply(cls, reply):
    assert json.loads(ask_json(make_model(cls(messages=iter([reply]))))) == CAT


@pytest.mark.parametrize("result", [Finding(**CAT), CAT, {"raw": AIMessage(""), "parsed": Finding(**CAT)}])
def test_a_model_with_only_structured_output_works(result):
    class Structured(GenericFakeChatModel):
        def with_structured_output(self, schema):
            return RunnableLambda(lambda _: result)

    assert json.loads(ask_json(make_model(Structured(messages=iter([])))))["thing"] == CAT["thing"]
