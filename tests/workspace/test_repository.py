"""Commands can read the git repository that a workspace is part of, and no other."""

import pytest
from workspaces import contents, git, needs_bubblewrap, put

from context_sculpting.tools import run_command

pytestmark = needs_bubblewrap
READS = "git status --short . && git diff --name-only --relative && git log --format=%s && git status --short"


@pytest.fixture
def repo(tmp_path):
    put(repo := tmp_path / "repo", {"pkg/a.py": "1\n", "other/b.py": "2\n", ".gitignore": "*.log\n"})
    for command in ("init", "add .", "commit -m first", "worktree add ../tree"):
        git(repo, *command.split())
    return repo


@pytest.mark.parametrize("place", ["repo", "tree", "repo/pkg", "tree/pkg"])
def test_git_shows_the_workspaces_changes_and_no_others(repo, tmp_path, place):
    folder, name = tmp_path / place, "a.py" if place.endswith("pkg") else "pkg/a.py"
    put(folder, {name: "3\n", "run.log": "ignored"})
    done = run_command(READS, folder, "auto", 60)
    assert done.output == f" M {name}\n{name}\nfirst\n M {name}\n"
    before = contents(tmp_path)
    assert run_command("git add . || git branch new || git tag new", folder, "auto", 60).exit_code
    assert contents(tmp_path) == before


def test_a_subfolder_follows_the_index_and_does_not_see_its_neighbours(repo):
    put(repo, {"other/private.txt": "hush", "pkg/new.py": ""})
    assert run_command("git status --short", repo / "pkg", "auto", 60).output == "?? new.py\n"
    git(repo, "add", "pkg")
    assert run_command("git status --short", repo / "pkg", "auto", 60).output == "A  new.py\n"
    assert "hush" not in run_command("cat ../other/private.txt", repo / "pkg", "auto", 60).output


def test_git_works_in_a_submodule(repo, tmp_path):
    git(tmp_path, "init", "outer")
    git(tmp_path / "outer", "-c", "protocol.file.allow=always", "submodule", "add", str(repo), "lib")
    assert run_command(READS, tmp_path / "outer/lib", "auto", 60).output == "first\n"


@pytest.mark.parametrize("pointer", [None, "repo/.git", "repo/.git/worktrees/tree"])
@pytest.mark.parametrize("place", ["elsewhere", "repo/untracked"])
def test_a_repository_that_the_workspace_is_no_part_of_stays_hidden(repo, tmp_path, place, pointer):
    put(folder := tmp_path / place, {".git": f"gitdir: {tmp_path / pointer}\n"} if pointer else {"a": ""})
    assert run_command(f"git log || cat {repo}/.git/HEAD", folder, "auto", 60).exit_code
