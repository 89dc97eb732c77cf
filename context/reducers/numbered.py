"""Files as `cat -n`, `grep -n` and the file tools of agents show them, with a number before each line."""

import re
from collections.abc import Sequence
from itertools import pairwise

_NUMBER = re.compile(r" *(\d{1,7})(?:\t|→|\| ?|[:-](?!\d) ?|\s*$)")


def split_number(line: str) -> tuple[int, str]:
    """The line's own number, or 0, and the rest of it."""
    match = _NUMBER.match(line)
    return (int(match[1]), line[match.end() :]) if match else (0, line)


def is_numbered(lines: Sequence[str]) -> bool:
    whole = [line for before, line in pairwise(["\n", *lines[:200]]) if before.endswith("\n")]
    numbers = [split_number(line)[0] for line in whole]
    return sum(0 < first < second for first, second in pairwise(numbers)) > 0.5 * len(numbers)


def bare(lines: Sequence[str]) -> Sequence[str]:
    """The lines without their numbers, if they have any."""
    return [split_number(line)[1] for line in lines] if is_numbered(lines) else lines
