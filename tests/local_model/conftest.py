"""Real servers with a real, tiny model. They prove the plumbing: the model is too small to do a task."""

import os
import shutil
import signal
import socket
import subprocess
import time
import urllib.request
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

HERE = Path(__file__).parent
WINDOW = "2048"


def needs(program):
    gguf = os.environ.get("SCULPT_TEST_GGUF", "")
    if not shutil.which(program):
        pytest.skip(f"{program} is not on PATH")
    if not os.path.isfile(gguf):
        pytest.skip("SCULPT_TEST_GGUF names no file; tests/local_model/to_gguf.py makes one")
    return Path(gguf).absolute()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def serving(command, ready_url, log, env=None):
    with log.open("wb") as output:
        process = subprocess.Popen(command, stdout=output, stderr=output, env=env, start_new_session=True)
    try:
        deadline = time.monotonic() + 120
        while not answers(ready_url):
            assert process.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.2)
        yield
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def answers(url):
    with suppress(OSError), urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=5):
        return True
    return False


def setting(address):
    free = {"input": 0, "output": 0}
    return {"model": "openai:smol", "base_url": f"http://{address}/v1", "temperature": 0, "price": free}


@pytest.fixture(scope="module")
def llama(tmp_path_factory):
    """The setting of a model on llama-server."""
    gguf, port = needs("llama-server"), str(free_port())
    command = ["llama-server", "-m", gguf, "--host", "127.0.0.1", "--port", port, "-c", WINDOW, "-np", "1"]
    command += [
        "--threads",
        "1",
        "--jinja",
        "--chat-template-file",
        HERE / "smollm2-tools.jinja",
        "--offline",
    ]
    with serving(command, f"http://127.0.0.1:{port}/health", tmp_path_factory.mktemp("llama") / "log"):
        yield setting(f"127.0.0.1:{port}")


@pytest.fixture(scope="module")
def ollama(tmp_path_factory):
    """The setting of a model on Ollama."""
    gguf, address, home = needs("ollama"), f"127.0.0.1:{free_port()}", tmp_path_factory.mktemp("ollama")
    env = {
        "PATH": os.environ["PATH"],
        "HOME": str(home),
        "OLLAMA_HOST": address,
        "OLLAMA_NO_CLOUD": "1",
        "OLLAMA_CONTEXT_LENGTH": WINDOW,
    }
    (home / "Modelfile").write_text((HERE / "Modelfile").read_text().replace("./smollm2.gguf", str(gguf)))
    with serving(["ollama", "serve"], f"http://{address}/", home / "log", env):
        subprocess.run(["ollama", "create", "smol"], cwd=home, env=env, check=True, capture_output=True)
        yield setting(address)
    shutil.rmtree(home)  # it holds a copy of the model
