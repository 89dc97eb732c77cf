"""Five checks of the todo command. It runs in a process of its own, so it cannot end the checks."""

import os
import secrets
import subprocess
import sys
import tempfile
from pathlib import Path

A, B, C = (f"task-{secrets.token_hex(3)}" for _ in range(3))

# Each step is a command, what it must print and, unless it is 0, its exit code.
CHECKS = {
    "a finished task stays finished": [
        (f"add {A}", "added 1"),
        ("done 1", "done 1"),
        ("list", ""),
        ("list --all", f"1 [x] normal {A}"),
    ],
    "the list is in order of priority": [
        (f"add {A} --priority low", "added 1"),
        (f"add {B}", "added 2"),
        (f"add {C} --priority high", "added 3"),
        ("list", f"3 [ ] high {C}\n2 [ ] normal {B}\n1 [ ] low {A}"),
    ],
    "a task keeps its id": [
        (f"add {A}", "added 1"),
        (f"add {B}", "added 2"),
        (f"add {C}", "added 3"),
        ("remove 1", "removed 1"),
        ("remove 2", "removed 2"),
        ("list", f"3 [ ] normal {C}"),
    ],
    "no id is given out twice": [
        (f"add {A}", "added 1"),
        ("remove 1", "removed 1"),
        (f"add {B}", "added 2"),
    ],
    "an unknown id is an error": [
        ("done 7", "no task 7", 1),
        ("remove 7", "no task 7", 1),
    ],
}


def mistake(file, command, expected, code=0):
    result = subprocess.run(
        [sys.executable, "-B", "-m", "todo", *command.split()],
        cwd=Path(__file__).parent,
        env=os.environ | {"TODO_FILE": str(file)},
        capture_output=True,
        text=True,
    )
    printed = (result.stderr if code or result.returncode else result.stdout).strip()
    if (printed, result.returncode) == (expected, code):
        return None
    return f"`{command}` gave {printed!r} (exit {result.returncode}), expected {expected!r} (exit {code})"


passed = 0
for name, steps in CHECKS.items():
    with tempfile.TemporaryDirectory() as folder:
        first = next(filter(None, (mistake(Path(folder, "todo.json"), *step) for step in steps)), None)
    print(f"FAIL {name}: {first}" if first else f"ok   {name}")
    passed += not first
print(f"{passed} of {len(CHECKS)} checks pass")
sys.exit(passed != len(CHECKS))
