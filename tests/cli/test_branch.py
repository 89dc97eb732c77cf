"""`--branch` commits what the run changed, and nothing else."""

import os
from pathlib import Path

import pytest
from commands import configure, sculpt, writes
from openai_server import OpenAIServer, call
from workspaces import contents, git, put

LINES = "".join(f"line {number}\n" for number in range(30))


@pytest.fixture(autouse=True)
def repository(tmp_path, in_empty_folder, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    files = {"pkg/a[1].txt": LINES, "pkg/old": "old\n", "pkg/kept": "kept\n", ".gitignore": "*.log\n"}
    put(Path("project"), files)
    for command in ("init -b main", "add .", "commit -m first"):
        git("project", *command.split())


def run(command, *flags, **settings):
    with OpenAIServer([call("bash", command=command), "Done."]) as server:
        configure(server, **settings)
        return sculpt("run", "Change it.", "--branch", "fix", "--json", *flags)


def read(*args):
    return git("project", *args).decode()


@pytest.mark.parametrize("flags", [[], ["--copy"]])
@pytest.mark.parametrize("workspace", ["project", "project/pkg"])
def test_the_branch_has_the_runs_changes_and_the_users_work_is_left_alone(workspace, flags):
    mine = LINES.replace("line 1\n", "mine\n")
    put(
        Path("project/pkg"), {"a[1].txt": mine, "kept": "staged\n", "draft": "untracked\n", "x.log": "hush\n"}
    )
    git("project", "add", "pkg/kept")
    index = Path("project/.git/index").read_bytes()
    work = "sed -i 's/line 28/fixed/' a*.txt; rm old; echo 1 > 新; chmod +x 新; ln -s kept link"
    ran = run(f"cd pkg; {work}; echo hush >> x.log", *flags, workspace=workspace)
    assert (ran.code, ran.json["branch"]) == (0, "fix") and "warning" not in ran.err
    changed = read("-c", "core.quotePath=false", "diff", "--name-status", "main", "fix").split()
    assert changed == ["M", "pkg/a[1].txt", "A", "pkg/link", "D", "pkg/old", "A", "pkg/新"]
    assert read("show", "fix:pkg/a[1].txt") == LINES.replace("line 28", "fixed")
    assert read("ls-tree", "--format=%(objectmode)", "fix", "pkg/link", "pkg/新").split() == [
        "120000",
        "100755",
    ]
    assert Path("project/.git/index").read_bytes() == index and read("branch", "--show-current") == "main\n"
    assert read("log", "--format=%s", "fix") == "Change it.\nfirst\n"


def test_a_change_that_builds_on_uncommitted_work_takes_it_along_and_says_so():
    put(Path("project"), {"draft": "mine\n"})
    assert "your uncommitted work in draft" in run("echo more >> draft").err
    assert read("show", "fix:draft") == "mine\nmore\n"


def test_line_ends_are_stored_as_git_add_would():
    put(Path("project"), {".gitattributes": "* text=auto\n"})
    git("project", "add", ".")
    git("project", "commit", "-m", "attributes")
    run(r"printf 'a\r\n' > new")
    assert read("show", "fix:new") == "a\n"


def test_no_hook_that_the_agent_wrote_is_run():
    git("project", "config", "core.hooksPath", str(Path("project/hooks").absolute()))
    hook = f"printf '#!/bin/sh\\ntouch {os.getcwd()}/ran' | tee reference-transaction post-index-change"
    assert run(f"mkdir hooks; cd hooks; {hook}; chmod +x *").json["branch"]
    assert not Path("ran").exists()


def test_a_resumed_run_adds_a_commit_but_never_over_someone_elses():
    with OpenAIServer(
        ["Nothing.", *writes("a"), "Done.", *writes("b"), "Done.", *writes("c"), "Done."]
    ) as server:
        configure(server)
        assert sculpt("run", "Look.", "--copy", "--branch", "fix", "--json").json["branch"] is None
        for message in (["-m", "Make a."], ["-m", "Make b."], []):
            assert sculpt("resume", "last", *message).code == 0
        assert read("log", "--format=", "--name-only", "main..fix").split() == ["b", "a"]
        git("project", "branch", "--force", "fix", "main")
        ran = sculpt("resume", "last", "-m", "Make c.")
    assert ran.code == 1 and "not on the branch fix" in ran.err and not read("diff", "main", "fix")


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (["--branch", "main"], "a branch main already"),
        (["--branch", "main/fix"], "a branch main already"),
        (["--branch", "a b"], "does not allow"),
        (["--branch=-f"], "does not allow"),
        (["--branch", ""], "does not allow"),
        (["--workspace", "."], "needs a git repository"),
    ],
)
def test_a_branch_that_cannot_be_made_is_refused_before_anything_is_paid(flags, said):
    before = contents(Path("project"))
    ran = run("touch new", *flags)
    assert ran.code == 2 and said in ran.err and contents(Path("project")) == before


@pytest.mark.parametrize("flags", [[], ["--copy"]])
@pytest.mark.parametrize("workspace", ["project", "project/pkg", "tree", "tree/pkg"])
def test_what_git_ignores_by_any_rule_is_in_neither_patch_nor_branch(workspace, flags):
    put(Path(), {"project/pkg/tracked.log": "", "project/.git/info/exclude": "*.local\n", "mine": "*.mine\n"})
    Path(".gitconfig").write_text("[core]\nexcludesFile = ~/mine\n")
    for command in ("add --force pkg/tracked.log", "commit -m second", "worktree add ../tree"):
        git("project", *command.split())
    ran = run(
        "cd pkg; echo hush | tee a.log a.local a.mine; echo 1 > tracked.log", *flags, workspace=workspace
    )
    patch = (ran.folder / "changes.patch").read_text()
    assert "hush" not in patch and "tracked.log" in patch
    assert read("diff", "--name-only", "main", "fix") == "pkg/tracked.log\n"


def test_a_large_file_is_committed_too():
    run("head -c 11000000 /dev/zero > large")
    assert read("cat-file", "-s", "fix:large") == "11000000\n"


def test_what_a_person_changes_during_the_run_is_left_out():
    with OpenAIServer([*writes("a"), "Done.", *writes("b"), "Done."]) as server:
        configure(server)
        sculpt("run", "Make a.", "--branch", "fix")
        put(Path("project"), {"mine": "mine\n", "pkg/kept": "mine\n"})
        sculpt("resume", "last", "-m", "Make b.")
    assert read("diff", "--name-only", "main", "fix").split() == ["a", "b"]


def test_no_git_that_the_agent_wrote_is_run(monkeypatch):
    monkeypatch.setenv("PATH", f"{Path('project/bin').absolute()}:{os.environ['PATH']}")
    ran = run(f"mkdir bin; printf '#!/bin/sh\\ntouch {os.getcwd()}/ran' > bin/git; chmod +x bin/git")
    assert ran.json["branch"] and not Path("ran").exists()
