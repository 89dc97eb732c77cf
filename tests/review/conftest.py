import pytest
from databases import database, postgres  # noqa: F401
from desk import Desk
from model_calls import record_waits


@pytest.fixture
def desk(request):
    return Desk(*request.param.split())


@pytest.fixture(autouse=True)
def no_waiting(monkeypatch):
    record_waits(monkeypatch)
