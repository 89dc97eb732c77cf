"""A run with a workspace starts informed."""

import pytest
from scripted import Scripted, filler, run, sculptor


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
