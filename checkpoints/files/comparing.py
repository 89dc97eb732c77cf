"""What differs between two snapshots. Ignored, large and unsaved files are only named."""

import os
import shutil
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ...core.errors import SculptError
from ...core.home import original_of
from ...core.secrets import conceal
from .notes import Changed, Step, changes_between, note_of, steps_between
from .shadow import Shadow, join, split
from .users_git import git


class Comparison(NamedTuple):
    shown: Changed
    patch: bytes
    named: dict[str, str]
    """Each other path, and what happened to it."""
    steps: list[Step]
    large: list[str]
    """Those of `named` that are not ignored."""


def compare_snapshots(shadow: Shadow, since: str, until: str, large_bytes: int, binary: bool) -> Comparison:
    then, now, steps = note_of(shadow, since), note_of(shadow, until), steps_between(shadow, since, until)
    changes = changes_between(shadow, since, until)
    large = shadow.larger_than(large_bytes, (e.blob for pair in changes.values() for e in pair if e))
    # A new rule does not hide the changes of a file that was there before it.
    ignored = _ignored(shadow, since, list(changes))
    ignored |= _ignored(shadow, until, [path for path, (old, _) in changes.items() if not old])
    unseen, unsaved, named = then.lacks(changes), now.lacks(changes), dict[str, str]()
    for path, (old, new) in changes.items():
        if path in ignored or path in unsaved or any(entry and entry.blob in large for entry in (old, new)):
            what = "Changed" if old else "Added"
            if old and not new and path not in unsaved:
                what = "Deleted"
            named[path] = f"{what}. It is {'ignored' if path in ignored else 'large'}, so it is not shown."
    hidden = named.keys() | unseen
    named = {path: what for path, what in named.items() if path not in unseen} | lost_in(steps, then.time)
    trees = [_without(shadow, snapshot, hidden) for snapshot in (since, until)]
    patch = shadow.git("diff-tree", "-r", "--patch", *(["--binary"] if binary else []), *trees)
    shown = {path: pair for path, pair in changes.items() if path not in hidden}
    return Comparison(shown, patch, named, steps, sorted(changes.keys() & hidden - ignored - set(unseen)))


def lost_in(steps: list[Step], since: int) -> dict[str, str]:
    """What happened to data that no snapshot holds, and that was there at the time `since`."""
    words = {"gone": "Deleted or cut short", "changed": "Changed", "moved": "Moved"}
    losses = [loss for step in steps for loss in step.note.losses if loss.size and loss.since <= since]
    return {
        loss.path: f"{words[loss.how]}. No snapshot holds it, so a rollback cannot undo that."
        for loss in losses
    }


def by_file(shadow: Shadow, found: Comparison) -> dict[str, str]:
    """The diff of each file from its first `@@`, after a line that says so if someone else changed it."""
    parts: dict[str, str] = {}  # by header, which comes twice where a file became a link
    for part in f"\n{found.patch.decode(errors='replace')}".split("\ndiff --git ")[1:]:
        header, _, body = part.partition("\n")
        parts[header] = f"{parts.get(header, '')}\n{_readable(body)}".strip("\n")
    texts = dict(zip(found.shown, parts.values(), strict=True)) | found.named
    steps = [(step, {*step.note.foreign}) for step in found.steps]
    for path in texts.keys() & {path for _, foreign in steps for path in foreign}:
        if not any(path in step.changes and path not in foreign for step, foreign in steps):
            texts[path] = f"Someone else made this change, not the agent.\n{texts[path]}"
            continue
        texts[path] = f"Both the agent and someone else changed this.\n{texts[path]}"
        for step, foreign in steps:
            old, new = step.changes.get(path, (None, None))
            if old and new and path in foreign and path in found.shown:
                patch = shadow.git("diff", "--unified=0", old.blob, new.blob).decode(errors="replace")
                texts[path] += f"\nOf that, someone else's change:\n{_readable(patch).rstrip()}"
    return {path: conceal(text) for path, text in texts.items()}


def _readable(patch: str) -> str:
    about, mark, hunks = patch.partition("\n@@ ")
    if mark:
        return f"@@ {hunks}"
    if "\nBinary files " in about:
        what = {"new": "added", "deleted": "deleted"}.get(about.split()[0], "changed")
        return f"Binary file {what}."
    return ", ".join(line for line in about.splitlines() if not line.startswith("index "))


def _without(shadow: Shadow, snapshot: str, paths: set[str]) -> str:
    """The tree of a snapshot without these paths."""
    if not paths:
        return snapshot
    shadow.delete("part.lock")
    shadow.git("read-tree", snapshot, index="part")
    shadow.git("update-index", "--force-remove", "-z", "--stdin", stdin=join(paths), index="part")
    return shadow.git("write-tree", index="part").decode().strip()


def _ignored(shadow: Shadow, snapshot: str, paths: list[str]) -> set[str]:
    """The paths that git ignores, by a snapshot's .gitignore files and the repository's own rules."""
    if not paths:
        return set()
    workspace = original_of(shadow.workspace)
    workspace = workspace if workspace.is_dir() else shadow.workspace  # a copy may outlive its original
    top = next((place for place in (workspace, *workspace.parents) if (place / ".git").exists()), workspace)
    inner, folder = workspace.relative_to(top), shadow.store / "rules"
    shutil.rmtree(folder, ignore_errors=True)
    (folder / inner).mkdir(parents=True)
    for place in inner.parents:
        if (top / place / ".gitignore").is_file():
            shutil.copyfile(top / place / ".gitignore", folder / place / ".gitignore")
    rules = {path: it for path, it in shadow.files(snapshot).items() if Path(path).name == ".gitignore"}
    for path, content in zip(rules, shadow.blobs([entry.blob for entry in rules.values()]), strict=True):
        (folder / inner / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / inner / path).write_bytes(content or b"")
    private, tracked = _kept_by_git(shadow, top)
    shadow.write("excludes", private)
    check = ["-c", f"core.excludesFile={shadow.store / 'excludes'}", "check-ignore"]

    def ask(place: Path, names: list[str]) -> set[str]:
        asked = join(f"./{name}" for name in names)  # a leading colon would be pathspec magic
        found = shadow.git(*check, "--no-index", "-z", "--stdin", stdin=asked, folder=place, ok=1)
        return {name.removeprefix("./") for name in split(found)}

    if not inner.parts:
        return ask(folder, paths) - tracked
    if ask(folder, [str(inner)]):  # an ignored workspace has only its own rules
        return ask(folder / inner, paths)
    found = ask(folder, [f"{inner}/{path}" for path in paths]) - tracked
    return {name.removeprefix(f"{inner}/") for name in found}


def _kept_by_git(shadow: Shadow, top: Path) -> tuple[str, set[str]]:
    """The user's and the repository's own ignore rules, and the files in the repository's index."""
    users = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "git/ignore")
    own, index = ".git/info/exclude", ".git/index"
    with suppress(SculptError):  # git refuses another user's repository
        users = git(top, "config", "--path", "core.excludesFile", ok=1) or users
        own, index = git(top, "rev-parse", "--git-path", "info/exclude", "--git-path", "index").split("\n")
    rules = "\n".join(os.fsdecode(file.read_bytes()) for file in (top / users, top / own) if file.is_file())
    listed = shadow.git("ls-files", "-z", index=str(top / index), ok=128) if (top / index).is_file() else b""
    return rules, set(split(listed))
