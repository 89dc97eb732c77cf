"""Open a checkpointer, read a past turn, snapshot files."""

from .files.restore import Restored
from .files.scan import CACHES, DRAFT_SUFFIX, is_env_file, is_open_database
from .files.shadow import SnapshotError, path_outside
from .files.snapshots import Changes, Snapshots, thread_home
from .sqlite import open_sqlite
from .urls import passwords_in, without_password

__all__ = [
    "CACHES",
    "DRAFT_SUFFIX",
    "Changes",
    "Restored",
    "SnapshotError",
    "Snapshots",
    "is_env_file",
    "is_open_database",
    "open_sqlite",
    "passwords_in",
    "path_outside",
    "thread_home",
    "without_password",
]
