import os

import pytest
from model_calls import record_waits


@pytest.fixture(autouse=True)
def waits(monkeypatch):
    return record_waits(monkeypatch)


@pytest.fixture(autouse=True)
def no_cloud_account(monkeypatch):
    """boto would else look for credentials in the user's files and at the cloud's metadata address."""
    for name in [name for name in os.environ if name.startswith(("AWS_", "OPENROUTER_", "DEEPSEEK_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("AWS_ENDPOINT_URL", "http://127.0.0.1:9")
    monkeypatch.setenv("AWS_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", os.devnull)
