"""Each way to work from Python, against the same work as plain HTTP calls, and scikit-learn.

    python -m benchmarks.python [--rows 1 1000 100000] [--rounds 5]

The plain calls use httpx on a kept connection, in the quickest of the formats that take one line
to write: JSON, CSV through pandas, and .npy. Both sides start and end with the same Python objects.
"""

import argparse
import io
import subprocess
import sys
import tempfile
import time
import warnings
from functools import partial

import numpy as np
import onnxruntime
import pandas as pd
from sklearn.linear_model import LogisticRegression

from model_core.estimator import SoftmaxClassifier, SoftmaxWarning
from service.client import Client
from service.offline import load
from tests.support.server import Server

LEVELS = {"plan": 3, "channel": 8, "country": 60}
TRAINING_ROWS = 300, 10_000


def make_matrix(n_rows):
    X = np.random.default_rng(0).normal(size=(n_rows, 64))
    return X, (X[:, :10] + X[:, 10:20]).argmax(axis=1)


def make_table(n_rows):
    """Eight columns of numbers, one with gaps, and three of categories. The label needs pairs."""
    rng = np.random.default_rng(0)
    numbers = rng.normal(size=(n_rows, 8)).round(3)
    frame = pd.DataFrame(numbers).add_prefix("amount")
    for name, n_levels in LEVELS.items():
        frame[name] = [f"{name}-{level}" for level in rng.integers(n_levels, size=n_rows)]
    frame["amount7"] = frame["amount7"].mask(rng.random(n_rows) < 0.05)
    score = numbers[:, 0] * numbers[:, 1] + np.sin(2 * numbers[:, 2]) + (frame["plan"] == "plan-0")
    return frame, np.digitize(score + rng.normal(0, 0.5, n_rows), [-0.5, 0.3, 1])


def saved(save, *arrays, **named):
    save(file := io.BytesIO(), *arrays, **named)
    return file.getvalue()


def plain_predictions(http, model, rows):
    def ask(accept, read, **body):
        reply = http.post(f"/predict_proba?model={model}", headers={"accept": accept}, **body)
        return read(reply.raise_for_status())

    as_json = partial(ask, "application/json", lambda r: np.array(r.json()["probabilities"]))
    as_npy = partial(ask, "application/x-npy", lambda r: np.load(io.BytesIO(r.content)))
    if isinstance(rows, np.ndarray):
        ways = [lambda: as_npy(content=saved(np.save, rows))]
        return ways + [lambda: as_json(json={"X": rows.tolist()})] * (len(rows) == 1)
    return [
        lambda: as_npy(content=rows.to_csv(index=False)),
        lambda: as_npy(content=f'{{"rows": {rows.to_json(orient="records")}}}'),
    ]


def plain_training(http, model, rows, y):
    if isinstance(rows, np.ndarray):
        body, options = saved(np.savez, X=rows, y=y), {}
    else:
        body, options = rows.assign(y=y).to_csv(index=False), {"target": "y"}
    http.post("/train", content=body, params={"model": model, **options}).raise_for_status()


def in_onnx_runtime(session, rows):
    if isinstance(rows, np.ndarray):
        return session.run(None, {"X": rows})[0]
    return session.run(None, {name: rows[name].to_numpy()[:, None] for name in rows})[0]


def seconds(calls, rounds):
    """Each call's best time. They take turns, so that they share any noise."""

    def timed(call, repeats):
        started = time.perf_counter()
        for _ in range(repeats):
            call()
        return (time.perf_counter() - started) / repeats

    repeats = [min(int(0.05 / timed(call, 1)) + 1, 200) for call in calls]
    return np.min([list(map(timed, calls, repeats)) for _ in range(rounds)], axis=0)


def show(work, peer, ours):
    cells = "".join(f" {peer / own:.1f}× |" for own in ours)
    print(f"| {work} | {1000 * peer:,.{3 if peer < 0.001 else 1}f} |{cells}", flush=True)


def main(sizes, rounds):
    makers = {"array": make_matrix, "frame": make_table}
    with tempfile.TemporaryDirectory() as folder, Server(folder) as server:
        client, fitted = Client(server.url), {}
        print("| Training | Plain HTTP (ms) | `Client` | `SoftmaxClassifier` |\n|---|--:|--:|--:|")
        for model, make in makers.items():
            for n_rows in TRAINING_ROWS:
                rows, y = make(n_rows)
                fitted[model] = SoftmaxClassifier()
                calls = [
                    partial(plain_training, server.client, model, rows, y),
                    partial(client.train, rows, y, model=model, progress=False),
                    partial(fitted[model].fit, rows, y),
                ]
                plain, *ours = seconds(calls, rounds)
                show(f"{model}, {n_rows:,} rows", plain, ours)

        print(
            "\n| Probabilities | Plain HTTP (ms) | `Client` | `load` | `SoftmaxClassifier` | ONNX |"
        )
        print("|---|--:|--:|--:|--:|--:|")
        for model, make in makers.items():
            stored = load(server.models_dir, model)
            session = onnxruntime.InferenceSession(stored.onnx())
            for n_rows in sizes:
                rows = make(n_rows)[0]
                ours = [
                    partial(client.predict_proba, rows, model=model),
                    partial(stored.predict_proba, rows),
                    partial(fitted[model].predict_proba, rows),
                    partial(in_onnx_runtime, session, rows),
                ]
                plain = plain_predictions(server.client, model, rows)
                for call in ours:
                    np.testing.assert_allclose(call(), plain[0](), atol=1e-4)
                times = seconds(ours + plain, rounds)
                show(f"{model}, {n_rows:,} rows", times[len(ours) :].min(), times[: len(ours)])

        print("\n| `softmax predict` | With a server (ms) | `--models-dir` |\n|---|--:|--:|")
        for n_rows in (min(sizes), max(sizes)):
            make_table(n_rows)[0].to_csv(file := f"{folder}/rows.csv", index=False)
            command = [sys.executable, "-m", "service.cli", "predict", file, "--model=frame"]
            places = f"--url={server.url}", f"--models-dir={server.models_dir}"
            run = partial(subprocess.run, check=True, capture_output=True)
            served, alone = seconds([partial(run, [*command, place]) for place in places], rounds)
            show(f"{n_rows:,} rows", served, [alone])

    X, y = make_matrix(1000)
    peer = LogisticRegression().fit(X, y)
    calls = [partial(estimator.predict_proba, X[:1]) for estimator in (peer, fitted["array"])]
    theirs, own = 1e6 * seconds(calls, rounds)
    print(f"\nOne row of an array: {own:.0f} µs, and {theirs:.0f} µs in scikit-learn.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, nargs="*", default=[1, 1000, 100_000])
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", SoftmaxWarning)
    main(arguments.rows, arguments.rounds)
