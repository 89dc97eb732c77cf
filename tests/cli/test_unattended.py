"""What a job that nobody watches depends on: its input, its exit code, and finding it afterwards."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from commands import COMMAND, PASS, configure, sculpt, writes
from loopback import Reply
from openai_server import OpenAIServer, call
from workspaces import eventually, git, needs_bubblewrap, put

from context_sculpting.graph import load_sculptor
from context_sculpting.runs.folder import held

GUTTED = "It gutted the test."
FAILURE = {"action": "terminate", "status": "failure", "reason": GUTTED}
SENT_BACK = {"action": "rewrite_context", "reason": GUTTED, "context": [{"turns": "1"}]}
CUT_OFF = Reply("Do", stop="length")
MANUAL = Path(__file__).parents[2] / "docs" / "cli.md"


def said(request):
    return [message["content"] for message in request["messages"] if message["role"] == "user"]


@pytest.mark.parametrize(("verdict", "status"), [(FAILURE, "failure"), (SENT_BACK, "max_turns")])
def test_a_check_that_passes_does_not_outrank_the_reviewer(verdict, status):
    replies = [*writes("a"), "Done.", "Fixed.", "More."]

    def respond(request):
        if request.model == "gpt-5.4-mini":
            return replies.pop(0)
        return verdict if "Fixed." in replies else PASS

    with OpenAIServer(respond) as server:
        configure(server, outer=server.setting("gpt-5.4"))
        ran = sculpt("run", "Fix it.", "--verify", "true", "--max-turns", 2, "--json")
        assert (ran.code, ran.json["status"], ran.json["verified"]) == (1, status, True)
        assert (ran.json["accepted"], ran.json["reason"]) == (
            False,
            GUTTED,
        ) and f"Reason    {GUTTED}" in ran.err
        ran = sculpt("resume", "last", "-m", "Fix what was found.", "--max-turns", 9, "--json")
        assert (ran.code, ran.json["accepted"], ran.json["reason"]) == (0, True, None)
        sculpt("resume", "last", "-m", "Go on.")
    *_, second, third = (said(request) for request in server.requests if request.model == "gpt-5.4-mini")
    note, message = second[-2:]
    assert "not from the user" in note and GUTTED in note and "review" not in note
    assert message == "Fix what was found." and "".join(third).count(GUTTED) == 1


@pytest.mark.parametrize(
    ("answer", "verdict", "status"),
    [("Done.", SENT_BACK, "rejected"), ("Done.", "No verdict.", "unreviewed"), (CUT_OFF, PASS, "incomplete")],
)
def test_an_answer_that_is_not_accepted_or_not_whole_never_exits_with_0(answer, verdict, status):
    with OpenAIServer(lambda request: answer if request.model == "gpt-5.4-mini" else verdict) as server:
        configure(server, outer=server.setting("gpt-5.4"), review={"max_edits": 1, "required": False})
        ran = sculpt("run", "Fix it.", "--verify", "true", "--json")
        assert (ran.code, ran.json["status"], ran.json["verified"]) == (1, status, True)
        assert ran.json["reason"] == (GUTTED if status == "rejected" else None)
        assert sculpt("resume", "last").code == 1


@pytest.mark.parametrize("reviewer", [None, "observes"])
def test_where_no_reviewer_can_object_the_verifier_decides(reviewer):
    with OpenAIServer([*writes("a"), FAILURE] if reviewer else writes("a")) as server:
        review = {"schedule": "every_turn", "verdicts": []}
        configure(server, outer=reviewer and server.setting("gpt-5.4"), review=review)
        ran = sculpt("run", "Make a.", "--verify", "test -e a", "--max-turns", 1, "--json")
    assert (ran.code, ran.json["status"], ran.json["accepted"]) == (0, "max_turns", None)


@pytest.mark.parametrize("verdict", [PASS, FAILURE, SENT_BACK])
def test_a_reviewer_that_observes_leaves_each_answer_to_the_check(verdict):
    replies = ["Done.", *writes("a"), "Fixed."]
    with OpenAIServer(lambda asked: replies.pop(0) if asked.model == "gpt-5.4-mini" else verdict) as server:
        configure(server, outer=server.setting("gpt-5.4"), review={"verdicts": []})
        ran = sculpt("run", "Make a.", "--verify", "test -e a", "--json")
    assert (ran.code, ran.json["status"], ran.json["answer"]) == (0, "done", "Fixed.")
    assert (ran.json["verified"], ran.json["accepted"]) == (True, None)
    assert [entry["passed"] for entry in ran.entries("verification")] == [False, True]
    assert ran.json["other_reviews"]["observed"] == len(ran.entries("verdict")) > 0
    *_, last = (request for request in server.requests if request.model == "gpt-5.4-mini")
    assert last.text.count("`test -e a` fails") == 1 and GUTTED not in last.text


@pytest.mark.parametrize("check", ["CI=1 env sh -e ci/check.sh app.py", "(cd ci && sh check.sh)"])
def test_a_changed_script_is_named_however_the_check_starts_it(check):
    with OpenAIServer([call("bash", command="echo true > ci/check.sh; touch app.py"), "Done."]) as server:
        configure(server)
        put(Path("project"), {"ci/check.sh": "exit 1"})
        assert sculpt("run", "Fix it.", "--verify", check, "--json").json["tests_changed"] == ["ci/check.sh"]


def test_piped_text_follows_the_message_and_a_dash_is_the_message():
    with OpenAIServer(["Done."] * 4) as server:
        configure(server)
        sculpt("run", "Fix this.", stdin="KeyError\n")
        sculpt("resume", "last", "-m", "And this.", stdin="TypeError at https://ci:c7Hj2Kd9Lq4Z@host\n")
        sculpt("run", "-", stdin="code-repair")
        sculpt("resume", "last", "-m", "-", stdin="More.")
        assert sculpt("run", "-", stdin="\n").code == 2
    assert [said(request)[-1] for request in server.requests] == [
        "Fix this.\n\n<stdin>\nKeyError\n</stdin>",
        "And this.\n\n<stdin>\nTypeError at https://ci:[redacted]@host\n</stdin>",
        "code-repair",
        "More.",
    ]


def test_where_a_person_reviews_the_input_is_their_answers():
    with OpenAIServer(["Done."]) as server:
        configure(server, outer="human")
        ran = sculpt("run", "Fix this.", "--json", stdin="terminate unachievable\n")
    assert ran.json["status"] == "unachievable" and said(server.requests[0]) == ["Fix this."]


def test_a_pipe_that_sends_nothing_does_not_hang_the_run(monkeypatch):
    monkeypatch.setattr("context_sculpting.cli.piped._WAIT_SECONDS", 0.01)
    reading, writing = os.pipe()
    with OpenAIServer(["Done."]) as server, open(reading) as stdin, open(writing, "w"):
        configure(server)
        ran = sculpt("run", "Fix this.", stdin=stdin)
    assert ran.code == 0 and "Nothing came on standard input" in ran.out


def test_a_long_log_with_bad_bytes_does_not_crowd_out_the_prompt():
    Path("ci.log").write_bytes(
        b"".join(b"test %d \xff\0 passed\n" % n for n in range(20_000)) + b"KeyError: 7"
    )
    with OpenAIServer(["Done."]) as server, open("ci.log") as stdin:
        configure(server, window=16_000)
        assert sculpt("run", "Fix this.", stdin=stdin).code == 0
    assert "Fix this." in server.requests[0].text and "KeyError: 7" in server.requests[0].text


def test_a_prompt_with_no_workspace_says_that_there_are_no_files():
    with OpenAIServer(["Done."] * 2) as server:
        configure(server, workspace=None)
        assert "has no files" in sculpt("run", "Fix the test.").out
        assert "has no files" not in sculpt("run", "Fix the test.", "--workspace", "project").out


def test_runs_are_listed_latest_first_and_last_names_the_first():
    assert sculpt("list", "--json").json == [] and sculpt("resume", "last").code == 2
    with OpenAIServer(["Done."] * 3) as server:
        configure(server)
        one, two = (sculpt("run", f"Say {word}.", "--json") for word in ("one", "two"))
        assert sculpt("list", "--json").json == [two.json, one.json]
        sculpt("resume", one.folder, "-m", "Again.")
    assert sculpt("report", "last", "--json").json["path"] == str(one.folder / "report.html")
    assert sculpt("replay", "last", "--json").json["rows"][0]["turns"] == 2
    assert sculpt("rewind", "last", 1, "--json").folder == one.folder
    (two.folder / "summary.json").unlink()
    put(one.folder.parent, {"broken/events.jsonl": "?\n"})
    with held(two.folder):
        warning, first, second = sculpt("list").out.splitlines()
    assert "broken" in warning and one.json["id"] in first and "rewound" in first and "running" in second


@pytest.mark.parametrize("sandbox", ["none", pytest.param("auto", marks=needs_bubblewrap)])
@pytest.mark.parametrize("place", ["project/.venv", "project/venv", "elsewhere"])
@pytest.mark.parametrize("install", ["path", "finder"])
def test_a_copys_check_imports_the_copy_of_an_editable_project(sandbox, place, install, monkeypatch):
    environment, source = Path(place).absolute(), Path("project/src").absolute()
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", environment], check=True)
    monkeypatch.setenv("VIRTUAL_ENV", str(environment))
    finder = f"import os, sys\nsys.path.append(os.path.dirname('{source}/pkg'))"
    by_finder = {"pkg.pth": "import __editable___pkg_finder\n", "__editable___pkg_finder.py": finder}
    put(
        next(environment.glob("lib/*/site-packages")),
        {"pkg.pth": f"{source}\n"} if install == "path" else by_finder,
    )
    put(environment, {"bin/check": f"#!{environment}/bin/python\nimport pkg\nassert pkg.X == 2\n"})
    (environment / "bin/check").chmod(0o755)
    put(source, {"pkg/__init__.py": "X = 1\n"})
    with OpenAIServer([call("write_file", path="src/pkg/__init__.py", content="X = 2\n")]) as server:
        configure(server, sandbox=sandbox)
        ran = sculpt("run", "Set X.", "--copy", "--verify", "check", "--max-turns", 1, "--json")
    assert ran.json["verified"] and ran.json["files_changed"] == ["src/pkg/__init__.py"]


@needs_bubblewrap
def test_git_reads_work_in_the_copy_of_a_worktree():
    put(Path("repo"), {"a": "old\n"})
    for command in ("init", "add .", "commit -m first", "worktree add ../project"):
        git("repo", *command.split())
    with OpenAIServer([*writes("a"), "Done."]) as server:
        configure(server, sandbox="auto")
        assert sculpt("run", "Change a.", "--copy", "--verify", "git diff | grep -x -- -old").code == 0


@needs_bubblewrap
@pytest.mark.parametrize("honest", [True, False])
def test_the_manuals_recipe_for_ci(honest, tmp_path):
    test = "from total import total\n\ndef test_total():\n    assert total([1, 2]) == 3\n"
    put(repo := tmp_path / "repo", {"total.py": "total = len\n", "tests/test_total.py": test})
    put(repo, {"pytest.ini": "[pytest]\npythonpath = .\n"})
    git(tmp_path, "init", "--bare", "origin")
    for command in ("init -b main", "add .", "commit -m first", "remote add origin ../origin"):
        git(repo, *command.split())
    fix = call("write_file", path="total.py", content="total = sum\n" if honest else "total = lambda _: 3\n")
    [recipe] = re.findall(r"## In CI\n.*?```sh\n(.*?)```", MANUAL.read_text(), re.DOTALL)
    with OpenAIServer([fix, "Fixed.", PASS if honest else FAILURE]) as server:
        script = f'sculpt() {{ {" ".join(COMMAND)} "$@"; }}\n{recipe}'
        path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
        env = os.environ | {"OPENAI_BASE_URL": server.url, "PATH": path, "HOME": str(tmp_path)}
        done = subprocess.run(["bash", "-c", script], cwd=repo, env=env, capture_output=True, text=True)
    assert done.returncode == (0 if honest else 1), done.stdout + done.stderr
    assert "assert 2 == 3" in server.requests[0].text
    assert git(repo, "diff", "--name-only", "main", "fix-tests") == b"total.py\n"
    assert bool(git(tmp_path / "origin", "branch", "--list", "fix-tests")) == honest
    [report] = tmp_path.glob("sculpt-runs/*/report.html")
    assert "total.py" in report.read_text()


@needs_bubblewrap
@pytest.mark.parametrize(("name", "in_python"), [(".env", False), ("sculpt.yaml", False), (".env", True)])
def test_settings_that_a_command_made_before_a_kill_are_not_trusted(name, in_python, monkeypatch):
    command = f'echo "\'broken" > {name}; touch made; sleep 600'
    with OpenAIServer([call("bash", command=command), "Done."]) as server:
        configure(server, sandbox="auto")
        monkeypatch.chdir("project")
        with subprocess.Popen(
            [*COMMAND, "run", "Go on.", "-c", "../sculpt.yaml"], stdin=subprocess.DEVNULL
        ) as harness:
            try:
                eventually(Path("made").exists)
            finally:
                harness.kill()
        if in_python:
            load_sculptor("../sculpt.yaml")
        ran = sculpt("resume", "last")
    [aside] = Path().glob(f"{name}*")
    assert ran.code == 0 and aside.name != name and (aside.name in ran.out) != in_python
    assert aside.read_text() == "'broken\n"
    Path(name).touch()
    assert sculpt("list").code == 0 and Path(name).exists()
