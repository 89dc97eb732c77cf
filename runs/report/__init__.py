"""Self-contained HTML pages: one for a run, one for an experiment or a folder of runs."""

from pathlib import Path

from ..log import read_log
from .run_page import write_run_page

__all__ = ["write_report"]


def write_report(folder: Path) -> Path:
    return write_run_page(read_log(folder))
