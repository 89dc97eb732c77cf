"""Reads what agents have recorded: the logs of any harness, databases of threads, and our own runs."""

from .recording import Recording, Turn, with_replies
from .sources import read_recordings

__all__ = ["Recording", "Turn", "read_recordings", "with_replies"]
