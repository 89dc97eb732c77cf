"""Open a checkpointer, read a past turn, snapshot files."""

from .scan import CACHES, DRAFT_SUFFIX, is_env_file
from .shadow import SnapshotError, path_outside
from .snapshots import Changes, Restored, Snapshots, thread_home

__all__ = [
    "CACHES",
    "DRAFT_SUFFIX",
    "Changes",
    "Restored",
    "SnapshotError",
    "Snapshots",
    "is_env_file",
    "path_outside",
    "thread_home",
]
