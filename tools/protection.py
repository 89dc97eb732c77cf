"""What the agent may not change: the paths that the user names, our settings, and data with no backup."""

import os
from collections import Counter
from collections.abc import Generator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from langchain_core.tools import ToolException
from pathspec import GitIgnoreSpec

from ..checkpoints import Snapshots
from ..checkpoints.files.scan import in_short
from ..core.own_settings import setting_aside_new, settings_paths
from .sandbox import Sandbox, for_command, uses_bubblewrap

_MOST_MOUNTS = 200  # each one slows the start of a command


class Protection:
    def __init__(self, snapshots: Snapshots, read_only: Sequence[str], unsaved: bool) -> None:
        """Protect the paths and patterns of `read_only` and, with `unsaved`, what no snapshot holds."""
        self._snapshots, self._names, self._protects_unsaved = snapshots, read_only, unsaved
        # `*.lock` matches in every folder, but `data` names one path.
        self._patterns = GitIgnoreSpec.from_lines(name for name in read_only if {*name} & {*"*?["})

    def check(self, file: Path) -> None:
        """Raise `ToolException` if a file tool may not write this file."""
        if self._is_named(path := str(file.relative_to(self._snapshots.workspace))):
            raise ToolException(f"{path} is read-only: the user does not want it changed.")
        if path in settings_paths(self._snapshots.workspace):
            raise ToolException(f"{path} is read-only: it holds the settings that this agent runs with.")
        if _is_within(path, self._unsaved()):
            raise ToolException(f"{path} is read-only, since it has no backup. Write to another place.")

    @contextmanager
    def around_command(self, sandbox: Sandbox, network: bool = False) -> Generator[tuple[Sandbox, list[str]]]:
        """Gives the sandbox for one command, and a list that afterwards names the changes that were undone.

        Changes are undone where no mount prevents them: at a new path, or without bubblewrap.
        """
        snapshots, mounts, undone = self._snapshots, list[str](), list[str]()
        settings = [] if sandbox == "none" else settings_paths(snapshots.workspace)
        if self._names and not (snapshots.store / "unsaved").exists():
            snapshots.take(by_agent=False)
        with snapshots.agent_at_work(), ExitStack() as stack:
            if uses_bubblewrap(sandbox):
                named = filter(self._is_named, snapshots.paths_before_work() if self._names else ())
                mounts = _few(self._unsaved()) + _outermost([*named])[:_MOST_MOUNTS]
                mounts += [path for path in settings if (snapshots.workspace / path).is_file()]
                mounts = [path for path in mounts if not (snapshots.workspace / path).is_symlink()]
            if self._names:
                keeping = snapshots.keeping(lambda p: self._is_named(p) and not _is_within(p, mounts))
                undone = stack.enter_context(keeping)
            stack.enter_context(setting_aside_new(snapshots.workspace, settings, undone))
            yield for_command(sandbox, mounts, network), undone

    def _is_named(self, path: str) -> bool:
        return _is_within(path, self._names) or self._patterns.match_file(path)

    def _unsaved(self) -> list[str]:
        return self._snapshots.unsaved() if self._protects_unsaved else []


def undone_text(paths: list[str]) -> str:
    return f"These are read-only, so the changes to them were undone: {', '.join(sorted(in_short({*paths})))}"


def _is_within(path: str, places: Sequence[str]) -> bool:
    return any(place == "." or f"{path}/".startswith(f"{place.rstrip('/')}/") for place in places)


def _outermost(paths: list[str]) -> list[str]:
    kept: list[str] = []
    for path in sorted(paths):
        if not _is_within(path, kept[-1:]):
            kept.append(path)
    return kept


def _few(paths: list[str]) -> list[str]:
    """The paths, with folders in place of their files until they are few enough to mount."""
    while len(paths) > _MOST_MOUNTS:
        parents = Counter(filter(None, (os.path.dirname(path.rstrip("/")) for path in paths)))
        if not parents:
            raise ToolException(
                f"No command can run: {len(paths)} entries at the top of the workspace have no backup. "
                "The user must move them to a folder, or raise `workspace.snapshot_gb`."
            )
        paths = _outermost([*paths, f"{parents.most_common(1)[0][0]}/"])
    return paths
