"""What an excerpt or a compact form adds to a text is true, by the word of a real parser."""

import configparser
import csv
import io
import itertools
import json
import re
import subprocess
from collections import Counter
from random import Random

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from context_sculpting.context.reducers import compact, reduce

seeded = settings(max_examples=40, derandomize=True, deadline=None, database=None)
seeds = st.integers(0, 10**6).map(Random)
WORDS = ["paid", "failed", "(030) 5", "a, b", 'say "no"', "status: 1", "Köln", "]}", "", "$id", "@row(1)"]


def value(random, depth=0):
    """Values that are alike in parts, as records are."""
    match random.randrange(8 if depth < 3 else 4):
        case 0 | 1:
            return random.choice(WORDS)
        case 2:
            return random.choice([None, True, 7, -2.5])
        case 3:
            return {"type": "user", "name": "Someone with a long name", "active": True}
        case 4:
            return [value(random, depth + 1) for _ in range(random.randrange(3))]
    return record(random, depth + 1)


def record(random, depth=0):
    fields = {"object": "an order of the shop", "status": random.choice(WORDS[:3])}
    more = [key for key in ("id", "customer", "a b") if random.random() < 0.8]
    return fields | {key: value(random, depth) for key in more}


def expanded(text):
    """Reads a compact form as its first line tells a model to."""
    forms = {
        name: (re.findall(r"[\w.#]+", names.partition("...")[0]), body)
        for name, names, body in re.findall(r"(?m)^(@\w+)\((.*?)\) = (.*)", text)
    }
    token = r'/\*.*?\*/|"(?:[^"\\]|\\.)*":?|@\w+\(|[\w.#]+=|[$\w.#-]+|[][{})]'

    def read(tokens, blanks):
        first = next(tokens)
        if first[0] not in "[{@":
            return blanks[first[1:]] if first[0] == "$" else json.loads(first)
        values, fields = [], {}
        while (word := next(tokens)) not in ("]", "}", ")"):
            if word.endswith(":"):
                fields[json.loads(word[:-1])] = read(tokens, blanks)
            elif not word.endswith(("=", "*/")):
                values.append(read(itertools.chain([word], tokens), blanks))
        if first[0] != "@":
            return values if first == "[" else fields
        names, body = forms[first[:-1]]
        return read(iter(re.findall(token, body)), dict(zip(names, values, strict=True))) | fields

    return read(iter(re.findall(token, re.sub(r"(?m)^(\[What records|@\w+\(.*\) = ).*", "", text))), {})


@seeded
@given(seeds, st.integers(2, 40), st.sampled_from([None, 2]))
def test_a_compact_form_holds_all_that_the_records_did(random, count, indent):
    data = {"results": [record(random) for _ in range(count)], "next": None}
    text = json.dumps(data, indent=indent)
    assert expanded(short := compact(text)) == data
    assert count < 10 or len(short) < len(json.dumps(data)) * 0.8


def test_a_string_cannot_pass_for_the_fields_after_it():
    body = '{"a": "a long enough value"}\n""", "admin": true, "note": """'
    assert f'""""\n{body}\n """"' in compact(json.dumps({"body": body, "admin": False}))


def stated(short, name):
    """The counts that an excerpt gives for a field."""
    (note,) = re.findall(rf"(?m)^\[In the .*?, {name}: (.*)\]$", short)
    return {word: int(count) for word, count in re.findall(r"(.+?) \((\d+)\)(?:, |$)", note)}


@settings(seeded, max_examples=10)
@given(seeds, st.sampled_from([json.dumps, lambda rows: "\n".join(map(json.dumps, rows))]))
def test_counts_of_records_are_those_of_their_own_field(random, write):
    rows = [record(random) for _ in range(200)]
    assert stated(reduce(text := write(rows), 400), '"status"') == Counter(
        json.dumps(r["status"]) for r in rows
    )
    assert "[In the" not in reduce(text[:-500], 400) or "\n" in text


@pytest.mark.parametrize("other", ['{"state":"lost"}', 'WARN {"state": "lost", "at": "sea"}'])
def test_records_are_counted_all_or_not_at_all(other):
    lines = [json.dumps({"state": "sent", "parcel": f"number {n}"}) if n % 5 else other for n in range(900)]
    assert "[In the" not in reduce("\n".join(lines), 400)


@seeded
@given(seeds, st.sampled_from(",;\t"))
def test_counts_of_rows_are_those_that_csv_reads(random, delimiter):
    rows = [[random.choice([*WORDS, "two\nlines"]), n, random.choice(WORDS[:5])] for n in range(300)]
    csv.writer(text := io.StringIO(), delimiter=delimiter).writerows([["phone", "id", "state"], *rows])
    short = reduce(text.getvalue(), 400)
    assert "[300 rows below the first]" in short and stated(short, "state") == Counter(row[2] for row in rows)
    assert "[In the" not in reduce(text.getvalue() + "(the rest was cut)\n", 400)


@pytest.mark.parametrize("seed", range(3))
def test_counts_of_a_diff_are_those_of_git(tmp_path, seed):
    def git(*arguments):
        return subprocess.run(
            ["git", *arguments], cwd=tmp_path, capture_output=True, text=True, check=True
        ).stdout

    def write():
        for name in ("a.txt", "with space.txt", "z.md"):
            lines = random.choices(
                ["-- x", "++ y", "- ", "", "@@ -1 +1 @@", "diff --git a/q b/q", "same"], k=300
            )
            (tmp_path / name).write_text("\n".join(lines))

    random = Random(seed)
    write(), git("init"), git("add", "."), write()
    short = reduce(git("diff"), 300)
    for added, removed, name in (line.split("\t") for line in git("diff", "--numstat").splitlines()):
        assert f"{name} (+{added} -{removed})" in short


def as_ini(sections):
    parser, text = configparser.ConfigParser(), io.StringIO()
    parser.read_dict(sections)
    parser.write(text)
    return text.getvalue()


def under(heading, line):
    return lambda sections: "".join(
        heading.format(name) + "".join(line.format(*pair) for pair in pairs.items())
        for name, pairs in sections.items()
    )


@pytest.mark.parametrize(
    "write",
    [
        as_ini,
        yaml.safe_dump,
        lambda sections: json.dumps(sections, indent=2),
        under("[servers.{}]\n# A comment.\n", "{} = {}\n\n"),
        under("## {}\n\n", "The {} is {}.\n"),
        under("class {}:\n", "    def {}(self):\n        return {}\n\n"),
        under("\n./{}:\n", "{}_{}.py\n"),
        under("==> {} <==\n", "{} {}\n"),
        under("---\nkind: Service\nmetadata:\n  name: {}\nspec:\n", "  {}: {}\n"),
    ],
)
@settings(seeded, max_examples=8)
@given(tokens=st.integers(60, 1_000), asked=st.integers(0, 599), path=st.sampled_from(["", "file"]))
def test_a_line_is_shown_under_its_own_section(write, tokens, asked, path):
    sections = {f"part{s}": {f"key{s * 100 + n}": n for n in range(100)} for s in range(6)}
    short, section = reduce(write(sections), tokens, f"key{asked}", path=path), None
    for name, key in re.findall(r"part(\d)|key(\d+)", re.sub(r"\[\.\.\. .*", "", short)):
        section = int(name) if name else section
        assert name or int(key) // 100 == section, short
    assert f"key{asked}" in short


@pytest.mark.parametrize(
    ("html", "text"),
    [
        ("<p>Now <s>49</s><b>39</b> euro", "Now ~~49~~39 euro"),
        ('<p><span style="text-decoration: line-through">49</span> 39', "~~49~~ 39"),
        ("<p><span>49</span><span>39</span> and <b>1.</b><i>5</i>", "49 39 and 1.5"),
        ("<div hidden><div>No.</div>No.</div><p>Yes.", "Yes."),
        ('<ul><li style="display: none">No.<li>Yes.</ul>', "- Yes."),
        ('<style>.a, .gone { display: none }</style><p class="big gone">No.</p><p>Yes.', "Yes."),
        (
            "<style>.card .old { text-decoration: line-through }</style><p class=card><b class=old>49",
            "~~49~~",
        ),
        ("<style>p.gone, .menu > b { display: none }</style><p class=gone>No.<p><b>Yes.", "Yes."),
        ("<style>.tab.on { display: block } .tab { display: none }</style><p class='tab on'>Yes.", "Yes."),
        ("<style>@media print { a { color: red } .price { display: none } }</style><p class=price>39", "39"),
        ("<p class='hidden md:block'><b class=line-through>49</b> 39<p class=hidden>No.", "~~49~~ 39"),
        ('<p>See <a href="/files/7?a=1&amp;b=2">the manual</a>.', "See [the manual](/files/7?a=1&b=2)."),
        (
            "<table><tr><td rowspan=2>a<td colspan=2>b<tr><td>c<td>d<tr><td>e<td><td>f</table>",
            "| a | b | (as left)\n| (as above) | c | d\n| e | | f",
        ),
    ],
)
def test_a_page_says_what_a_browser_would_show(html, text):
    assert reduce(f"<html>{html}<script>{'x; ' * 900}</script></html>", 200).partition("\n")[2] == text


def test_a_clean_log_is_not_said_to_have_errors():
    log = "".join(f"2026-01-01 10:00:{n % 60:02} INFO job {n} finished, error: null\n" for n in range(900))
    assert set(re.sub(r"\[\.\.\. .*\n", "", reduce(log, 500)).split("\n")) <= set(log.split("\n"))


def test_the_one_entry_that_is_unlike_the_rest_is_shown():
    entry = '  # app.{0} {1}\n  ~ resource "app" "{0}" {{\n      ~ size = 1 -> 2\n    }}\n\n'
    plan = "".join(
        entry.format(f"n{n}x", "must be replaced" if n == 170 else "will be updated") for n in range(300)
    )
    assert "app.n170x must be replaced" in reduce(plan, 300, "Is it safe?")
