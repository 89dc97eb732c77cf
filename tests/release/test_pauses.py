"""A thread or a run that a release left waiting at a review goes on from there."""

import tarfile
from pathlib import Path

import pytest
from commands import files_in, sculpt
from langgraph.types import Command
from openai_server import OpenAIServer
from released_pauses import NO, in_graph, in_middleware, paid
from released_threads import THREAD, Script

both_hosts = pytest.mark.parametrize("make", [in_graph, in_middleware])


@pytest.fixture(autouse=True, params=sorted(Path(__file__).parent.glob("pauses-*")), ids=lambda p: p.name)
def unpacked(request, isolated, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    paid.clear()
    with tarfile.open(request.param) as archive:
        archive.extraction_filter = getattr(tarfile, "data_filter", None)
        archive.extractall()


def resumed(make, name, given, inner, outer, **review):
    out = make(f"{make.__name__}-{name}", inner, outer, **review).invoke(given, THREAD)
    return out.get("status") or out["sculpt_status"]


@both_hosts
@pytest.mark.parametrize("name", ["person", "down"])
@pytest.mark.parametrize(("verdict", "expected"), [("pass_through", [5]), (NO, [])])
def test_a_waiting_call_takes_the_persons_verdict(make, name, verdict, expected):
    inner, outer = Script("Sorry."), "human" if name == "person" else Script()
    review = {"approve": name == "down", "answers": False}
    assert resumed(make, name, Command(resume=verdict), inner, outer, **review) == "done"
    assert paid == expected and (expected or "The total is 4." in inner.requests[0])


@both_hosts
def test_a_call_that_had_no_review_yet_gets_one_with_the_system_prompt(make):
    assert resumed(make, "unchecked", None, Script(), outer := Script()) == "done"
    assert paid == [5] and "The rules." in outer.requests[0]


@both_hosts
def test_a_call_that_ran_does_not_run_again(make):
    assert resumed(make, "passed", None, Script(), outer := Script()) == "done"
    assert not paid and not outer.requests


@both_hosts
def test_a_blocked_call_stays_blocked(make):
    assert resumed(make, "blocked", None, inner := Script("Sorry."), Script()) == "done"
    assert not paid and "The total is 4." in inner.requests[0]


@both_hosts
def test_an_edit_takes_its_approval(make):
    inner, outer = Script("Right."), Script()
    assert resumed(make, "edit", Command(resume="accept"), inner, outer, approve=True, answers=True) == "done"
    assert "Start again." in inner.requests[0] and "It strays." in outer.requests[0]


def test_the_run_has_a_report_and_takes_the_persons_verdict(monkeypatch):
    assert sculpt("report", "run").code == 0
    with OpenAIServer(["Done."]) as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        monkeypatch.setenv("OPENAI_API_KEY", "unused")
        ran = sculpt("resume", "run", "--json", stdin="pass\n")
    assert (ran.code, files_in(Path("run/workspace"))) == (0, ["a", "start"])
