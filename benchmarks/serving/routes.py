"""The time of every route and format, on small and large inputs, from one client.

python -m benchmarks.serving.routes [--rows 50000] [--models 1000]
"""

import argparse
import gzip
import http.client
import io
import json
import tempfile
import time
from statistics import median

import openpyxl
import polars as pl

from benchmarks.serving.data import clusters
from service.registry import Draft, Registry
from service.settings import Settings
from tests.support.calls import PENGUINS, npy, npz, train
from tests.support.server import Server

ROWS, LABELS = clusters(2000, 64, 10)


def written(write):
    write(file := io.BytesIO())
    return file.getvalue()


def workbook(frame):
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet()
    for row in [frame.columns, *frame.rows()]:
        sheet.append(row)
    return written(book.save)


def with_bodies(n_rows):
    frame = pl.read_csv(PENGUINS, null_values="NA").sample(n_rows, with_replacement=True, seed=0)
    csv, matrix = written(frame.write_csv), clusters(n_rows, 64, 10)[0]
    bodies = {
        "JSON rows": json.dumps({"rows": frame.to_dicts()}).encode(),
        "CSV": csv,
        "gzip CSV": gzip.compress(csv),
        "Parquet": written(frame.write_parquet),
        "Arrow": written(frame.write_ipc),
        "xlsx": workbook(frame),
    }
    requests = {
        f"/predict, {kind}": ("/predict?model=p", body, {}) for kind, body in bodies.items()
    }
    tensor = {
        "name": "X",
        "shape": matrix.shape,
        "datatype": "FP32",
        "data": matrix.ravel().tolist(),
    }
    form = b'--b\r\ncontent-disposition: form-data; name="file"\r\n\r\n%b\r\n--b--\r\n' % csv
    return requests | {
        "/predict, JSON Lines": (
            "/predict?model=p",
            written(frame.write_ndjson),
            {"content-type": "application/x-ndjson"},
        ),
        "/predict, form": (
            "/predict?model=p",
            form,
            {"content-type": "multipart/form-data; boundary=b"},
        ),
        "/predict, JSON matrix": ("/predict", json.dumps({"X": matrix.tolist()}).encode(), {}),
        "/predict, .npy": ("/predict", npy(matrix), {}),
        "/predict, .npy, top_k=3": ("/predict?top_k=3", npy(matrix), {}),
        "/predict_proba, .npy to CSV": ("/predict_proba", npy(matrix), {"accept": "text/csv"}),
        "/v2 infer, JSON": (
            "/v2/models/default/infer",
            json.dumps({"inputs": [tensor]}).encode(),
            {},
        ),
        "/explain, CSV": ("/explain?model=p", csv, {}),
        "/evaluate, CSV": ("/evaluate?model=p", csv, {}),
        "/compare, CSV": ("/compare?model=p&versions=1&versions=2", csv, {}),
    }


def wide_rows(server, width=20_000):
    """One row of a very wide table, in each way to write it."""
    rows, labels = clusters(40, width, 2)
    frame = pl.DataFrame(rows.astype(float).round(4))
    train(server.client, "wide", written(frame.with_columns(y=labels).write_csv), target="y", l2=1)
    row = frame.head(1)
    return {
        "JSON": json.dumps({"rows": row.to_dicts()}).encode(),
        "CSV": row.write_csv().encode(),
        "CSV with semicolons": row.write_csv(separator=";", decimal_comma=True).encode(),
    }


def milliseconds(server, path, body=None, headers=None):
    """The median of the calls that fit in a fifth of a second, after one to warm up."""
    connection = http.client.HTTPConnection("127.0.0.1", server.port)
    times = []
    while len(times) < 2 or sum(times[1:]) < 0.2:
        start = time.perf_counter()
        connection.request("POST" if body else "GET", path, body, headers or {})
        reply = connection.getresponse()
        if (answer := reply.read()) and reply.status > 201:
            raise RuntimeError(answer)
        times.append(time.perf_counter() - start)
    connection.close()
    return f"{1000 * median(times[1:]):,.2f}"


def crowd(server, n_models):
    registry = Registry.open(Settings(models_dir=str(server.models_dir)))
    version = registry.load("default")
    draft = Draft.of(version.model, version.layout, version.report)
    for number in range(n_models):
        registry.publish(f"copy-{number}", draft)


def start_up(server):
    server.stop()
    start = time.perf_counter()
    server.start()
    seconds = time.perf_counter() - start
    time.sleep(2)  # the trainer is still importing
    times = milliseconds(server, "/predict", npy(ROWS[:1])), milliseconds(server, "/models")
    return " | ".join([f"{seconds:.2f} s", *times])


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--rows", type=int, default=50_000)
    parser.add_argument("--models", type=int, default=1000)
    args = parser.parse_args()
    small, large = with_bodies(1), with_bodies(args.rows)
    with tempfile.TemporaryDirectory() as folder, Server(folder) as server:
        train(server.client, "default", npz(X=ROWS, y=LABELS), l2=1)
        for l2 in 1, 2:
            train(server.client, "p", PENGUINS, target="species", l2=l2)
        print(f"| Request, ms | 1 row | {args.rows:,} rows |\n|---|--:|--:|")
        for name in small:
            times = (milliseconds(server, *requests[name]) for requests in (small, large))
            print(f"| {name} | {' | '.join(times)} |", flush=True)

        print("\n| Request | ms |\n|---|--:|")
        version = "/models/default/versions/1"
        for path in (
            "/health/live",
            "/metrics",
            "/jobs",
            "/models/default",
            version,
            f"{version}/theta",
            f"{version}/coefficients",
            "/v2/models/default",
        ):
            print(f"| {path} | {milliseconds(server, path)} |")
        for kind, body in wide_rows(server).items():
            taken = milliseconds(server, "/predict?model=wide", body)
            print(f"| /predict, one row of 20,000 columns, {kind} | {taken} |")
        training = milliseconds(server, "/train?model=p&target=species", PENGUINS)
        print(f"| /train, penguins | {training} |")

        print("\n| Models | Start-up | /predict, ms | /models, ms |\n|--:|--:|--:|--:|")
        print(f"| 3 | {start_up(server)} |")
        crowd(server, args.models)
        print(f"| {args.models + 3:,} | {start_up(server)} |")


if __name__ == "__main__":
    main()
