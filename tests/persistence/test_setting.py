import gc
import sqlite3
import subprocess
import sys
import time
import traceback

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.store.memory import InMemoryStore
from postgres_server import PASSWORD, free_port
from scripted import THREAD, Scripted, call, fetches, run, sculptor

from context_sculpting.graph import SettingsError, load_sculptor, rewind
from context_sculpting.graph.sculptor import load_settings


def settings_file(folder, checkpointer):
    folder.mkdir(exist_ok=True)
    (folder / "sculpt.yaml").write_text(f"inner: openai:gpt-5.4-mini\ncheckpointer: {checkpointer}\n")
    return folder / "sculpt.yaml"


def refusal(checkpointer):
    """All that an uncaught error would print."""
    with pytest.raises(SettingsError) as caught:
        sculptor(Scripted(), checkpointer=checkpointer)
    return "".join(traceback.format_exception(caught.value))


@pytest.mark.parametrize("written", ["data/threads.db", "sqlite:///data/threads.db"])
def test_a_path_is_relative_to_the_file_and_opened_only_by_building(tmp_path, written):
    file = settings_file(tmp_path / "project", written)
    load_settings(file)
    assert not (file.parent / "data").exists()
    assert run(load_sculptor(file, inner=Scripted()))["status"] == "done"
    assert (file.parent / "data" / "threads.db").stat().st_mode & 0o777 == 0o600


def test_the_stash_follows_the_checkpointer_unless_there_is_a_store(database):
    graph = sculptor(Scripted(*fetches(1, 9_000)), checkpointer=database)
    run(graph)
    assert len(graph.store.search(("context_sculpting",))) == 1
    assert not graph.get_state(THREAD).values.get("stash")

    own = InMemoryStore()
    run(sculptor(Scripted(*fetches(1, 9_000, "other")), checkpointer=database, store=own))
    assert len(own.search(("context_sculpting",))) == len(graph.store.search(("context_sculpting",))) == 1


def test_the_stash_outlives_a_store_that_is_only_in_memory(database):
    run(sculptor(Scripted(*fetches(1, 9_000)), checkpointer=database, store=InMemoryStore()))
    inner = Scripted(call("retrieve_context", pattern="line 500", context_lines=0))
    out = run(sculptor(inner, checkpointer=database, store=InMemoryStore()), "Look again.")
    assert "doc1 line 500" in out["messages"][-2].text


@pytest.mark.parametrize("value", [True, False, None])
def test_true_and_false_go_to_langgraph(value):
    graph = sculptor(Scripted(), checkpointer=value)
    assert graph.checkpointer is value and graph.store is None


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://me:hunter2@127.0.0.1:{port}/db",
        "postgres://me:hun@ter/2@127.0.0.1:{port}/db",
        "postgresql+psycopg://me:hun%74er2@127.0.0.1:{port}/db",
        "postgresql://me:hunter%zz@127.0.0.1:{port}/db",
        "postgresql://me@127.0.0.1:{port}/db?password=hunter2&sslmode=disable",
    ],
)
def test_the_password_is_in_no_dump_and_no_error(tmp_path, url):
    pytest.importorskip("psycopg", reason="needs the postgres extra")
    url = url.format(port=free_port())
    settings = load_settings(settings_file(tmp_path, url))
    for shown in (settings.model_dump_json(), str(settings.model_dump()), repr(settings), refusal(url)):
        assert "127.0.0.1" in shown and "hun" not in shown and "ter/2" not in shown


def test_the_url_may_come_from_the_environment(tmp_path, postgres, monkeypatch):
    file = settings_file(tmp_path, "${THREADS_URL}")
    with pytest.raises(SettingsError, match=r"line 2: checkpointer: THREADS_URL is not set"):
        load_settings(file)
    monkeypatch.setenv("THREADS_URL", postgres.new_database())
    assert load_settings(file).model_dump()["checkpointer"] == "${THREADS_URL}"
    assert run(load_sculptor(file, inner=Scripted()))["status"] == "done"


def test_the_password_may_come_from_the_environment(postgres, monkeypatch):
    url = postgres.new_database().replace(f":{PASSWORD}", "")
    monkeypatch.setenv("PGPASSWORD", "wrong")
    assert "password authentication failed" in refusal(url)
    monkeypatch.setenv("PGPASSWORD", PASSWORD)
    assert run(sculptor(Scripted(), checkpointer=url))["status"] == "done"


@pytest.mark.parametrize(
    ("value", "said"),
    [
        ("mysql://me:hunter2@127.0.0.1/db", "mysql:// is not supported"),
        ("host=127.0.0.1 password=hunter2", "postgresql:// URL"),
        ("postgresql:/me:hunter2@127.0.0.1/db", "postgresql:// URL"),
        (":memory:", "InMemorySaver"),
        (" ", "a SQLite file"),
        (3, "a SQLite file"),
        (InMemorySaver, "not the class: InMemorySaver()"),
    ],
)
def test_what_names_no_database_is_refused(value, said):
    shown = refusal(value)
    assert said in shown and "hunter2" not in shown


def test_a_file_that_is_no_database_is_left_as_it_is(tmp_path):
    (notes := tmp_path / "notes.txt").write_text("Buy milk.\n" * 100)
    assert "not a database" in refusal(notes) and "cannot be used" in refusal(tmp_path)
    assert notes.read_text() == "Buy milk.\n" * 100
    assert list(tmp_path.iterdir()) == [notes]


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.delitem(sys.modules, "context_sculpting.checkpoints.postgres", raising=False)
    monkeypatch.setitem(sys.modules, "psycopg", None)
    assert "context-sculpting[postgres]" in refusal("postgresql://127.0.0.1/db")


def test_a_file_closes_with_its_graph(tmp_path):
    graph = sculptor(Scripted(), checkpointer=tmp_path / "threads.db")
    run(graph)
    connections = [graph.checkpointer.conn, graph.store.conn]
    del graph
    gc.collect()
    for connection in connections:
        with pytest.raises(sqlite3.ProgrammingError, match="closed"):
            connection.execute("SELECT 1")


def test_connections_to_a_server_close_on_request(postgres):
    url = postgres.new_database()
    sessions = f"SELECT 1 FROM pg_stat_activity WHERE datname = '{url.rpartition('/')[2]}'"
    graph = sculptor(Scripted(), checkpointer=url)
    run(graph)
    assert postgres.query(sessions)
    graph.checkpointer.close()
    assert any(not postgres.query(sessions) or time.sleep(0.1) for _ in range(100))


def test_a_graph_outlives_a_restart_of_its_server(postgres):
    graph = sculptor(Scripted("One.", "Two."), checkpointer=postgres.new_database())
    run(graph)
    postgres.control("restart")
    assert [m.text for m in run(graph, "More.")["messages"]] == ["The task.", "One.", "More.", "Two."]


def test_a_variable_may_be_part_of_a_path(tmp_path, monkeypatch):
    monkeypatch.setenv("DATA", str(tmp_path / "data"))
    for written in ("${DATA}/threads.db", "$DATA/threads.db"):
        assert load_settings(settings_file(tmp_path, written)).checkpointer == tmp_path / "data/threads.db"


def test_places_given_in_code_are_relative_to_the_current_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for workspace in (".", {"path": "."}):
        given = {"workspace": workspace, "checkpointer": "mine.db"}
        settings = load_settings(settings_file(tmp_path / "conf", "theirs.db"), given)
        assert (settings.workspace.path, settings.checkpointer) == (tmp_path, tmp_path / "mine.db")


def test_a_forced_rewind_spares_a_database_in_the_workspace(tmp_path):
    (project := tmp_path / "project").mkdir()
    inner = Scripted(
        call("write_file", path="a", content=""), call("read_file", path="threads.db-shm"), "One."
    )
    graph = sculptor(inner, workspace=project, sandbox="none", checkpointer=project / "threads.db")
    assert "not part of the project" in run(graph)["messages"][-2].text
    rewind(graph, THREAD, 0, force=True)
    assert sorted(file.name for file in project.iterdir()) == [
        "threads.db",
        "threads.db-shm",
        "threads.db-wal",
    ]
    count = (
        "import sqlite3; print(*sqlite3.connect('threads.db').execute('SELECT count(*) FROM checkpoints'))"
    )
    seen = subprocess.check_output([sys.executable, "-c", count], cwd=project, text=True)
    assert seen == f"({len(list(graph.get_state_history(THREAD)))},)\n"
