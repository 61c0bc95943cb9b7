"""Default `/train` on a very long and a very wide table: `python -m benchmarks.boosting.sizes`."""

import io
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl
import psutil

from tests.support.calls import train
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


def peak_megabytes(server):
    """Of the largest child process, which is the trainer."""
    children = psutil.Process(server.process.pid).children(recursive=True)
    statuses = [Path(f"/proc/{child.pid}/status").read_text() for child in children]
    return max(int(status.partition("VmHWM:")[2].split()[0]) for status in statuses) / 1000


def main():
    print("| Rows × columns | Seconds | Trainer's peak, MB | Features | Held-out log-loss |")
    print("|---|--:|--:|--:|---|")
    for n_rows, n_columns in SHAPES:
        upload = table(n_rows, n_columns)
        with tempfile.TemporaryDirectory() as folder, Server(folder) as server:
            started = time.perf_counter()
            report = train(server.client, "table", upload, target="label")
            seconds = time.perf_counter() - started
            steps = ", ".join(f"{step['form']} {step['log_loss']:.3f}" for step in report["forms"])
            print(
                f"| {n_rows:,} × {n_columns:,} | {seconds:.1f} | {peak_megabytes(server):,.0f} | "
                f"{report['n_features']:,} | {steps} |"
            )


if __name__ == "__main__":
    main()
