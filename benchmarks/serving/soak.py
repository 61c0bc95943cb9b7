"""A mixed load on two workers, with training and promotions: count errors and watch memory.

python -m benchmarks.serving.soak [--seconds 300]
"""

import argparse
import json
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx

from benchmarks.serving.data import clusters
from tests.support.calls import PENGUIN, PENGUINS, npy, npz, ok, post, train
from tests.support.server import Server

ROWS, LABELS = clusters(2000, 64, 10)
TRAINING = npz(X=ROWS, y=LABELS)
BATCH = json.dumps({"X": ROWS[:500].tolist()}).encode()
LARGE = npy(ROWS.repeat(10, axis=0))


def renew(client):
    """Train, promote, roll back, promote again, and delete what is left behind."""
    old = ok(client.get("/models/default"))["live_version"]
    new = train(client, "default", TRAINING, l2=1, validate=False, promote=False)["version"]
    for action, body in (
        ("promote", {"version": new}),
        ("rollback", b""),
        ("promote", {"version": new}),
    ):
        live = ok(post(client, f"/models/default/{action}", body))["live_version"]
        assert ok(post(client, "/predict", npy(ROWS[:1])))["version"] == live
    return client.delete(f"/models/default/versions/{old}")


LOAD = {  # the pause between requests, the expected status, and the request
    "row": (0.01, 200, lambda c: post(c, "/predict", {"X": ROWS[:1].tolist()})),
    "named row": (0.02, 200, lambda c: post(c, "/predict", {"rows": [PENGUIN]}, model="p")),
    "batch": (0.5, 200, lambda c: post(c, "/predict_proba", BATCH)),
    "large batch": (3, 200, lambda c: post(c, "/predict_proba", LARGE)),
    "explain": (1, 200, lambda c: post(c, "/explain", PENGUINS, model="p")),
    "evaluate": (1, 200, lambda c: post(c, "/evaluate", PENGUINS, model="p")),
    "wrong row": (0.1, 422, lambda c: post(c, "/predict", {"X": [[1]]})),
    "metrics": (5, 200, lambda c: c.get("/metrics")),
    "new version": (3, 204, renew),
}


def drive(url, kind, deadline):
    (pause, expected, request), outcomes = LOAD[kind], Counter()
    # A new connection each time reaches both workers.
    with httpx.Client(
        base_url=url, headers={"connection": "close"}, timeout=60, trust_env=False
    ) as client:
        while time.monotonic() < deadline:
            status = request(client).status_code
            outcomes["as expected" if status == expected else f"ERROR {status}"] += 1
            time.sleep(pause)
    return outcomes


def resident_mib(pid):
    """Of a process, then of each of its descendants."""
    process = Path(f"/proc/{pid}")
    children = [c for task in process.glob("task/*/children") for c in task.read_text().split()]
    own = int((process / "statm").read_text().split()[1]) // 256
    return [own, *(size for child in sorted(children) for size in resident_mib(child))]


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--seconds", type=float, default=300)
    seconds = parser.parse_args().seconds
    with (
        tempfile.TemporaryDirectory() as folder,
        Server(folder, workers=2) as server,
        ThreadPoolExecutor(len(LOAD)) as threads,
    ):
        train(server.client, "default", TRAINING, l2=1)
        train(server.client, "p", PENGUINS, target="species")
        deadline = time.monotonic() + seconds
        drivers = {kind: threads.submit(drive, server.url, kind, deadline) for kind in LOAD}
        for tenth in range(1, 11):
            time.sleep(seconds / 10)
            sizes = resident_mib(server.process.pid)
            print(f"{tenth * seconds / 10:5.0f} s  {sum(sizes):,} MiB {sizes}", flush=True)
        outcomes = {kind: driver.result() for kind, driver in drivers.items()}
    for kind, counts in outcomes.items():
        print(f"{kind}: {dict(counts)}")
    raise SystemExit(any(set(counts) != {"as expected"} for counts in outcomes.values()))


if __name__ == "__main__":
    main()
