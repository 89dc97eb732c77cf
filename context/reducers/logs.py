"""Logs and test output: the totals, what failed, the first errors, and lines that are unlike the rest."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import islice, takewhile

from ...core.tokens import text_tokens
from .excerpt import BRIEF_BELOW, Excerpt, lines_of, listed
from .numbered import bare
from .relevance import matching

_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]{6,16}\b|\b0x0*(?:7f|55|56|c0)[0-9a-f]{8,10}\b")
_TOTAL = re.compile(
    r"\b\d+ (?:tests? |examples?, \d+ )?(?:passed|failed|passing|failing|failures?|errors?|problems?)\b"
    r"|^Ran \d+ tests?|^(?:OK|FAILED)(?: \(.*\))?\s*$|Tests run: \d|^# (?:pass|fail) +\d|^BUILD [A-Z]+"
    r"|\d FAILED TEST|\b(?:Failed|Failures): +\d|^FAIL\s*$|^FAIL\t"
    r"|(?i:^<?(?:return ?code|exit[ _](?:code|status))\W+\d)"
)
_BAD_TOTAL = re.compile(
    r"\b[1-9]\d* (?:tests? )?(?:fail|error|problem)|FAIL"
    r"|(?i:(?:failed|failures|errors|fail|code|status)\W+[1-9])"
)
_FAILED_TEST = re.compile(
    r"^\s*+(?:\[gw\d+\] \[ *\d+%\] )?(?:FAILED|ERROR(?= \S+(?:::|\.py)))\s+(?!\()(\S+(?:\[.*?\])?)"
    r"|^(?:FAIL|ERROR): (\w+ \([\w.]+\))"
    r"|^\s*+(?:--- FAIL:|FAIL:?|\[FAIL(?:ED)?\]|not ok \d+(?: -)?|[✗✕✖×●❌]|rspec|Failed(?= \S+ \[)) +(\S.*)"
    r"|^(?:test )?(\S.*?) (?:\.\.\. |<<< )?(?:FAILED|FAILURE!|FAIL|(?<=\.\.\. )ERROR)(?: +\[ *\d+%\])?\s*$"
    r"|^\[  FAILED  \] (\S+)|^[\d/ ]*Test +#\d+: (\S+) \.* ?\*\*\*"
    r"|^_{3,} (\S.*?) _{3,}\s*$"
)
_NUMBERED_FAILURE = re.compile(r" {0,4}\d{1,4}\) (\S.*)")
_DURATION = re.compile(r" [(\[][\d.]+ ?m?s[)\]]$")
_ERROR = re.compile(
    r"error|exception|fail|fatal|panic|critical|traceback|denied|refused|timed out|segmentation|killed|abort"
    r"|cannot|not found|no such|\berr\b|^e  |^\s*expected|http/[\d.]+\W+[45]\d\d\b"
    r"|ошибк|сбой|错误|失败|异常|エラー|失敗|오류|fehler|erreur"
)
_SEVERE = re.compile(
    r"\b(?:ERROR|ERR|FATAL|CRITICAL|SEVERE|PANIC)\b|(?:Error|Exception)(?::|\s*$)|^E  |\bpanic(?:ked|:)"
    r"|\b(?:error|fatal)(?:\[\w+\]| \w+\d)?:|Segmentation|level\W{1,4}(?:error|fatal)|HTTP/[\d.]+\W+5\d\d\b"
)
_PASSED = re.compile(r"\bPASS(?:ED)?\b|\.\.\. +(?:ok|Passed)\b|^\s*(?:ok |[✓✔√]|=== RUN|\[ +(?:RUN|OK) )")
_VARIABLE = re.compile(r"\d[\da-f]*")
_WARNING = re.compile(r"\bwarn", re.IGNORECASE)
_TEST_RUN = re.compile(
    r"^(?:=+ (?:test session starts|.{0,80}\d (?:passed|failed))|Ran \d+ tests? in|test result: |Tests: +\d"
    r"|--- FAIL: | +\d+ (?:passing|failing)\b|TAP version|\d+ (?:examples?|tests?), \d|\d+% tests passed"
    r"|\[ RUN {6}\] )",
    re.M,
)
_LOGGED = re.compile(
    r"^(?:[^,\n]{0,30}\d\d:\d\d:\d\d(?:[.,]\d+)?\S{0,7} |\W?(?:INFO|DEBUG|WARN(?:ING)?|ERROR)\b)", re.M
)
_TRACEBACK = "Traceback (most recent call last)"
_NOISE = 80  # tokens of warnings and passed tests that are worth showing
_SAMPLE = 4_000  # characters
_LONGEST = 400  # characters of a line that the patterns read


def is_test_run(text: str) -> bool:
    return bool(_TEST_RUN.search(f"{text[:_SAMPLE]}\n{text[_SAMPLE:][-_SAMPLE:]}"))


def is_log(text: str) -> bool:
    """Whether it has a traceback, or many lines with times or levels."""
    sample = text[:_SAMPLE]
    return f"\n{_TRACEBACK}" in f"\n{text}" or len(_LOGGED.findall(sample)) > max(2, sample.count("\n") / 3)


def reduce_log(text: str, tokens: int, question: str) -> str:
    lines = lines_of(_ADDRESS.sub(lambda found: "" if " " in found[0] else "[address]", text), tokens)
    excerpt, small = Excerpt(lines, tokens), tokens < BRIEF_BELOW
    lines = bare(lines)
    shapes = [_VARIABLE.sub("0", line[:_LONGEST]) for line in lines]
    totals, failures, errors = _findings(lines)
    severe = [index for index in errors if _SEVERE.search(lines[index][:_LONGEST])]
    count = len(severe)
    crashed = not failures and _TRACEBACK in text  # then the last error is what ended the program
    severe = _unrepeated(severe[-1:] * crashed + severe, shapes)
    bad = [index for index in totals if _BAD_TOTAL.search(lines[index][:_LONGEST])]

    excerpt.take_each(reversed(bad or totals[-1:]), 0.6 if small else 0.15)
    _take_failures(excerpt, failures)
    excerpt.take_each(severe[:1])
    quiet = set[int]() if _WARNING.search(question) else _warnings(lines)
    asked = [index for index in matching(lines, question) if index not in quiet]
    errors = [index for index in errors if index not in quiet]
    excerpt.take_each(asked[:3], 0.5, before=2, after=3)
    if not small:
        excerpt.take_each(reversed(totals), 0.1)
        excerpt.take_each(severe, 0.35)
        excerpt.take_each(severe[:3], 0.4, before=4, after=4)
        excerpt.take_each(list(failures.values())[:3], 0.2, after=3)
        if count > 10:
            excerpt.note(f"[{count:,} lines report an error]")
    excerpt.take_each(asked, 0.4)
    excerpt.take_each(_unrepeated(errors, shapes), 0.4, before=not small, after=not small)
    counts = Counter(shapes)
    if len(counts) < len(lines) / 3:
        rare = [index for index, shape in enumerate(shapes) if counts[shape] <= 2 and shape.strip()]
        excerpt.take_each(sorted(rare, key=quiet.__contains__), 0.6)
    telling = [index for index, line in enumerate(lines) if index not in quiet and not _PASSED.search(line)]
    if len(telling) < len(lines):
        excerpt.take_run(reversed(telling), 0.65)
        excerpt.take_run(telling)
        excerpt.room = min(excerpt.room, _NOISE)
    excerpt.take_ends(0.35)
    return excerpt.render()


def _findings(lines: Sequence[str]) -> tuple[list[int], dict[str, int], list[int]]:
    """The lines with totals, the line of each failed test by its name, and the lines about errors."""
    totals, failures, headings, errors = list[int](), dict[str, int](), dict[str, int](), list[int]()
    for index, whole in enumerate(lines):
        line = whole[:_LONGEST]
        if _TOTAL.search(line):
            totals.append(index)
        elif failed := _FAILED_TEST.match(line):
            name = _DURATION.sub("", failed[failed.lastindex or 0].strip())
            if name.strip("_ "):
                (headings if line.startswith("___") else failures)[name] = index
        elif _ERROR.search(line.lower()) and not _PASSED.search(line) and '  File "' not in line:
            errors.append(index)
    if not (failures or headings) and any(_BAD_TOTAL.search(lines[index][:_LONGEST]) for index in totals):
        failures = _numbered_failures(lines)
    return totals, failures or headings, errors


def _numbered_failures(lines: Sequence[str]) -> dict[str, int]:
    """As in "1) Cart adds tax". Mocha has only the suite there, and the test below it, before a colon."""
    found: dict[str, int] = {}
    for index, line in enumerate(lines):
        if numbered := _NUMBERED_FAILURE.match(line):
            below = takewhile(lambda at: lines[at].startswith(" " * 7), range(index + 1, len(lines)))
            last = next((at for at in islice(below, 4) if lines[at].rstrip().endswith(":")), index)
            names = [numbered[1], *lines[index + 1 : last + 1]]
            found[" ".join(map(str.strip, names)).removesuffix(":")] = last
    return found


def _warnings(lines: Sequence[str]) -> set[int]:
    """Python's warnings, each with the line of code under it. They would crowd out what was printed."""
    found = {index for index, line in enumerate(lines) if "Warning: " in line}
    return found | {index for index, line in enumerate(lines) if index - 1 in found and line.startswith(" ")}


def _take_failures(excerpt: Excerpt, failures: dict[str, int]) -> None:
    """Their own lines if these fit, else only their names."""
    if sum(excerpt.cost(index, index + 1) for index in failures.values()) <= excerpt.room * 0.5:
        excerpt.take_each(failures.values())
    elif failures:
        names, room = list(failures), int(excerpt.room * 0.85) if excerpt.room > 50 else excerpt.room - 1
        if text_tokens(", ".join(names)) > room - 5:
            names = [name.rpartition("::")[2] for name in names]
        excerpt.note(listed("Failed", names, room))


def _unrepeated(indexes: Iterable[int], shapes: Sequence[str]) -> list[int]:
    """The first line of each shape, and the repeats after them all."""
    first: dict[str, int] = {}
    repeats = [index for index in indexes if first.setdefault(shapes[index], index) != index]
    return [*first.values(), *repeats[:5]]
