import json
import os
import pty
import signal
import socket

import numpy as np
import pytest

from tests.support.calls import BASE, PENGUINS, npz, ok, post, train
from tests.support.server import ROOT

FILE = ROOT / "examples" / "penguins.csv"


def words(result):
    return [line.split() for line in result.stdout.splitlines()]


def test_help_loads_nothing_heavy(spawn):
    output, imports = spawn("--help", python=["-X", "importtime"]).communicate()
    assert b"rollback" in output
    loaded = {line.rpartition("|")[2].strip() for line in imports.decode().splitlines()}
    assert "typer" in loaded
    assert loaded.isdisjoint({"numpy", "polars", "pydantic", "fastapi", "httpx"})


def test_train_sums_up_the_stored_report(softmax, client, name):
    result = softmax(
        "train", FILE, "-t", "species", "-m", name, "--ignore", "sex", "--type", "year:category"
    )
    report = ok(client.get(f"/models/{name}/versions/1"))
    assert result.stdout.startswith(f"{name} version 1 is live.\n344 rows, 3 classes")
    assert f"accuracy {report['metrics']['accuracy']:.1%}" in result.stdout
    starts = [line[:2] for line in words(result)]
    assert all(
        pair in starts for pair in (["sex", "ignored"], ["year", "category"], ["Gentoo", "124"])
    )
    assert json.loads(softmax("models", name, 1, "--json").stdout) == report


def test_a_version_that_is_held_back_has_its_own_exit_code(softmax, name):
    command = "train", "-", "-t", "species", "-m", name, "--l2"
    softmax(*command, 1, input=PENGUINS)
    worse = softmax(
        *command, 1e4, "--promote", "if_better", "--validation", FILE, input=PENGUINS, exit=4
    )
    assert "version 2 is stored, but not live" in worse.stdout
    asked = softmax(*command, 1, "--promote", "false", "--json", input=PENGUINS)
    assert json.loads(asked.stdout)["live"] is False


def test_models_promote_and_rollback(softmax, client, name):
    train(client, name, l2=1)
    train(client, name, l2=2, promote=False)
    assert [name, "1", "2"] in words(softmax("models"))
    assert softmax("promote", name, 2).stdout == f"{name} version 2 is live.\n"
    assert [line[0] for line in words(softmax("models", name)) if "live" in line] == ["2"]
    for command in ("rollback", name), ("promote", name, 1), ("train", FILE, "-m", name):
        assert "expect_live=1" in softmax(*command, "--expect-live", 1, exit=1).stderr
    assert json.loads(softmax("rollback", name, "--json").stdout)["live_version"] == 1


def test_evaluate_gives_the_servers_metrics(softmax, client, penguins):
    expected = ok(post(client, "/evaluate", PENGUINS, model=penguins))
    assert json.loads(softmax("evaluate", FILE, "-m", penguins, "--json").stdout) == expected
    line = f"On 344 rows: accuracy {expected['metrics']['accuracy']:.1%}"
    assert line in softmax("evaluate", FILE, "-m", penguins).stdout


@pytest.mark.parametrize("option", ["target=specis", "l3=1", "l2=-1"])
def test_a_refusal_is_the_servers_sentence(softmax, client, name, option):
    sentence = client.post(f"/train?{option}", content=PENGUINS).json()["error"]
    result = softmax("train", FILE, "-m", name, "--set", option, exit=1)
    assert (result.stdout, result.stderr) == ("", f"Error: {sentence}\n")


def test_wrong_usage_and_an_absent_server_have_their_own_exit_codes(softmax, server, tmp_path):
    softmax("train", tmp_path / "absent.csv", exit=2)
    softmax("train", FILE, "--set", "l2", exit=2)
    softmax("train", FILE, "--encoding", "klingon", exit=2)
    assert (
        "not as softmax-service" in softmax("models", "--url", f"{server.url}/docs?", exit=3).stderr
    )
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        result = softmax("models", "--url", f"127.0.0.1:{unused.getsockname()[1]}", exit=3)
    assert "softmax serve" in result.stderr


def test_the_key_for_predictions_is_enough_to_predict(softmax, start_server, environment):
    environment["SOFTMAX_URL"] = start_server(api_key="all", predict_key="some").url
    assert "SOFTMAX_API_KEY" in softmax("models", exit=1).stderr
    softmax("train", FILE, "-t", "species", "--key", "all")
    environment["SOFTMAX_PREDICT_KEY"] = "some"
    assert len(words(softmax("predict", FILE, "--chunk-bytes", 5000))) == 345


def test_a_label_cannot_drive_the_terminal(softmax, name):
    body = BASE | {"y": ["\x1b[2J", "[red]b"] * 3}
    output = softmax("train", "-", "-m", name, input=json.dumps(body)).stdout
    assert "\\x1b[2J" in output
    assert "[red]b" in output


def test_a_terminal_shows_progress_and_ctrl_c_cancels_the_job(spawn, client, name, tmp_path):
    random = np.random.default_rng(0)
    (file := tmp_path / "noise.npz").write_bytes(
        npz(X=random.normal(size=(300, 5)), y=random.integers(3, size=300))
    )
    endless = "solver=sgd batch_size=1 tol=1e-300 l2=1 validate=false max_iter=1000000000"
    screen, terminal = pty.openpty()
    with spawn(
        "train", file, "-m", name, *(f"--set={s}" for s in endless.split()), stderr=terminal
    ) as process:
        os.close(terminal)
        shown = b""
        while b"Fitting: iteration" not in shown:
            shown += os.read(screen, 4096)
        process.send_signal(signal.SIGINT)
    os.close(screen)
    assert process.returncode == 130
    jobs = ok(client.get("/jobs"))["jobs"]
    assert [job["state"] for job in jobs if job["model"] == name] == ["cancelled"]
