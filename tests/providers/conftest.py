import pytest
from model_calls import record_waits


@pytest.fixture(autouse=True)
def waits(monkeypatch):
    return record_waits(monkeypatch)
