"""A real model behind a real llama-server, fetched on first use and kept in $CALLSIEVE_CACHE (.cache by default)."""

import os
import shutil
import socket
import subprocess
import sys
import time
import urllib.request
from pathlib import Path

import pytest

MODEL_ID = "ibm-granite/granite-4.0-350m"
CACHE = Path(os.environ.get("CALLSIEVE_CACHE") or Path(__file__).parents[2] / ".cache")
START_SECONDS = 180


@pytest.fixture(scope="session")
def model_folder():
    """The model as Hugging Face publishes it: weights, tokenizer and chat template."""
    from huggingface_hub import snapshot_download

    folder = CACHE / MODEL_ID.split("/")[1]
    complete = folder / ".complete"
    if not complete.exists():
        snapshot_download(MODEL_ID, local_dir=folder)
        complete.touch()
    return folder


@pytest.fixture(scope="session")
def model_gguf(model_folder):
    path = CACHE / f"{model_folder.name}.gguf"
    if not path.exists():
        partial = CACHE / f"{os.getpid()}.partial"
        subprocess.run([sys.executable, Path(__file__).with_name("granite_gguf.py"), model_folder, partial], check=True)
        partial.rename(path)
    return path


@pytest.fixture(scope="session")
def llama_program():
    if on_path := shutil.which("llama-server"):
        return on_path
    prefix = CACHE / "llama.cpp"
    program = prefix / "bin" / "llama-server"
    if not program.exists():
        if not shutil.which("micromamba"):
            pytest.fail("the heavy tests need llama-server on PATH, or micromamba to install it")
        subprocess.run(
            ["micromamba", "create", "-y", "-p", prefix, "-c", "conda-forge", "llama.cpp=*=cpu*"], check=True
        )
    return program


@pytest.fixture(scope="session")
def llama_server(llama_program, model_gguf, tmp_path_factory):
    """The root URL, without /v1, of a llama-server that runs the model on one thread."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    url = f"http://127.0.0.1:{port}"
    log = tmp_path_factory.mktemp("llama") / "server.log"
    options = f"--host 127.0.0.1 --port {port} --ctx-size 2048 --parallel 1 --threads 1 --jinja".split()
    with log.open("wb") as output:
        server = subprocess.Popen([llama_program, "--model", model_gguf, *options], stdout=output, stderr=output)
    try:
        deadline = time.monotonic() + START_SECONDS
        while not is_healthy(url):
            if server.poll() is not None or time.monotonic() > deadline:
                pytest.fail(f"llama-server did not start:\n{log.read_text(errors='replace')[-3000:]}")
            time.sleep(0.2)
        yield url
    finally:
        server.kill()
        server.wait()


def is_healthy(url):
    try:
        with urllib.request.urlopen(f"{url}/health", timeout=5):
            return True
    except OSError:
        return False
