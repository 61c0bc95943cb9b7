"""Reading data: a large mixed CSV against pandas + ColumnTransformer, and small requests.

    python -m benchmarks.reading [--rows 100000 1000000] [--rounds 3]

Each large run has a fresh process, so that its peak memory is its own. Imports are not timed.
"""

import argparse
import io
import resource
import sys
import tempfile
import time
import timeit
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import orjson

NUMBERS = [f"amount{i}" for i in range(8)] + [f"count{i}" for i in range(4)]
LEVELS = {"plan": 3, "device": 5, "channel": 8, "region": 20, "country": 60, "city": 1000}
NO_LIMIT = 1 << 40


def make_frame(n_rows):
    """Twelve columns of numbers, some with gaps; six of categories; a date; and the label."""
    import polars as pl

    rng = np.random.default_rng(0)
    columns = {name: rng.lognormal(3, 1, n_rows).round(3) for name in NUMBERS[:8]}
    for name in NUMBERS[:3]:
        columns[name][rng.random(n_rows) < 0.05] = np.nan
    columns |= {name: rng.poisson(20, n_rows) for name in NUMBERS[8:]}
    for name, n_levels in (LEVELS | {"label": 5}).items():
        levels = pl.Series([f"{name}-{i}" for i in range(n_levels)])
        columns[name] = levels.gather(rng.integers(n_levels, size=n_rows))
    columns["joined"] = np.datetime64("2020-01-01") + rng.integers(1500, size=n_rows)
    return pl.DataFrame(columns).fill_nan(None)


def write_file(path, n_rows):
    make_frame(n_rows).write_csv(path)


def ours(path):
    from model_core.features import Encoders
    from service.columns import ColumnOptions, read_training
    from service.formats import Upload, decode

    start = time.perf_counter()
    dataset = read_training(
        decode(Upload(path.read_bytes(), "text/csv"), NO_LIMIT).data, ColumnOptions(target="label")
    ).dataset
    read = time.perf_counter()
    Encoders.fit(dataset.table, dataset.weights, standardize=True).design(dataset.table)
    return read - start, time.perf_counter() - start, peak_bytes()


def peer(path):
    import pandas as pd
    from sklearn.compose import ColumnTransformer
    from sklearn.impute import SimpleImputer
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder, StandardScaler

    start = time.perf_counter()
    frame = pd.read_csv(path, parse_dates=["joined"])
    read = time.perf_counter()
    joined = frame.pop("joined")
    frame = frame.assign(day=joined.astype("int64"), month=joined.dt.month, wd=joined.dt.weekday)
    pd.factorize(frame.pop("label"), sort=True)
    scale = make_pipeline(SimpleImputer(add_indicator=True), StandardScaler())
    ColumnTransformer(
        [
            ("numbers", scale, [*NUMBERS, "day"]),
            ("categories", OneHotEncoder(handle_unknown="ignore"), [*LEVELS, "month", "wd"]),
        ]
    ).fit_transform(frame)
    return read - start, time.perf_counter() - start, peak_bytes()


def peak_bytes():
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak if sys.platform == "darwin" else peak * 1024


def in_fresh_process(function, *arguments):
    with ProcessPoolExecutor(1, mp_context=get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def compare_large(sizes, rounds):
    print("| Rows | Reader | Read (s) | Read and encode (s) | Peak (MB) | Ratio |")
    print("|---|---|---|---|---|---|")
    for n_rows in sizes:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "table.csv")
            in_fresh_process(write_file, path, n_rows)
            runs = [[in_fresh_process(run, path) for run in (ours, peer)] for _ in range(rounds)]
        medians = np.median(runs, axis=0)
        for name, (read, total, peak) in zip(("softmax-service", "pandas"), medians, strict=True):
            figures = f"{read:.2f} | {total:.2f} | {peak / 1e6:,.0f} | {medians[1, 1] / total:.1f}"
            print(f"| {n_rows:,} | {name} | {figures} |")


def compare_small():
    import pandas as pd

    from service.columns import ColumnOptions, parse, read_training
    from service.formats import RawMatrix, ReadOptions, Upload, decode

    def microseconds(call):
        number = timeit.Timer(call).autorange()[0] // 4 + 1
        return min(timeit.repeat(call, number=number, repeat=5)) / number * 1e6

    def report(name, body, layout, peer_name, peer_call):
        upload, options = Upload(body), ReadOptions()
        own = microseconds(
            lambda: parse(decode(upload, NO_LIMIT).data, layout, options, absent="error", model="")
        )
        other = microseconds(lambda: peer_call(body))
        print(f"| {name} | {own:,.1f} | {peer_name} | {other:,.1f} | {other / own:.1f} |")

    print("\n| Request | Decode and parse (µs) | Peer | Peer (µs) | Ratio |\n|---|---|---|---|---|")
    matrix = np.random.default_rng(0).normal(size=(1000, 64))
    layout = read_training(RawMatrix(matrix, [0, 1] * 500), ColumnOptions()).layout
    for rows in (matrix[:1], matrix):
        body = orjson.dumps({"X": rows.tolist()})
        name = f"{len(rows):,} × 64, JSON"
        report(name, body, layout, "orjson + NumPy", lambda b: np.array(orjson.loads(b)["X"]))
    np.save(file := io.BytesIO(), matrix)
    report("1,000 × 64, .npy", file.getvalue(), layout, "np.load", lambda b: np.load(io.BytesIO(b)))
    frame = make_frame(5000)
    table = decode(Upload(frame.write_csv().encode()), NO_LIMIT).data
    layout = read_training(table, ColumnOptions(target="label")).layout
    body = orjson.dumps({"rows": frame.drop("label").head(1).to_dicts()})
    name = "1 row of 19 mixed columns"
    report(name, body, layout, "orjson + pandas", lambda b: pd.DataFrame(orjson.loads(b)["rows"]))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, nargs="*", default=[100_000, 1_000_000])
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    compare_large(arguments.rows, arguments.rounds)
    compare_small()
