import os
import shutil

import pytest
from langgraph.pregel.remote import RemoteGraph
from openai_server import OpenAIServer
from pages import data_in
from postgres_server import programs
from real_servers import TURNS, Killer, aegra, went_right, write_project

from context_sculpting.checkpoints import thread_home
from context_sculpting.graph import delete_thread, history, load_sculptor
from context_sculpting.runs.report import write_thread_report

PYTHON = os.environ.get("AEGRA_PYTHON")
SHORT_LEASE = {
    "LEASE_DURATION_SECONDS": "10",
    "HEARTBEAT_INTERVAL_SECONDS": "1",
    "REAPER_INTERVAL_SECONDS": "1",
}


@pytest.mark.skipif(
    not (PYTHON and programs() and shutil.which("redis-server")),
    reason="needs PostgreSQL, Redis, and AEGRA_PYTHON set to a Python that has Aegra and this package",
)
def test_another_worker_finishes_the_run_of_one_that_is_killed(tmp_path, monkeypatch):
    import psycopg

    killer = Killer()
    with OpenAIServer(killer) as mock:
        write_project(tmp_path, mock)
        with aegra(PYTHON, tmp_path, **SHORT_LEASE) as (workers, database):
            thread, out = killer.run(workers, "The task.")
            assert went_right(out, "The task.")
            askers = [r.headers["authorization"] for r in mock.requests if r.model == "gpt-5.4-mini"]
            assert len(askers) == TURNS and askers[3] != askers[4]

            monkeypatch.setenv("SCULPT_HOME", str(killer.survivor.home))
            backend = load_sculptor(tmp_path / "sculpt.yaml", checkpointer=database)
            said = history(backend, thread)
            assert "row 5000" in said[-5].text and said[0].text == "The task."
            monkeypatch.setattr("context_sculpting.checkpoints.writes._PAGE", 20)
            served = history(RemoteGraph("sculptor", url=killer.survivor.url, api_key="unused"), thread)
            assert [(m.text, m.response_metadata["sculpt"]) for m in served] == [
                (m.text, m.response_metadata["sculpt"]) for m in said
            ]

            page = write_thread_report(backend, thread, tmp_path / "report.html")
            assert any(reference.startswith("t2-") for reference in data_in(page)["stash"])

            client = killer.survivor.client
            pruned = client.threads.create(ttl={"ttl": 1, "strategy": "keep_latest"})["thread_id"]
            client.runs.wait(pruned, "sculptor", input={"messages": "Another task."})
            with psycopg.connect(database) as connection:
                connection.execute("UPDATE thread_ttl SET expires_at = now() - interval '1 day'")
            assert client.http.post("/threads/prune", json=None)["pruned"] == 1
            asked = len(mock.requests)
            run = client.runs.create(pruned, "sculptor", input={"messages": "Go on."})["run_id"]
            client.runs.join(pruned, run)
            assert "lacks part of its past" in client.runs.get(pruned, run)["error_message"]
            assert len(mock.requests) == asked
            delete_thread(backend, pruned)

            assert thread_home(thread).exists()
            client.threads.delete(thread)
            left = backend.store.search(("context_sculpting",), limit=100)
            assert left and not any(text in str(left) for text in ("The task.", "row 5000", "a.txt"))
            assert not thread_home(thread).exists()
            delete_thread(backend, thread)
            assert not backend.store.search(("context_sculpting",))
            assert history(backend, thread) == []
            backend.checkpointer.close()
