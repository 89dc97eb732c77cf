import os
from pathlib import Path

import pytest
from task_folders import make_task, write_files

from context_sculpting.core.errors import SettingsError
from context_sculpting.tasks import load_task
from context_sculpting.tools import sandbox_problem


def test_a_task_loads_from_its_folder_or_its_file(tmp_path):
    folder = make_task(tmp_path / "我的 task", more="setup: touch ready\ntimeout: 2m")
    task = load_task(str(folder))
    assert (task.name, task.prompt, task.verify_command, task.timeout) == ("我的 task", "Do it.", "true", 120)
    assert load_task(folder / "task.yaml") == task


def test_a_chats_messages_stay_as_written(tmp_path):
    text = "verify: b\nmessages:\n- yes\n- 010\n- 'It is #12.'\n- Fine. # a comment\n- |\n  Two\n  lines"
    task = load_task(write_files(tmp_path, {"task.yaml": text}))
    assert (task.prompt, task.messages) == ("yes", ("yes", "010", "It is #12.", "Fine.", "Two\nlines"))


def test_a_number_sign_warns_in_a_prompt_only_where_yaml_cuts_it(tmp_path, caplog):
    chat = load_task(write_files(tmp_path, {"task.yaml": "verify: b\nmessages: [order, 'Yes, order #12']"}))
    task = load_task(write_files(tmp_path, {"task.yaml": "verify: b\nprompt: 'Fix bug #12.'"}))
    assert (chat.messages[1], task.prompt, caplog.text) == ("Yes, order #12", "Fix bug #12.", "")
    load_task(write_files(tmp_path, {"task.yaml": "verify: b\nprompt: Fix bug #12."}))
    assert "line 2: prompt: YAML reads #12 as the start of a comment" in caplog.text


def test_a_bare_name_is_the_shipped_task_and_a_path_is_the_users(tmp_path, monkeypatch, caplog):
    monkeypatch.chdir(tmp_path)
    make_task(tmp_path / "dead-end")
    assert load_task("./dead-end").prompt == load_task(Path("dead-end")).prompt == "Do it."
    assert load_task("Dead_End") == load_task("dead-end")
    assert "ledgers" in load_task("dead-end").prompt
    assert "write ./dead-end" in caplog.text


@pytest.mark.parametrize(
    ("name", "fix"),
    [
        ("code-repiar", "Did you mean 'code-repair'"),
        ("x" * 5000, "Choose from: .*code-repair, corpus-synthesis"),
    ],
    ids=["typo", "long"],
)
def test_an_unknown_name_gets_a_suggestion(name, fix):
    with pytest.raises(SettingsError, match=fix):
        load_task(name)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({}, "a folder that has a task.yaml"),
        ({"task.yml": ""}, "rename this file to task.yaml"),
        ({"task.yaml": "prompt: a"}, "verify: this key is required"),
        ({"task.yaml": "prompt: ' '\nverify: b"}, "line 1: prompt: must not be empty"),
        ({"task.yaml": "prompt: a\nverify: b\nsandbox: none"}, "line 3: sandbox: unknown key"),
        ({"task.yaml": "verify: b"}, "prompt: this key is required. Add it, or `messages` for a chat"),
        ({"task.yaml": "verify: b\nprompt:\n- a"}, "line 2: prompt: .* rename it to `messages`"),
        ({"task.yaml": "verify: b\nprompt: a\nmessages: [a]"}, "line 2: prompt: a chat has no prompt"),
        ({"task.yaml": "verify: b\nmessages: []"}, "line 2: messages: must not be empty"),
        ({"task.yaml": "verify: b\nmessages: a"}, "line 2: messages: expected a list"),
        ({"task.yaml": "verify: b\nmessages:\n- a\n-"}, r"line 4: messages\[1\]: .* an empty value"),
        ({"task.yaml": "verify: b\nmessages:\n- Note: a"}, "line 3: .* Put it in quotes"),
        ({"task.yaml": "verify: b\nmessages:\n- {role: user, content: a}"}, "line 3: .* with no role"),
        ({"task.yaml": "verify: b\nmessages:\n- It is #W12."}, "line 3: .* #W12 as the start of a comment"),
        ({"task.yaml": "verify: b\nmessages:\n- It is\n  order #12."}, "#12 as the start of a comment"),
        ({"task.yaml": "verify: b\nmessages: [Hi, It is #12\n]"}, "#12 as the start of a comment"),
        ({"task.yaml": "verify: b\nmessages: [a]", "workspace/transcript.json": ""}, "Rename this file"),
        ({"task.yaml": "prompt: a\nverify: b", "files/a": ""}, "has files/ but no workspace/"),
        (
            {"task.yaml": "prompt: a\nverify: node v.mjs", "v.mjs": ""},
            "line 2: .* Move that file into verify/",
        ),
        ({"task.yaml": "prompt: a\nverify: b\nsetup: sh s.sh", "s.sh": ""}, "line 3: .* into workspace/"),
        ({"task.yaml": "prompt: a\nverify: sh verify/v.sh", "verify/v.sh": ""}, "line 2: .* Write v.sh"),
    ],
)
def test_a_mistake_in_the_folder_is_named_before_any_run(tmp_path, files, message):
    with pytest.raises(SettingsError, match=message):
        load_task(write_files(tmp_path, files))


def test_each_workspace_is_a_fresh_copy_that_is_then_set_up(tmp_path):
    files = {"workspace/a/run.sh": "echo made > b", "workspace/__pycache__/x.pyc": "", "verify/secret": ""}
    folder = make_task(tmp_path / "task", more="setup: ./start", files=files)
    (folder / "workspace/a/run.sh").chmod(0o555)
    (folder / "workspace/start").symlink_to(folder / "workspace/a/run.sh")
    copy = tmp_path / "runs/copy"
    load_task(folder).prepare(copy, "none")
    assert sorted(os.listdir(copy)) == ["a", "b", "start"]
    assert (copy / "start").resolve() == copy / "a/run.sh"
    assert (copy / "start").stat().st_mode & 0o777 == 0o755
    assert not (folder / "workspace/b").exists()


def test_a_folder_in_use_is_never_prepared(tmp_path):
    task = load_task(make_task(tmp_path / "task", files={"workspace/a": "the task's"}))
    mine = write_files(tmp_path / "mine", {"a": "mine"})
    with pytest.raises(SettingsError, match="not an empty folder"):
        task.prepare(mine, "none")
    assert (mine / "a").read_text() == "mine"
    with pytest.raises(SettingsError, match="inside the task's own workspace"):
        task.prepare(task.folder / "workspace/copy", "none")


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ("setup: echo broken; exit 3", r"setup failed. Correct the command.\nbroken\n\[exit 3\]"),
        ("setup: sleep 60\ntimeout: 0.2", r"Raise `timeout`.\n\[timed out after 0.2 s\]"),
    ],
)
def test_a_failed_setup_says_why_and_leaves_no_workspace(tmp_path, more, message):
    with pytest.raises(SettingsError, match=message):
        load_task(make_task(tmp_path / "task", more=more)).prepare(tmp_path / "copy", "none")
    assert not (tmp_path / "copy").exists()


@pytest.mark.parametrize(
    ("link", "target"),
    [
        ("workspace", "../private"),
        ("verify", "../private"),
        ("workspace/deep/notes", "../../../private/notes"),
        ("workspace/answers", "../verify"),
        ("verify/notes", "../../private/notes"),
        ("task.yaml", "../private/notes"),
    ],
)
def test_a_link_cannot_pull_in_what_is_outside(tmp_path, link, target):
    write_files(tmp_path, {"private/notes": "mine"})
    path = make_task(tmp_path / "task") / link
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)
    path.symlink_to(target)
    with pytest.raises(SettingsError, match=f"{link} is a link that leads out"):
        load_task(tmp_path / "task")


@pytest.mark.skipif(sandbox_problem("auto") is not None, reason="needs bubblewrap")
def test_setup_and_verifier_stay_in_the_sandbox(tmp_path):
    private = write_files(tmp_path / "private", {"notes": "mine"})
    script = f"cat {private}/notes; echo changed > {private}/notes; echo ran | tee ran"
    files = {"workspace/setup.sh": script, "verify/check.sh": script}
    task = load_task(make_task(tmp_path / "task", "sh check.sh", "setup: sh setup.sh", files))
    task.prepare(tmp_path / "copy", "auto")
    output = task.verify(tmp_path / "copy", "auto").output
    assert (tmp_path / "copy/ran").exists()
    assert output.endswith("ran")
    assert "mine" not in output
    assert (private / "notes").read_text() == "mine"
