"""Default `/train` over HTTP against tuned LightGBM: `python -m benchmarks.boosting FOLDER [SET…]`.

FOLDER holds shuffled CSV files, perhaps gzipped, whose target is `label`. It needs `lightgbm`.
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
from scipy.stats import gmean

from benchmarks.boosting import peer
from benchmarks.quality import scores
from tests.support.calls import ok, post, train
from tests.support.server import Server

FLOOR = 0.02  # added to each log-loss in a ratio, so that nearly solved sets do not decide the mean


def timed(work):
    """Its result, and the least of up to three timings."""
    seconds = []
    while len(seconds) < 3 and sum(seconds) < 2:
        started = time.perf_counter()
        result = work()
        seconds.append(time.perf_counter() - started)
    return result, min(seconds)


def race(client, name, training, test):
    upload, rows = (frame.to_csv(index=False).encode() for frame in (training, test))

    def log_loss():
        reply = ok(post(client, "/predict_proba", rows, model=name))
        return scores(reply["classes"], np.array(reply["probabilities"]), test["label"])[1]

    train(client, name, upload, target="label", form="linear")
    linear = log_loss()
    report, our_seconds = timed(lambda: train(client, name, upload, target="label", promote=True))
    ours = log_loss()
    (booster, classes), peer_seconds = timed(lambda: peer.tune(training))
    theirs = scores(classes, peer.probabilities(booster, test), test["label"])[1]
    reported = report["metrics"]["log_loss"]
    ratios = [(ours + FLOOR) / (other + FLOOR) for other in (theirs, linear, reported)]
    form = report["fit"]["form"] + " (not converged)" * (not report["fit"]["converged"])
    print(
        f"| {name} | {form} | {linear:.3f} | {reported:.3f} | {ours:.3f} | {theirs:.3f} | "
        f"{ratios[0]:.2f} | {our_seconds:.2f} | {peer_seconds:.2f} | "
        f"{peer_seconds / our_seconds:.1f}× |",
        flush=True,
    )
    return *ratios, peer_seconds / our_seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("sets", nargs="*")
    args = parser.parse_args()
    print("| Set | Form | Linear | Reported | Ours | Peer | Ratio | Our s | Peer's s | Speed |")
    print("|---|---|" + "--:|" * 8)
    with tempfile.TemporaryDirectory() as folder, Server(folder) as server:
        results = [race(server.client, *table) for table in peer.tables(args.folder, args.sets)]
    titles = "Log-loss over the peer's", "Over our linear model's", "Over that reported", "Speed"
    for title, ratios in zip(titles, np.transpose(results), strict=True):
        print(
            f"{title}: geometric mean {gmean(ratios):.3f}, median {np.median(ratios):.3f}, "
            f"from {ratios.min():.3f} to {ratios.max():.3f}"
        )


if __name__ == "__main__":
    main()
