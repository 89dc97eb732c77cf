"""Asks Linux's inotify whether a workspace has been touched, which spares a look at every file.

Whenever it cannot be sure, as on another system or a network drive, the answer is yes.
"""

import ctypes
import os
import struct
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

from .scan import CACHES

_EVENTS = 0xFCE  # modify, attrib, close after writing, move, create, delete, and the folder's own end
_FOLDERS_CHANGED = 0x4000EC00  # about a folder, or events were lost
_HEADER = struct.Struct("iIII")
# ext, XFS, Btrfs, ZFS, tmpfs and overlayfs: every write to these passes through this kernel.
_LOCAL = {0xEF53, 0x58465342, 0x9123683E, 0x2FC12FC1, 0x01021994, 0x794C7630}
# Watches are rationed for each user, and editors need theirs.
_MAX_WATCHERS, _MAX_FOLDERS, _IDLE_SECONDS = 8, 5000, 600


class Watcher:
    def __init__(self, folder: Path) -> None:
        self.folder, self.used = folder, time.monotonic()
        self.saved = ""
        """The snapshot that holds every change up to the last question."""
        self._inode: int | None = None
        self._libc = ctypes.CDLL(None)
        self._fd: int = self._libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)

    def untouched_since(self) -> str:
        """`saved`, if that still holds. It is cleared either way, in case the caller's scan fails."""
        saved, self.saved, self.used = self.saved, "", time.monotonic()
        return "" if self._touched() else saved

    def _touched(self) -> bool:
        if self._fd < 0:
            return True
        events, inode = self._drain(), self.folder.stat().st_ino
        if inode == self._inode and not events & _FOLDERS_CHANGED:
            return bool(events)
        self._inode = inode
        try:
            self._watch_all()
        except OSError:
            self._close()
        return True

    def _drain(self) -> int:
        events = 0
        with suppress(BlockingIOError):
            while data := os.read(self._fd, 1 << 16):
                at = 0
                while at < len(data):
                    _, mask, _, length = _HEADER.unpack_from(data, at)
                    events, at = events | mask, at + _HEADER.size + length
        return events

    def _watch_all(self) -> None:
        folders, about = [os.fsencode(self.folder)], (ctypes.c_ulong * 32)()
        skipped = {name.encode() for name in (".git", *CACHES)}
        for folder in folders:
            local = self._libc.statfs(folder, about) == 0 and about[0] in _LOCAL
            if not local or len(folders) > _MAX_FOLDERS:
                raise OSError
            # Watched before it is listed, so that no new folder slips between the two.
            if self._libc.inotify_add_watch(self._fd, folder, _EVENTS) < 0:
                raise OSError
            entries = os.scandir(folder)
            folders += [e.path for e in entries if e.is_dir(follow_symlinks=False) and e.name not in skipped]

    def _close(self) -> None:
        if self._fd >= 0:
            os.close(self._fd)
        self._fd = -1

    __del__ = _close


_watchers: dict[tuple[int, Path, Path], Watcher] = {}
_lock = threading.Lock()


def watcher_for(workspace: Path, store: Path) -> Watcher | None:
    key = (os.getpid(), workspace, store)  # a forked process must not drain its parent's events
    with _lock:
        for old, watcher in list(_watchers.items()):
            if time.monotonic() - watcher.used > _IDLE_SECONDS or not watcher.folder.is_dir():
                del _watchers[old]
        if key not in _watchers and sys.platform == "linux" and len(_watchers) < _MAX_WATCHERS:
            _watchers[key] = Watcher(workspace)
        return _watchers.get(key)
