"""Matches of a search, and lists of files: every file or folder with its count, before any one's detail."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, zip_longest
from os.path import commonprefix

from ...core.tokens import text_tokens
from .excerpt import Excerpt, lines_of, listed
from .relevance import matching, scores

_PATH = r"(?:[A-Z]:)?(?=[^\s:]{0,300}?[^\W\d])[^\s:\"'<>=,]{0,300}"
_MATCH = re.compile(rf"({_PATH}(?:\.[A-Za-z]\w{{0,9}}|/[\w-]+))(?::(?!:| \S)|\(\d+,\d+\):)")
_COMPILER_ERROR = re.compile(r"\d\)?: (?:fatal )?error\b")
_WARNING = re.compile(r"\d+: \w+Warning: ")
_CONTEXT = re.compile(r"--\s*$|\S{1,300}?-\d+-|\d+-")
_UNDER_HEADING = re.compile(r"\s*(?:Line )?\d+:")
_FILE = re.compile(rf"(?:- )?({_PATH}(?:/[^\t:\"<>=,/]{{0,80}}|\.[A-Za-z]\w{{0,9}})):?\s*$")
_FOLDER = re.compile(r"([./~][^:]{0,300}|\S{1,300}):\s*$")
_LONG = re.compile(r"[-dl][-rwxsStT]{9}\S? .*? (?:\d\d:\d\d|\d{4}) (?!.*\d\d:\d\d )(.+)")
_BRANCH = re.compile(r"([│|\s]*)[├└|`][─-]{2} (.+)")
_CHANGED = re.compile(
    r"(?:\t(?:modified|new file|deleted): +|\t|[ MAD?]{2} |[MAD]\t)(\S+\.\w+)$"
    r"| (\S+) +\| +(?:\d+ ?[-+]*$|Bin )"
)
_SAMPLE = 6_000  # characters


def is_matches(text: str) -> bool:
    lines = [line for line in lines_of(text[:_SAMPLE], 200) if line.strip() and not _CONTEXT.match(line)]
    starts = sum(line.endswith("\n") for line in lines)
    return sum(1 for _ in _matches(lines)) >= max(3, starts * 0.5)


def is_listing(text: str) -> bool:
    lines = [line for line in text[:_SAMPLE].split("\n") if line.strip()]
    folders = sum(line.rstrip().endswith(":") for line in lines)
    return len({index for index, _ in _files(lines)}) >= max(3, (len(lines) - folders) * 0.6)


def reduce_matches(text: str, tokens: int, question: str) -> str:
    lines = lines_of(text, tokens)
    by_file: dict[str, list[int]] = {}
    for index, path in _matches(lines):
        by_file.setdefault(path, []).append(index)
    excerpt = Excerpt(lines, tokens)
    title = f"{sum(map(len, by_file.values())):,} matches in {len(by_file):,} file{'s' * (len(by_file) != 1)}"
    labels = {path: f" ({len(found):,})" for path, found in by_file.items()}
    excerpt.take_each((index for index, line in enumerate(lines) if _COMPILER_ERROR.search(line)), 0.4)
    excerpt.note(overview(title, labels, excerpt.room - 1, question))
    headed = {
        i: found[0] - 1 for path, found in by_file.items() if path not in lines[found[0]] for i in found
    }
    in_turn = [index for index in chain(*zip_longest(*by_file.values())) if index is not None]
    excerpt.take(len(lines) - 1, keep=excerpt.room * 0.8)  # a compiler's totals, or a tool's own cut
    for order, share in ((matching(lines, question, 0.6), 0.4), (in_turn, 1)):
        keep = excerpt.room * (1 - share)
        for index in order:
            if not (excerpt.take(headed.get(index, index), keep=keep) and excerpt.take(index, keep=keep)):
                break
    excerpt.take_ends()
    return excerpt.render()


def reduce_listing(text: str, tokens: int, question: str) -> str:
    lines = lines_of(text, tokens)
    paths = dict.fromkeys((path for _, path in _files(text.split("\n"))), "")
    excerpt = Excerpt(lines, tokens)
    excerpt.take_each(matching(lines, question, 0.7), 0.2)
    excerpt.note(overview(f"{len(paths):,} entries", paths, excerpt.room - 1, question))
    excerpt.take_ends()
    return excerpt.render()


def overview(title: str, labels: Mapping[str, str], tokens: int, question: str) -> str:
    """A note of every path with its label, or else of every folder, with the names in as many as fit."""
    if text_tokens(whole := f"[{title}: {', '.join(map(''.join, labels.items()))}]") <= tokens * 0.7:
        return whole
    root = commonprefix(list(labels))  # noqa: RUF071 - these paths are text, from any system
    root = root[: root.rfind("/") + 1]
    title += f" under {root}" * bool(root)
    folders: dict[str, list[str]] = {}
    for path, label in labels.items():
        folder, _, name = path[len(root) :].rstrip("/").rpartition("/")
        folders.setdefault(f"{folder or '.'}/", []).append(name + "/" * path.endswith("/") + label)
    named = {folder: f"{folder}: {', '.join(names)}" for folder, names in folders.items()}
    if text_tokens(whole := "\n".join([f"[{title}:", *named.values()]) + "]") <= tokens:
        return whole

    if len(folders) == 1:
        names = [path[len(root) :] + label for path, label in labels.items()]
        return listed(title, names, tokens, "file") or f"[{title}]"
    alone, title = f"[{title}]", f"{title}, by folder"
    counted: list[str] = []
    for depth in range(min(8, max((folder.count("/") for folder in folders), default=1)), 0, -1):
        counts = Counter[str]()
        for folder, names in folders.items():
            counts["/".join(folder.split("/")[:-1][:depth]) + "/"] += len(names)
        counted = [f"{folder} ({count:,})" for folder, count in counts.items()]
        if text_tokens(note := listed(title, counted, 10**9)) <= tokens * 0.6:
            break
    else:
        note = listed(title, counted, tokens, "folder") or alone
    asked = scores(list(named.values()), question)
    shown, room = [note], tokens - text_tokens(note)
    for _, folder in sorted(enumerate(named), key=lambda pair: (-asked.get(pair[0], 0), pair[1].count("/"))):
        if room > 20 and (line := listed(f"In {folder}", folders[folder], room * 2 // 3)):
            shown.append(line)
            room -= text_tokens(line) + 1
    return "\n".join(shown)


def _matches(lines: Sequence[str]) -> Iterator[tuple[int, str]]:
    """Each match with its file, which is named on its line or above it."""
    heading = None
    for index, line in enumerate(lines):
        if index and not lines[index - 1].endswith("\n"):
            continue
        if heading and _UNDER_HEADING.match(line):
            yield index, heading
        elif found := _FILE.match(line):
            heading = found[1]
        elif (found := _MATCH.match(line)) and not _WARNING.match(line, found.end()):
            yield index, found[1]


def _files(lines: Sequence[str]) -> Iterator[tuple[int, str]]:
    """The paths in the output of `find`, `ls -l`, `ls -R`, `tree` or `git status`, with their lines."""
    folder, parents = "", list[str]()
    for index, line in enumerate(line[:500].rstrip() for line in lines):
        if found := _BRANCH.match(line):
            parents[len(found[1]) // 4 :] = [found[2].rstrip("/")]
            yield index, "/".join(parents[:50])
        elif found := _LONG.match(line):
            yield index, folder + found[1].partition(" -> ")[0] + "/" * line.startswith("d")
        elif found := _CHANGED.match(line):
            yield index, found[1] or found[2]
        elif (found := _FOLDER.match(line)) and ("/" in line or line == ".:"):
            folder = found[1].rstrip("/") + "/"
        elif folder and not line.startswith(("total ", "<")):
            names = re.split(r"\s{2,}|\t", line.strip())
            yield from ((index, folder + name) for name in names if name and name.count(" ") < 3)
        elif (found := _FILE.match(line)) and line.count(" ") < 3:
            yield index, found[1]
