"""Installing and starting the peers. Each has an environment of its own."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

PEERS = Path(__file__).parent / "peers"
ENV = os.environ | {"PYTHONPATH": str(PEERS), "ORT_DISABLE_TELEMETRY": "1", "OMP_NUM_THREADS": "1"}


def python_for(name, cache):
    """The Python of an environment with `peers/requirements-NAME.txt`, made on first use."""
    python, done = cache / name / "bin" / "python", cache / name / "installed"
    if not done.exists():
        subprocess.run([sys.executable, "-m", "venv", cache / name], check=True)
        install = [python, "-m", "pip", "install", "-qr", PEERS / f"requirements-{name}.txt"]
        subprocess.run(install, check=True)
        done.touch()
    return python


def export(folder, cache):
    command = [python_for("fastapi", cache), "-Wignore", PEERS / "export.py"]
    subprocess.run(command, cwd=folder, env=ENV, check=True)


@contextmanager
def running(peer, folder, cache):
    """Yields the peer's address. With no `cache`, it runs in this environment."""
    port = _free_port()
    with (folder / f"{peer}.log").open("wb") as log:
        process = subprocess.Popen(
            _command(peer, port, folder, cache),
            cwd=folder,
            env=ENV,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
    try:
        while not _listens(port):
            if process.poll() is not None:
                raise RuntimeError(Path(log.name).read_text())
            time.sleep(0.1)
        yield f"http://127.0.0.1:{port}"
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def _command(peer, port, folder, cache):
    if peer == "mlserver":
        ports = {"http_port": port, "grpc_port": _free_port(), "metrics_port": _free_port()}
        server = {"host": "127.0.0.1", "debug": False, "parallel_workers": 0} | ports
        model = {
            "name": "small",
            "implementation": "mlserver_sklearn.SKLearnModel",
            "parameters": {"uri": "small.joblib"},
        }
        (folder / "settings.json").write_text(json.dumps(server))
        (folder / "model-settings.json").write_text(json.dumps(model))
        return [python_for("mlserver", cache).with_name("mlserver"), "start", "."]
    python = python_for("fastapi", cache) if cache else sys.executable
    if peer == "mosec_onnx":
        options = f"--address 127.0.0.1 --port {port} --log-level error"
        return [python, PEERS / "mosec_onnx.py", *options.split()]
    options = (
        f"--host 127.0.0.1 --port {port} --no-access-log --no-proxy-headers --no-server-header"
    )
    return [python, "-m", "uvicorn", f"{peer}:app", *options.split()]


def _free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
