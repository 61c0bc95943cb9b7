import json
import socket
import subprocess
import sys

import pytest

from service.errors import Unavailable
from service.training.cluster import workers as workers_module
from tests.support.calls import ok, post


def softmax(*arguments, before=""):
    program = f"{before}\nfrom service.cli import app; app()"
    command = [sys.executable, "-c", program, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=120)


def test_a_running_server_serves_what_a_cluster_trained(workers, customers, write, server, name):
    done = softmax(
        *("train", write(customers.drop("shop")), "--target", "plan", "--l2", 1, "--model", name),
        *("--scheduler", workers.client.scheduler.address, "--models-dir", server.models_dir),
        "--json",
    )
    assert (done.returncode, done.stderr) == (0, "")
    assert json.loads(done.stdout) == ok(server.client.get(f"/models/{name}/versions/1"))
    row = {"age": 90, "region": "east", "joined": "2022-02-01", "taste": [0] * 4, "visits": 1}
    assert ok(post(server.client, "/predict", {"rows": [row]}, model=name))["predictions"] == [
        "basic"
    ]


def test_without_dask_the_command_names_the_extra(tmp_path):
    done = softmax(
        *("train", tmp_path, "--scheduler", "tcp://127.0.0.1:1"),
        before="import sys; sys.modules['distributed'] = None",
    )
    assert done.returncode == 2
    assert "softmax-service[dask]" in done.stderr


def test_a_scheduler_that_does_not_answer_is_named(monkeypatch):
    monkeypatch.setattr(workers_module, "_CONNECT_SECONDS", 0.3)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        with pytest.raises(Unavailable, match=address), workers_module.connect(address):
            pass
