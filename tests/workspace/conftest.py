import pytest
from workspaces import workspace_in

from context_sculpting.checkpoints import Snapshots


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "my 项目").mkdir()
    return tmp_path / "my 项目"


@pytest.fixture
def workspace(folder):
    return workspace_in(folder)


@pytest.fixture
def snapshots(folder, tmp_path):
    return Snapshots(folder, tmp_path / "store", max_file_bytes=1_000_000)
