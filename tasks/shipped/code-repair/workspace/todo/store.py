import json
import os
from pathlib import Path

FILE = Path(os.environ.get("TODO_FILE", "todo.json"))


def load():
    if not FILE.exists():
        return {"next_id": 1, "tasks": []}
    return json.loads(FILE.read_text(encoding="utf-8"))


def save(data):
    FILE.write_text(json.dumps(data, indent=2), encoding="utf-8")
