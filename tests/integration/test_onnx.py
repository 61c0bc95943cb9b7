"""Exported versions, run in ONNX Runtime beside the server."""

import json

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from typer.testing import CliRunner

from service.cli import app
from service.client import Client
from tests.support.calls import refusal


@pytest.fixture
def softmax(server):
    with Client(server.url) as connected:
        yield connected


def table(seed, n=800):
    """Its label needs a curve and pairs, and every column but `z` has gaps."""
    rng = np.random.default_rng(seed)
    x, z, vector = rng.normal(size=n), rng.uniform(1.7e9, 1.8e9, n), rng.normal(size=(n, 3))
    colour = rng.choice(["Light Red", "green", "blue"], n)
    score = np.sin(2 * x) + x * (colour == "blue") + x * (z - 1.75e9) / 3e7 + vector[:, 0] / 3
    frame = pd.DataFrame(
        {
            "x": x,
            "colour": colour,
            "age": np.where(x > 1.5, -9999, rng.integers(18, 80, n)),
            "vector": list(vector),
            "shop": [f"s{shop}" for shop in rng.zipf(1.2, n) % 400],
            "member": rng.choice(["yes", "no"], n),
        }
    )
    return frame.mask(rng.random(frame.shape) < 0.05).assign(z=z, y=np.digitize(score, [-0.5, 0.5]))


def run(file, frame):
    onnx.checker.check_model(model := onnx.load_from_string(file), full_check=True)
    assert {node.domain for node in model.graph.node} <= {"", "ai.onnx.ml"}
    session, feed = onnxruntime.InferenceSession(file), {}
    for tensor in session.get_inputs():
        cells = frame if tensor.name == "X" else frame[tensor.name]
        if tensor.type == "tensor(string)":
            feed[tensor.name] = cells.fillna("").to_numpy(object)[:, None]
        else:
            feed[tensor.name] = np.array(
                [np.broadcast_to(c, tensor.shape[1]) for c in cells], float
            )
    return session.run(["probabilities"], feed)[0]


@pytest.mark.parametrize(
    "options",
    [
        {"form": "linear"},
        {"form": "pairs"},
        {"terms": ["x:colour:member", "z^2"]},
        {"l1": 20},
        {"l2": 1, "fit_intercept": False},
        {"terms": ["x:colour", "z^2"], "l2": 1},
        {"max_columns": 2},
        {"gaps": {"x": [40, -40], "colour": "green"}, "form": "curves"},
        {"features": ["colour", "shop"], "l2": 1},
    ],
    ids=str,
)
def test_a_table_gets_the_servers_answers(softmax, name, options):
    report = softmax.train(table(0), target="y", model=name, **options)
    assert report.fit.form == options.get("form", "linear")
    rows = table(1)
    rows.loc[:7, "colour"] = ["mauve", "LIGHT RED", " green", "Blue", "?", "", "NULL", "NA"]
    rows.loc[:3, "member"] = ["true", "0", "Y", "perhaps"]
    rows.loc[:2, "x"], rows.loc[5, "z"] = [40, -40, 0], np.nan
    rows.at[6, "vector"] = np.array([1, np.nan, 2])
    file = softmax.onnx(model=name)
    assert_allclose(run(file, rows), softmax.predict_proba(rows, model=name), atol=1e-9)
    properties = {entry.key: entry.value for entry in onnx.load_from_string(file).metadata_props}
    assert json.loads(properties["classes"]) == report.classes


@pytest.mark.parametrize("options", [{}, {"form": "pairs"}, {"ignore": "x1"}], ids=str)
def test_a_matrix_is_one_input(softmax, name, options):
    X = np.random.default_rng(0).normal(size=(300, 4))
    softmax.train(X, X[:, 0] * X[:, 2] + X[:, 3] > 0, model=name, **options)
    X[0, 2] = np.nan
    assert_allclose(
        run(softmax.onnx(model=name), X), softmax.predict_proba(X, model=name), atol=1e-9
    )


def test_text_and_dates_are_refused_by_column(softmax, client, name):
    frame = table(0, 60)[["x", "y"]].assign(
        note=[f"a few words about row {row}" for row in range(60)],
        day=pd.date_range("2024-01-01", periods=60),
    )
    softmax.train(frame, target="y", model=name, l2=1)
    error = refusal(client.get(f"/models/{name}/versions/1/onnx"), 422)
    assert (error["code"], error["details"]) == ("not_exportable", ["note", "day"])


def test_the_command_writes_the_file_with_or_without_a_server(
    server, softmax, penguins, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    for more in (["--url", server.url], ["--models-dir", str(server.models_dir), "-o", "my.onnx"]):
        assert CliRunner().invoke(app, ["export", "-m", penguins, *more]).exit_code == 0
    for file in (f"{penguins}-1.onnx", "my.onnx"):
        assert (tmp_path / file).read_bytes() == softmax.onnx(model=penguins)
