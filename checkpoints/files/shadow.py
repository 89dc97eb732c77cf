"""A git repository of our own, outside the workspace, that stores bytes exactly as they are."""

import os
import shutil
import subprocess
from collections.abc import Generator, Iterable
from contextlib import contextmanager
from pathlib import Path
from typing import IO, NamedTuple

from ...core.errors import SculptError


class SnapshotError(SculptError):
    """Files could not be saved or restored."""


class Entry(NamedTuple):
    mode: str
    blob: str


Files = dict[str, Entry]

_LAYOUT = {
    "config": "[core]\nrepositoryformatversion = 0\nbare = false\nfilemode = true\nsymlinks = true\n"
    "excludesFile = /dev/null\nattributesFile = /dev/null\nprotectNTFS = false\ncompression = 1\n"
    # With these two, a folder that has not changed is not read again.
    "untrackedCache = true\n[status]\nshowUntrackedFiles = all\n",
    # This outranks the workspace's own .gitattributes.
    "info/attributes": "* -text -crlf -filter -ident !eol !working-tree-encoding !diff\n",
    "HEAD": "ref: refs/heads/none\n",  # last: it marks the layout as complete
}


class Shadow:
    """The open repository. `open_shadow` makes it, and it is valid while that holds the lock."""

    def __init__(self, workspace: Path, store: Path, lock: int) -> None:
        self.workspace, self.store, self._lock = workspace, store, lock
        self._path = path_outside(workspace)

    def git(
        self,
        *args: str,
        stdin: bytes = b"",
        folder: Path | None = None,
        ok: int = 0,
        index: str = "index",
        into: IO[bytes] | int = subprocess.PIPE,
    ) -> bytes:
        """Run git and return its output. `ok` is an exit code that is accepted besides 0."""
        folder = folder or self.workspace
        env = {
            "PATH": self._path,
            "GIT_DIR": str(self.store),
            "GIT_INDEX_FILE": str(self.store / index),
            "GIT_WORK_TREE": str(folder),
            "GIT_CONFIG_NOSYSTEM": "1",
            "GIT_ATTR_NOSYSTEM": "1",
            "GIT_AUTHOR_NAME": "sculpt",
            "GIT_COMMITTER_NAME": "sculpt",
            "EMAIL": "sculpt@localhost",
        }
        # git inherits the lock, so one that outlives a killed run finishes before the next begins.
        done = subprocess.run(
            ["git", *args],
            input=stdin,
            stdout=into,
            stderr=subprocess.PIPE,
            cwd=folder,
            env=env,
            pass_fds=[self._lock],
        )
        if done.returncode not in (0, ok):
            reason = done.stderr.decode(errors="replace").strip() or f"git exited with {done.returncode}"
            raise SnapshotError(f"Snapshots of {self.workspace}, kept in {self.store}, failed: {reason}")
        return done.stdout

    def line(self, *args: str, stdin: bytes = b"") -> str:
        return self.git(*args, stdin=stdin).decode().strip()

    def paths(self, *args: str) -> list[str]:
        return split(self.git(*args))

    def read(self, name: str) -> str:
        try:
            return os.fsdecode((self.store / name).read_bytes())
        except FileNotFoundError:
            return ""

    def write(self, name: str, text: str) -> None:
        draft = self.store / "draft"
        draft.write_bytes(os.fsencode(text))
        draft.replace(self.store / name)

    def delete(self, name: str) -> None:
        (self.store / name).unlink(missing_ok=True)

    def head(self) -> str:
        """The latest snapshot, if there is one."""
        return "" if (text := self.read("HEAD")).startswith("ref:") else text.strip()

    def files(self, tree: str) -> Files:
        rows = (row.split("\t", 1) for row in self.paths("ls-tree", "-r", "-z", tree))
        return {path: Entry(about[:6], about.split()[2]) for about, path in rows}

    def folders(self, tree: str) -> list[str]:
        return self.paths("ls-tree", "-r", "-d", "-z", "--name-only", tree)

    def larger_than(self, size: int, blobs: Iterable[str]) -> set[str]:
        asked = "\n".join(blobs).encode()
        rows = (row.split() for row in self.line("cat-file", "--batch-check", stdin=asked).splitlines())
        return {row[0] for row in rows if row[-1].isdigit() and int(row[-1]) > size}

    def blobs(self, names: list[str]) -> Generator[bytes | None]:
        """The content of each blob, or None for one that a damaged store has lost."""
        for start in range(0, len(names), 50):  # bounds memory
            batch = names[start : start + 50]
            data, at = self.git("cat-file", "--batch", stdin="\n".join(batch).encode()), 0
            for _ in batch:
                body = data.index(b"\n", at) + 1
                size = data[at:body].split()[-1]
                yield data[body : body + int(size)] if size.isdigit() else None
                at = body + int(size) + 1 if size.isdigit() else body


@contextmanager
def open_shadow(workspace: Path, store: Path) -> Generator[Shadow]:
    import fcntl  # absent on Windows, where the rest of the package still imports

    if not workspace.is_dir():
        raise SnapshotError(f"The workspace {workspace} is not a folder.")
    try:
        store.mkdir(parents=True, exist_ok=True, mode=0o700)
        with (store / "lock").open("a") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            shadow = Shadow(workspace.resolve(), store.resolve(), lock.fileno())
            if not shadow.read("HEAD"):
                for name in ("objects", "refs", "info"):
                    (store / name).mkdir(exist_ok=True)
                for name, text in _LAYOUT.items():
                    shadow.write(name, text)
            shadow.delete("index.lock")  # only a killed git can have left it
            yield shadow
    except OSError as error:
        reason = error if shutil.which("git") else "git is not on PATH. Install it."
        raise SnapshotError(f"Snapshots of {workspace}, kept in {store}, failed: {reason}") from error


def path_outside(folder: Path | None) -> str:
    """PATH without the places where the agent could have put a program of its own."""
    entries = [entry for entry in os.get_exec_path() if os.path.isabs(entry)]
    outside = [e for e in entries if not (folder and f"{os.path.realpath(e)}/".startswith(f"{folder}/"))]
    return os.pathsep.join(outside) or os.devnull  # an empty PATH means the current folder


def split(output: bytes) -> list[str]:
    return os.fsdecode(output).split("\0")[:-1]


def join(paths: Iterable[str]) -> bytes:
    return os.fsencode("".join(f"{path}\0" for path in paths))
