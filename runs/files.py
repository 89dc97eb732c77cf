"""A run's workspace: prepared, verified, and compared with how it began."""

import logging
from functools import cached_property
from pathlib import Path

from ..checkpoints import Changes
from ..core.errors import SculptError, SettingsError
from ..core.home import keep_private, note_copy
from ..core.secrets import REDACTED, redact
from ..tasks import Task, Verification, load_task, verify
from ..tasks.copies import remove
from ..tools import Sandbox, WorkspaceOptions
from ..tools.environments import relocate_virtualenvs
from ..tools.protection import undone_text
from ..tools.workspace import copy_workspace
from .branch import commit_changes
from .chat import transcript_of
from .entries import Ready, Stop
from .folder import SNAPSHOTS, TASK, write_whole
from .log import Log, read_log

_VERIFY_SECONDS = 1800


class RunFiles:
    def __init__(self, log: Log, options: WorkspaceOptions | None) -> None:
        self._log, self._start = log, log.start
        self._workspace = log.folder / (self._start["workspace"] or "")
        options = options or WorkspaceOptions(path=self._workspace)
        self._snapshots = options.snapshots(self._workspace, log.folder / SNAPSHOTS)
        self._protection = options.protection(self._snapshots)
        source = self._start["copied_from"] or self._start["workspace"] or ""
        if Path(source).is_absolute() and log.folder.is_relative_to(source):
            keep_private(log.folder if log.folder.parent == Path(source) else log.folder.parent)
        if self._start["copied_from"]:
            note_copy(self._workspace, Path(source))
        if self._baseline() and not self._workspace.is_dir():
            raise SettingsError(f"The run's workspace, {self._workspace}, is gone. Put it back to go on.")

    @cached_property
    def _task(self) -> Task:
        """The run's own copy of its task."""
        return load_task(self._log.folder / TASK)

    def prepare(self, sandbox: Sandbox) -> Ready:
        if self._start["task"]:
            remove(self._workspace)  # what an earlier try left
            self._task.prepare(self._workspace, sandbox)
        elif source := self._start["copied_from"]:
            copy_workspace(Path(source), self._workspace)
            relocate_virtualenvs(self._workspace, Path(source))
        return Ready(type="ready", snapshot=self._start["workspace"] and self._snapshots.take(by_agent=False))

    def verify(self, sandbox: Sandbox) -> Verification:
        if self._start["task"]:
            transcript = transcript_of(read_log(self._log.folder)) if self._task.messages else ()
            return self._task.verify(self._workspace, sandbox, transcript)
        # The command may change files, as a formatter does. That is the run's work, which a rewind undoes.
        self._snapshots.take(by_agent=False)
        with self._protection.around_command(sandbox) as (confined, undone):
            result = verify(self._log.verify or "", self._workspace, confined, _VERIFY_SECONDS)
        self._snapshots.take(by_agent=True)
        return Verification(False, f"{result.output}\n{undone_text(undone)}") if undone else result

    def changed(self) -> list[str]:
        return changes.files + changes.named if (changes := self._changes()) else []

    def deliver(self, stop: Stop) -> None:
        """Write the run's changes to its patch and its branch, and name them in `stop`."""
        changes = self._changes()
        text = changes.patch.decode(errors="surrogateescape") if changes else ""
        if (shown := redact(text)) != text:
            problem = f"A key is shown as {REDACTED}, so this patch is not exact."
            logging.getLogger(__name__).warning(
                f"changes.patch: {problem} The files themselves are in {self._workspace}."
            )
            shown = f"{problem}\n{shown}"
        write_whole(self._log.folder / "changes.patch", shown.encode(errors="surrogateescape"))
        stop["files_changed"] = changes.files + changes.named if changes else []
        if changes and (branch := self._start.get("branch")):
            try:
                stop["branch"] = commit_changes(branch, self._start, self._workspace, changes, stop["status"])
            except SculptError as error:
                raise SculptError(f"The changes are not on the branch {branch['name']}. {error}") from None

    def _changes(self) -> Changes | None:
        return self._snapshots.changes(baseline) if (baseline := self._baseline()) else None

    def _baseline(self) -> str | None:
        return next((entry["snapshot"] for entry in self._log.entries if entry["type"] == "ready"), None)
