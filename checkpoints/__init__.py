"""Open a checkpointer, read a past turn, snapshot files."""

from .scan import CACHES, DRAFT_SUFFIX, is_env_file
from .shadow import SnapshotError
from .snapshots import Changes, Restored, Snapshots, thread_home

__all__ = [
    "CACHES",
    "DRAFT_SUFFIX",
    "Changes",
    "Restored",
    "SnapshotError",
    "Snapshots",
    "is_env_file",
    "thread_home",
]
