"""Listing and searching the workspace."""

import os
import re
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import regex
from langchain_core.tools import ToolException
from pathspec import GitIgnoreSpec

from ..checkpoints import CACHES, DRAFT_SUFFIX, is_env_file
from ..core.home import private_paths
from ..core.patterns import compile_pattern
from .files import load, locate
from .text import Text

SEARCH_SECONDS = 10
_MAX_FILES = 300
_MAX_MATCHES = 200
_MAX_LINE = 300
_MAX_NAMED = 5
_MAX_WILDCARDS = 6  # each one multiplies the ways to match
_GUESSED = "not valid UTF-8, so the encoding is guessed"

_Rules = list[tuple[str, GitIgnoreSpec]]


def list_files(root: Path, path: str, glob: str | None) -> str:
    found = list(_files(root, path, glob))
    if len(found) <= _MAX_FILES:
        return "\n".join(found) or "No files."
    depth = len(locate(root, path).relative_to(root).parts) + 1
    groups = Counter("".join(re.split("(?<=/)", name)[:depth]) for name in found)
    rows = [f"{name} ({count} files)" if name.endswith("/") else name for name, count in groups.items()]
    return "\n".join([*rows[:_MAX_FILES], f"[{len(found)} files in all: give a path or glob to see more]"])


def search_files(root: Path, pattern: str, path: str, glob: str | None) -> str:
    compiled, deadline = _compile(pattern), time.monotonic() + SEARCH_SECONDS
    rows: list[str] = []
    skipped: list[str] = []
    guessed: list[str] = []
    try:
        for name in _files(root, path, glob):
            if (text := _text(root, name)) is None:
                if not (root / name).is_symlink():
                    skipped.append(name)
                continue
            if text.guessed:
                guessed.append(f"{name} ({text.encoding})")
            for number, line in _matches(text, compiled, deadline):
                if len(rows) == _MAX_MATCHES:
                    more = "[more matches: narrow the pattern, path or glob]"
                    return "\n".join([*rows, *_named(_GUESSED, guessed), more])
                rows.append(f"{name}:{number}:{line}")
    except TimeoutError:
        note = f"The search stopped after {SEARCH_SECONDS} s. Simplify the pattern or narrow the path."
        raise ToolException("\n".join([*rows, note])) from None
    notes = [*_named(_GUESSED, guessed), *_named("not searched, as binary or too large", skipped)]
    return "\n".join([*(rows or ["No matches."]), *notes])


def _matches(text: Text, pattern: regex.Pattern[str], deadline: float) -> Iterator[tuple[int, str]]:
    """Each matching line's number, and its part around the match. Raises `TimeoutError` at the deadline."""
    shown: list[str] = []
    for number, line in enumerate(text.lines, 1):
        if (left := deadline - time.monotonic()) <= 0:
            raise TimeoutError
        if match := pattern.search(line, timeout=left, concurrent=True):
            shown = shown or text.shown_lines
            line = shown[number - 1]
            start = max(match.start() - _MAX_LINE // 2, 0) if len(line) > _MAX_LINE else 0
            yield number, line[start : start + _MAX_LINE]


def _named(why: str, names: list[str]) -> list[str]:
    more = f" and {len(names) - _MAX_NAMED} more" if len(names) > _MAX_NAMED else ""
    return [f"[{why}: {', '.join(names[:_MAX_NAMED])}{more}]"] if names else []


def _compile(pattern: str) -> regex.Pattern[str]:
    try:
        return compile_pattern(pattern)
    except (regex.error, RecursionError) as error:
        raise ToolException(
            f"Not a regular expression: {error}. Escape literal characters with \\."
        ) from None


def _text(root: Path, name: str) -> Text | None:
    with suppress(ToolException, OSError):  # binary, too large, or a link that leads outside
        file = root / name
        return load(root, locate(root, name) if file.is_symlink() else file, name)
    return None


def _files(root: Path, path: str, glob: str | None) -> Iterator[str]:
    """Files under a path that git would not ignore. The path itself may be an ignored one."""
    start = locate(root, path)
    if not start.exists():
        raise ToolException(f"{path} does not exist.")
    if not start.is_dir():
        yield str(start.relative_to(root))
        return
    prefix = "" if start == root else f"{start.relative_to(root)}/"
    parents = (f"{parent}/" if parent.parts else "" for parent in reversed(Path(prefix).parents))
    above = [rule for parent in parents for rule in _rules(root, parent)]
    wanted = _globs(glob) if glob else None
    for name in _walk(root, prefix, [] if _ignored(above, prefix) else above):
        if wanted is None or wanted.match_file(name) or wanted.match_file(name.removeprefix(prefix)):
            yield name


def _globs(glob: str) -> GitIgnoreSpec:
    if glob.count("*") > _MAX_WILDCARDS:
        raise ToolException("The glob has too many wildcards.")
    glob = glob.removeprefix("./")
    choice = regex.fullmatch(r"(.*?)\{([^{}]*)\}(.*)", glob)
    return GitIgnoreSpec.from_lines(
        [choice[1] + c + choice[3] for c in choice[2].split(",")] if choice else [glob]
    )


def _rules(root: Path, prefix: str) -> _Rules:
    text = (root / prefix / ".gitignore").is_file() and _text(root, f"{prefix}.gitignore")
    return [(prefix, GitIgnoreSpec.from_lines(filter(_is_rule, text.lines)))] if text else []


def _is_rule(line: str) -> bool:
    try:
        return line.count("*") <= _MAX_WILDCARDS and bool(GitIgnoreSpec.from_lines([line]).patterns)
    except (ValueError, re.error):
        return False


def _ignored(rules: _Rules, name: str) -> bool:
    verdicts = (spec.check_file(name.removeprefix(prefix)).include for prefix, spec in reversed(rules))
    return next((verdict for verdict in verdicts if verdict is not None), False)


def _walk(root: Path, prefix: str, rules: _Rules) -> Iterator[str]:
    try:
        entries = sorted(os.scandir(locate(root, prefix)), key=lambda entry: entry.name)
    except (OSError, ToolException):
        return
    rules, ours = rules + _rules(root, prefix), {*map(str, private_paths(root))}
    for entry in entries:
        name = prefix + entry.name
        if entry.name in (".git", *CACHES) or is_env_file(entry.name) or name.endswith(DRAFT_SUFFIX):
            continue
        if entry.path in ours:
            continue
        if not entry.is_dir(follow_symlinks=False):
            if not _ignored(rules, name):
                yield name
        elif not _ignored(rules, f"{name}/"):
            yield from _walk(root, f"{name}/", rules)
