"""Diffs: every file with its counts, then whole hunks, the matching ones and then each file's in turn."""

import re
from dataclasses import dataclass, field
from itertools import chain, zip_longest

from .excerpt import Excerpt, lines_of
from .listings import overview
from .relevance import matching

_DIFF = re.compile(r"^diff --git |^--- .*\n\+\+\+ .*\n@@ ", re.M)


@dataclass
class _File:
    path: str
    line: int
    added: int = 0
    removed: int = 0
    hunks: list[range] = field(default_factory=list[range])


def is_diff(text: str) -> bool:
    return bool(_DIFF.search(text, 0, min(3_000, len(text) // 2)))


def reduce_diff(text: str, tokens: int, question: str) -> str:
    lines = lines_of(text, tokens)
    files = _files(lines)
    excerpt, totals = Excerpt(lines, tokens), dict[str, tuple[int, int]]()
    for file in files:  # a log of commits names a file many times
        added, removed = totals.get(file.path, (0, 0))
        totals[file.path] = added + file.added, removed + file.removed
    labels = {path: f" (+{added} -{removed})" for path, (added, removed) in totals.items()}
    title = f"{len(labels):,} file{'s' * (len(labels) != 1)} changed"
    excerpt.note(overview(title, labels, excerpt.room - 1, question))

    by_file = ([(file, hunk) for hunk in file.hunks] for file in files)
    hunks = [pair for pair in chain(*zip_longest(*by_file)) if pair]
    asked = matching([file.path + " " + "".join(lines[h.start : h.stop]) for file, h in hunks], question, 0.6)
    for rank, (file, hunk) in enumerate([*(hunks[index] for index in asked), *hunks]):
        if excerpt.cost(file.line, file.line + 1) + excerpt.cost(hunk.start, hunk.stop) <= excerpt.room:
            excerpt.take_spans([(file.line, file.line + 1), (hunk.start, hunk.stop)])
        elif not rank and (len(files) == 1 or excerpt.take(file.line, keep=excerpt.room / 2)):
            changed = [index for index in hunk if lines[index].startswith(("+", "-"))]
            excerpt.take_each((changed[at] for at in matching([lines[i] for i in changed], question)), 0.4)
            excerpt.take_run([hunk.start, *changed] if excerpt.room > 60 else changed, 0.8)
    excerpt.take_run(range(len(lines)))
    return excerpt.render()


def _files(lines: list[str]) -> list[_File]:
    files: list[_File] = []
    inside = False
    for index, line in enumerate(lines):
        following = lines[index + 1] if index + 1 < len(lines) else ""
        continued = index and not lines[index - 1].endswith("\n")
        if line.startswith("diff --git "):
            files.append(
                _File(_line_at(lines, index).rpartition(" b/")[2].removeprefix("diff --git "), index)
            )
            inside = False
        elif line.startswith("--- ") and following.startswith("+++ "):
            if not files or files[-1].hunks:
                named = line if "/dev/null" in following else following
                files.append(_File(named[4:].split("\t")[0].strip().removeprefix("b/"), index + 1))
            inside = False
        elif files and line.startswith("@@ "):
            files[-1].hunks.append(range(index, index + 1))
            inside = True
        elif inside := inside and (bool(continued) or line[0] in " +-\\\r\n"):
            file = files[-1]
            file.hunks[-1] = range(file.hunks[-1].start, index + 1)
            file.added += line[0] == "+" and not continued
            file.removed += line[0] == "-" and not continued
    return files


def _line_at(lines: list[str], index: int) -> str:
    return "".join(lines[index : index + 10]).partition("\n")[0].rstrip()
