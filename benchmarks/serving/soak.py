"""A mixed load with training and promotions, through a wave of rude clients.

    python -m benchmarks.serving.soak [--seconds 300] [--workers 1] [--stall 60]

The server may open 1,024 files. It fails if a well-behaved caller sees an error before the wave or
after its deadline, if memory and TMPDIR together pass 1 GB a worker, or if TMPDIR does not empty.
"""

import argparse
import json
import resource
import tempfile
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import suppress
from multiprocessing import get_context
from pathlib import Path

import httpx
import psutil

from benchmarks.serving import rude
from benchmarks.serving.data import clusters
from tests.support.calls import PENGUIN, PENGUINS, npy, npz, ok, post, train
from tests.support.server import Server

ROWS, LABELS = clusters(2000, 64, 10)
TRAINING = npz(X=ROWS, y=LABELS)
BATCH = json.dumps({"X": ROWS[:500].tolist()}).encode()
LARGE = npy(ROWS.repeat(10, axis=0))
CAP, ARRIVAL_SECONDS = 10**9, 20  # the wave has arrived within this time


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


def trickle():
    for start in range(0, len(BATCH), 100_000):
        time.sleep(1)
        yield BATCH[start : start + 100_000]


LOAD = {  # the pause between requests, the expected status, and the request
    "row": (0.01, 200, lambda c: post(c, "/predict", {"X": ROWS[:1].tolist()})),
    "named row": (0.02, 200, lambda c: post(c, "/predict", {"rows": [PENGUIN]}, model="p")),
    "batch": (0.5, 200, lambda c: post(c, "/predict_proba", BATCH)),
    "large batch": (3, 200, lambda c: post(c, "/predict_proba", LARGE)),
    "slow upload": (1, 200, lambda c: c.post("/predict", content=trickle())),
    "explain": (1, 200, lambda c: post(c, "/explain", PENGUINS, model="p")),
    "evaluate": (1, 200, lambda c: post(c, "/evaluate", PENGUINS, model="p")),
    "wrong row": (0.1, 422, lambda c: post(c, "/predict", {"X": [[1]]})),
    "metrics": (5, 200, lambda c: c.get("/metrics")),
    "new version": (3, 204, renew),
}


def drive(url, kind, end, wave):
    (pause, expected, request), outcomes = LOAD[kind], Counter()
    # A new connection each time reaches every worker, and needs a free file.
    with httpx.Client(
        base_url=url, headers={"connection": "close"}, timeout=60, trust_env=False
    ) as client:
        while (began := time.monotonic()) < end:
            try:
                outcome = request(client).status_code
            except (httpx.TransportError, AssertionError) as error:
                outcome = type(error).__name__
            in_wave = began < wave[1] and time.monotonic() > wave[0]
            fault = f"{outcome} in the wave" if in_wave else f"ERROR {outcome}"
            outcomes["as expected" if outcome == expected else fault] += 1
            time.sleep(pause)
    return outcomes


def held(pid):
    """The bytes of memory of a process and its descendants, and of their nameless files."""
    memory = files = 0
    for process in psutil.Process(pid), *psutil.Process(pid).children(recursive=True):
        with suppress(psutil.NoSuchProcess, FileNotFoundError):
            memory += process.memory_full_info().pss
            for link in Path(f"/proc/{process.pid}/fd").iterdir():
                with suppress(FileNotFoundError):
                    files += 0 if (file := link.stat()).st_nlink else file.st_size
    return memory, files


def watch(pid, start, seconds):
    """Prints ten lines, and returns the peak of memory and files together."""
    peak = 0
    for tenth in range(1, 11):
        samples = [held(pid)]
        while time.monotonic() < start + tenth * seconds / 10:
            time.sleep(0.2)
            samples.append(held(pid))
        peak = max(peak, *map(sum, samples))
        memory, files = ([size >> 20 for size in sizes] for sizes in zip(*samples, strict=True))
        print(
            f"{tenth * seconds / 10:5.0f} s  memory {min(memory)} to {max(memory)} MiB, "
            f"TMPDIR {min(files)} to {max(files)} MiB",
            flush=True,
        )
    return peak


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--seconds", type=float, default=300)
    parser.add_argument("--workers", type=int, default=1)
    parser.add_argument("--stall", type=float, default=60, help="SOFTMAX_STALL_SECONDS")
    args = parser.parse_args()
    resource.setrlimit(resource.RLIMIT_NOFILE, (4096, 4096))
    with (
        tempfile.TemporaryDirectory() as folder,
        Server(folder, workers=args.workers, max_files=1024, stall_seconds=args.stall) as server,
        ThreadPoolExecutor(len(LOAD) + 1) as threads,
        ProcessPoolExecutor(1, get_context("spawn")) as apart,
    ):
        train(server.client, "default", TRAINING, l2=1)
        train(server.client, "p", PENGUINS, target="species")
        start, calm = time.monotonic(), args.seconds / 5
        end, wave = (
            start + args.seconds,
            (start + calm, start + calm + ARRIVAL_SECONDS + args.stall),
        )
        drivers = {kind: threads.submit(drive, server.url, kind, end, wave) for kind in LOAD}
        peak = threads.submit(watch, server.process.pid, start, args.seconds)
        time.sleep(calm)
        crowds = apart.submit(rude.descend, server.port, args.seconds - calm)
        outcomes = {kind: driver.result() for kind, driver in drivers.items()}
        left = held(server.process.pid)[1]  # while the rude clients are still there
        crowds.result()
    for kind, counts in outcomes.items():
        print(f"{kind}: {dict(counts)}")
    print(f"Peak {peak.result() >> 20} MiB; {left} bytes left in TMPDIR")
    failed = any("ERROR" in outcome for counts in outcomes.values() for outcome in counts)
    raise SystemExit(failed or peak.result() > CAP * args.workers or left > 0)


if __name__ == "__main__":
    main()
