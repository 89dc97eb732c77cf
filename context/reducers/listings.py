"""Which files a listing, a search or a diff names: all of them with their counts, or else their folders."""

import re
from collections import Counter, defaultdict
from os.path import commonprefix

from ...core.tokens import text_tokens
from .excerpt import listed

_PATH = re.compile(
    r"^(?:[\t MAD?]{1,3}|\t[a-z ]+: +)?((?:[A-Z]:)?[\w@~./\\+-]*(?:/[\w@.+-]*|\w\.[A-Za-z]\w*))"
    r"(?=:[^\s:]|:[ \t]{2}|\(\d+,|\r?$| +\| )",
    re.MULTILINE,
)
_FOLDER = re.compile(r"^\S*/\S*:$", re.MULTILINE)  # as in `ls -R`, whose names are no paths
_DIFF = re.compile(r'^diff --\w+ (?:.* "?b/)?(.*?)"?$', re.MULTILINE)
_HUNK = re.compile(r"^@@ -\d+(?:,(\d{1,9}))? \+\d+(?:,(\d{1,9}))? @@.*\n", re.MULTILINE)
_FEWEST_LINES = 20
_DEEPEST = 8


def overview(text: str, tokens: int) -> str:
    """A note of at most this size on the files that a listing or a diff names. Empty for other text."""
    _, *diffs = _DIFF.split(text)
    if diffs:
        by_path = defaultdict[str, str](str)  # a log of commits names a file many times
        for path, diff in zip(diffs[::2], diffs[1::2], strict=True):
            by_path[path] += diff
        labels = [path + _changes(diff) for path, diff in by_path.items()]
        return listed("Files in this diff", labels, tokens, "file")
    paths = Counter(_PATH.findall(text))
    if paths.total() < max(_FEWEST_LINES, text.count("\n") / 2) or _FOLDER.search(text):
        return ""
    return _by_folder(paths, tokens)


def _changes(diff: str) -> str:
    """The counts of added and removed lines. Empty unless each hunk is as long as its first line says."""
    _, *hunks = _HUNK.split(diff)
    added = removed = 0
    for old, new, body in zip(hunks[::3], hunks[1::3], hunks[2::3], strict=True):
        signs, sizes = Counter[str](), (int(old or 1), int(new or 1))
        for line in body.split("\n"):
            signs[line[:1]] += 1
            if (signs[" "] + signs["-"], signs[" "] + signs["+"]) == sizes:
                break
        else:
            return ""
        added, removed = added + signs["+"], removed + signs["-"]
    return f" (+{added} -{removed})" if hunks else ""


def _by_folder(paths: Counter[str], tokens: int) -> str:
    """A note that counts the paths by folder, in as much detail as fits."""
    root = commonprefix(list(paths))  # noqa: RUF071 - these paths are text, from any system
    root = root[: root.rfind("/") + 1]
    title = f"{paths.total():,} lines name a path" + (f" under {root}" if root else "")
    labels: list[str] = []
    for depth in range(_DEEPEST, 0, -1):
        counts = Counter[str]()
        for path, count in paths.items():
            counts["".join(re.split("(?<=/)", path[len(root) :])[:depth]) or "."] += count
        labels = [f"{path} ({count:,})" if count > 1 else path for path, count in counts.items()]
        if text_tokens(f"[{title}: {', '.join(labels)}]") <= tokens:
            break
    return listed(title, labels, tokens)
