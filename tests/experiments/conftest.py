import pytest
from experiment_files import works
from openai_server import OpenAIServer


@pytest.fixture
def server():
    with OpenAIServer(works) as mock:
        yield mock
    assert not mock.refused
