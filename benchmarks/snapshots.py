"""The CPU time that snapshots add to a turn, side by side with `git status` on the same files.

python benchmarks/snapshots.py [--files 20000] [--per-folder 10] [--rounds 41] [--ignored FILES GIGABYTES]
"""

import argparse
import os
import resource
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from context_sculpting.checkpoints import Snapshots
from context_sculpting.tools import run_command, sandbox_problem


def cpu_time() -> float:
    """Ours and git's. Other work on the machine disturbs it less than it does the clock."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def seconds(action: Callable[[], object], clock: Callable[[], float] = cpu_time) -> float:
    start = clock()
    action()
    return clock() - start


def add_ignored(workspace: Path, files: int, gigabytes: float) -> None:
    """The files are sparse, so only their snapshots fill the disk."""
    for number in range(files):
        (folder := workspace / "data" / f"part{number // 1000}").mkdir(parents=True, exist_ok=True)
        with (folder / f"{number}.bin").open("wb") as file:
            file.write(b"%d" % number)
            file.truncate(int(gigabytes * 1e9 / files))
    (workspace / ".gitignore").write_text("data/\n")


def measure(workspace: Path, store: Path, files: int, per_folder: int, rounds: int) -> None:
    def git(*args: str) -> None:
        env = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
        subprocess.run(["git", *args], cwd=workspace, env=env, check=True, capture_output=True)

    for number in range(files):
        folder = workspace / f"package{number // per_folder // 50}" / f"module{number // per_folder}"
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"file{number}.py").write_text(f"value = {number}\n" * 50)
    time.sleep(1.1)  # git reads again any file that was written in the same second as its index
    git("init")
    git("-c", "core.bigFileThreshold=1", "add", ".")
    git("-c", "user.name=benchmark", "-c", "user.email=benchmark@localhost", "commit", "-m", "Files")

    snapshots = Snapshots(workspace, store)
    first = seconds(lambda: snapshots.take(by_agent=False))
    print(f"{files} files, {per_folder} a folder. First snapshot: {first:.1f} s")

    def turn(edit: bool) -> None:
        with snapshots.agent_at_work():
            if edit:
                (workspace / "package0/module0/file0.py").write_text(f"value = {time.time_ns()}\n")
        snapshots.after_work()

    for name, edit in (("unchanged", False), ("one file edited", True)):
        pairs = [(seconds(lambda: git("status")), seconds(lambda e=edit: turn(e))) for _ in range(rounds)]
        status, ours = (statistics.median(times) * 1000 for times in zip(*pairs, strict=True))
        print(f"{name}: {ours:.0f} ms a turn, git status {status:.0f} ms, ratio {ours / status:.2f}")

    if not sandbox_problem("auto"):  # the sandbox looks through the workspace for .env files to hide
        empty = store.with_name("empty")
        empty.mkdir()
        places = (workspace, empty)
        pairs = [
            [seconds(lambda p=p: run_command(":", p, "auto", 60), time.perf_counter) for p in places]
            for _ in range(rounds)
        ]
        here, there = (statistics.median(times) * 1000 for times in zip(*pairs, strict=True))
        print(f"a sandboxed command: {here:.0f} ms, in an empty workspace {there:.0f} ms")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=20_000)
    parser.add_argument("--per-folder", type=int, default=10)
    parser.add_argument("--rounds", type=int, default=41)
    parser.add_argument("--ignored", type=float, nargs=2, metavar=("FILES", "GIGABYTES"))
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if given.ignored:
            add_ignored(Path(scratch, "workspace"), int(given.ignored[0]), given.ignored[1])
        measure(
            Path(scratch, "workspace"), Path(scratch, "store"), given.files, given.per_folder, given.rounds
        )
