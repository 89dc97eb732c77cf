"""Tells which file a call reads or changes. It goes by common names, so other agents' tools work too."""

import posixpath
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, Literal, NamedTuple

from langchain_core.messages import ToolCall

from ...core.config.values import word

Action = Literal["read", "edit", "write"]


class FileCall(NamedTuple):
    action: Action
    """An edit changes a part of the file, and a write gives all of its text."""
    path: str
    ranged: bool = False
    """Only a part of the file was asked for."""
    mixed: bool = False
    """The command does more than read this file, so its output is not only the file's text."""


_PATH = re.compile(r"(^|_)(file_?)?(path|file|file_?name)$")
_COMMANDS = ("command", "commands", "cmd", "script", "action", "operation", "patch", "input")
_OLD_TEXT = re.compile(r"(old|search|find)(_?(str|string|text|content))?")
_CONTENT = {"content", "contents", "text", "file_text", "code"}
_EDIT = re.compile(r"(^|_)(edit|replace|insert|patch|apply|append|update|modify|delete|remove)(_|$)")
_WRITE = re.compile(r"(^|_)(write|create|save)(_|$)")
_READ = re.compile(r"(^|_)(read|view|open|cat|show|load)(_|$)")
_GET = re.compile(r"(^|_)get(_|$)")
_RANGE = re.compile(r"(view_|line_)?range|(start|end)(_line\w*)?|line(s|_start|_end)?|offset|limit|head|tail")
_ASIDES = r"description|explanation|reason|thought|encoding|timeout\w*|replace_all|new_?\w*"
_NO_PLACE = re.compile("|".join([_ASIDES, _RANGE.pattern, _OLD_TEXT.pattern, *_COMMANDS, *_CONTENT]))
_LONGEST_PLACE = 200  # characters

_FILE = r"""["']?([\w~./@+-]*\w\.[A-Za-z]\w*|[\w~./-]*[A-Z]\w+file)["']?(?=\s|$|[;|&)])"""
_SHELL_READ = re.compile(
    rf"(?:^|[;&\n] *)(?:cat|nl|bat|less|head|tail|sed +-n|Get-Content|\w*editor view)\b"
    rf"[^|;&<>\n]{{0,80}}? {_FILE}(?! *>)"
)
_SHELL_WRITE = re.compile(rf"\b(?:cat|echo|printf|tee)\b[^|;&>\n]{{0,200}}?(>>?|(?<=tee)) *{_FILE}")
_SHELL_EDIT = re.compile(rf"\b(?:sed|perl) +-\w*i.* {_FILE}", re.DOTALL)
_EDITOR_COMMAND = re.compile(rf"^\w*editor (?:create|insert|str_replace) {_FILE}")
_SHELL_RANGE = re.compile(r"\b(sed|head|tail)\b|\||--view_range")
_PATCHED = re.compile(r"^(?:\*\*\* (?:Update|Add) File: |\+\+\+ b/)(\S+)", re.MULTILINE)
_CD = re.compile(r"""cd +["']?([\w~./@+-]+)["']? *(?:&&|;|\n) *""")
_MORE_WORK = re.compile(r"[;&\n]|\|(?! *(?:sed +-n|head|tail|nl|cat)\b)")
_COMMAND_CHARS = 1_000

_word = lru_cache(1_024)(word)


def file_call(call: ToolCall) -> FileCall | None:
    args = {_word(name): value for name, value in call["args"].items() if value is not None}
    command = next(filter(None, map(args.get, _COMMANDS)), "")
    if isinstance(command, dict):  # as in {"type": "update_file", "path": "a.py", "diff": "..."}
        args, command = command, command.get("type", "")
    if isinstance(command, list):  # as in ["bash", "-c", "cat a.py"] or ["cat", "a.py"]
        command = command[-1] if " " in str(command[-1]) else " ".join(map(str, command))
    path = next((v for name, v in args.items() if isinstance(v, str) and v and _PATH.search(name)), None)
    if not isinstance(command, str):
        return None
    if path is None:
        return _in_shell(command[:_COMMAND_CHARS]) if command else None
    # One tool may do it all, as str_replace_editor does.
    verb = _word(command if command.isidentifier() else call["name"])
    path = posixpath.normpath(path)
    if (
        _EDIT.search(verb)
        or args.get("append")
        or args.get("mode") in ("a", "append")
        or "edits" in args
        or "new_string" in args
    ):
        return FileCall("edit", path)
    if _WRITE.search(verb):
        return FileCall("write" if args.keys() & _CONTENT else "edit", path)
    ranged = any(_RANGE.fullmatch(name) and re.search(r"\d", str(value)) for name, value in args.items())
    # What a tool "gets" may be the path of a web API.
    gets_file = _GET.search(verb) and ("file" in verb or posixpath.splitext(path)[1])
    return FileCall("read", path, ranged) if gets_file or _READ.search(verb) else None


def is_command(call: ToolCall) -> bool:
    return any(name in call["args"] for name in ("command", "commands", "cmd", "script"))


def place_of(call: ToolCall) -> str:
    """The arguments that may say where it acts, such as a repository, a sheet or a working folder."""
    return ", ".join(
        f"{name}={value}"
        for name, value in sorted(call["args"].items())
        if isinstance(value, str | int) and len(str(value)) <= _LONGEST_PLACE and "\n" not in str(value)
        if not (_PATH.search(_word(name)) or _NO_PLACE.fullmatch(_word(name)))
    )


def is_old_text(argument: str) -> bool:
    """Whether an edit's argument of this name holds the text that it replaces."""
    return bool(_OLD_TEXT.fullmatch(_word(argument)))


def leaves(arguments: Any, name: str = "") -> Iterator[tuple[str, Any]]:
    """Each value with its nearest name, also from a list of edits."""
    if isinstance(arguments, dict):
        for key, value in arguments.items():
            yield from leaves(value, key)
    elif isinstance(arguments, list) and any(isinstance(item, dict) for item in arguments):
        for item in arguments:
            yield from leaves(item, name)
    else:
        yield name, arguments


@lru_cache(1_024)
def _in_shell(command: str) -> FileCall | None:
    if moved := _CD.match(command):
        found = _in_shell(command[moved.end() :])
        return found and found._replace(path=posixpath.normpath(posixpath.join(moved[1], found.path)))
    if written := _SHELL_WRITE.search(command):
        return FileCall("edit" if written[1] == ">>" else "write", posixpath.normpath(written[2]))
    if edited := _EDITOR_COMMAND.match(command) or _PATCHED.search(command) or _SHELL_EDIT.search(command):
        return FileCall("edit", posixpath.normpath(edited[1]))
    if not (read := _SHELL_READ.search(command)):
        return None
    mixed = bool(_MORE_WORK.search(command.strip()) or re.match(f" +{_FILE}", command[read.end() :]))
    return FileCall("read", posixpath.normpath(read[1]), bool(_SHELL_RANGE.search(command)), mixed)
