import random
import string
import uuid

import pytest
from hosts import host
from langchain_core.documents import Document
from langchain_core.tools import tool
from scripted import THREAD, Scripted, call, run, sculptor, text_in
from shorthand import results_in, returning

from context_sculpting.core.secrets import conceal, redact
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


def made_up(size, of=string.ascii_letters + string.digits):
    return "".join(random.Random(size).choices(of, k=size))


@either_host
def test_passwords_and_tokens_leave_neither_a_result_nor_its_artifact(make, monkeypatch):
    monkeypatch.setenv("DATABASE_URL", "postgresql://app:Zx81%2FkQp@db/shop")
    monkeypatch.setenv("DB_PASS", "Summer2031")
    secrets, session = (
        ["Zx81/kQp", "Summer2031", f"ghp_{made_up(36)}"],
        f"eyJ{made_up(20)}.eyJ{made_up(30)}.{made_up(43)}",
    )

    @tool(response_format="content_and_artifact")
    def connect():
        """Connect."""
        return f"{secrets} {session}", {"found": [Document(secrets[2])], "raw": b"\xff Summer2031", "n": 1}

    graph = make(Scripted(call("connect")), tools=[connect])
    [result] = results_in(run(graph)["messages"])
    assert not [secret for secret in secrets if secret in repr(graph.get_state(THREAD).values)]
    assert result.artifact == {"found": [Document("[redacted]")], "raw": b"\xff [redacted]", "n": 1}
    assert session in result.text  # the agent may need it for its next call


@pytest.mark.parametrize(
    ("around", "secret"),
    [
        *(
            ("x {} y", start + made_up(size))
            for start, size in [("github_pat_", 82), ("glpat-", 20), ("AIza", 35)]
        ),
        *(
            ('"{}"', start + made_up(48))
            for start in ["sk-ant-api03-", "sk-proj-", "sk_live_", "xoxb-1-", "hf_"]
        ),
        ("id = {}", "AKIA" + made_up(16, string.ascii_uppercase + "234567")),
        ("aws_secret_access_key = {}", made_up(40)),
        ("  password: '{}'", made_up(20)),
        ("Bearer {}", f"eyJ{made_up(20)}.eyJ{made_up(30)}.{made_up(43)}"),
        ("origin https://me:{}@git.example/r.git (fetch)", "Wint3r!2031"),
        ("https://{}@git.example/r.git", made_up(40)),
        ("redis://:{}@cache:6379", "a@" + made_up(12)),
        ('{{"k": "-----BEGIN PRIVATE KEY-----{}-----END PRIVATE KEY-----"}}', f"\\n{made_up(64)}\\nAb==\\n"),
    ],
)
def test_a_secret_is_known_by_its_shape(around, secret):
    assert conceal(around.format(secret)) == around.format("[redacted]")


@pytest.mark.parametrize(
    "text",
    [
        "postgres://postgres:postgres@localhost, amqp://user:password123@host, https://u:${TOKEN}@host",
        "ssh://git@host/r.git http://localhost:8080/@scope/pkg docker://python:3.13@sha256:ab12",
        f"AKIAIOSFODNN7EXAMPLE ghp_{'x' * 36} sk-learn-is-a-library-for-machine-learning",
        "password = read_password_from_keyring; secret = base64UrlEncode2Str(x)",
        "api_key: your-api-key-goes-here",
        f"commit {made_up(40, '0123456789abcdef')} next_page_token: {made_up(30)} sha512-{made_up(86)}==",
        'if line == "-----BEGIN RSA PRIVATE KEY-----":\n    return parse(line)',
    ],
)
def test_ordinary_code_and_data_stay_as_they_are(text, monkeypatch):
    monkeypatch.setenv("DATABASE_URL", "postgres://postgres:postgres@localhost")
    monkeypatch.setenv("PROXY_BYPASS", "read_password_from_keyring")
    assert conceal(text) == text
