"""A restore never takes away the last form of something that no snapshot holds."""

import json
import os
import subprocess

import pytest
from workspaces import contents, git, put

from context_sculpting.checkpoints import Restored, Snapshots
from context_sculpting.checkpoints.files import notes, writing

UNSAVED = {
    ".gitignore": "data/\nout/\n*.log\n",
    "data/rows.csv": "id,name\n" * 40,
    "big.csv": "a,b\n" * 300_000,
    ".env": "KEY=the only one",
    "app.log": "started\n",
    "main.py": "pass\n",
}


@pytest.fixture
def snapshots(folder, tmp_path):
    """With room for few bytes beyond ordinary files."""
    return Snapshots(folder, tmp_path / "store", max_file_bytes=1_000_000, limit_gb=1e-7)


def shell(snapshots, command):
    with snapshots.agent_at_work():
        subprocess.run(command, shell=True, cwd=snapshots.workspace, check=True)


@pytest.mark.parametrize("force", [False, True])
@pytest.mark.parametrize(
    ("commands", "copy"),
    [
        (["mv data fixtures"], "fixtures/rows.csv"),
        (["gzip big.csv"], "big.csv.gz"),
        (["split -n 2 big.csv; rm big.csv"], "xab"),
        (["gzip -c big.csv > z; : > big.csv"], "z"),
        (["tar czf all.tgz data", "rm -r data"], "all.tgz"),
        (["base64 data/rows.csv > text", "rm data/rows.csv"], "text"),
        (["mv data/rows.csv main.py"], "main.py"),
        (["cp .env keys; : > .env"], "keys"),
        (["mv .env keys", "gzip keys"], "keys"),
        (["mkdir out; gzip -c data/rows.csv > out/z; rm -r data"], "out/z"),
        (["mv ../download ."], "download"),
        (["tar czf history.tgz .git; rm -rf .git"], "history.tgz"),
    ],
)
def test_the_only_copy_stays_and_is_named(folder, snapshots, commands, copy, force):
    put(folder, UNSAVED | {"../download": "from outside", ".git/HEAD": "ref"})
    start = snapshots.take(by_agent=False)
    with snapshots.agent_at_work(own_text=True):
        put(folder, {"attempt.py": "print('a wrong idea')\n" * 9})
    made = None
    for command in commands:
        shell(snapshots, command)
        made = made or contents(folder).get(copy)
    result = snapshots.restore(start, force)
    assert contents(folder)[copy] == made and copy in result.left
    assert "attempt.py" in result.restored


@pytest.mark.parametrize(
    "command",
    [
        "echo more >> app.log; echo 'a new line' > new.py",
        "mv data out; echo new > new.py",
        "echo new > new.py; rm app.log",
        "mv main.py new.py; echo edited >> new.py",
        "cp -p data/rows.csv new.py",
    ],
)
def test_what_is_no_only_copy_goes(folder, snapshots, command):
    put(folder, UNSAVED)
    start = snapshots.take(by_agent=False)
    shell(snapshots, "mkdir out; echo built > out/a")
    shell(snapshots, "rm -r out")
    shell(snapshots, command)
    assert "new.py" in snapshots.restore(start).restored
    assert not (folder / "new.py").exists() and (folder / "main.py").read_text() == "pass\n"


def test_a_loss_does_not_keep_an_edit_nor_write_back_what_a_rollback_removed(folder, snapshots):
    put(folder, UNSAVED)
    start = snapshots.take(by_agent=False)
    shell(snapshots, "echo rejected > main.py; echo rejected > new.py")
    snapshots.restore(start)
    shell(snapshots, "echo weakened >> main.py; rm big.csv")
    assert snapshots.restore(start) == Restored(["main.py"], ["big.csv"])
    assert (folder / "main.py").read_text() == "pass\n" and not (folder / "new.py").exists()


@pytest.mark.parametrize(("command", "place"), [("gzip mine", "mine"), ("mv mine b; echo > mine", "b")])
def test_a_persons_file_survives_the_agents_move(folder, snapshots, command, place):
    start = snapshots.take(by_agent=False)
    put(folder, {"mine": "a person's"})
    shell(snapshots, command)
    assert place in snapshots.restore(start).left
    assert (folder / place).read_text() == "a person's" and not (folder / "mine.gz").exists()


def test_a_snapshot_of_the_first_format_keeps_the_only_copy_too(folder, snapshots, monkeypatch):
    def first_format(note):
        return json.dumps(
            {key: getattr(note, key) for key in ("time", "foreign", "uncovered", "ignored")}
        ).encode()

    put(folder, UNSAVED)
    with monkeypatch.context() as patch:
        patch.setattr(notes.Note, "encode", first_format)
        start = snapshots.take(by_agent=False)
        shell(snapshots, "mv data fixtures; gzip big.csv")
    assert {"big.csv.gz", "fixtures/rows.csv"} <= set(snapshots.restore(start).left) & set(contents(folder))


def test_a_file_that_cannot_be_restored_is_named_and_its_new_name_stays(folder, snapshots, monkeypatch):
    def refusing(shadow, path, *rest, write=writing._write):
        if path == "locked":
            raise PermissionError
        return write(shadow, path, *rest)

    put(folder, {"a": "old a", "damaged": "old", "locked": "old locked", "z": "old z"})
    start = snapshots.take(by_agent=False)
    shell(snapshots, "mv locked renamed; for f in a damaged z; do echo new > $f; done")
    blob = git(folder, "hash-object", "--stdin", stdin=b"old").decode().strip()
    (snapshots.store / "objects" / blob[:2] / blob[2:]).unlink()
    monkeypatch.setattr(writing, "_write", refusing)  # root may write anywhere
    assert snapshots.restore(start) == Restored(["a", "z"], ["damaged", "locked", "renamed"])


def test_folders_are_as_they_were_but_for_a_persons(folder, snapshots):
    put(folder, {"private/a": ""})
    for name in ("logs", "tmp/deep", "dropped"):
        (folder / name).mkdir(parents=True)
    (folder / "private").chmod(0o700)
    start = snapshots.take(by_agent=False)
    (folder / "mine").mkdir()
    (folder / "dropped").rmdir()
    shell(snapshots, "rm -r tmp; mkdir -p new/empty; touch logs/a mine/a new/a; mv private/a private/b")
    assert snapshots.restore(start).left == []
    found = {os.path.relpath(path, folder) for path, _, _ in os.walk(folder)}
    assert found == {".", "logs", "tmp", "tmp/deep", "private", "mine"}
    assert (folder / "private").stat().st_mode & 0o777 == 0o700


def test_a_moved_env_file_or_repository_is_named_in_both_places(folder, snapshots):
    put(folder, {"pkg/.env": "K=1", "pkg/a": "a"})
    git(folder / "pkg", "init")
    start = snapshots.take(by_agent=False)
    shell(snapshots, "mv pkg pkg2")
    left = ["pkg/.env", "pkg/.git/", "pkg2/.env", "pkg2/.git/"]
    assert snapshots.restore(start) == Restored(["pkg/a", "pkg2/a"], left)
