"""Linear training on a loopback Dask cluster, against the same rows in one process.

python -m benchmarks.cluster --rows 1000000 10000000
"""

import argparse
import re
import socket
import tempfile
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import polars as pl
from distributed import Client, LocalCluster

from service.formats import Upload
from service.limits import Limits
from service.training import pipeline as one_machine
from service.training.cluster import pipeline
from service.training.cluster.workers import Workers
from service.training.request import TrainRequest

N_NUMBERS, N_LEVELS, N_CLASSES = 12, 8, 5
ROWS_PER_FILE = 250_000
N_READING_ROUNDS = 4  # footers, sample, class totals, encoding
REQUEST = TrainRequest(target="y", form="linear")


def write_files(folder, n_rows):
    """Correlated numbers and a category, with labels drawn from a softmax model of them."""
    rng = np.random.default_rng(0)
    mix = rng.normal(size=(N_NUMBERS, N_NUMBERS)).astype(np.float32)
    theta = rng.normal(size=(N_NUMBERS, N_CLASSES)) / 6
    by_level = rng.normal(size=(N_LEVELS, N_CLASSES))
    names = pl.Series([f"region {level}" for level in range(N_LEVELS)])
    for start in range(0, n_rows, ROWS_PER_FILE):
        size = min(ROWS_PER_FILE, n_rows - start)
        x = rng.standard_normal((size, N_NUMBERS), np.float32) @ mix
        levels = rng.integers(N_LEVELS, size=size)
        y = (x @ theta + by_level[levels] + rng.gumbel(size=(size, N_CLASSES))).argmax(axis=1)
        frame = pl.DataFrame(x).with_columns(region=names.gather(levels), y=y)
        frame.write_parquet(folder / f"{start:012}.parquet", compression="lz4")


class Meter:
    """A relay between the driver and the scheduler, which counts the bytes both ways."""

    def __init__(self, scheduler):
        self._port = int(scheduler.rpartition(":")[2])
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"tcp://127.0.0.1:{self._listener.getsockname()[1]}"
        self.sizes = []
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        while True:
            ends = self._listener.accept()[0], socket.create_connection(("127.0.0.1", self._port))
            for way in (ends, ends[::-1]):
                way[0].setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                threading.Thread(target=self._relay, args=way, daemon=True).start()

    def _relay(self, source, sink):
        with suppress(OSError):
            while data := source.recv(2**18):
                self.sizes.append(len(data))
                sink.sendall(data)
            sink.shutdown(socket.SHUT_WR)


class MeteredWorkers(Workers):
    def __init__(self, client, meter):
        super().__init__(client)
        self._meter, self.rounds = meter, []

    def merged(self, *arguments):
        started, first = time.perf_counter(), len(self._meter.sizes)
        result = super().merged(*arguments)
        self.rounds.append((time.perf_counter() - started, sum(self._meter.sizes[first:])))
        return result


def peak_bytes():
    return 1024 * int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def outcome(report):
    fit = report.fit
    return f"{fit.stop}, λ = {fit.l2:.3g}, {fit.objective / report.n_rows:.5f} a row"


def drive(scheduler, folder):
    meter, stages = Meter(scheduler), {}
    with Client(meter.address) as client:
        workers, started = MeteredWorkers(client, meter), time.perf_counter()
        draft = pipeline.run(
            workers,
            str(folder),
            REQUEST,
            Limits(),
            lambda progress: stages.setdefault(progress.stage, len(workers.rounds)),
        )
        seconds = time.perf_counter() - started
        sent = client.run(lambda dask_worker: dask_worker.transfer_outgoing_bytes_total)
    times, sizes = np.array(workers.rounds).T
    return (
        seconds,
        {
            "partitions": draft.report.source["partitions"],
            "rounds": workers.n_rounds,
            "of which in the final fit": len(times) - stages["fitting"] + 2,  # its shape and start
            "values of λ tried": len(draft.report.search),
            "median round": f"{1e3 * np.median(times):.0f} ms",
            "reading and encoding": f"{times[:N_READING_ROUNDS].sum():.1f} s",
            "driver's bytes, median round": f"{np.median(sizes) / 1e3:.1f} kB",
            "driver's bytes, in all": f"{sum(meter.sizes) / 1e6:.1f} MB",
            "bytes sent by workers": f"{sum(sent.values()) / 1e6:.1f} MB",
            "driver's peak memory": f"{peak_bytes() / 1e6:.0f} MB",
            "fit": outcome(draft.report),
        },
    )


def train_alone(path):
    started = time.perf_counter()
    upload, limits = Upload(path.read_bytes()), Limits(max_train_bytes=2**40)
    report = one_machine.run(upload, REQUEST, limits).report
    return time.perf_counter() - started, {
        "one process: peak memory": f"{peak_bytes() / 1e6:.0f} MB",
        "one process: fit": outcome(report),
    }


def in_new_process(function, *arguments):
    """So that its peak memory is its own."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def measure(n_rows, n_workers):
    with tempfile.TemporaryDirectory() as scratch:
        (folder := Path(scratch, "parts")).mkdir()
        write_files(folder, n_rows)
        with LocalCluster(
            n_workers=n_workers,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            preload="service.training.cluster.shards",
        ) as cluster:
            seconds, figures = in_new_process(drive, cluster.scheduler_address, folder)
            with Client(cluster) as client:
                peaks = client.run(peak_bytes).values()
        show({"time": f"{seconds:.1f} s", "a worker's peak memory": f"{max(peaks) / 1e6:.0f} MB"})
        show(figures)
        pl.scan_parquet(folder).sink_parquet(whole := Path(scratch, "whole"), compression="lz4")
        alone, figures = in_new_process(train_alone, whole)
        show({"one process: time": f"{alone:.1f} s", **figures})
        show({"cluster ÷ one process": f"{seconds / alone:.1f}"})


def show(figures):
    for name, figure in figures.items():
        print(f"  {name:<30}{figure}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[1_000_000, 10_000_000])
    parser.add_argument("--workers", type=int, default=2)
    arguments = parser.parse_args()
    for n_rows in arguments.rows:
        print(f"{n_rows:,} rows")
        measure(n_rows, arguments.workers)


if __name__ == "__main__":
    main()
