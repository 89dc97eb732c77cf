import random
import string
import uuid

import pytest
from hosts import host
from scripted import THREAD, Scripted, call, run, sculptor, text_in
from shorthand import results_in, returning

from context_sculpting.core.secrets import redact
from context_sculpting.graph import SculptMiddleware

KEY = "sk-live-7Hq2LmZ9vXw4Tb8NcR1d"
either_host = pytest.mark.parametrize(
    "make", [sculptor, lambda model, **options: host(model, SculptMiddleware(), **options)]
)


@either_host
def test_a_call_that_holds_a_secret_is_refused_and_not_changed(make, monkeypatch):
    monkeypatch.setenv("PAYMENTS_KEY", KEY)
    monkeypatch.setenv("PARTITION_KEY", "customer_email")
    give = returning("ok")
    inner = Scripted(call("give", what=f"Bearer {KEY}"), call("give", what="SELECT customer_email"))
    graph = make(inner, tools=[give])
    out = run(graph)
    assert give.metadata["made"] == ["SELECT customer_email"]
    assert "not run: it holds a secret" in results_in(out["messages"])[0].text
    assert KEY not in text_in(inner.requests[-1]) + repr(graph.get_state(THREAD).values)


@pytest.mark.parametrize(
    "value",
    [
        "customer_email",
        "customerEmailAddressLine2",
        "user:profile:v2:en-US",
        "exports/2024/q1/orders_20240131120000.csv",
        "CREATED_AT_TIMESTAMP",
        "your-api-key-here",
        "tenant_id,sha256_checksum",
    ],
)
def test_words_are_a_secret_only_under_a_name_that_says_more_than_key(value, monkeypatch):
    monkeypatch.setenv("SORT_KEY", value)
    assert redact(value) == value
    monkeypatch.setenv("SECRET_KEY", value)
    assert redact(value) == "[redacted]"


def test_generated_keys_look_random(monkeypatch):
    dice = random.Random(1)
    forms = [
        ("", "0123456789abcdef", 32),
        ("sk-", string.ascii_letters + string.digits, 32),
        ("", string.ascii_letters + string.digits + "+/", 40),
        ("AKIA", string.ascii_uppercase + "234567", 16),
        ("", string.ascii_lowercase + string.digits, 24),
    ]
    keys = [start + "".join(dice.choices(of, k=size)) for start, of, size in forms for _ in range(100)]
    for key in [*keys, *(str(uuid.UUID(int=dice.getrandbits(128))) for _ in range(100))]:
        monkeypatch.setenv("SERVICE_KEY", key)
        assert redact(key) == "[redacted]"


def test_words_that_a_client_was_given_are_a_secret(monkeypatch):
    monkeypatch.setenv(
        "OPENAI_API_KEY", words := "only-this-test-says-so"
    )  # a client's key is never forgotten
    assert redact(words) == words
    sculptor({"model": "openai:gpt-5.4-mini", "base_url": "http://127.0.0.1:9/v1"})
    assert redact(words) == "[redacted]"
