"""Self-contained HTML pages: one for a run or a thread, one for an experiment or a folder of runs."""

from pathlib import Path

from ..log import is_run, read_log
from .overview import write_experiment_page, write_folder_page
from .run_page import write_run_page
from .thread_page import awrite_thread_report, write_thread_report

__all__ = ["awrite_thread_report", "write_experiment_page", "write_report", "write_thread_report"]


def write_report(folder: Path) -> Path:
    """Write the page of a run, or of the runs and experiments directly in a folder."""
    return write_run_page(read_log(folder)) if is_run(folder) else write_folder_page(folder)
