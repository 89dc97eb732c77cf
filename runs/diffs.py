"""Changes to files as diffs: that of one call, and that of a whole run."""

import difflib
from pathlib import Path

from langchain_core.messages import ToolCall

_NAMES = (("old", "new"), ("old_string", "new_string"))  # our edit_file's, and that of deepagents


def call_diff(call: ToolCall) -> tuple[ToolCall, list[str]]:
    """Split an `edit_file` call into its other arguments and its diff. Other calls have an empty diff."""
    if call["name"] != "edit_file":
        return call, []
    args = call["args"]
    for names in _NAMES:
        old, new = map(args.get, names)
        if isinstance(old, str) and isinstance(new, str) and old != new:
            lines = difflib.unified_diff(old.split("\n"), new.split("\n"), n=len(old) + 1, lineterm="")
            rest = {key: value for key, value in args.items() if key not in names}
            return ToolCall(name=call["name"], args=rest, id=call["id"]), list(lines)[3:]
    return call, []


def net_diff(folder: Path, files: list[str]) -> dict[str, str]:
    """Split a run's `changes.patch` by file. It lacks ignored and large files, which come last in `files`."""
    path = folder / "changes.patch"
    patch = path.read_bytes().decode(errors="replace") if path.is_file() else ""
    parts: dict[str, str] = {}  # by header, which comes twice where a file became a link
    for part in f"\n{patch}".split("\ndiff --git ")[1:]:
        header, _, body = part.partition("\n")
        about, mark, hunks = body.partition("\n@@ ")
        about, binary, _ = about.partition("\nGIT binary patch")
        facts = [
            line for line in about.split("\n") if line and not line.startswith(("index ", "--- ", "+++ "))
        ]
        lines = filter(None, [*facts, "binary file" if binary else "", f"@@ {hunks}" if mark else ""])
        parts[header] = "\n".join([parts.get(header, ""), *lines]).strip("\n")
    return dict(zip(files, parts.values(), strict=False)) if len(files) >= len(parts) else {}
