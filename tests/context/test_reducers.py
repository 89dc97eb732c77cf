"""`reduce`: what it shows of each kind of content, and that all of it is true."""

import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import ASK, CLAUSES, CODE, PARCELS, SAMPLES, numbered, run_of

from context_sculpting.context.editing.previews import MARKER, clip, ends
from context_sculpting.context.reducers import is_source, reduce
from context_sculpting.core.tokens import text_tokens

seeded = settings(max_examples=12, derandomize=True, deadline=None, database=None)
budgets = st.integers(0, 150) | st.integers(150, 2_000)
GAPS = r"\[\.\.\. [\d,]+ [^\]\n]*\]|/\* .*? \*/|@\w+\("
NOTES = r"(?m)^(?:\[(?:In |Failed|Files|The visible|What records|[\d,]+ (?:rows|lines)).*\]|@.* = .*)$"
WORD = r"[A-Za-z\dА-я_]+(?:[.-]\d+)*"


@pytest.mark.parametrize("kind", SAMPLES)
def test_the_answer_is_shown_and_then_the_shape(kind):
    text, question, answer, shape, path = SAMPLES[kind]
    for tokens, wanted in ((60, answer), (1_000, [*answer, *shape])):
        short = reduce(text, tokens, question, path=path)
        assert [part for part in wanted if part not in short] == [], short
    assert reduce(text, text_tokens(text), question) == text


@pytest.mark.parametrize("kind", SAMPLES)
@settings(seeded, max_examples=5)
@given(tokens=budgets, data=st.data())
def test_an_excerpt_fits_marks_its_gaps_and_splits_no_word(kind, tokens, data):
    text = SAMPLES[kind].text
    plain = re.sub(r"\\u[0-9a-f]{4}|\\n", lambda found: json.loads(f'"{found[0]}"'), text)
    words = re.findall(WORD, re.sub(r"\x1b\[\d+m", "", plain))
    short = reduce(text, tokens, data.draw(st.sampled_from([ASK, *words])))
    assert text_tokens(short) <= tokens
    assert MARKER.search(short) or tokens < 10
    assert set(re.findall(WORD, re.sub(GAPS, " ", re.sub(NOTES, " ", short)))) <= set(words)


BY_LINE = [
    "csv",
    "tsv",
    "yaml",
    "records",
    "prose",
    "markdown",
    "source",
    "cargo",
    "matches",
    "listing",
    "diff",
]


@pytest.mark.parametrize("kind", BY_LINE)
@seeded
@given(tokens=st.integers(60, 2_000), question=st.sampled_from([ASK, "fee_17 and 33", ""]))
def test_lines_are_verbatim_and_each_gap_counts_those_it_hides(kind, tokens, question):
    text = SAMPLES[kind].text.rstrip("\n")
    lines, at = text.split("\n"), 0
    short = re.sub(NOTES + "\n", "", reduce(text, tokens, question))
    for line in short.split("\n"):
        if hidden := re.match(r"\[\.\.\. ([\d,]+) line", line):
            at += int(hidden[1].replace(",", ""))
        else:
            assert line == lines[at]
            at += 1
    assert at == len(lines)


@seeded
@given(tokens=st.integers(60, 2_000), asked=st.integers(0, 399))
def test_a_shortened_list_has_true_rows_in_their_true_places(tokens, asked):
    short, at = reduce(json.dumps(PARCELS), tokens, f"P-{1000 + asked}"), 0
    for line in re.sub(NOTES, "", short).partition("/* 400 items */\n")[2].split("\n"):
        if hidden := re.match(r"\[\.\.\. (\d+) line", line):
            at += int(hidden[1])
        else:
            assert all(json.dumps(value) in line for value in PARCELS[at].values())
            at += 1
    assert at == 400 and f"P-{1000 + asked}" in short


@pytest.mark.parametrize(
    ("text", "first"),
    [
        (CODE, 1),
        (f"[lines 301-1500 of 2000]\n{CODE}", 301),
        (f"<output>\n{numbered(CODE, 41)}\n</output>", 41),
        (numbered(CODE, 9, "{:6}→{}"), 9),
    ],
    ids=["whole", "range", "cat", "arrow"],
)
@seeded
@given(tokens=st.integers(300, 2_000), asked=st.integers(0, 199))
def test_an_outline_has_the_files_own_numbers(text, first, tokens, asked):
    found = re.findall(r"(\d+)(?:: |\t|→)def fee_(\d+)", reduce(text, tokens, f"fee_{asked}"))
    assert found and all(int(line) == first + 6 * int(n) for line, n in found)


def test_code_from_an_unknown_place_gets_no_numbers():
    short = reduce(CODE, 500, path="fees.py", ranged=True)
    assert "; def fee_" in short and not re.search(r"\d: def", short)


scraps = st.sampled_from([*"[]{}(),\"'\\<>\n\t:- ", "a", "1.5", "汉", "\ud800", "<p>", "@@ ", "a/b.py:1:"])


@settings(seeded, max_examples=150)
@given(st.sampled_from(list(SAMPLES)), st.integers(0, 900), st.lists(scraps), st.integers(1, 9), budgets)
def test_broken_content_still_fits(kind, length, scraps, repeats, tokens):
    text = SAMPLES[kind].text[:length] + "".join(scraps) * repeats
    assert text_tokens(reduce(text, tokens, ASK)) <= tokens


@pytest.mark.parametrize("scrap", ["x", "[", '{"a":', '\\"', "<a ", "<html><!--", " ", "1,"])
def test_a_huge_broken_line_is_reduced(scrap):
    assert MARKER.search(reduce(scrap * 50_000, 200, ASK))


def test_numbers_stay_as_they_were_written():
    text = '{"rate": 1.10, "big": 1E400, "id": 12345678901234567890.5, "rows": [' + "7, " * 900 + "7]}"
    assert all(number in reduce(text, 60) for number in ("1.10", "1E400", "12345678901234567890.5"))


def test_a_small_record_keeps_its_fields():
    record = {"trace": "9f8a7b6c5d4e3f2a", "items": PARCELS[:4], "state": "sent", "total": 9.5, "paid": False}
    assert all(field in reduce(json.dumps(record), 40) for field in ('"sent"', "9.5", '"paid": false'))


def test_every_failure_is_named_where_their_lines_do_not_fit():
    failed = "\n".join(f"FAILED tests/a.py::test_case_{n} - ValueError: {'bad ' * 20}" for n in range(60))
    short = reduce(run_of("tests/a.py::test_{} PASSED", failed, "=== 60 failed, 600 passed in 1s ==="), 400)
    assert len(set(re.findall(r"test_case_\d+", short))) == 60 and "60 failed" in short


@pytest.mark.parametrize(
    ("passed", "failed", "total"),
    [
        ("[ RUN      ] A.b{0}\n[       OK ] A.b{0} (0 ms)", "[  FAILED  ] A.{} (0 ms)", "20 FAILED TESTS"),
        (
            "1/9 Test #1: b{} ....   Passed  0.1 sec",
            "1/9 Test #1: {} ....***Failed  0.1 sec",
            "20 tests failed",
        ),
        ("    ✔ adds {}", "  1) Cart\n       {}:\n     Error: 1 is not 2", "  20 failing"),
        ("....", "  1) test {} (CartTest)\n     Assertion with == failed", "620 tests, 20 failures"),
    ],
    ids=["googletest", "ctest", "mocha", "exunit"],
)
def test_every_failure_is_named_whatever_ran_the_tests(passed, failed, total):
    failures = (failed.format(f"case_{n}") + "\n      at lib/cart:12" * 30 for n in range(20))
    short = reduce(run_of(passed, "\n".join(failures), total), 600)
    assert len(set(re.findall(r"case_\d+", short))) == 20 and total in short


@pytest.mark.parametrize(("column", "first"), [(list, ""), (lambda cells: dict(enumerate(cells)), '"217": ')])
def test_columns_are_cut_as_rows_so_that_their_values_line_up(column, first):
    columns = {name: column(parcel[name] for parcel in PARCELS) for name in ("id", "item", "price")}
    short = reduce(json.dumps({"currency": "EUR", "data": columns}), 300, ASK)
    assert first + '{"id": "P-1217", "item": "violin case", "price": 255.57}' in short
    assert '"currency": "EUR"' in short and "400 items" in short


def test_lists_of_different_lengths_are_not_columns():
    assert "side by side" not in reduce(json.dumps({"a": [*range(400)], "b": [*range(399)]}), 300)


def test_warnings_do_not_crowd_out_what_was_printed():
    noise = "".join(f"/lib/m{n}.py:3: DeprecationWarning: this will fail\n  import old\n" for n in range(50))
    assert "total is 41" in reduce(f"{noise}total is 41\n{noise}", 60)


def test_a_page_loses_its_markup_and_code_that_holds_one_does_not():
    page = "<html><style>p {}</style><table><tr><td><p>2</p></td><td>m<sup>3</sup> &amp; up</td></tr></table>"
    page += "".join(f"<p>{clause}</p>\n" for clause in CLAUSES)
    assert "| 2 | m^3 & up" in (short := reduce(page, 300)) and "<" not in short and "{" not in short
    assert "<html>" in reduce(f'PAGE = """\n{page[:100]}\n"""\n{CODE}', 1_000, "PAGE")


def test_only_code_is_source():
    assert [kind for kind, sample in SAMPLES.items() if is_source(sample.text)] == [
        "objects",
        "source",
        "numbered source",
        "braces below",
    ]


VALUES = [
    "255.57",
    "1,234,567.5",
    "-3e10",
    "2026-01-05T10:00:00",
    '"New York"',
    "O'Neil",
    "слово",
    "a_b/c.py",
]


@settings(seeded, max_examples=100)
@given(st.lists(st.sampled_from(VALUES), min_size=30), st.sampled_from([" ", ", ", "\n"]), st.integers(0, 60))
def test_the_ends_of_a_text_are_whole_values(values, separator, tokens):
    text = separator.join(values)
    start, end = ends(text, tokens)
    assert text.startswith(start) and text.endswith(end) and text_tokens(start) + text_tokens(end) <= tokens
    for part in (start, end, *re.split(r"\[\.\.\..*\]", clip(text, tokens))):
        assert not re.sub("|".join(map(re.escape, VALUES)), "", part).strip(", \n")
    assert tokens < 30 or (start and end)
