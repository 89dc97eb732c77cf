"""What a log or a test run says went wrong."""

import re
from collections.abc import Sequence
from typing import NamedTuple

_TOTAL = re.compile(
    r"\b\d+ (?:tests? )?(?:passed|failed|passing|failing|failures?|errors?|problems?)\b|^FAILED \(|^OK\s*$"
    r"|^[#ℹ] fail \d|\d FAILED TEST|\b(?:Failed|Failures): +\d|(?i:^<?(?:return ?code|exit[ _]code)\W+\d)"
)
_FAILED_TEST = re.compile(
    r"\s*+(?:\[gw\d.*\] )?(?:FAILED|ERROR(?=:? \S+(?:::|\.py| \(\w+\.))|(?:--- )?FAIL|not ok \d+(?: -)?"
    r"|[✗✕✖×●❌]|\[ *FAIL(?:ED)? *\]):? +(\S.*?)(?: - .*| [(\[][\d.]+ ?m?s[)\]])?\s*$"
    r"|(?:test |.*Test +#\d+: )?(\S+(?: \(\S+\))?) [. *<]*+(?:FAILED|FAILURE!|FAIL\b|(?<=\*)Failed)"
)
_NUMBERED_FAILURE = re.compile(r" {1,4}\d+\) \S")
_ERROR = re.compile(
    r"\b(?:ERROR|ERR|FATAL|CRITICAL|SEVERE|PANIC)\b|(?:Error|Exception)(?::|\s*$)|^E  |\bpanic(?:ked|:)"
    r"|\b(?:error|fatal)(?:\[\w+\]| \w+\d)?: (?!null|none)|Segmentation|HTTP/[\d.]+\W+5\d\d\b"
    r"""|(?i:(?:[:=,|\t]|  ) ?["']?(?:fail(?:ed|ure)?|error|fatal)["']?(?:[,|})\t]| \w+=|  |\s*$))"""
)
_VARIABLE = re.compile(r"\d[\da-f]*")
_LINE_START = 400  # characters of a line that are read


class Findings(NamedTuple):
    totals: list[int]
    failures: dict[str, int]
    """The line of each failed test, by its name."""
    errors: list[int]
    """The last, which may have ended the program, then the first of each sort, then their repeats."""


def findings(lines: Sequence[str]) -> Findings:
    totals, failures, errors = list[int](), dict[str, int](), list[int]()
    numbered: dict[str, int] = {}
    for index, whole in enumerate(lines):
        line = whole[:_LINE_START]
        if _TOTAL.search(line):
            totals.append(index)
        elif failed := _FAILED_TEST.match(line):
            failures[failed[1] or failed[2]] = index
        elif _NUMBERED_FAILURE.match(line):  # Mocha has the suite here, and the test below it
            below = [name.strip() for name in lines[index + 1 : index + 2] if name.rstrip().endswith(":")]
            numbered[" ".join([line.strip(), *below]).removesuffix(":")] = index + len(below)
        elif _ERROR.search(line):
            errors.append(index)
    totals.sort(key=lambda index: (not re.search(r"[1-9]\d* fail|FAIL", lines[index]), -index))
    first = {_VARIABLE.sub("0", lines[index]): index for index in reversed(errors)}
    errors = [*errors[-1:], *sorted(first.values()), *errors]
    return Findings(totals, failures or (numbered if totals else {}), errors)
