"""Makes the stored run of the current format: python tests/runs/store_run.py

Run it when the format's number rises. The runs of released formats stay as they are, for ever.
"""

import json
import os
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "support"))

from commands import PASS, sculpt, writes
from openai_server import OpenAIServer, call
from task_folders import make_task

from context_sculpting.runs.entries import FORMAT

_SETTINGS = """\
inner: openai:gpt-5.4-mini
outer: openai:gpt-5.4
review: {schedule: every_turn, cooldown: 0}
context_manager: {strategies: [{truncate: tool_results, when: {threshold: 2500}}]}
sandbox: none
max_turns: 4
"""


def make_run():
    """It has a stashed result, a rollback and a rewrite, and has stopped at its limit with work left."""
    make_task(Path("letters"), verify="test -e a -a -e b -a -e c", files={"workspace/start": "start\n"})
    Path("sculpt.yaml").write_text(_SETTINGS)
    a, wrong, b = writes("a", "wrong", "b")
    back = {"action": "rollback", "turn": 2, "note": "Not that file.", "strategy_notes": "It strays."}
    rewrite = {"action": "rewrite_context", "context": [{"turns": "1-4"}, {"role": "user", "text": "Now c."}]}
    with OpenAIServer([call("bash", command="seq 3000"), PASS, a, PASS, wrong, back, b, rewrite]) as server:
        os.environ.update(OPENAI_BASE_URL=server.url, OPENAI_API_KEY="unused", LANGSMITH_TRACING="false")
        os.environ.pop("OPENAI_API_BASE", None)
        ran = sculpt("run", "letters", "--runs-dir", "runs", "--json")
    assert ran.code == 1 and ran.json["status"] == "max_turns", ran.err
    return ran.folder


def remove_paths(run, here):
    (run / "report.html").unlink(missing_ok=True)
    for file in (run / "events.jsonl", run / "summary.json"):
        file.write_text(file.read_text().replace(json.dumps(here)[1:-1], "/nowhere"))
    git = ["git", "-c", "core.untrackedCache=false", "--git-dir", run / "snapshots", "--work-tree", "."]
    subprocess.run([*git, "update-index", "--no-untracked-cache"], cwd=run / "workspace", check=True)
    for file in filter(Path.is_file, run.rglob("*")):
        assert not any(os.fsencode(path) in file.read_bytes() for path in (here, sys.prefix)), file


def anonymous(entry):
    entry.uid, entry.gid, entry.uname, entry.gname = 0, 0, "", ""
    return entry


if __name__ == "__main__":
    stored = Path(__file__).resolve().parent / "stored" / f"format-{FORMAT}.tar.gz"
    stored.parent.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        run = make_run()
        remove_paths(run, os.getcwd())
        with tarfile.open(stored, "w:gz") as archive:
            archive.add(run, "run", filter=anonymous)
    print(stored)
