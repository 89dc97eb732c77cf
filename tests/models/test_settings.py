import json
import sys

import pytest
from langchain_core.language_models import FakeListChatModel
from langchain_openai import ChatOpenAI
from model_calls import TOOLS, Watched, ask
from openai_server import Failure, OpenAIServer, Reply
from pydantic import ValidationError

from context_sculpting.core.config.values import Options
from context_sculpting.core.errors import SettingsError
from context_sculpting.core.io import run_blocking
from context_sculpting.core.secrets import redact
from context_sculpting.models import ModelError, ModelSetting, make_model

LOCAL = "http://127.0.0.1:9/v1"
KEY = "sk-test-0123456789abcdef"


class Settings(Options):
    inner: ModelSetting


def fake(**options):
    return FakeListChatModel(responses=["Hello."], **options)


@pytest.mark.parametrize("name", ["openai:gpt-5.4-mini", "gpt-5.4-mini", " OpenAI: gpt-5.4-mini "])
def test_a_name_may_be_written_in_several_ways(name):
    assert make_model(name).name == "gpt-5.4-mini"


def test_a_colon_in_the_models_own_name_stays():
    assert make_model("openai:qwen3:8b").name == "qwen3:8b"


def test_other_keys_reach_the_request():
    with OpenAIServer(["Hello."]) as server:
        ask(make_model(server.setting("mine", temperature=0.3, max_tokens="2k", model_kwargs={"user": "u"})))
    assert {"temperature": 0.3, "max_completion_tokens": 2000, "user": "u"}.items() <= server.requests[
        0
    ].items()


@pytest.mark.parametrize(
    ("setting", "words"),
    [
        ({"model": "gpt-5.4", "temprature": 0}, "Did you mean 'temperature'"),
        ({"model": "gpt-5.4", "windw": 1}, "Did you mean 'window'"),
        ({"model": "gpt-5.4", "top_p": "high"}, "top_p: Input should be"),
        ({"model": "gpt-5.4", "price": {"input": 1}}, "price.output"),
        ({"model": "gpt-5.4", "base_url": "localhost:8080"}, "http://"),
        ({"model": fake(), "temperature": 0}, "to FakeListChatModel itself"),
        ({"model": "gpt-5.4", "use_previous_response_id": True}, "edits to the context would have no effect"),
        ({"model": "gpt-5.4", "model_kwargs": {"previous_response_id": "r"}}, "Remove previous_response_id"),
        ("opnai:gpt-5.4", "no known provider"),
        ("openai:", "expected a model's name"),
        (fake().bind(stop=["x"]), "the chat model itself"),
    ],
)
def test_a_bad_setting_gets_one_line_with_the_fix(setting, words):
    with pytest.raises(SettingsError, match=words) as raised:
        make_model(setting)
    assert "\n" not in str(raised.value)


def test_a_mistyped_key_is_located():
    with pytest.raises(ValidationError) as raised:
        Settings(inner={"model": "gpt-5.4", "temprature": 0})
    assert raised.value.errors()[0]["loc"] == ("inner", "temprature")


def test_a_missing_key_names_its_variable_unless_the_server_is_local(monkeypatch):
    monkeypatch.delenv("OPENAI_BASE_URL")
    with pytest.raises(
        SettingsError, match=r"set OPENAI_API_KEY in the environment or in \.env\. Only the sculpt"
    ):
        make_model("openai:gpt-5.4")
    assert make_model({"model": "openai:mine", "base_url": LOCAL}).name == "mine"


def test_a_missing_package_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "langchain_anthropic", None)
    with pytest.raises(SettingsError, match="pip install 'langchain-anthropic'"):
        make_model("anthropic:claude-opus-5-5")


def test_keys_stay_out_of_dumps_and_messages():
    header = "token-in-a-header-0123"
    options = {"api_key": KEY, "default_headers": {"Authorization": f"Bearer {header}"}, "max_tokens": 9}
    with OpenAIServer([Failure(401, f"Incorrect API key provided: {KEY}")]) as server:
        settings = Settings(inner=server.setting("mine", **options))
        with pytest.raises(ModelError) as raised:
            ask(make_model(settings.inner))
    shown = f"{settings.model_dump_json()} {settings!r} {raised.value} {raised.value.__cause__}"
    assert KEY not in shown and header not in shown
    assert json.loads(settings.model_dump_json())["inner"]["max_tokens"] == 9
    assert redact(header) == "[redacted]"


def test_an_instance_is_dumped_as_its_name():
    chat = ChatOpenAI(model="mine", api_key=KEY, base_url=LOCAL)
    assert Settings(inner=chat).model_dump(mode="json") == {"inner": "mine"}
    assert Settings(inner={"model": chat, "window": "8k"}).model_dump() == {
        "inner": {"model": "mine", "window": 8000}
    }


def test_the_json_schema_offers_a_name_or_a_mapping():
    forms = Settings.model_json_schema()["properties"]["inner"]["anyOf"]
    assert forms == [{"type": "string"}, {"$ref": "#/$defs/ModelSpec"}]


def test_an_instance_is_set_up_like_a_name_and_left_as_it_was():
    with OpenAIServer([Failure(500), Reply("Half of an answer", cut="close"), "Hello."]) as server:
        chat = ChatOpenAI(model="gpt-5.4", api_key="unused", base_url=server.url, streaming=True)
        thread = Watched()
        assert ask(make_model(chat), thread).usage_metadata["output_tokens"] == 20
    assert len(thread.warnings) == 2
    assert (chat.root_client.max_retries, chat.root_client.timeout, chat.stream_usage) == (2, None, None)


@pytest.mark.parametrize(
    ("name", "effort", "path"),
    [
        ("gpt-5.4", "low", "responses"),
        ("gpt-5.6", None, "responses"),
        ("gpt-5.4", None, "completions"),
        ("gpt-5.6", "none", "completions"),
    ],
)
def test_reasoning_with_tools_goes_through_responses(name, effort, path):
    with OpenAIServer(["Hello."]) as server:
        ask(make_model(server.setting(name, reasoning_effort=effort)), tools=TOOLS)
    assert server.requests[0].path.endswith(path)


def test_the_window_is_the_first_that_is_stated():
    def window(*args):
        return run_blocking(make_model(*args).window(Watched()))

    chat = fake(profile={"max_input_tokens": 3000})
    assert window({"model": chat, "window": "2k"}, 1000) == 1000
    assert window({"model": chat, "window": "2k"}) == 2000
    assert window(chat) == 3000


def test_an_unknown_window_is_assumed_with_one_warning():
    with OpenAIServer([]) as server:
        model, thread = make_model(server.setting("mine")), Watched()
        assert [run_blocking(model.window(thread)) for _ in range(2)] == [128_000] * 2
    assert len(thread.warnings) == 1 and "Set `window`" in thread.warnings[0]


@pytest.mark.parametrize(
    ("max_tokens", "window", "room"),
    [(None, 32_000, 3200), (None, 400_000, 8000), (500, 32_000, 500), (9000, 8000, 4000)],
)
def test_room_is_kept_for_the_reply(max_tokens, window, room):
    assert make_model({"model": "gpt-5.4", "max_tokens": max_tokens}).reply_room(window) == room
