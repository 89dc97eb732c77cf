"""Large outputs with a question each, and patterns for what an excerpt must show to answer it.

Python's own writers, test runners, library and manual make most of them, and git and the shell's tools some.
The plan and the runs of other languages' test runners are imitations. The data is random, from a seed.
"""

import configparser
import csv
import inspect
import io
import json
import pydoc
import re
import subprocess
import sys
import textwrap
from collections.abc import Iterator
from decimal import Decimal
from importlib import import_module
from pathlib import Path
from pydoc_data.topics import topics
from random import Random
from typing import Any, NamedTuple
from xml.etree import ElementTree

import yaml

WORDS = sorted(set(re.findall(r"\b[a-z]{6,9}\b", " ".join(topics.values()))))
CITIES = ["Oslo", "Lima", "New York", "Cairo", "Hanoi"]
RUNNERS = {  # a test that passes, one that fails, and the total
    "go": ("--- PASS: {} (0.00s)", "--- FAIL: {} (0.01s)\n    a_test.go:9: got 2", "FAIL"),
    "cargo": ("test a::{} ... ok", "test a::{} ... FAILED", "test result: FAILED. 588 passed; 12 failed"),
    "jest": ("  \x1b[32m✓\x1b[0m {} (1 ms)", "  \x1b[31m✕\x1b[0m {} (3 ms)", "Tests: 12 failed, 588 passed"),
    "mocha": ("    ✔ {}", "  1) Cart\n       {}:\n     Error: 1 is not 2", "  12 failing"),
}


class Question(NamedTuple):
    kind: str
    text: str
    question: str
    answer: list[str]
    path: str = ""


def questions(seed: int, folder: Path) -> Iterator[Question]:
    random = Random(seed)
    for make in (records, settings, documents, imitations):
        yield from make(random)
    yield from commands(random, folder)


def name(random: Random) -> str:
    return "_".join(random.sample(WORDS, 2))


def records(random: Random) -> Iterator[Question]:
    rows: list[dict[str, Any]] = [
        {
            "id": f"A{random.getrandbits(24):06x}",
            "customer": name(random),
            "city": random.choice(CITIES),
            "total": random.randrange(1_000, 90_000) / 100,
            "state": random.choice(["paid", "paid", "open"]),
        }
        for _ in range(500)
    ]
    asked, odd, large = random.sample(rows, 3)
    odd["state"], large["total"] = "disputed", 7_300_000.5
    table, root = io.StringIO(), ElementTree.Element("orders")
    csv.writer(table).writerows([rows[0], *(row.values() for row in rows)])
    for row in rows:
        order = ElementTree.SubElement(root, "order")
        for key, value in row.items():
            ElementTree.SubElement(order, key).text = str(value)
    ElementTree.indent(root)
    cells = ("".join(f"<td>{value}</td>" for value in row.values()) for row in rows)
    texts = {
        "JSON": json.dumps({"orders": rows, "more": False}, indent=random.choice([None, 2])),
        "JSON in a string": json.dumps({"type": "text", "text": json.dumps(rows)}),
        "JSON columns": json.dumps({key: [row[key] for row in rows] for key in rows[0]}),
        "Python values": repr([row | {"total": Decimal(str(row["total"]))} for row in rows]),
        "CSV": table.getvalue(),
        "YAML": yaml.safe_dump({"orders": rows}),
        "XML": ElementTree.tostring(root, encoding="unicode"),
        "HTML table": "<html><table>" + "".join(f"<tr>{row}</tr>" for row in cells) + "</table></html>",
    }
    for kind, text in texts.items():
        yield Question(kind, text, f"What did {asked['customer']} pay?", [asked["id"], str(asked["total"])])
        yield Question(kind, text, "Is anything wrong here?", [odd["id"], large["id"]])
        if kind in ("JSON", "CSV"):
            count = sum(row["state"] == "open" for row in rows)
            yield Question(kind, text, "How many are not settled?", [rf"open\W+{count}\b"])
    some = random.sample(rows[:30], 10)
    verbose = [
        {"kind": "shop#order", "links": {"help": "https://shop.test/help"}, **row} for row in rows[:60]
    ]
    yield Question("JSON", json.dumps(verbose), "Go through them.", [row["id"] for row in some[:3]])


def settings(random: Random) -> Iterator[Question]:
    sections = {name(random): {name(random): str(n) for n in range(80)} for _ in range(8)}
    section = random.choice(list(sections))
    key = random.choice(list(sections[section]))
    parser, text = configparser.ConfigParser(), io.StringIO()
    parser.read_dict(sections)
    parser.write(text)
    others = "|".join(other for other in sections if other != section)
    answer = [rf"{section}(?:(?!{others})[\s\S])*{key}"]
    yield Question("INI", text.getvalue(), f"Where is {key} set?", answer, "app.ini")
    yield Question("YAML", yaml.safe_dump(sections), f"Where is {key} set?", answer, "app.yaml")
    yield Question("YAML", yaml.safe_dump(sections), "What parts are there?", list(sections), "app.yaml")


def documents(random: Random) -> Iterator[Question]:
    manual = "\n".join(topics[topic] for topic in ("specialnames", "compound"))
    sentences = re.findall(r"(?<=\. )[A-Z][a-z ,\n]{90,200}\.", manual)
    for sentence in random.sample(sentences, 2):
        words = re.findall(r"[a-z]{5,}", sentence)
        question = " ".join(random.sample(words[: len(words) // 2 + 2], 3))
        yield Question("Prose", manual, question, [r"\s+".join(map(re.escape, sentence.split()))])
    steps = {name(random): random.choice(sentences) for _ in range(80)}
    step = random.choice(list(steps))
    guide = "".join(
        f"Step {key}.\n\nSet it to {n}0.\n\n{textwrap.fill(steps[key])}\n\n" for n, key in enumerate(steps)
    )
    yield Question("Prose", guide, f"What of {step}?", [f"Set it to {list(steps).index(step)}0"])

    module = import_module(random.choice(["argparse", "tarfile", "calendar", "mailbox", "smtplib"]))
    functions = [f for _, c in inspect.getmembers(module, inspect.isclass) for f in vars(c).values()]
    functions = [f for f in functions if inspect.isfunction(f) and f.__module__ == module.__name__]
    function = random.choice(
        [
            f
            for f in functions
            if re.fullmatch(r"[a-z]\w{7,}", f.__name__) and 3 < len(inspect.getsourcelines(f)[0]) < 25
        ]
    )
    source, path = inspect.getsource(module), f"{module.__name__}.py"
    yield Question(
        "Source", source, f"Fix {function.__name__}.", [re.escape(inspect.getsource(function).strip())], path
    )
    yield Question("Source", source, "What is in it?", re.findall(r"^class \w+", source, re.MULTILINE), path)
    page = pydoc.html.page("Manual", pydoc.html.docmodule(module))
    target = random.choice(re.findall(r'<a href="(\w+)\.html">\1</a>', page))
    yield Question("HTML page", page, f"Find the link to {target}.", [rf"\b{target}\.html"])


def imitations(random: Random) -> Iterator[Question]:
    names = [name(random) for _ in range(600)]
    failed = random.sample(names, 12)
    for runner, (good, bad, total) in RUNNERS.items():
        text = "\n".join([*((bad if test in failed else good).format(test) for test in names), total])
        yield Question(f"Test run, {runner}", text, "Run the tests.", failed)
    block = (
        '  # aws_instance.{0} {1}\n  ~ resource "aws_instance" "{0}" {{\n      ~ size = {2} -> {3}\n    }}\n'
    )
    odd = random.choice(names[:150])
    plan = (
        block.format(one, "must be replaced" if one == odd else "will be updated in-place", n, n + 1)
        for n, one in enumerate(names[:150])
    )
    yield Question("Plan", "\n".join(plan), "Is it safe to apply?", [f"{odd} must be replaced"])
    log = [f"2026-03-01 10:{n // 60:02}:{n % 60:02},120 INFO served /{one}" for n, one in enumerate(names)]
    at = random.randrange(50, 400)
    for n in range(at, at + 150, 5):
        log[n] = f"{log[n][:24]}ERROR cannot write /{names[n]}"
    log[at - 1] = f"{log[at - 1][:24]}INFO served /{names[0]}/upload"
    yield Question("Log", "\n".join(log), "Why did it stop?", [f"cannot write /{names[at]}"])
    yield Question("Log", "\n".join(log), "What came just before?", [f"{names[0]}/upload"])


def commands(random: Random, folder: Path) -> Iterator[Question]:
    def run(command: str) -> str:
        git = "git -c user.name=A -c user.email=a@b.test "
        done = subprocess.run(
            command.replace("git ", git), shell=True, cwd=folder, capture_output=True, text=True
        )
        return done.stdout + done.stderr

    parts = [name(random) for _ in range(10)]
    files = [folder / "src" / part / f"{name(random)}.py" for part in parts for _ in range(40)]
    for file in files:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text("".join(f"{name(random)} = charge({n})\n" for n in range(12)))
    file = random.choice(files)
    run("git init && git add . && git commit -m Start")
    for command in ("find src -type f", "ls -R src"):
        yield Question(
            "Listing",
            run(command),
            f"Where is {file.name}?",
            [rf"{file.parent.name}(/|:\n(.+\n)*){file.name}"],
        )
        yield Question("Listing", run(command), "What parts are there?", parts)
    yield Question("Search", run("grep -rn charge src"), "Which parts call it?", parts)
    changed = random.sample(files, 15)
    for one in changed:
        one.write_text(one.read_text().replace("charge", "bill"))
    line = random.choice(changed[0].read_text().splitlines())
    yield Question("Diff", run("git diff"), "What did I touch?", [one.stem for one in changed])
    yield Question(
        "Diff", run("git diff"), f"Why {line.split()[0]}?", [changed[0].stem, re.escape(f"+{line}")]
    )
    subjects = [name(random) for _ in range(60)]
    run(" && ".join(f"git commit --allow-empty -m 'Change {subject}'" for subject in subjects))
    subject = random.choice(subjects)
    commit = run(f"git log --format=%H --grep {subject}").strip()
    yield Question("Commits", run("git log"), f"Which commit has {subject}?", [commit])

    tests = [f"test_{name(random)}" for _ in range(200)]
    failed = random.sample(tests, 5)
    cases = "".join(f"    def {test}(self):\n        assert 1 == {1 + (test in failed)}\n" for test in tests)
    (folder / "test_all.py").write_text(f"import unittest\n\nclass Cases(unittest.TestCase):\n{cases}")
    for runner, total in (("pytest", "5 failed"), ("unittest", "failures=5")):
        text = run(f"PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 {sys.executable} -m {runner} -v test_all.py")
        yield Question(f"Test run, {runner}", text, "Did it work?", [*failed, total])
