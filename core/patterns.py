"""Compiles a regular expression that a model wrote."""

import math
import re

import regex
from langchain_core.tools import ToolException

_MOST_REPEATS = 100_000


def compile_pattern(pattern: str) -> regex.Pattern[str]:
    """Compile a pattern, or raise `regex.error`.

    Large repeat counts are refused, since compiling unrolls them and has no timeout.
    """
    counts = [(m[1], max(1, int(m[2]))) for m in re.finditer(r"([\w\].]?)\{\s*(\d{1,12})", pattern)]
    # Only a group's count can multiply another.
    of_groups = math.prod(count for atom, count in counts if not atom)
    if of_groups * max(1, sum(count for atom, count in counts if atom)) > _MOST_REPEATS:
        raise ToolException("The pattern's repeat counts are too large. Use + or *.")
    return regex.compile(pattern, regex.MULTILINE)
