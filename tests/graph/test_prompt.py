"""A run with a workspace starts informed."""

import re

import pytest
from scripted import Scripted, call, filler, run, sculptor
from workspaces import put


def system_prompt(window=128_000, **options):
    inner = Scripted(window=window)
    run(sculptor(inner, **options))
    return "".join(message.text for message in inner.requests[0] if message.type == "system")


def test_the_default_prompt_holds_the_workspaces_instructions(tmp_path):
    assert "AGENTS.md" not in system_prompt(workspace=tmp_path)
    (tmp_path / "AGENTS.md").write_text("Indent with tabs.")
    prompt = system_prompt(workspace=tmp_path)
    assert "Check your work" in prompt and "no network" in prompt and prompt.endswith("Indent with tabs.")
    assert "sandbox" not in system_prompt(workspace=tmp_path, sandbox="none")


@pytest.mark.parametrize("own", ["Be brief.", ""])
def test_the_users_prompt_takes_its_place(tmp_path, own):
    (tmp_path / "AGENTS.md").write_text("Indent with tabs.")
    assert system_prompt(workspace=tmp_path, system_prompt=own) == own


def test_there_is_none_without_a_workspace():
    assert not system_prompt()


def test_long_instructions_leave_room_to_work(tmp_path):
    (tmp_path / "AGENTS.md").write_text(filler("rule", 20_000))
    assert "read the file for the rest" in system_prompt(window=8_000, workspace=tmp_path)


def test_a_link_to_a_file_outside_is_not_followed(tmp_path):
    (tmp_path / "private.md").write_text("Not for the model.")
    (folder := tmp_path / "project").mkdir()
    (folder / "AGENTS.md").symlink_to(tmp_path / "private.md")
    assert "Not for the model." not in system_prompt(workspace=folder)


def test_the_agent_is_told_that_git_is_read_only_where_it_is(tmp_path):
    assert ".git is read-only" in system_prompt(workspace=tmp_path)
    assert ".git" not in system_prompt(workspace=tmp_path, sandbox="none")


def test_the_agent_is_told_when_a_command_may_ask_for_the_network(tmp_path):
    inner = Scripted()
    run(
        sculptor(
            inner,
            outer=Scripted(),
            workspace=tmp_path,
            sandbox={"network": "review"},
            review={"answers": False},
        )
    )
    assert "unless the call asks" in inner.requests[0][0].text


def test_claude_md_is_read_where_there_is_no_agents_md(tmp_path):
    put(tmp_path, {"CLAUDE.md": "Use spaces."})
    assert "Use spaces." in system_prompt(workspace=tmp_path)
    put(tmp_path, {"AGENTS.md": "Use tabs."})
    assert "Use tabs." in (prompt := system_prompt(workspace=tmp_path)) and "Use spaces." not in prompt


def test_skills_are_listed_by_name_and_description_without_their_text(tmp_path):
    skills = {
        ".claude/skills/a": "name: release\ndescription: >\n  Cut a\n  release.",
        ".agents/skills/migrate": "description: Use when: the schema changes.",
        ".agents/skills/b": "name: deploy\ndisable-model-invocation: true",
        "skills/odd": "- not a mapping",
    }
    put(
        tmp_path,
        {
            f"{path}/SKILL.md": f"---\n{head}\n---\nBODY".replace("\n", "\r\n")
            for path, head in skills.items()
        },
    )
    prompt = system_prompt(workspace=tmp_path)
    assert "- release (.claude/skills/a/SKILL.md): Cut a release." in prompt
    assert "- migrate (.agents/skills/migrate/SKILL.md): Use when: the schema changes." in prompt
    assert "BODY" not in prompt and "deploy" not in prompt


@pytest.mark.parametrize(
    ("tool", "args"),
    [("read_file", {"path": "./api/v1/a.py"}), ("bash", {"command": "cd api/v1 && cat a.py ../../../x"})],
)
def test_a_subfolders_instructions_come_once_the_agent_works_there(tmp_path, tool, args):
    rules = {"api/AGENTS.md": "API RULE", "api/v1/CLAUDE.md": "V1 RULE", "web/AGENTS.md": "WEB RULE"}
    put(tmp_path, {"AGENTS.md": "OUTSIDE RULE"})
    put(folder := tmp_path / "project", rules | {"api/v1/a.py": "", "node_modules/x/AGENTS.md": "ALIEN RULE"})
    others = call("bash", command="ls node_modules/x .. " + "x" * 5_000)
    inner = Scripted(others, call(tool, **args), call(tool, **args))
    run(sculptor(inner, workspace=folder, sandbox="none"))
    told = [re.findall(r"[A-Z1]+ RULE", str([m.text for m in request])) for request in inner.requests]
    assert told == [[], [], ["API RULE", "V1 RULE"], ["API RULE", "V1 RULE"]]


def test_with_the_users_own_prompt_no_subfolders_instructions_are_added(tmp_path):
    put(tmp_path, {"api/AGENTS.md": "API RULE", "api/a.py": ""})
    inner = Scripted(call("read_file", path="api/a.py"))
    run(sculptor(inner, workspace=tmp_path, system_prompt="Be brief."))
    assert "RULE" not in str(inner.requests[-1])
