"""Every version opens and resumes the runs of every format before it. store_run.py makes them."""

import json
import re
import tarfile
from pathlib import Path

import pytest
from commands import PASS, files_in, sculpt, writes
from openai_server import OpenAIServer, call

from context_sculpting.runs import read_log, summarize
from context_sculpting.runs.entries import FORMAT


@pytest.fixture(params=range(1, FORMAT + 1))
def run(request):
    with tarfile.open(Path(__file__).parent / "stored" / f"format-{request.param}.tar.gz") as archive:
        archive.extraction_filter = getattr(tarfile, "data_filter", None)
        archive.extractall()
    return Path("run")


def test_it_opens_and_has_a_report(run):
    then, now = json.loads((run / "summary.json").read_text()), summarize(read_log(run))
    for key in ("status", "verified", "turns", "cost_usd", "verdicts", "usage", "files_changed"):
        assert now[key] == then[key]
    assert sculpt("report", run).code == 0
    assert "Not that file." in (run / "report.html").read_text()


def test_it_resumes_with_its_stash(run, monkeypatch):
    reference = re.search(r"t1-[0-9a-f]{8}", (run / "events.jsonl").read_text())[0]
    retrieve = call("retrieve_context", reference=reference, pattern="^15.0$")
    with OpenAIServer([retrieve, PASS, *writes("c"), PASS, "Done.", PASS]) as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        ran = sculpt("resume", run, "--max-turns", 9, "--json")
    assert (ran.code, ran.json["turns"], ran.json["files_changed"]) == (0, 7, ["a", "b", "c"])
    assert "Now c." in server.requests[0].text and "It strays." in server.requests[1].text
    assert "1570" in server.requests[2]["messages"][-1]["content"]


def test_it_rewinds_to_an_abandoned_turn(run):
    assert sculpt("rewind", run, 3).code == 0
    assert files_in(run / "workspace") == ["a", "start", "wrong"]
