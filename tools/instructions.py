"""What a workspace says to agents: each folder's AGENTS.md or CLAUDE.md, and its skills."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from langchain_core.messages import BaseMessage
from langchain_core.tools import ToolException

from ..checkpoints import CACHES
from ..context.reducers import reduce
from ..core.config.yaml_source import YamlError, parse
from ..core.messages import calls_of, tag_of, text_of
from ..core.secrets import redact
from . import files

_NAMES = ("AGENTS.md", "CLAUDE.md")
_SKILLS = (".*/skills/*/SKILL.md", "skills/*/SKILL.md")
_MOST_TOKENS = 8_000
_CAUTIOUS = 2_000  # tokens, where only a local server knows the window


def instructions_of(root: Path, folder: Path, window: int | None) -> str:
    """The instructions of one folder, given from the root, under a line that names their file."""
    for path in (folder / name for name in _NAMES):
        if text := _read(root, path):
            shown = reduce(text, _room(window))
            follow = f"For files in {folder}/, also follow" if folder.name else "Follow the workspace's"
            rest = "" if shown == text else "This is an excerpt, so read the file for the rest.\n"
            return f"{follow} {path}.\n{rest}\n{shown}"
    return ""


def new_instructions(root: Path, context: Sequence[BaseMessage], window: int | None) -> list[str]:
    """The instructions of the subfolders that the latest calls worked in, unless the context has them."""
    reply = next(message for message in reversed(context) if message.type != "tool")
    named: list[str] = []
    for args in (call["args"] for call in calls_of(reply)):
        named += [str(args.get("path") or ""), *re.findall(r"[\w@./-]+", str(args.get("command", "")))]
    paths = {Path(os.path.relpath(root / name, root)) for name in named}
    folders = {folder for path in paths for folder in (path, *path.parents) if folder.name}
    own = sorted(folder for folder in folders if {"..", *CACHES}.isdisjoint(folder.parts))
    told = {text_of(message) for message in context if tag_of(message).get("note") == "notice"}
    return [text for folder in own if (text := instructions_of(root, folder, window)) and text not in told]


def skills_of(root: Path, window: int | None) -> str:
    """Each skill's name, file and description. The agent reads the rest when it needs it."""
    lines = "\n".join(dict(_skills(root)).values())
    advice = "The workspace has skills. If one fits the task, read its file first."
    return f"{advice}\n{reduce(lines, _room(window))}" if lines else ""


def _skills(root: Path) -> Iterator[tuple[str, str]]:
    for path in sorted(file.relative_to(root) for pattern in _SKILLS for file in root.glob(pattern)):
        if head := re.match(r"---\s*\n(.*?)\n---", _read(root, path), re.DOTALL):
            try:
                about = parse(head[1]).data
            except YamlError:  # often a colon in the description, which other agents accept
                about = dict(re.findall(r"(?m)^([\w-]+): *(.*)", head[1]))
            name, purpose = str(about.get("name") or path.parent.name), about.get("description") or ""
            if about.get("disable-model-invocation") not in (True, "true"):
                yield name, " ".join(f"- {name} ({path}): {purpose}".split())


def _read(root: Path, path: Path) -> str:
    """Read a file as the agent would, so that a link cannot lead outside. Empty if it cannot be read."""
    try:
        file = files.locate(root, str(path))
        return redact(files.load(root, file, str(path)).content).strip() if file.exists() else ""
    except (ToolException, OSError, ValueError):
        return ""


def _room(window: int | None) -> int:
    return min(_MOST_TOKENS, window // 8) if window else _CAUTIOUS
