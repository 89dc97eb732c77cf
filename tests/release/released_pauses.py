"""Stores threads and a run that wait at a reviewed call: python tests/release/released_pauses.py

Run it at a release. The archives of earlier releases stay as they are.
"""

import os
import subprocess
import sys
import tarfile
import tempfile
from importlib.metadata import version
from pathlib import Path

from langchain.agents import create_agent
from langchain_core.tools import tool
from released_threads import THREAD, Script, anonymous, call

from context_sculpting.checkpoints import open_sqlite
from context_sculpting.graph import SculptMiddleware, create_sculptor

NO = {"action": "rollback", "reason": "Too much.", "note": "The total is 4."}
BACK = {"action": "rollback", "turn": 0, "note": "Start again.", "strategy_notes": "It strays."}
paid = []


@tool(return_direct=True)
def pay(dollars: int) -> str:
    """Pay."""
    paid.append(dollars)
    return f"Paid {dollars}."


pay.metadata = {"effects": "irreversible"}


def in_graph(name, inner, outer, **review):
    review = {"schedule": "chat", **review}
    options = {"tools": [pay], "system_prompt": "The rules.", "checkpointer": f"{name}.db"}
    return create_sculptor(inner, outer, review=review, **options)


def in_middleware(name, inner, outer, **review):
    saver, store = open_sqlite(Path(f"{name}.db"))
    ours = SculptMiddleware(outer, review={"schedule": "chat", **review})
    return create_agent(
        inner, [pay], system_prompt="The rules.", middleware=[ours], checkpointer=saver, store=store
    )


def make_threads():
    for make in (in_graph, in_middleware):
        pauses = {
            "person": ("human", {}, {}),
            "down": (Script("?", "?"), {"approve": True}, {}),
            "edit": (Script(BACK, BACK), {"approve": True}, {}),
            "passed": (Script(), {}, {"interrupt_after": ["tools"]}),
            "unchecked": (Script(), {}, {"interrupt_after": ["inner" if make is in_graph else "model"]}),
            "blocked": (
                Script(NO),
                {},
                {"interrupt_after": ["call_review" if make is in_graph else "tools"]},
            ),
        }
        for name, (outer, review, pause) in pauses.items():
            replies = ["Wrong."] if name == "edit" else [call("pay", dollars=5)]
            answers = {"answers": True} if name == "edit" else {}
            agent = make(f"{make.__name__}-{name}", Script(*replies), outer, **review, **answers)
            agent.invoke({"messages": "The task."}, THREAD, **pause)
            assert agent.get_state(THREAD).tasks, (make, name)
            agent.checkpointer.close()


SETTINGS = """\
inner: openai:gpt-5.4-mini
outer: human
review: {schedule: chat, before: [write_file]}
sandbox: none
"""


def make_run():
    sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "support"))
    from commands import writes
    from openai_server import OpenAIServer
    from task_folders import make_task

    make_task(Path("letter"), verify="test -e a", files={"workspace/start": "start\n"})
    Path("sculpt.yaml").write_text(SETTINGS)
    with OpenAIServer(writes("a")) as server:
        env = os.environ | {"OPENAI_BASE_URL": server.url, "OPENAI_API_KEY": "unused"}
        command = [Path(sys.executable).with_name("sculpt"), "run", "letter", "--runs-dir", "runs"]
        subprocess.run(command, env=env, stdin=subprocess.DEVNULL, check=False)
    [run] = Path("runs").glob("*/events.jsonl")
    run = run.parent.rename("run")
    (run / "report.html").unlink(missing_ok=True)
    for file in (run / "events.jsonl", run / "summary.json"):
        file.write_text(file.read_text().replace(os.getcwd(), "/nowhere"))
    git = ["git", "-c", "core.untrackedCache=false", "--git-dir", "../snapshots", "--work-tree", "."]
    subprocess.run([*git, "update-index", "--no-untracked-cache"], cwd=run / "workspace", check=True)


if __name__ == "__main__":
    stored = Path(__file__).resolve().parent / f"pauses-{version('context-sculpting')}.tar.gz"
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        os.environ["SCULPT_HOME"] = f"{folder}/home"
        make_threads()
        make_run()
        with tarfile.open(stored, "w:gz") as archive:
            for path in [*Path().glob("*.db"), "run"]:
                archive.add(path, filter=anonymous)
