"""Makes one snapshot, and records whose changes it holds."""

import json
from contextlib import suppress
from pathlib import Path

from .notes import Changed, Note, changes_between, note_of
from .pulse import Work, recorded_work
from .scan import changed_at, sort_out, stage, status, survey
from .shadow import Shadow, SnapshotError
from .unsaved import born_at, compare, find_unsaved, read_inventory

_ATTEMPTS = 3


def save(shadow: Shadow, by_agent: bool, max_file_bytes: int) -> str:
    work = recorded_work(shadow)
    running = bool(work and work.running)
    shadow.delete("settled")
    for attempts_left in reversed(range(_ATTEMPTS)):
        try:
            _scan(shadow, by_agent or running, work, max_file_bytes)
            break
        except SnapshotError:  # git gives up on a file that changes while it is read
            if not attempts_left:
                raise
    shadow.delete("restoring")
    if not running:
        shadow.delete("pulse")
    return shadow.head()


def _scan(shadow: Shadow, by_agent: bool, work: Work | None, max_file_bytes: int) -> None:
    head, workspace, restoring = shadow.head(), shadow.workspace, shadow.read("restoring")
    last = note_of(shadow, head) if head else Note(0, [], [], [])
    scanned = changed_at(shadow.store, "unsaved") if (shadow.store / "unsaved").exists() else last.time
    changed, new = survey(shadow)
    storable, uncovered = sort_out(workspace, sorted({*changed, *new}), max_file_bytes)
    shadow.write("clock", "")
    now = changed_at(shadow.store, "clock")  # by the clock that stamps files
    tree = f"{head}^{{tree}}"
    if differs := bool(changed or storable or not head):
        for leftover in shadow.store.glob("objects/*/tmp_*"):
            leftover.unlink()
        stage(shadow, storable, set(changed) - set(storable))
        tree = shadow.line("write-tree")
    changes = changes_between(shadow, head, tree) if head and differs else {}

    unsaved, old = find_unsaved(shadow, tree), read_inventory(shadow)
    written = [path for path, (_, entry) in changes.items() if entry]
    inventory, losses = compare(workspace, old, unsaved, written, bool(head and by_agent), scanned, now)
    folders = unsaved.empty_folders
    if (
        differs
        or losses
        or (uncovered, folders, inventory.keys()) != (last.uncovered, last.folders, old.keys())
    ):
        paths = [*changes, *sorted({*folders} ^ {*(last.folders or ())})]
        if restoring:
            unlike = changes_between(shadow, restoring, tree)
            foreign = [path for path in changes if path in unlike]
        else:
            foreign = [] if by_agent or not head else _foreign(shadow, paths, changes, work, scanned)
        moved = {loss.path for loss in losses if loss.how == "moved"} & {*written}
        moved_in = sorted((moved | _moved_in(shadow, changes, scanned)) - {*foreign})
        maker = "restore" if restoring else work.maker if work else "command"
        note = Note(now, foreign, uncovered, unsaved.roots, folders, losses, moved_in, maker)
        commit = shadow.line("commit-tree", tree, *(["-p", head] if head else []), stdin=note.encode())
        shadow.write("HEAD", commit + "\n")
    shadow.write("unsaved", json.dumps(inventory))


def _foreign(
    shadow: Shadow, paths: list[str], changes: Changed, work: Work | None, scanned: int
) -> list[str]:
    """All but what is known to have changed while a tool ran that was then cut short."""
    if not work:
        return paths
    known = set(shadow.folders(shadow.head()))

    def when(path: str) -> int:
        # To move a folder changes no time of the files in it.
        new = [str(folder) for folder in Path(path).parents[:-1] if str(folder) not in known]
        return max(changed_at(shadow.workspace, place) for place in (path, *new))

    own = {path for path in paths if scanned <= when(path) <= work.until}
    # A deletion has no time of its own. If it may be the tool's, what the tool wrote may be the only copy.
    written = {path: new for path, (_, new) in changes.items() if new and path in own}
    deleted = {path: old for path, (old, new) in changes.items() if not new and path not in own}
    renamed = {path for path, old in deleted.items() if old in written.values()}
    own = own | renamed if renamed == deleted.keys() else own - written.keys()
    return [path for path in paths if path not in own]


def _moved_in(shadow: Shadow, changes: Changed, scanned: int) -> set[str]:
    """The changed files that are older than the last scan, which did not see them."""
    renames = any(new is None for _, new in changes.values())  # a saved file may be renamed and edited
    found: dict[str, str] = {}
    for path, (old, new) in changes.items():
        with suppress(OSError):
            if new and (about := status(shadow.workspace, path)):
                untouched = about.st_mtime_ns < scanned
                if (untouched or not (old or renames)) and born_at(f"{shadow.workspace}/{path}") < scanned:
                    found[path] = new.blob
    saved = {entry.blob for entry in shadow.files(shadow.head()).values()} if found else set[str]()
    return {path for path, blob in found.items() if blob not in saved}
