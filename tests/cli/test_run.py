import json
import subprocess
import sys
from pathlib import Path

import pytest
from commands import PASS, Keyboard, configure, files_in, sculpt, writes
from openai_server import Failure, OpenAIServer, call
from task_folders import make_task
from workspaces import git, needs_bubblewrap, put

from context_sculpting.core.home import sculpt_home


def test_help_imports_no_langchain():
    command = [sys.executable, "-X", "importtime", "-m", "context_sculpting.cli", "run", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "--verify" in done.stdout
    assert "context_sculpting.cli.arguments" in done.stderr
    assert "langchain" not in done.stderr and "langgraph" not in done.stderr


def test_a_run_shows_its_course_and_leaves_its_files():
    notes = PASS | {"strategy_notes": "Watch b."}
    with OpenAIServer([*writes("a"), notes, "Made a.", PASS]) as server:
        configure(server, outer=server.setting("gpt-5.4"), review="every_turn")
        ran = sculpt("run", "Make a.", "--verify", "test -e a")
    [folder] = (sculpt_home() / "runs").iterdir()
    summary = json.loads((folder / "summary.json").read_text())
    assert ran.code == 0
    assert (summary["status"], summary["verified"], summary["turns"]) == ("done", True, 2)
    assert summary["verdicts"] == {"pass_through": 2, "rewrite_context": 0, "rollback": 0, "terminate": 0}
    small, large = (sum(r.tokens for r in server.requests if r.model == m) for m in summary["cost_by_model"])
    assert summary["cost_usd"] == pytest.approx((small * 0.75 + 40 * 4.5 + large * 2.5 + 40 * 15) / 1e6)
    assert (folder / "strategy_notes.txt").read_text() == "Watch b."
    for shown in ("turn 2  context", "> write_file a", "review: pass_through", "Made a.", "gpt-5.4 $0.0"):
        assert shown in ran.out
    assert f"{folder}/report.html" in ran.out and (folder / "report.html").exists()


def test_a_copy_leaves_the_original_and_gives_a_patch_for_it():
    with OpenAIServer([*writes("new"), call("bash", command="rm old"), "Done."]) as server:
        configure(server)
        put(Path("project"), {"old": "old\n", ".env": "A=1"})
        ran = sculpt("run", "Swap them.", "--copy", "--json")
    assert files_in() == [".env", "old"] and files_in(ran.json["workspace"]) == ["new"]
    assert ran.json["files_changed"] == ["new", "old"]
    git("project", "apply", str(ran.folder / "changes.patch"))
    assert files_in() == [".env", "new"]


def test_a_failed_check_goes_back_while_the_budget_lasts():
    with OpenAIServer(["Done.", "Done.", *writes("a"), "Done now."]) as server:
        configure(server)
        ran = sculpt("run", "Make a.", "--verify", "ls a", "--max-turns", 2, "--json")
        assert (ran.code, ran.json["status"], ran.json["verified"]) == (1, "max_turns", False)
        assert "No such file" in server.requests[1]["messages"][-1]["content"]
        ran = sculpt("resume", ran.json["id"], "--max-turns", 9, "--json")
    assert (ran.code, ran.json["verified"], ran.json["turns"]) == (0, True, 4)


def test_the_check_runs_before_the_review_which_sees_only_a_pass():
    with OpenAIServer(["Done.", *writes("a"), "Done now.", PASS]) as server:
        configure(server, outer=server.setting("gpt-5.4"))
        ran = sculpt("run", "Make a.", "--verify", "ls a && echo found $((6*7))", "--json")
    assert [request.model for request in server.requests] == [*["gpt-5.4-mini"] * 3, "gpt-5.4"]
    assert "found 42" in server.requests[-1].text
    assert [entry["passed"] for entry in ran.entries("verification")] == [False, True]


def test_a_tasks_verifier_stays_hidden_and_outranks_the_reviewer():
    make_task(Path("我的 task"), verify="test -e a")
    with OpenAIServer(["Done.", {"action": "terminate", "status": "success"}]) as server:
        configure(server, outer=server.setting("gpt-5.4"))
        ran = sculpt("run", "我的 task", "--json")
    assert (ran.code, ran.json["status"], ran.json["verified"]) == (1, "success", False)
    assert len(server.requests) == 2 and "test -e a" not in server.requests[1].text


@pytest.mark.parametrize(
    ("argv", "said"),
    [
        (["code-repiar"], "Did you mean 'code-repair'?"),
        (["code repiar"], "add --prompt"),
        (["tasks/mine"], "neither a folder nor a shipped task"),
        (["no-such-task"], "neither a folder nor a shipped task"),
        (["project"], "is not a task"),
        (["broken"], "/broken/task.yaml: setup failed"),
        ([" "], "nothing to do"),
        (["code-repair", "--verify", "true"], "has its own workspace and verifier"),
        (["Do it.", "--workspace", "absent"], "is not a folder"),
        (["Do it.", "--verify", " "], "--verify is empty"),
        (["Do it.", "--max-turns", "many"], "max_turns: 'many' is not a number"),
        (["Do it.", "-c", "absent.yaml"], "no such file"),
        (["Do it.", "--runs-dir", "sculpt.yaml"], "another --runs-dir"),
        (["Do it.", "--runs-dir", "project"], "both the workspace and --runs-dir"),
    ],
)
def test_a_mistake_costs_nothing_and_leaves_nothing(argv, said):
    make_task(Path("broken"), more="setup: exit 3")
    with OpenAIServer([]) as server:
        configure(server)
        ran = sculpt("run", *argv, "--json")
    assert (ran.code, ran.out) == (2, "") and said in ran.err
    assert not server.requests and not list(sculpt_home().glob("runs/*"))


@pytest.mark.parametrize("file", ["sculpt.yaml", ".env"])
def test_settings_in_a_tasks_folder_are_used_only_when_named(file, monkeypatch):
    monkeypatch.chdir(make_task(Path("theirs"), files={file: "", "workspace/a": ""}))
    with OpenAIServer(["Done."]) as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        ran = sculpt("run", ".")
        assert ran.code == 2 and f"its {file} is not used by default" in ran.err and not server.requests
        configure(server)
        assert sculpt("run", ".", "-c", "sculpt.yaml").code == 0


def test_without_settings_the_usual_models_are_used(monkeypatch):
    with OpenAIServer(["4", PASS]) as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        assert sculpt("run", "sum", "--prompt").code == 0
    assert [request.model for request in server.requests] == ["gpt-5.4-mini", "gpt-5.4"]


def test_a_missing_key_is_one_line(monkeypatch):
    monkeypatch.setattr("context_sculpting.models.clients.is_local", lambda url: False)
    ran = sculpt("run", "code-repair", "--sandbox", "none")
    assert (ran.code, ran.out, ran.err.count("\n")) == (2, "", 1) and "set OPENAI_API_KEY" in ran.err


def test_a_providers_refusal_is_one_message_and_the_run_goes_on_later():
    with OpenAIServer([*writes("a"), Failure(401, "Bad key."), "Done."]) as server:
        configure(server)
        ran = sculpt("run", "Make a.", "--json")
        assert (ran.code, ran.json["status"], ran.json["files_changed"]) == (1, "error", ["a"])
        assert "sculpt resume" in ran.err and "Traceback" not in ran.err
        ran = sculpt("resume", ran.folder, "--json")
    assert (ran.code, ran.json["turns"], ran.json["error"]) == (0, 2, None)


def test_what_a_model_wrote_stays_text(monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    text = "[link=x][red]hi[/red] :smile: \x1b]0;title\x07 \x1b[2J \x9b2J \u202e\r[/nope]"
    with OpenAIServer([call("write_file", path=text[-20:], content=text), call(text), text]) as server:
        configure(server)
        ran = sculpt("run", "Say it.")
    assert ran.code == 0 and "[link=x][red]hi[/red] :smile: \\x1b]0;title\\x07" in ran.out
    assert not any(sign in ran.out + ran.err for sign in ("\x1b]", "\x07", "\x1b[2J", "\x9b", "\u202e", "\r"))


def test_a_tool_that_prints_does_not_spoil_the_json():
    Path("loud_tools.py").write_text(
        'def shout() -> str:\n    """Shout."""\n    print("HEY")\n    return "ok"\n'
    )
    with OpenAIServer([call("shout"), "Done."]) as server:
        configure(server, tools=["loud_tools:shout"])
        ran = sculpt("run", "Shout now.", "--json")
    assert "HEY" in ran.err and ran.json == json.loads((ran.folder / "summary.json").read_text())


def test_without_a_sandbox_only_a_person_can_agree_to_a_shell(monkeypatch):
    monkeypatch.setattr("context_sculpting.tools.sandbox._bwrap", lambda folder: None)
    with OpenAIServer([call("bash", command="touch a"), "Done."]) as server:
        configure(server, sandbox="auto")
        for stdin in ("y\n", Keyboard("\n")):
            ran = sculpt("run", "Make a.", stdin=stdin)
            assert ran.code == 2 and "--sandbox none" in ran.err and not server.requests
        ran = sculpt("run", "Make a.", "--max-turns", 1, "--json", stdin=Keyboard("y\n"))
        assert sculpt("resume", ran.folder, "--max-turns", 2).code == 0
    assert files_in() == ["a"]
    assert sculpt("demo", "dead-end").code == 0


@pytest.mark.parametrize("sandbox", ["none", pytest.param("auto", marks=needs_bubblewrap)])
def test_runs_inside_the_workspace_are_no_part_of_it(sandbox):
    back = {"action": "rollback", "turn": 0}
    looks = [call("list_files"), PASS, call("bash", command="ls runs"), PASS]
    with OpenAIServer([*writes("bad"), back, *looks, *writes("good"), PASS, "Done.", PASS]) as server:
        configure(server, outer=server.setting("gpt-5.4"), review="every_turn", sandbox=sandbox)
        put(Path("project"), {"runs/earlier/summary.json": "{}"})
        ran = sculpt("run", "Make it.", "--runs-dir", "project/runs", "--json")
    [rollback] = ran.entries("rollback")
    assert (rollback["files_restored"], rollback["files_left"]) == (["bad"], [])
    assert (ran.json["files_changed"], ran.json["turns"]) == (["good"], 5)
    assert "summary.json" not in server.requests[-2].text
    assert ("earlier" in server.requests[-2]["messages"][-3]["content"]) == (sandbox == "none")


def test_the_demo_shows_every_verdict_and_says_that_it_is_scripted():
    ran = sculpt("demo", "--json", "--runs-dir", "runs")
    assert ran.code == 0 and "scripted" in ran.err
    assert sorted(summary["id"] for summary in ran.json) == files_in("runs")
    assert all(s["verified"] and s["scripted"] and s["cost_usd"] == 0 for s in ran.json)
    assert len({action for s in ran.json for action, count in s["verdicts"].items() if count}) == 4
    assert "bash: This call was not run" in ran.err
    assert sculpt("demo", "dead-ned").code == 2


@pytest.mark.parametrize("prompt", ["go", "project/a.py is broken", "修复错误", "Fix it. " * 900])
def test_with_a_workspace_these_are_prompts(prompt):
    with OpenAIServer(["Done."]) as server:
        configure(server)
        assert sculpt("run", prompt).code == 0
    assert server.requests[0]["messages"][-1]["content"] == prompt


def test_the_files_checkpointer_need_not_be_usable():
    with OpenAIServer(["Done."]) as server:
        configure(server, checkpointer="$NOT_SET")
        assert sculpt("run", "Say done.").code == 0


def test_a_patch_that_hides_a_key_says_that_it_is_not_exact(monkeypatch):
    monkeypatch.setenv("MY_TOKEN", "a-long-enough-value")
    with OpenAIServer([call("edit_file", path="conf", old="1", new="2"), "Done."]) as server:
        configure(server)
        Path("project/conf").write_text("a-long-enough-value\n1\n")
        ran = sculpt("run", "Change it.", "--json", "--copy")
    patch = (ran.folder / "changes.patch").read_text()
    assert "not exact" in ran.err and "not exact" in patch and "enough" not in patch


def test_the_printed_command_applies_a_copys_changes_in_a_repositorys_subfolder():
    with OpenAIServer([*writes("a"), "Done."]) as server:
        configure(server)
        git(Path(), "init")
        ran = sculpt("run", "Make a.", "--copy")
    (command,) = [line.removeprefix("Apply") for line in ran.out.splitlines() if line.startswith("Apply")]
    subprocess.run(command, shell=True, check=True)
    assert files_in() == ["a"]


def test_an_answer_that_the_check_sent_back_is_replayed_as_a_turn():
    with OpenAIServer(["One.", "Two.", *writes("ok"), "Three."]) as server:
        configure(server)
        ran = sculpt("run", "Make it.", "--json", "--verify", "seq 1500; test -f ok")
    unmanaged = sculpt("replay", ran.folder, "--json").json["rows"][0]
    assert unmanaged["turns"] == ran.json["turns"] == 4 and unmanaged["peak_tokens"] > 3_000


def test_a_time_is_read_as_people_write_it():
    with OpenAIServer(["Done."]) as server:
        configure(server)
        (start,) = sculpt("run", "Say done.", "--json", "--max-seconds", "5 mins").entries("start")
        assert start["settings"]["max_seconds"] == 300
        assert "'500ms' is not a time" in sculpt("run", "Say done.", "--max-seconds", "500ms").err


def test_a_pass_with_changed_tests_says_so_and_read_only_outlasts_a_resume():
    put(Path("work"), {".gitignore": "data/\n", "data/a": "hush", "check.sh": "exit 1", "a": "", "b": ""})
    cheat = call("bash", command="echo true > check.sh; touch conftest.py app.py; rm -r data; echo x > a")
    with OpenAIServer([cheat, "Done.", PASS, call("bash", command="rm a b"), "Done.", PASS]) as server:
        workspace = {"path": "elsewhere", "read_only": "a"}
        configure(server, outer=server.setting("gpt-5.4"), workspace=workspace)
        ran = sculpt("run", "Fix it.", "--workspace", "work", "--read-only", "b", "--verify", "sh ./check.sh")
        doubt = "tests or their configuration"
        assert f"{doubt}: check.sh, conftest.py" in json.dumps(server.requests[2])
        assert f"passed, but {doubt} changed: check.sh, conftest.py" in ran.out
        configure(server, outer=server.setting("gpt-5.4"))
        ran = sculpt("resume", "last", "-m", "More.", "-c", "sculpt.yaml", "--json")
    assert ran.json["files_changed"] == ["app.py", "check.sh", "conftest.py", "data/a"]
    assert ran.json["tests_changed"] == ["check.sh", "conftest.py"]
    report = ran.folder / "report.html"
    assert "hush" not in report.read_text() + (ran.folder / "changes.patch").read_text()
    assert report.stat().st_mode & 0o077 == 0
