import os
import shutil
import tempfile
import time
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from workspaces import contents, git, put

from context_sculpting.checkpoints import Restored, SnapshotError, Snapshots


def agent_writes(snapshots, files):
    snapshots.take(by_agent=False)
    put(snapshots.workspace, files)
    return snapshots.take(by_agent=True)


def test_an_unchanged_workspace_keeps_its_id(snapshots):
    first = agent_writes(snapshots, {"a": "one", "big": bytes(2_000_000)})
    assert agent_writes(snapshots, {"a": "one"}) == first
    assert agent_writes(snapshots, {"a": "two"}) != first


def test_git_variables_and_config_have_no_effect(folder, snapshots, tmp_path, monkeypatch):
    other = tmp_path / "other"
    put(other, {"x": "x", ".gitconfig": "[core]\nautocrlf = true\nfsmonitor = touch ran\n"})
    git(other, "init")
    git(other, "add", ".")
    before = contents(other)
    monkeypatch.setenv("GIT_DIR", str(other / ".git"))
    monkeypatch.setenv("GIT_INDEX_FILE", str(other / ".git/index"))
    monkeypatch.setenv("HOME", str(other))
    start = agent_writes(snapshots, {"a": "one\n"})
    agent_writes(snapshots, {"a": "two\n"})
    snapshots.restore(start)
    assert contents(folder) == {"a": (b"one\n", False)}
    assert contents(other) == before


def test_a_git_that_the_agent_put_on_the_path_is_not_run(folder, snapshots, monkeypatch):
    put(folder, {"bin/git": "#!/bin/sh\ntouch ran\n"})
    (folder / "bin/git").chmod(0o755)
    monkeypatch.setenv("PATH", f"bin:{folder}/bin:{os.environ['PATH']}")
    snapshots.take(by_agent=True)
    assert not (folder / "ran").exists()


def test_bytes_links_and_modes_return_exactly_whatever_the_attributes(folder, snapshots):
    rules = "* text eol=crlf ident working-tree-encoding=UTF-16 filter=lfs\n"
    names = ["mixed", "-rf", ":(glob)*", "line\nbreak", "深/ a b", "run.sh"]
    put(folder, {".gitattributes": rules} | dict.fromkeys(names, b"$Id: x $\r\n\xff\n"))
    (folder / "run.sh").chmod(0o755)
    (folder / "mixed").chmod(0o600)
    (folder / "link").symlink_to("nowhere")
    start, before = snapshots.take(by_agent=False), contents(folder)
    (folder / "link").unlink()
    (folder / "run.sh").chmod(0o644)
    put(folder, dict.fromkeys([*names, "link"], "changed"))
    snapshots.take(by_agent=True)
    assert snapshots.restore(start).left == []
    assert contents(folder) == before
    assert (folder / "mixed").stat().st_mode & 0o777 == 0o600


def test_files_in_a_nested_repository_with_no_commit_are_covered(folder, snapshots):
    agent_writes(snapshots, {"a.txt": "one"})
    git(folder, "init", "sub")
    git(folder, "init", "sub/deeper")
    second = agent_writes(snapshots, {"a.txt": "two", "sub/b.txt": "b", "sub/deeper/c": "c"})
    before = contents(folder)
    agent_writes(snapshots, {"a.txt": "three", "sub/b.txt": "B", "sub/deeper/c": "C", "sub/new": ""})
    assert snapshots.restore(second).left == []
    assert contents(folder) == before


def test_an_ignored_file_goes_with_the_rollback_of_its_rule_and_can_come_back(folder, snapshots):
    start = agent_writes(snapshots, {".gitignore": "*.tmp\n"})
    end = agent_writes(snapshots, {".gitignore": "*.tmp\nruns/\n", "runs/log.csv": "1"})
    assert snapshots.restore(start) == Restored([".gitignore", "runs/log.csv"], [])
    assert snapshots.restore(end) == Restored([".gitignore", "runs/log.csv"], [])


def test_ignored_and_large_files_are_only_named(folder, snapshots):
    put(folder.parent, {".git/info/exclude": "*.mine\n", ".gitignore": "*.outer\n"})
    hidden = ["big", "data/a", "data/gone", "x.mine", "x.outer"]
    start = agent_writes(snapshots, {".gitignore": "data/\n", "test.py": ""} | dict.fromkeys(hidden, "hush"))
    (folder / "data/gone").unlink()
    put(folder, dict.fromkeys(["data/a", "x.mine", "x.outer", "new.local"], "hush hush"))
    agent_writes(snapshots, {"big": "hush" * 300_000})
    put(folder, {".gitignore": "*.local\ntest.py\n", "test.py": "weakened"})
    changes, diff = snapshots.changes(start), snapshots.diff(start, snapshots.take(by_agent=True))
    assert (changes.files, changes.named) == ([".gitignore", "test.py"], sorted([*hidden, "new.local"]))
    assert "hush" not in f"{changes.patch}{diff}" and "+weakened" in diff["test.py"]
    assert "Deleted" in diff["data/gone"]


def test_a_file_that_the_user_tracks_is_shown_though_a_rule_matches_it(folder, snapshots):
    put(folder, {".gitignore": "lib/\n", "lib/a.py": "old"})
    git(folder, "init")
    git(folder, "add", "-f", "lib/a.py")
    start = snapshots.take(by_agent=False)
    agent_writes(snapshots, {"lib/a.py": "new"})
    assert snapshots.changes(start).files == ["lib/a.py"]


def test_the_store_stays_within_its_limit_and_a_version_beyond_it_is_set_aside(folder, tmp_path):
    snapshots = Snapshots(folder, tmp_path / "store", max_file_bytes=100_000, limit_gb=0.001)
    versions = [os.urandom(400_000) for _ in range(6)]
    ids = [agent_writes(snapshots, {"data.bin": version}) for version in versions]
    assert snapshots.changes(ids[0]).named == ["data.bin"]
    assert snapshots.restore(ids[0]) == Restored(["data.bin"], ["data.bin.unsaved-1"])
    assert [data for _, (data, _) in sorted(contents(folder).items())] == [versions[0], versions[-1]]
    assert sum(len(data) for data, _ in contents(snapshots.store).values()) < 1_000_000


@pytest.mark.parametrize("age", [0, 1.1])  # git's times are whole seconds
def test_private_files_and_folders_come_back_private(folder, snapshots, age):
    put(folder, dict.fromkeys(["keys/a", "later", "opened"], "hush"))
    modes = {"keys": 0o700, "keys/a": 0o400, "opened": 0o600}
    for name, mode in modes.items():
        (folder / name).chmod(mode)
    time.sleep(age)
    snapshots.take(by_agent=False)
    (folder / "later").chmod(0o640)
    start = snapshots.take(by_agent=False)
    shutil.rmtree(folder / "keys")
    (folder / "later").unlink()
    (folder / "opened").chmod(0o644)
    snapshots.take(by_agent=True)
    assert snapshots.restore(start) == Restored(["keys/a", "later", "opened"], [])
    assert {name: (folder / name).stat().st_mode & 0o777 for name in [*modes, "later"]} == modes | {
        "later": 0o640
    }


def test_what_someone_else_changed_is_left_unless_forced(folder, snapshots):
    start = agent_writes(snapshots, dict.fromkeys(["both", "agent", "late", "gone"], "0"))
    original = contents(folder)
    put(folder, {"both": "person", "notes": "person"})
    (folder / "gone").unlink()
    agent_writes(snapshots, {"both": "person, then agent", "agent": "1"})
    put(folder, {"late": "person"})
    assert snapshots.restore(start) == Restored(["agent"], ["both", "gone", "late", "notes"])
    theirs, unforced = contents(folder), snapshots.take(by_agent=False)
    assert theirs["both"][0] == b"person, then agent"

    assert snapshots.restore(start, force=True).left == []
    assert contents(folder) == original
    assert snapshots.restore(unforced).left == []
    assert contents(folder) == theirs


def test_a_restore_never_writes_through_a_link(folder, snapshots, tmp_path):
    put(tmp_path, {"outside/a": "outside"})
    start = agent_writes(snapshots, {"lib/a": "inside"})
    shutil.rmtree(folder / "lib")
    snapshots.take(by_agent=True)
    (folder / "lib").symlink_to(tmp_path / "outside")
    assert snapshots.restore(start) == Restored([], ["lib", "lib/a"])
    assert (tmp_path / "outside/a").read_text() == "outside"


def test_keys_and_the_store_itself_stay_out(folder):
    snapshots = Snapshots(folder, folder / "runs [1]/store")
    start = agent_writes(snapshots, {".gitignore": "!.env\n!*/\n"})
    agent_writes(snapshots, {".env": "K=1", "a/.env.local": "K=1", ".env.example": "K="})
    assert snapshots.changes(start).files == [".env.example"]
    assert snapshots.restore(start) == Restored([".env.example"], [".env", "a/.env.local"])


def test_failures_say_what_is_wrong(folder, snapshots, tmp_path, monkeypatch):
    for unknown in ("0" * 40, "--help"):
        with pytest.raises(SnapshotError, match="no snapshot"):
            snapshots.restore(unknown)
    with pytest.raises(SnapshotError, match="not a folder"):
        Snapshots(tmp_path / "absent", snapshots.store).take(by_agent=False)
    put(tmp_path, {"file": ""})
    with pytest.raises(SnapshotError, match="Not a directory"):
        Snapshots(folder, tmp_path / "file/store").take(by_agent=False)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(SnapshotError, match="git is not on PATH"):
        snapshots.take(by_agent=False)


# Paths clash on purpose, so that files, links and folders take each other's places.
STEP = st.tuples(
    st.sampled_from(["a", "a/b", "a/b/c", "d", "e/f", "data", "data/g", "data/h/i", "e/j.log"]),
    st.sampled_from(["text", "binary", "large", "private", "executable", "link", "delete"]),
)


def perform(folder, number, name, action):
    path = folder / name
    for place in (folder / part for part in reversed(Path(name).parents)):
        if place.is_symlink() or place.is_file():
            place.unlink()
    path.parent.mkdir(parents=True, exist_ok=True)
    shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)
    if action == "link":
        path.symlink_to(f"nowhere{number}")
    elif action != "delete":
        path.write_bytes(b"%d\0" % number if action == "binary" else b"%d\r\n" % number)
        if action == "large":
            os.truncate(path, 2_500_000)
        path.chmod({"executable": 0o755, "private": 0o600}.get(action, 0o644))


def with_modes(folder):
    return {name: (content, (folder / name).lstat().st_mode) for name, content in contents(folder).items()}


@settings(max_examples=15)
@given(st.lists(STEP, min_size=2, max_size=6), st.randoms())
def test_any_snapshot_returns_exactly_in_any_order(steps, random):
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "workspace")
        put(folder, {".gitignore": "data\n*.log\n"})
        snapshots, states = Snapshots(folder, Path(scratch, "store"), max_file_bytes=1_000_000), []
        for number, step in enumerate(steps):
            snapshots.take(by_agent=False)
            perform(folder, number, *step)
            states.append((snapshots.take(by_agent=True), with_modes(folder)))
        random.shuffle(states)
        for snapshot, files in states:
            assert snapshots.restore(snapshot).left == []
            assert with_modes(folder) == files


def test_git_applies_the_patch(folder, snapshots, tmp_path):
    start = agent_writes(snapshots, {"crlf": "a\r\nb\r\n", "gone": "x", "same": "s", "run": "r"})
    copy = shutil.copytree(folder, tmp_path / "copy")
    put(folder, {"crlf": "a\r\nc\r\n", "新 file.bin": b"\0\1\2"})
    (folder / "gone").unlink()
    (folder / "run").chmod(0o755)
    changes = snapshots.changes(start)
    assert changes.files == ["crlf", "gone", "run", "新 file.bin"]
    git(copy, "apply", stdin=changes.patch)
    assert contents(copy) == contents(folder)


def test_a_changed_dependency_is_named_though_it_cannot_be_restored(folder, snapshots):
    put(folder, {"node_modules/p/a": "old", "web/node_modules/b": "", "web/c": "", ".venv/lib/d.py": ""})
    time.sleep(0.05)
    start = snapshots.take(by_agent=False)
    put(folder, {"node_modules/p/a": "patched", ".venv/lib/__pycache__/d.pyc": ""})
    shutil.rmtree(folder / "web/node_modules")
    snapshots.take(by_agent=True)
    assert snapshots.restore(start).left == ["node_modules/", "web/node_modules/"]


def test_the_diff_of_two_snapshots_is_text_for_each_file(folder, snapshots):
    start = agent_writes(snapshots, {"a b": "1\n2\n", "bin": b"\0", "link": "x\n", "log": "", "run": ""})
    (folder / "link").unlink()
    (folder / "link").symlink_to("run")
    (folder / "run").chmod(0o755)
    put(folder, {"a b": "1\ndiff --git a b\n", "bin": b"\0\1", "log": bytes(2_000_000), "新": "é\n"})
    diff = snapshots.diff(start, snapshots.take(by_agent=True))
    assert diff.pop("link").startswith("@@ -1 +0,0 @@\n-x\n@@ -0,0 +1 @@\n+run")
    assert diff == {
        "a b": "@@ -1,2 +1,2 @@\n 1\n-2\n+diff --git a b",
        "bin": "Binary file changed.",
        "log": "Changed. It is large, so it is not shown.",
        "run": "old mode 100644, new mode 100755",
        "新": "@@ -0,0 +1 @@\n+é",
    }
    assert snapshots.diff(start, start) == {}
