"""Reading and writing files, never outside the workspace."""

import difflib
import os
import re
import stat
import sys
import threading
from collections.abc import Generator
from contextlib import contextmanager, suppress
from pathlib import Path
from uuid import uuid4

from langchain_core.tools import ToolException

from ..checkpoints import DRAFT_SUFFIX, is_env_file, is_open_database
from ..core.home import private_paths
from ..core.secrets import REDACTED, conceal
from .text import LINE_END, Text, decode

MAX_FILE_BYTES = 20_000_000
_MAX_READ_CHARACTERS = 2_000_000
_LOCKS = [threading.Lock() for _ in range(64)]  # shared out by path


def locate(root: Path, path: str, writing: bool = False) -> Path:
    """Where a path really leads, if a tool may go there."""
    real = Path(os.path.realpath(root / path))
    if not real.is_relative_to(root):
        raise ToolException(f"{path} leads outside the workspace. Give a path inside it, relative to it.")
    if (is_env_file(real.name) or is_env_file(Path(path).name)) and not real.is_dir():
        raise ToolException(f"{path} may hold keys, so it cannot be read or written.")
    if any(root in ours.parents and real.is_relative_to(ours) for ours in private_paths(root)):
        raise ToolException(f"{path} is not part of the project, so it cannot be read or written.")
    if writing and any(part.lower() == ".git" for part in real.relative_to(root).parts):
        raise ToolException(f"{path} is in .git, which is read-only.")
    if writing and root in (ours := Path(sys.prefix).resolve()).parents and real.is_relative_to(ours):
        raise ToolException(f"{path} is in the Python environment that runs this agent, which is read-only.")
    return real


@contextmanager
def _folder_of(root: Path, file: Path, create: bool = False) -> Generator[int]:
    """Open a located file's folder, following no link: a parallel command may have made one since."""
    folder = os.open(root, os.O_DIRECTORY)
    try:
        for part in file.relative_to(root).parts[:-1]:
            if create:
                with suppress(FileExistsError):
                    os.mkdir(part, dir_fd=folder)
            above, folder = folder, os.open(part, os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=folder)
            os.close(above)
        yield folder
    finally:
        os.close(folder)


def load(root: Path, file: Path, name: str, encoding: str | None = None) -> Text:
    if not file.exists():
        siblings = os.listdir(file.parent) if file.parent.is_dir() else []
        similar = difflib.get_close_matches(file.name, [s for s in siblings if not is_env_file(s)])
        hint = f" Similar: {', '.join(similar)}" if similar else ""
        raise ToolException(f"{name} does not exist.{hint}")
    if file.is_dir():
        raise ToolException(f"{name} is a folder: use list_files.")
    if not file.is_file():
        raise ToolException(f"{name} is not a plain file.")
    if (size := file.stat().st_size) > MAX_FILE_BYTES:
        raise ToolException(f"{name} has {size:,} bytes, over the limit of {MAX_FILE_BYTES:,}. Use bash.")
    if is_open_database(str(file)):  # closing it would release this process's locks on it
        raise ToolException(f"{name} is a database that is in use. Use bash to inspect it.")
    with _folder_of(root, file) as folder:
        descriptor = os.open(file.name, os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
    with open(descriptor, "rb") as stream:
        data = stream.read()
    if text := decode(data, encoding):
        return text
    raise ToolException(f"{name} is binary ({size:,} bytes). Use bash to inspect it.")


def read(
    root: Path, path: str, start_line: int | None, end_line: int | None, encoding: str | None = None
) -> str:
    text = load(root, locate(root, path), path, encoding)
    if not (lines := text.shown_lines):
        return "[empty file]"
    start = max(start_line or 1, 1)
    end = len(lines) if end_line is None or end_line < 0 else min(end_line, len(lines))
    if start > end:
        raise ToolException(f"That range holds no lines: {path} has lines 1 to {len(lines)}.")
    body = "\n".join(lines[start - 1 : end])
    if len(body) > _MAX_READ_CHARACTERS:
        body = body[:_MAX_READ_CHARACTERS]
        end = start + body.count("\n")
        body += f"\n[cut in line {end}]"
    body += text.guess
    return body if (start, end) == (1, len(lines)) else f"[lines {start}-{end} of {len(lines)}]\n{body}"


def write(root: Path, path: str, content: str, encoding: str | None, seen: str | None = None) -> str:
    """Create or overwrite a file.

    `seen` is the text of the agent's context, if that holds only a part of this file.
    """
    file = locate(root, path, writing=True)
    if file.is_dir():
        raise ToolException(f"{path} is a folder. Name a file.")
    with _LOCKS[hash(file) % len(_LOCKS)]:
        old, existed = Text(), file.exists()
        with suppress(ToolException):  # new, or not text
            old = load(root, file, path)
        shown = conceal(old.content)
        lines = map(str.strip, shown.splitlines())
        if seen is not None and any(line not in content and line not in seen for line in lines):
            raise ToolException(
                f"Nothing was written: you have seen only part of {path}, and the rest would be lost. "
                "Use edit_file, or append with bash. To discard all that it holds, delete it first."
            )
        if encoding and (chosen := decode(b"", encoding)):
            bom = chosen.bom or (old.bom if chosen.encoding == old.encoding else b"")
            old = Text(old.content, chosen.encoding, bom)
        if shown != old.content and content.count(REDACTED) > old.content.count(REDACTED):
            raise ToolException(
                f"{path} holds a key that you see as {REDACTED}, and this would overwrite it. "
                "Use edit_file on the text around it."
            )
        _replace(root, file, old.encode(old.with_own_line_ends(content)))
    return f"{'Replaced' if existed else 'Created'} {path}.{old.guess}"


def edit(root: Path, path: str, old: str, new: str, replace_all: bool, encoding: str | None) -> str:
    if not old:
        raise ToolException("`old` is empty. Give the text to replace, or use write_file.")
    if old == new:
        raise ToolException("`old` and `new` are the same, so there is nothing to change.")
    file = locate(root, path, writing=True)
    with _LOCKS[hash(file) % len(_LOCKS)]:
        text = load(root, file, path, encoding)
        # Any line end matches any other, and those outside the match stay as they are.
        pattern = re.compile(r"(?>\r\n|\r|\n)".join(map(re.escape, LINE_END.split(old))))
        spans = [match.span() for match in pattern.finditer(text.content)]
        if not (starts := [start for start, _ in spans]):
            raise ToolException(f"`old` is not in {path}. {_nearest(text.shown_lines, old)}{text.guess}")
        numbers = [str(len(LINE_END.findall(text.content, 0, start)) + 1) for start in starts[:10]]
        if len(starts) > 10:
            numbers.append("...")
        where = f"{'lines' if len(starts) > 1 else 'line'} {', '.join(numbers)}"
        if len(starts) > 1 and not replace_all:
            raise ToolException(
                f"`old` is in {path} {len(starts)} times, at {where}. "
                "Include more of the text around it, or set replace_all."
            )
        _replace(root, file, text.replace(spans, text.with_own_line_ends(new)))
    return f"Edited {path} at {where}.{text.guess}"


def _nearest(lines: list[str], old: str) -> str:
    """Show the lines that are most like `old`, which was not found."""
    wanted = [line.strip()[:200] for line in LINE_END.split(old)]
    anchor, bare = max(wanted, key=len), [line.strip()[:200] for line in lines]
    close = {anchor} if anchor in bare else difflib.get_close_matches(anchor, set(bare[:5000]), 3, 0.5)
    starts = [max(i - wanted.index(anchor), 0) for i, line in enumerate(bare) if line and line in close]
    if not starts:
        return "Nothing there is like it: read the file again."

    def likeness(start: int) -> float:
        there = "\n".join(bare[start : start + len(wanted)])
        return difflib.SequenceMatcher(None, there[:1000], "\n".join(wanted)[:1000]).ratio()

    start = max(starts[:50], key=likeness)
    shown = [line[:500] for line in lines[start : start + min(len(wanted), 40)]]
    spacing = ", which differ only in white space" if bare[start : start + len(wanted)] == wanted else ""
    return f"Nearest are lines {start + 1}-{start + len(shown)}{spacing}:\n" + "\n".join(shown)


def _replace(root: Path, file: Path, data: bytes) -> None:
    """Write a file, all or nothing, with the old file's mode and owner."""
    draft = f".{uuid4().hex[:8]}{DRAFT_SUFFIX}"
    with _folder_of(root, file, create=True) as folder:
        descriptor = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666, dir_fd=folder)
        try:
            with open(descriptor, "wb") as stream:
                with suppress(FileNotFoundError):
                    old = os.lstat(file.name, dir_fd=folder)
                    with suppress(PermissionError):
                        os.fchown(descriptor, old.st_uid, old.st_gid)
                    os.fchmod(descriptor, stat.S_IMODE(old.st_mode))
                stream.write(data)
            os.replace(draft, file.name, src_dir_fd=folder, dst_dir_fd=folder)
        finally:
            with suppress(FileNotFoundError):
                os.unlink(draft, dir_fd=folder)
