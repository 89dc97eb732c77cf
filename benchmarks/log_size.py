"""How a run's event log grows: python benchmarks/log_size.py

A scripted model reads 2 kB a turn, under the default context manager and adaptive review.
"""

import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "support"))

from scripted import PASS, Scripted, fetch, fetches

from context_sculpting.runs import Job, Recipe, read_log, start_run


def measure(turns: int, runs_dir: Path) -> str:
    calls = fetches(turns, tokens=500)

    def work(request):
        inner.requests.clear()
        summarizing = request[0].type == "system"
        return "A summary." if summarizing else calls.pop(0) if calls else "Done."

    inner, outer = Scripted(then=work), Scripted(then=PASS, model_name="gpt-5.4")
    settings = {"inner": inner, "outer": outer, "tools": [fetch], "max_turns": None, "max_cost_usd": None}
    summary = start_run(Job("The task.", Recipe(settings)), runs_dir)
    assert (summary["status"], summary["turns"]) == ("done", turns + 1), summary
    folder, began = Path(summary["path"]), time.process_time()
    read_log(folder)
    seconds, size = time.process_time() - began, (folder / "events.jsonl").stat().st_size
    return f"{turns:5} turns: {size / turns / 1000:.1f} kB a turn, read in {seconds:.2f} s of CPU"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for count in (200, 2000):
            print(measure(count, Path(scratch)), flush=True)
