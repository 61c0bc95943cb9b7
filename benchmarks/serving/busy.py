"""The latency of one-row predictions while the server does something heavy.

    python -m benchmarks.serving.busy [--seconds 8]

Nothing is pinned: the fit takes every core. One connection sends a row every 2 ms.
"""

import argparse
import http.client
import json
import tempfile
import time
from multiprocessing import get_context

import httpx
import numpy as np

from benchmarks.serving.data import clusters
from tests.support.calls import npz, train
from tests.support.server import Server


def heavy_request(kind):
    if kind == "training":
        rows, labels = clusters(60_000, 300, 30)
        return "/train?model=heavy", npz(X=rows, y=labels)
    n_rows = {"1 MB predictions": 800, "50 MB predictions": 39_000}[kind]
    return "/predict_proba", json.dumps({"X": clusters(n_rows, 64, 10)[0].tolist()}).encode()


def keep_busy(url, kind, started):
    path, body = heavy_request(kind)
    headers = {} if kind == "training" else {"content-type": "application/json"}
    with httpx.Client(base_url=url, headers=headers, timeout=None, trust_env=False) as client:
        started.set()
        while True:
            client.post(path, content=body).raise_for_status()


def latencies(server, body, seconds):
    connection = http.client.HTTPConnection("127.0.0.1", server.port)
    times, deadline = [], time.perf_counter() + seconds
    while (start := time.perf_counter()) < deadline:
        connection.request("POST", "/predict_proba", body)
        reply = connection.getresponse()
        if (answer := reply.read()) and reply.status != 200:
            raise RuntimeError(answer)
        times.append(time.perf_counter() - start)
        time.sleep(0.002)
    connection.close()
    return 1000 * np.array(times)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--seconds", type=float, default=8)
    seconds, spawn = parser.parse_args().seconds, get_context("spawn")
    rows, labels = clusters(2000, 64, 10)
    body = json.dumps({"X": rows[:1].tolist()}).encode()

    def report(kind):
        times = latencies(server, body, seconds)
        figures = " | ".join(f"{value:.1f}" for value in np.percentile(times, [50, 99, 100]))
        print(f"| {kind} | {len(times):,} | {figures} |", flush=True)

    with tempfile.TemporaryDirectory() as folder, Server(folder) as server:
        train(server.client, "default", npz(X=rows, y=labels), l2=1)
        print(
            "| Meanwhile | Requests | Median, ms | 99th percentile | Worst |\n|---|--:|--:|--:|--:|"
        )
        report("nothing")
        for kind in "1 MB predictions", "50 MB predictions", "training":
            started = spawn.Event()
            other = spawn.Process(target=keep_busy, args=(server.url, kind, started), daemon=True)
            other.start()
            started.wait()
            report(kind)
            if not other.is_alive():
                raise RuntimeError(f"The client for {kind} failed.")
            other.kill()


if __name__ == "__main__":
    main()
