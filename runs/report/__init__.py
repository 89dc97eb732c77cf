"""Self-contained HTML pages: one for a run, one for an experiment or a folder of runs."""

from pathlib import Path

from ..log import is_run, read_log
from .overview import write_experiment_page, write_folder_page
from .run_page import write_run_page

__all__ = ["write_experiment_page", "write_report"]


def write_report(folder: Path) -> Path:
    """Of a run, or of the runs and experiments directly in a folder."""
    return write_run_page(read_log(folder)) if is_run(folder) else write_folder_page(folder)
