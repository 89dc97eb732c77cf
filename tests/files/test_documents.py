import json
import traceback
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from pydantic import BeforeValidator, Field

from context_sculpting.core.config.documents import Document, validate
from context_sculpting.core.config.values import AnySpelling, Dollars, Location, Options, Positive, number
from context_sculpting.core.config.yaml_source import YamlError, parse
from context_sculpting.core.errors import SettingsError


class When(Options):
    threshold: Positive = 1
    utilization: Annotated[float, Field(le=1), BeforeValidator(number)] = 1


class Written(Options):
    truncate: str | list[str]
    when: When | None = None


class Client(Options):
    model: str
    api_key: Positive | None = None


Strategy = Annotated[
    Any, BeforeValidator(lambda value: Written.model_validate(value), json_schema_input_type=Written)
]


class Settings(Options):
    inner: str | Client = ""
    review: Annotated[Literal["adaptive", "every_turn", False], AnySpelling] | When = "adaptive"
    strategies: tuple[Strategy, ...] = ()
    max_cost_usd: Dollars = 5
    workspace: Location | None = None
    env: dict[str, str] = Field(default_factory=dict)


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read(text):
    Path("s.yaml").write_text(text, encoding="utf-8")
    return Document.read(Path("s.yaml"))


def complaint(text, overrides=None):
    with pytest.raises(SettingsError) as raised:
        read(text).validate(Settings, overrides)
    return str(raised.value)


def test_settings_read_as_people_write_them(tmp_path):
    file = tmp_path / "我的 项目" / "s.yaml"
    file.parent.mkdir()
    text = "review: Every-Turn \t\r\nmax_cost_usd:\xa0$2.50\r\nworkspace: 代码\r\ninner: |  \r\n  a  \r\n"
    file.write_bytes(text.encode("utf-16"))
    expected = Settings(review="every_turn", max_cost_usd=2.5, workspace=file.parent / "代码", inner="a\n")
    assert Document.read(file).validate(Settings) == expected


@pytest.mark.parametrize("text", ["", "\n\n", "# nothing yet\n", "---\n"])
def test_an_empty_file_has_the_defaults(text):
    assert read(text).validate(Settings) == Settings()


def test_plain_values_hold_no_surprises():
    data = read("a: [1:30, 010, 08, 1e3, 2025-01-31, 0x1F, .inf, off, '1', ~, =]\non: 1\n2: 3").data
    values = ["1:30", 10, 8, 1000, "2025-01-31", "0x1F", ".inf", False, "1", None, "="]
    assert data == {"a": values, "on": 1, "2": 3}


def test_where_text_is_wanted_a_value_is_as_written():
    document = read("env: {COUNTRY: NO, VERSION: 1.10, UMASK: 022}\nreview: off")
    settings = document.validate(Settings)
    assert settings.env == {"COUNTRY": "NO", "VERSION": "1.10", "UMASK": "022"}
    assert settings.review is False
    assert document.data["env"]["COUNTRY"] is False


def test_json_reads_as_yaml():
    assert read(json.dumps({"inner": "好 😀"})).data == {"inner": "好 😀"}


def test_anchors_and_merges_work():
    data = read("a: &a {x: 1, y: 2}\nb: {<<: *a, y: 3}\nc: {<<: [{x: 0}, *a]}").data
    assert (data["b"], data["c"]) == ({"x": 1, "y": 3}, {"x": 0, "y": 2})


def repeated(form):
    return "a0: &a0 {x: 1}\n" + "".join(
        f"a{n}: &a{n} {form.format(', '.join([f'*a{n - 1}'] * 10))}\n" for n in range(1, 12)
    )


@pytest.mark.parametrize(
    ("text", "line", "fix"),
    [
        ("inner: a\n\ninner: b", 3, "'inner' is already on line 1. Remove one"),
        ("env:\n\tA: b", 2, "Use spaces"),
        ("inner: a\nmax_cost_usd:  # later", 2, "or null for no limit"),
        ("strategies:\n  - truncate: *", 2, 'quotes: "*"'),
        ("inner: *gpt", 1, "has no anchor"),
        ("strategies:\n  - truncate: !bash", 2, 'quotes: "!bash"'),
        ("strategies:\n  - {truncate: [!bash, grep]}", 2, 'quotes: "!bash"'),
        ("inner: !!python/name:os.getcwd", 1, "starts a tag"),
        ("# list\n- a", 2, "`key: value`"),
        ("inner:gpt", 1, "a space after each colon"),
        ("inner: a\nreview:adaptive\nenv: {}", 2, "a space after the colon"),
        ("inner: note: this", 1, "holds a colon in quotes"),
        ('inner: "a\nreview: b\n', 1, "never closed"),
        ("env: {a: b\nreview: c\n", 1, "{ is not closed"),
        (r'workspace: "C:\Users"', 1, "Use single quotes"),
        (r'inner: "\UFFFFFFFF"', 1, "Use single quotes"),
        ("```yaml\ninner: a\n```", 1, "Remove Markdown's"),
        ("env:\n    A: b\n  B: c", 3, "Check the indentation"),
        ("inner: a\n---\ninner: b", 2, "Remove the ---"),
        ("inner: {{name}}", 1, "a key must be text"),
        ("inner: a\nreview: \x1b", 2, "U+001B"),
        pytest.param("a: " + "[" * 100_000, 1, "over 50 levels", id="nesting"),
        ("a: &a [*a]", 1, "inside its own alias"),
        ("a: &a {<<: *a}", 1, "inside its own alias"),
        pytest.param(repeated("[{}]"), 1, "over 50,000 values", id="aliases"),
        pytest.param(repeated("{{<<: [{}]}}"), 1, "over 50,000 values", id="merges"),
    ],
)
def test_bad_yaml_gets_its_line_and_a_fix(text, line, fix):
    message = complaint(text)
    assert message.startswith(f"s.yaml, line {line}: ")
    assert fix in message


def test_a_huge_file_is_refused():
    assert "over the limit of 1 MB" in complaint("#" * 1_000_001)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("maxCostUSD: 1", "line 1: maxCostUSD: unknown key. Did you mean 'max_cost_usd'?"),
        ("inner:\n  modle: a", "line 2: inner.modle: unknown key. Did you mean 'model'?"),
        ("inner:\n  api_key: 1", "line 1: inner.model: this key is required. Add it."),
        ("inner: [a]", "line 1: inner: expected text or a mapping (key: value), not a list."),
        ("review:\n  zzz: 1", "line 2: review.zzz: unknown key. Choose from: threshold, utilization."),
        (
            "review: adaptve",
            "line 1: review: expected 'adaptive', 'every_turn', false or a mapping (key: value), "
            "not 'adaptve'. Did you mean 'adaptive'?",
        ),
        (
            "review: {utilization: 85}",
            "line 1: review.utilization: must be at most 1, not 85. For a percentage, write 85%.",
        ),
        (
            "strategies:\n- truncate: a\n- truncate: b\n  when:\n    treshold: 2",
            "line 5: strategies[1].when.treshold: unknown key. Did you mean 'threshold'?",
        ),
        (
            "strategies:\n- truncate:\n  - a\n  - [b]",
            "line 4: strategies[0].truncate[1]: expected text, not a list. Put it in quotes.",
        ),
        ("max_cost_usd: -1", "line 1: max_cost_usd: must be at least 0, not -1."),
        ("max_cost_usd: lots", "line 1: max_cost_usd: 'lots' is not a number such as 32000, 32k or 2.5."),
    ],
)
def test_one_mistake_gets_one_line(text, message):
    assert complaint(text) == f"s.yaml, {message}"
    with pytest.raises(SettingsError) as raised:
        validate(Settings, yaml.safe_load(text))
    assert str(raised.value) == message.split(": ", 1)[1]


def test_mistakes_come_together_in_the_files_order():
    lines = complaint("".join(f"z{n}: 1\n" for n in range(12)) + "inner: []").splitlines()
    assert [line.split(":")[0] for line in lines[:2]] == ["s.yaml, line 1", "s.yaml, line 2"]
    assert lines[10:] == ["... and 3 more."]


def test_an_override_wins_and_its_mistake_is_not_the_files():
    assert read("max_cost_usd: lots").validate(Settings, {"max_cost_usd": 1}).max_cost_usd == 1
    assert complaint("max_cost_usd: 1", {"max_cost_usd": -1}) == "max_cost_usd: must be at least 0, not -1."


def test_a_later_check_points_at_the_nearest_key():
    document = read("inner: a\nstrategies:\n  - truncate: b")
    assert str(document.error(["strategies", 0, "when"], "no.")) == "s.yaml, line 3: strategies[0].when: no."
    assert str(document.error(["outer"], "no.")) == "s.yaml: outer: no."


@pytest.mark.parametrize(
    "text",
    [
        "inner: {model: a, api_key: hunter2}",
        "review: sk-hunter2hunter2",
        "max_cost_usd: sk-proj-hunter2hunter2",
        "inner: {model: a, api_key:sk-hunter2hunter2}",
        "inner: 'sk-hunter2hunter2",
    ],
)
def test_no_error_shows_a_key(text):
    with pytest.raises(SettingsError) as raised:
        read(text).validate(Settings)
    assert "hunter2" not in "".join(traceback.format_exception(raised.value))


PIECES = [
    *"\n\t-:?[]{},#&*!|>'\"%\\",
    " ",
    ": ",
    "a",
    "1",
    "<<",
    "&a ",
    "*a",
    "---",
    "\\U",
    "FFFFFFFF",
    "\\ud800",
]


@given(st.lists(st.sampled_from(PIECES), max_size=20).map("".join))
def test_any_text_is_a_mapping_or_a_placed_error(text):
    with suppress(YamlError):
        assert isinstance(parse(text).data, dict)
