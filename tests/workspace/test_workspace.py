from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from pydantic import ValidationError
from workspaces import call, contents, put, tool_of, workspace_in

from context_sculpting.checkpoints import thread_home
from context_sculpting.core.config.values import Options
from context_sculpting.core.errors import SettingsError
from context_sculpting.core.home import sculpt_home
from context_sculpting.core.thread import CALLER, Caller, Thread
from context_sculpting.tools import Sandbox, SandboxOptions, WorkspaceSetting


class Settings(Options):
    workspace: WorkspaceSetting | None = None
    sandbox: Sandbox = "auto"


def thread(**configurable):
    return Thread({}, config={"configurable": configurable})


def test_settings_read_as_people_write_them():
    written = {"workspace": "my work", "sandbox": {"readable": "kit", "wrapper": "docker exec 'my box'"}}
    settings = Settings.model_validate(written, context={"folder": Path("/project")})
    assert settings.workspace.path == Path("/project/my work")
    assert settings.sandbox == SandboxOptions(readable=["/project/kit"], wrapper=["docker", "exec", "my box"])
    assert Settings.model_validate_json(settings.model_dump_json()) == settings
    assert Settings(sandbox=" None ").sandbox == "none"
    assert Settings.model_json_schema()["$defs"].keys() == {"SandboxOptions", "WorkspaceOptions"}


@pytest.mark.parametrize(
    ("written", "place"),
    [
        ({"sandbox": "docker"}, ("sandbox",)),
        ({"sandbox": None}, ("sandbox",)),
        ({"sandbox": {"netwrk": True}}, ("sandbox", "netwrk")),
        ({"workspace": " "}, ("workspace",)),
    ],
)
def test_a_bad_setting_is_one_error_in_its_place(written, place):
    with pytest.raises(ValidationError) as caught:
        Settings.model_validate(written)
    assert [error["loc"] for error in caught.value.errors()] == [place]


def test_nothing_is_touched_until_use(tmp_path):
    workspace = workspace_in(tmp_path / "absent", "auto", per_thread=True)
    assert list(sculpt_home().iterdir()) == []
    with pytest.raises(SettingsError, match="absent is not a folder"):
        workspace.folder(thread())


@pytest.mark.parametrize(
    ("sandbox", "effects"),
    [
        ("auto", "workspace"),
        ("none", None),
        (SandboxOptions(network=True), None),
        (SandboxOptions(wrapper="env"), None),
    ],
)
def test_the_shell_claims_to_stay_in_the_workspace_only_when_sealed(folder, sandbox, effects):
    assert tool_of(workspace_in(folder, sandbox), "bash").metadata.get("effects") == effects


@pytest.mark.parametrize("server", [{"graph_id": "sculptor"}, {"langgraph_auth_user": {"identity": "me"}}])
def test_under_a_server_each_thread_works_in_a_copy(folder, workspace, server):
    put(folder, {"a": "shared", ".env": "hush"})
    before = contents(folder)

    def write(n):
        return call(workspace, "write_file", server | {"thread_id": f"../{n % 3}"}, path=str(n), content="")

    with ThreadPoolExecutor(9) as pool:
        assert {result.status for result in pool.map(write, range(9))} == {"success"}
    copy = workspace.folder(thread(thread_id="../1", **server))
    assert contents(copy).keys() == {"a", "1", "4", "7"}
    assert copy.is_relative_to(thread_home("../1"))
    assert contents(folder) == before
    assert workspace.folder(thread(thread_id="../1")) == folder
    assert workspace_in(folder, per_thread=False).folder(thread(**server)) == folder


def test_server_runs_without_a_thread_do_not_share_a_copy(workspace):
    assert len({workspace.folder(thread(graph_id="sculptor", run_id=run)) for run in "ab"}) == 2


def test_snapshots_go_where_the_caller_or_the_thread_says(workspace, tmp_path):
    assert workspace.snapshots(thread(thread_id="1")).store.is_relative_to(thread_home("1"))
    called = thread(thread_id="1", **{CALLER: Caller(home=tmp_path / "run")})
    assert workspace.snapshots(called).store.is_relative_to(tmp_path / "run")
