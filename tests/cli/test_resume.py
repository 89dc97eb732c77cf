import shutil
from pathlib import Path

import pytest
from commands import PASS, configure, files_in, sculpt, writes
from openai_server import OpenAIServer, call
from shorthand import noted

from context_sculpting.runs.folder import held


def test_limits_cover_the_whole_run_and_a_finished_one_pays_nothing():
    with OpenAIServer([*writes("a", "b", "c"), "Done.", "You are welcome."]) as server:
        configure(server, max_turns=2)
        first = sculpt("run", "Make them.", "--json")
        for argv, status, paid in [
            ([], "max_turns", 2),
            (["--max-turns", 3], "max_turns", 3),
            (["--max-turns", 9, "--max-cost-usd", "$0.0001"], "max_cost", 3),
            (["--max-cost-usd", 1], "done", 4),
            ([], "done", 4),
            (["-m", "Thanks."], "done", 5),
        ]:
            ran = sculpt("resume", first.json["id"], *argv, "--json")
            assert (ran.json["status"], ran.json["turns"], len(server.requests)) == (status, paid, paid)
            assert ran.code == (status != "done")
    assert server.requests[-1]["messages"][-1] == {"role": "user", "content": "Thanks."}
    assert ran.json["usage"]["inner"]["calls"] == 5 and ran.json["files_changed"] == ["a", "b", "c"]


def test_a_run_needs_only_its_own_folder(monkeypatch):
    with OpenAIServer([*writes("a", "b"), "Done."]) as server:
        configure(server, max_turns=1, system_prompt=1.10)
        first = sculpt("run", "Make them.", "--copy", "--verify", "ls a b", "--json")
        Path("sculpt.yaml").unlink()
        Path("project").rmdir()
        moved = Path(shutil.move(first.folder, "搬 走")).absolute()
        monkeypatch.chdir(moved.parent.parent)
        ran = sculpt("resume", moved, "--max-turns", 5, "--json")
    assert (ran.code, ran.folder, ran.json["files_changed"]) == (0, moved, ["a", "b"])
    assert server.requests[-1]["messages"][0]["content"] == "1.1"
    assert not first.folder.exists()


def test_changed_settings_count_only_when_named():
    with OpenAIServer([*writes("a", "b"), "Done."]) as server:
        configure(server, max_turns=1)
        run = sculpt("run", "Make them.", "--json").folder
        configure(server, inner=server.setting("gpt-5.4"))
        sculpt("resume", run, "--max-turns", 2)
        ran = sculpt("resume", run, "-c", "sculpt.yaml", "--json")
    assert [request.model for request in server.requests] == ["gpt-5.4-mini", "gpt-5.4-mini", "gpt-5.4"]
    assert list(ran.json["cost_by_model"]) == ["gpt-5.4-mini", "gpt-5.4"]


def test_keys_are_used_and_never_recorded(monkeypatch):
    keys = ["sk-in-the-settings-file", "sk-in-the-environment-1"]
    Path(".env").write_text(f"OPENAI_API_KEY={keys[1]}\n")
    script = [call("bash", command="cat ../sculpt.yaml ../.env"), *writes("a"), f"They are {keys[1]}."]
    with OpenAIServer(script) as server:
        configure(server, inner=server.setting("gpt-5.4-mini", api_key=keys[0]), max_turns=1)
        run = sculpt("run", f"Use {keys[0]}.", "--json").folder
        sculpt("resume", run, "--max-turns", 2)
        Path("sculpt.yaml").unlink()
        ran = sculpt("resume", run, "--max-turns", 3)
    used = [request.headers["authorization"].removeprefix("Bearer ") for request in server.requests]
    assert used == [keys[0], keys[0], keys[1]]
    stored = b"".join(file.read_bytes() for file in run.rglob("*") if file.is_file()) + ran.out.encode()
    assert b"[redacted]" in stored and not any(key.encode() in stored for key in keys)


def test_one_process_at_a_time():
    with OpenAIServer(writes("a")) as server:
        configure(server, max_turns=1)
        run = sculpt("run", "Make a.", "--json").folder
        log = (run / "events.jsonl").read_bytes()
        with held(run):
            for argv in (["resume", run, "--max-turns", 5], ["rewind", run, 0]):
                ran = sculpt(*argv)
                assert ran.code == 2 and "Another process" in ran.err
    assert (run / "events.jsonl").read_bytes() == log


def test_a_rewind_takes_context_and_files_back_and_can_be_undone():
    with OpenAIServer([*writes("a", "b"), "Done.", *writes("c"), "Done again."]) as server:
        configure(server)
        run = sculpt("run", "Make them.", "--verify", "true", "--json").folder
        ran = sculpt("rewind", run, 1, "--json")
        assert (ran.code, ran.json["status"], ran.json["verified"], files_in()) == (0, "rewound", None, ["a"])
        assert f"sculpt rewind {run} 3" in ran.err
        assert sculpt("rewind", run, 3).code == 0 and files_in() == ["a", "b"]
        refused = sculpt("rewind", run, 7)
        assert refused.code == 2 and "rewound to turns: 0-3" in refused.err
        sculpt("rewind", run, 0, "--note", "Make c instead.")
        assert len(server.requests) == 3
        ran = sculpt("resume", run, "--json")
    _, *sent = server.requests[3]["messages"]
    assert [m["content"] for m in sent] == ["Make them.", noted("Make c instead.")]
    assert (ran.json["turns"], ran.json["files_changed"], ran.json["verdicts"]["rollback"]) == (5, ["c"], 0)


def test_a_rewind_spares_the_users_own_edit_unless_forced():
    with OpenAIServer([*writes("a", "b"), "Done."]) as server:
        configure(server)
        run = sculpt("run", "Make them.", "--json").folder
        Path("project/b").write_text("mine")
        assert "left as they are: b" in sculpt("rewind", run, 0).out and files_in() == ["b"]
        sculpt("rewind", run, 0, "--force")
        assert files_in() == []
        sculpt("rewind", run, 1, "--force")
    assert files_in() == ["a"]


@pytest.mark.parametrize(("task", "turn"), [("dead-end", 2), ("code-repair", 0)])
def test_a_demo_run_rewinds_and_resumes(task, turn):
    [first] = sculpt("demo", task, "--json").json
    assert sculpt("rewind", first["id"], turn).code == 0
    ran = sculpt("resume", first["id"], "--json")
    assert (ran.code, ran.json["verified"], ran.json["turns"]) == (0, True, 2 * first["turns"] - turn)
    assert "scripted" in ran.err and sculpt("resume", first["id"], "--inner", "openai:x").code == 2


def test_an_unknown_run_is_named():
    ran = sculpt("resume", "nope", "--runs-dir", "runs")
    assert ran.code == 2 and "'nope' is neither" in ran.err


def test_a_person_gives_the_verdicts_over_several_sittings():
    with OpenAIServer(writes("a", "b", "c", "d")) as server:
        configure(server, outer="human", review="every_turn")
        ran = sculpt("run", "Make them.", "--json", stdin="Show\n\nrolback 1\nrollback 9\n")
        assert (ran.code, ran.json["status"], ran.json["turns"]) == (1, "waiting", 2)
        assert "A rollback needs a `turn` among 0-1" in ran.err and "## Turn 1" in ran.err
        assert "Answer with one of these" in ran.err and ran.err.count("Review after turn 2") == 1
        typed = 'rollback 1 Not b.\nrewrite 3 Only d is left.\n{"action": "terminate", "status": "success"}\n'
        ran = sculpt("resume", ran.folder, "--json", stdin=typed)
    assert (ran.code, ran.json["status"], files_in()) == (0, "success", ["a", "c", "d"])
    assert "Review after turn 2" in ran.err
    assert set(ran.json["verdicts"].values()) == {1} and len(server.requests) == 4
    assert server.requests[2]["messages"][-1]["content"] == noted("Not b.")
    assert server.requests[3]["messages"][-1]["content"] == noted("Only d is left.")


@pytest.mark.parametrize(
    ("typed", "left"),
    [("\ny", []), ("refuse", ["a", "b"]), ('what?\n{"turn": 1}', ["a"]), ("rollback 1", ["a"])],
)
def test_a_person_approves_an_edit_after_seeing_it(typed, left):
    a, b = writes("a", "b")
    with OpenAIServer([a, PASS, b, {"action": "rollback", "turn": 0}, "Done.", PASS]) as server:
        configure(server, outer=server.setting("gpt-5.4"), review={"schedule": "every_turn", "approve": True})
        ran = sculpt("run", "Make them.", "--json")
        assert ran.json["status"] == "waiting" and "--- before" in ran.err and files_in() == ["a", "b"]
        assert "proposes a rollback to turn 0" in ran.err
        ran = sculpt("resume", ran.folder, "--json", stdin=f"{typed}\n")
    assert (ran.code, files_in(), len(server.requests)) == (0, left, 6)


@pytest.mark.parametrize("typed", ["rewrite 1 - 2, 4 Go on.", "rewrite only this\nrewrite 1-2,4 Go on."])
def test_a_rewrite_keeps_the_turns_that_were_typed_or_asks_again(typed):
    with OpenAIServer([*writes("one.txt", "two.txt", "three.txt", "four.txt"), "Done."]) as server:
        configure(server, outer="human", review="every_turn")
        sculpt("run", "Make them.", stdin=f"\n\n\n{typed}\n\n")
    kept = [name for name in ("one", "two", "three", "four") if f"{name}.txt" in server.requests[-1].text]
    assert kept == ["one", "two", "four"] and "Go on." in server.requests[-1].text


def test_a_rewind_takes_back_what_the_check_changed():
    with OpenAIServer([*writes("a"), "Done."]) as server:
        configure(server)
        ran = sculpt("run", "Make it.", "--json", "--verify", "sleep 0.3; echo formatted > a")
        assert sculpt("rewind", ran.folder, "0").code == 0 and files_in() == []


def test_a_check_that_cannot_start_stops_the_run_and_can_be_replaced():
    with OpenAIServer(["Done.", "Done."]) as server:
        configure(server)
        ran = sculpt("run", "Make it.", "--json", "--verify", "no-such-program")
        assert ran.json["status"] == "error" and "cannot start" in ran.err
        ran = sculpt("resume", ran.folder, "--json", "--verify", "true")
        assert (ran.code, ran.json["verified"], len(server.requests)) == (0, True, 2)
        assert sculpt("resume", ran.folder).code == 0


def test_a_failed_check_runs_again_once_a_person_may_have_mended_it():
    with OpenAIServer(["Done."]) as server:
        configure(server)
        ran = sculpt("run", "Make it.", "--json", "--verify", "test -f ok", "--max-turns", 1)
        assert ran.json["verified"] is False
        Path("project/ok").touch()
        assert sculpt("resume", ran.folder, "--json").json["verified"] is True
