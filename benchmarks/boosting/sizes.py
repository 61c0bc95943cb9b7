"""Default `/train` on a very long and a very wide table: `python -m benchmarks.boosting.sizes`."""

import io
import tempfile
import time
from contextlib import suppress

import numpy as np
import polars as pl
import psutil

from tests.support.calls import ok, train
from tests.support.server import Server

SHAPES = (1_000_000, 20), (5000, 2000)


def table(n_rows, n_columns, n_classes=5):
    """Made up: of its first 12 columns, each has a wave and a product with its neighbour."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, n_columns)).round(3)
    hidden = np.hstack([X[:, :12], np.sin(2 * X[:, :12]), X[:, :11] * X[:, 1:12]])
    logits = hidden @ rng.normal(scale=0.4, size=(hidden.shape[1], n_classes))
    labels = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
    pl.DataFrame(X).with_columns(label=labels).write_csv(file := io.BytesIO())
    return file.getvalue()


def megabytes(server):
    """Of the server and its children together."""
    parent = psutil.Process(server.process.pid)
    with suppress(psutil.NoSuchProcess):
        return sum(p.memory_info().rss for p in (parent, *parent.children(recursive=True))) / 1e6
    return 0


def main():
    print("| Rows × columns | Seconds | Peak of all processes, MB | Features | Held-out log-loss |")
    print("|---|--:|--:|--:|---|")
    for n_rows, n_columns in SHAPES:
        upload = table(n_rows, n_columns)
        with tempfile.TemporaryDirectory() as folder, Server(folder) as server:
            started, peak = time.perf_counter(), 0
            job = train(server.client, "table", upload, target="label", wait=False)
            while job["state"] in ("queued", "running"):
                time.sleep(0.1)
                peak, job = (
                    max(peak, megabytes(server)),
                    ok(server.client.get(f"/jobs/{job['id']}")),
                )
            report, seconds = job["result"], time.perf_counter() - started
            steps = ", ".join(f"{step['form']} {step['log_loss']:.3f}" for step in report["forms"])
            print(
                f"| {n_rows:,} × {n_columns:,} | {seconds:.1f} | {peak:,.0f} | "
                f"{report['n_features']:,} | {steps} |"
            )


if __name__ == "__main__":
    main()
