"""Named rows against FastAPI + LightGBM: `python -m benchmarks.boosting.serving FOLDER SET…`.

It needs `wrk` and `lightgbm`. Each server has one core, and ratios are medians of three rounds.
"""

import argparse
import json
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.boosting import peer
from benchmarks.serving import rivals
from benchmarks.serving.wrk import SERVER_CORE, Request, measure, on_core
from tests.support.calls import train
from tests.support.server import Server


def save_peer(training, folder):
    peer.tune(training)[0].save_model(folder / "booster.txt")
    codes = {
        name: column.dtype == "category" and {v: at for at, v in enumerate(column.cat.categories)}
        for name, column in training.drop(columns="label").items()
    }
    (folder / "columns.json").write_text(json.dumps(codes))


def race(name, training, urls):
    for n_rows in (1, 1000):
        rows = training.drop(columns="label").sample(n_rows, replace=True, random_state=0)
        body = b'{"rows": %s}' % rows.to_json(orient="records").encode()
        rates = np.zeros((len(urls), 3))
        for round_, server in np.ndindex(rates.shape[::-1]):
            request = Request(urls[server], body)
            request.send()  # also waits out any requests that wrk left behind
            rates[server, round_] = measure(request, 16 if n_rows == 1 else 2, 1)["rate"]
        ours, linear, theirs = rates
        print(
            f"| {name} | {n_rows:,} | {np.median(ours):,.0f} | {np.median(ours / linear):.0%} | "
            f"{np.median(ours / theirs):.1f}× |",
            flush=True,
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("sets", nargs="*")
    args = parser.parse_args()
    print("| Set | Rows | Requests a second | Of a linear model's | Of the peer's |")
    print("|---|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as scratch:
        for name, training, _ in peer.tables(args.folder, args.sets):
            (folder := Path(scratch, name)).mkdir()
            save_peer(training, folder)
            with (
                on_core(SERVER_CORE),
                Server(folder) as ours,
                rivals.running("fastapi_lightgbm", folder, None) as theirs,
            ):
                upload, forms = training.to_csv(index=False).encode(), ("auto", "linear")
                for form in forms:
                    train(ours.client, form, upload, target="label", form=form)
                urls = [f"{ours.url}/predict_proba?model={form}" for form in forms]
                race(name, training, [*urls, theirs])


if __name__ == "__main__":
    main()
