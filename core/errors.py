"""Errors whose message names the cause and the fix, and so needs no traceback."""

import errno
import sqlite3


class SculptError(RuntimeError):  # a server shows its clients the message of only a few built-in kinds
    """Something stopped the run. The thread is intact, and goes on once the cause is repaired."""


class SettingsError(SculptError, ValueError):
    """Settings, a task or another file of the user's cannot be used."""


def explain(error: Exception) -> str | None:
    """The message for an error that is no bug."""
    if isinstance(error, SculptError):
        return str(error)
    if isinstance(error, OSError):
        full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        return f"The disk is full ({error.strerror}). Free some space." if full else f"{error}."
    if isinstance(error, sqlite3.DatabaseError):
        return f"The checkpoints cannot be used: {error}. If the disk is full, free some space."
    return None
