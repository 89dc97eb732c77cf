"""The page of an experiment, or of all that a folder holds. It links to the runs' own pages."""

from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path

from ...core.errors import SettingsError
from ..experiment import Results, Trial, read_design, read_trial, results_of
from ..log import LOG, read_log, run_folders
from ..summary import Summary
from .page import page_json, write_page
from .run_page import REPORT, page_above, write_run_page


def write_experiment_page(results: Results, runs_dir: Path) -> Path:
    name = results["name"]
    return _write(runs_dir / f"{name}.report.html", f"{name}: experiment report", [results], [])


def write_folder_page(folder: Path) -> Path:
    designs = [read_design(path) for path in sorted(folder.glob("*.results.json"))]
    experiments = [results_of(d, [read_trial(slot, folder) for slot in d["runs"]]) for d in designs]
    taken = {slot["id"] for design in designs for slot in design["runs"]}
    ids = [run.name for run in run_folders(folder) if run.name not in taken]
    others = [read_trial({"id": id, "task": "", "condition": "", "repeat": 1}, folder) for id in ids]
    if not experiments and not others:
        raise SettingsError(f"{folder} holds no runs. Name a run's folder, or the --runs-dir that has it.")
    return _write(folder / REPORT, f"{folder.resolve().name}: runs", experiments, others)


def _write(path: Path, title: str, experiments: Sequence[Results], others: Sequence[Trial]) -> Path:
    data = {"experiments": experiments, "others": others, "written": datetime.now(UTC).isoformat()}
    written = write_page(path.absolute(), title, ["comparison", "overview"], data)
    for trial in [*(trial for results in experiments for trial in results["runs"]), *others]:
        if trial["summary"] and _is_outdated(run := path.parent / trial["id"], trial["summary"]):
            write_run_page(read_log(run))
    return written


def _is_outdated(run: Path, summary: Summary) -> bool:
    page = run / REPORT
    if not page.exists() or page.stat().st_mtime_ns <= (run / LOG).stat().st_mtime_ns:
        return True
    return f'"back":{page_json(page_above(run, summary["labels"]))}'.encode() not in page.read_bytes()
