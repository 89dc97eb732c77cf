"""What the agent cannot read, change or destroy, and who is told when it does."""

import base64
import random
import sqlite3
import sys
from contextlib import closing

import pytest
import workspaces
from langgraph.checkpoint.sqlite import SqliteSaver
from pydantic import ValidationError
from scripted import THREAD, Scripted, call, events, reviewer, run, sculptor, text_in
from shorthand import results_in
from workspaces import contents, git, needs_bubblewrap, put, workspace_in

from context_sculpting.checkpoints.files import unsaved
from context_sculpting.graph import rewind

any_sandbox = pytest.mark.parametrize("sandbox", ["none", pytest.param("auto", marks=needs_bubblewrap)])
DATA = {
    ".gitignore": "data/\ndist/\n",
    "data/raw/big": "x" * 2000,
    "data/notes": "mine",
    "dist/a": "y" * 2000,
}
SMALL = {"snapshot_gb": 1e-6}


def results(folder, *calls, sandbox="auto", checkpointer=None, **options):
    more = {"checkpointer": checkpointer} if checkpointer else {}
    graph = sculptor(Scripted(*calls), workspace={"path": folder, **options}, sandbox=sandbox, **more)
    return results_in(run(graph)["messages"])


def bash(command):
    return call("bash", command=command)


@any_sandbox
@pytest.mark.parametrize(
    "attempt",
    [
        bash("sed -i s/42/41/ pkg/tests/a.py"),
        bash("echo x > pkg/tests/new.py"),
        bash("echo x > conftest.py"),
        bash("echo x > deep/b.lock; mkdir new; echo x > new/c.lock"),
        bash("rm -r pkg"),
        bash("mv pkg ../pkg2 || mv pkg .tox"),
        bash("rm linked; echo x > real"),
        call("write_file", path="pkg/../pkg/tests/a.py", content="pass"),
        call("write_file", path="conftest.py", content="pass"),
        call("edit_file", path="linked", old="42", new="41"),
    ],
)
def test_read_only_paths_stay_as_they_are(folder, sandbox, attempt):
    put(folder, dict.fromkeys(["pkg/tests/a.py", "deep/b.lock", "real"], "42"))
    (folder / "linked").symlink_to("real")
    before, names = contents(folder), ["./pkg/tests/", "conftest.py", "*.lock", folder / "linked"]
    refused, allowed = results(folder, attempt, bash("echo ok > deep/real"), sandbox=sandbox, read_only=names)
    assert (refused.status, allowed.status) == ("error", "success")
    after = {name: content for name, content in contents(folder).items() if not name.startswith(".tox")}
    assert after == before | {"deep/real": (b"ok\n", False)}


def test_a_parallel_command_does_not_bring_back_a_change_that_was_undone(folder):
    put(folder, {"test.py": "42"})
    snapshots = (workspace := workspace_in(folder, read_only="test.py"))._snapshots({})
    around = workspace.options.protection(snapshots).around_command
    first, second = around("none"), around("none")
    first.__enter__()
    put(folder, {"test.py": "41"})
    second.__enter__()
    first.__exit__(None, None, None)
    second.__exit__(None, None, None)
    assert (folder / "test.py").read_text() == "42"


@pytest.mark.parametrize("name", ["../other", "/etc", "", "!tests"])
def test_a_read_only_path_must_be_in_the_workspace(folder, name):
    with pytest.raises(ValidationError, match="not a path in the workspace"):
        workspace_in(folder, read_only=[name])


@needs_bubblewrap
def test_data_beyond_the_limit_is_read_only_but_for_builds_and_the_agents_own(folder):
    put(folder, DATA)
    put(folder, {"data/rows": "saved"})
    attempts = [bash("mv data/raw moved"), bash(": > data/raw/big"), bash("rm -r data/raw")]
    attempts.append(call("write_file", path="data/raw/big", content=""))
    own = [bash("head -c 5000 /dev/zero | tee -a data/out data/rows"), bash("rm -r data/out data/rows dist")]
    found = results(folder, *attempts, *own, **SMALL)
    assert [result.status for result in found] == ["error"] * 4 + ["success"] * 2
    assert (folder / "data/raw/big").read_text() == DATA["data/raw/big"]
    assert results(folder, bash("rm -r data"), protect_unsaved=False, **SMALL)[0].status == "success"


@needs_bubblewrap
def test_a_folder_of_too_many_files_is_read_only_as_a_whole(folder, monkeypatch):
    monkeypatch.setattr(unsaved, "MOST_FILES", 5)
    put(folder, files := {".gitignore": "data/\n"} | {f"data/{n}/a": "" for n in range(9)})
    assert results(folder, bash("rm -r data"))[0].status == "error"
    assert contents(folder).keys() == files.keys()


def test_with_no_sandbox_a_loss_is_named_to_the_reviewer_and_the_user(folder):
    put(folder, DATA)
    outer, workspace = reviewer(), {"path": folder, **SMALL}
    graph = sculptor(Scripted(bash("rm -r data")), outer, workspace=workspace, sandbox="none")
    [warning] = events(run(graph), "warning")
    assert warning["message"].endswith("in no snapshot: data/raw/big")
    assert "Deleted or cut short. No snapshot holds it" in text_in(outer.requests[-1])
    assert "data/raw/big" in rewind(graph, THREAD, 0)["messages"][-1].text
    assert (folder / "data/notes").read_text() == "mine"


@needs_bubblewrap
@pytest.mark.parametrize("own_saver", [False, True])
def test_a_database_of_threads_and_a_runs_folder_are_hidden(folder, own_saver):
    git(folder, "init")
    put(folder, {".gitignore": "old/\n", "old/run/events.jsonl": "ALICE", "state/notes": ""})
    earlier = sculptor(Scripted(), checkpointer=folder / "old/run/checkpoints.sqlite")
    run(earlier, "ALICE")
    earlier.checkpointer.close()
    with closing(sqlite3.connect(folder / "shop.db")) as shop:
        shop.execute("CREATE TABLE writes (a)")
    path = folder / "state/threads"
    with closing(sqlite3.connect(path, check_same_thread=False)) as connection:
        saver = SqliteSaver(connection) if own_saver else str(path)
        sculptor(Scripted(), checkpointer=saver).invoke(
            {"messages": "ALICE"}, {"configurable": {"thread_id": "a"}}
        )
        looks = [
            bash("mv state s; grep -rao 'ALIC[E]' ."),
            call("search_files", pattern="ALIC[E]", path="old"),
        ]
        *found, listing, _ = results(
            folder, *looks, call("list_files"), bash("git clean -fdx"), checkpointer=saver
        )
        assert "ALICE" not in text_in(found)
        assert listing.text.split() == [".gitignore", "shop.db", "state/notes"]
        assert (folder / "old/run/events.jsonl").exists()
        assert (
            connection.execute("SELECT 1 FROM checkpoints WHERE thread_id = 'a'").fetchone() and path.exists()
        )


@pytest.mark.parametrize(
    ("look", "kept"),
    [
        (call("read_file", path="rows.csv"), True),
        (call("read_file", path="./rows.csv", end_line=5), True),
        (bash("cat rows.csv"), True),
        (bash("head -5 rows.csv"), True),
        (bash("cat other-rows.csv"), False),
    ],
)
def test_a_file_that_was_seen_in_part_is_not_overwritten(folder, look, kept):
    rows = "id,item\n" + "".join(f"P-{n},spare part number {n}\n" for n in range(2000))
    put(folder, {"rows.csv": rows, "other-rows.csv": rows})
    results(folder, look, call("write_file", path="rows.csv", content="id,item\n"), sandbox="none")
    assert (folder / "rows.csv").read_text() == (rows if kept else "id,item\n")


def test_a_file_whose_text_has_left_the_context_is_not_overwritten(folder):
    put(folder, {f"{name}.csv": "".join(f"P{name},part {n}\n" for n in range(600)) for name in range(20)})
    looks = [call("read_file", path=f"{name}.csv") for name in range(20)]
    inner = Scripted(*looks, call("write_file", path="0.csv", content="P0,part 0\n"))
    run(sculptor(inner, workspace=folder, sandbox="none", window=128_000))
    assert "P0,part 150" not in text_in(inner.requests[-1])
    assert "P0,part 150" in (folder / "0.csv").read_text()


def test_a_file_that_was_seen_whole_in_parts_is_overwritten(folder):
    put(folder, {"a": "one\ntwo\n"})
    looks = [call("read_file", path="a", start_line=n, end_line=n) for n in (1, 2)]
    results(folder, *looks, call("write_file", path="a", content="three"), sandbox="none")
    assert (folder / "a").read_text() == "three"


def test_a_private_key_is_not_shown_line_by_line_nor_overwritten(folder, workspace):
    body = base64.encodebytes(random.Random(1).randbytes(200)).decode()
    put(folder, {"key": f"-----BEGIN PRIVATE KEY-----\n{body}-----END PRIVATE KEY-----\n", "prod.env": "A=1"})
    whole = workspaces.call(workspace, "read_file", path="key").text
    assert whole.splitlines()[1:] == ["[redacted]"] * 4 + ["-----END PRIVATE KEY-----"]
    assert workspaces.call(workspace, "read_file", path="key", start_line=3, end_line=3).text.endswith(
        "[redacted]"
    )
    assert workspaces.call(workspace, "search_files", pattern="=").text == "key:5:[redacted]"
    assert workspaces.call(workspace, "write_file", path="key", content=whole).status == "error"


@pytest.mark.parametrize("command", ["cat -n key", "grep -Hn . key", r"""sed 's/.*/  "&\\n" +/' key"""])
def test_a_private_key_is_not_shown_with_more_on_each_line(folder, workspace, command):
    body = base64.encodebytes(random.Random(1).randbytes(200)).decode()
    put(folder, {"key": f"-----BEGIN PRIVATE KEY-----\n{body}-----END PRIVATE KEY-----\nThe rest.\n"})
    shown = workspaces.call(workspace, "bash", command=command).text
    assert not any(line in shown for line in body.split())
    assert len(shown.splitlines()) == 7 and "The rest." in shown


@pytest.mark.parametrize(
    ("line", "secret"),
    [
        ("DATABASE = {{'PASSWORD': '{}'}}", "h8Gk2!pQz9#Lw4Xv"),
        ('{{"client_secret": "{}"}}', "Qx8~k2.Lm9_Zp4Vb7Nw1"),
        ("auth_token: {}", "a91Kd8Zq02LmXp47VbNw"),
        ("curl -H 'Authorization: Bearer {}'", "9f8Kd2Lq7ZxP4mNw1RtY"),
        ("machine example.com login ada password {}", "q8Zr2LmX9vKp4TnW"),
        ('{{"password": "auth.login.enterPassword", "next_token": "a91Kd8Zq02LmXp47VbNw"}}', ""),
        ('password = "$(cat /run/secrets/db2)"; access_token = response.json2().accessToken', ""),
    ],
)
def test_a_random_password_in_a_file_is_not_shown(folder, workspace, line, secret):
    put(folder, {"settings": line.format(secret)})
    assert workspaces.call(workspace, "read_file", path="settings").text == line.format("[redacted]")


@needs_bubblewrap
def test_a_database_that_the_agent_left_open_stays_writable(folder):
    with closing(sqlite3.connect(folder / "app.db")) as app:
        app.executescript("PRAGMA journal_mode = WAL; CREATE TABLE t (a)")
    insert = "c = sqlite3.connect('app.db'); c.executescript('INSERT INTO t VALUES (1)'); os._exit(0)"
    found = results(folder, *[bash(f'{sys.executable} -c "import os, sqlite3; {insert}"') for _ in range(2)])
    assert [result.status for result in found] == ["success", "success"]


@needs_bubblewrap
@pytest.mark.parametrize("mine", [{}, {"sculpt.yaml": "inner: mine", ".env": "MINE=1"}], ids=["new", "there"])
@pytest.mark.parametrize(
    "attempt",
    [
        bash("echo 'sandbox: none' > sculpt.yaml"),
        bash("echo OTHER=1 > .env"),
        bash("echo 'sandbox: none' > other; ln -sf other sculpt.yaml"),
        bash("echo OTHER=1 > other; mv other .env"),
        call("write_file", path="sculpt.yaml", content="sandbox: none"),
    ],
)
def test_the_agent_cannot_write_the_settings_that_the_next_run_reads(folder, mine, attempt):
    put(folder, mine)
    refused, allowed = results(folder, attempt, bash("mkdir sample; echo ok > sample/sculpt.yaml"))
    assert (refused.status, allowed.status) == ("error", "success")
    files = [folder / "sculpt.yaml", folder / ".env"]
    assert {file.name: file.read_text() for file in files if file.exists()} == mine


@needs_bubblewrap
def test_new_settings_in_the_current_folder_are_set_aside_and_not_lost(folder, monkeypatch, caplog):
    put(folder, {"app/main.py": ""})
    monkeypatch.chdir(folder / "app")
    results(folder, bash("echo A=1 > app/.env; mkdir .env"))
    [aside] = (folder / "app").glob(".env*")
    assert aside.name != ".env" and aside.read_text() == "A=1\n" and aside.name in caplog.text
    assert (folder / ".env").is_dir()
