"""The task format, verification, the shipped tasks."""

from .demo import Demo, DemoCall, DemoTurn, load_demo
from .task import Task, TranscriptItem, load_task, shipped_tasks
from .verification import Verification, verify

__all__ = [
    "Demo",
    "DemoCall",
    "DemoTurn",
    "Task",
    "TranscriptItem",
    "Verification",
    "load_demo",
    "load_task",
    "shipped_tasks",
    "verify",
]
