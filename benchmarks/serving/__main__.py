"""`/predict_proba` beside its peers: one worker on one core, wrk on another, interleaved rounds.

    python -m benchmarks.serving [--data FOLDER] [CASE ...]

The case `text` needs FOLDER/text/banking77_train.csv. Each figure is the median of the rounds.
"""

import argparse
import json
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from statistics import median

import httpx
import numpy as np

from benchmarks.serving import rivals
from benchmarks.serving.data import clusters
from benchmarks.serving.wrk import SERVER_CORE, Request, measure, on_core
from tests.support.calls import PENGUIN, PENGUINS, npy, npz, train
from tests.support.server import Server

MATRICES = {"small": clusters(2000, 64, 10), "wide": clusters(2000, 768, 100)}
BATCH = MATRICES["small"][0][:1000]
BODIES = {
    "small": {"X": BATCH[:1].tolist()},
    "wide": {"X": MATRICES["wide"][0][:1].tolist()},
    "table": {"rows": [PENGUIN]},
    "text": {"rows": [{"text": "I ordered a new card last week and it has still not arrived"}]},
}
ALL_PEERS = ["fastapi_onnx", "mosec_onnx", "mlserver"]
CASES = {  # title, model, connections, peers
    "row": ("1 row × 64", "small", 16, ALL_PEERS),
    "latency": ("1 row × 64, 1 connection", "small", 1, ALL_PEERS),
    "wide": ("1 row × 768 × 100 classes", "wide", 16, ["fastapi_onnx"]),
    "batch": ("1,000 rows × 64", "small", 16, ["fastapi_onnx"]),
    "table": ("1 named row of mixed columns", "table", 16, ["fastapi_sklearn"]),
    "text": ("1 short text", "text", 16, ["fastapi_sklearn"]),
}


def training_file(model, data):
    if model in MATRICES:
        return f"{model}.npz", npz(X=MATRICES[model][0], y=MATRICES[model][1])
    if model == "table":
        return "table.csv", PENGUINS.replace(b"species", b"label", 1)
    return "text.csv", (data / "text" / "banking77_train.csv").read_bytes()


def requests_of(case, urls):
    """Each contestant's form of the same question."""
    _, model, _, peers = CASES[case]
    body = json.dumps({"X": BATCH.tolist()} if case == "batch" else BODIES[model]).encode()
    ours = f"{urls['ours']}/predict_proba?model={model}"
    requests = {"ours": Request(ours, body)}
    if case == "batch":
        headers = dict.fromkeys(["content-type", "accept"], "application/x-npy")
        requests["ours, .npy"] = Request(ours, npy(BATCH), headers)
        text = tensor_request(BATCH, binary=True)
        requests["ours, binary tensors"] = Request(
            f"{urls['ours']}/v2/models/small/infer",
            text + BATCH.tobytes(),
            {"inference-header-content-length": str(len(text))},
        )
    for peer in peers:
        path = {"mlserver": "v2/models/small/infer", "mosec_onnx": "inference"}.get(peer, model)
        content = tensor_request(BATCH[:1], binary=False) if peer == "mlserver" else body
        requests[peer] = Request(f"{urls[peer]}/{path}", content)
    return requests


def tensor_request(rows, *, binary):
    form = (
        {"parameters": {"binary_data_size": rows.nbytes}}
        if binary
        else {"data": rows.ravel().tolist()}
    )
    inputs = [{"name": "X", "shape": rows.shape, "datatype": "FP32", **form}]
    outputs = [{"name": "predict_proba", "parameters": {"binary_data": binary}}]
    return json.dumps({"inputs": inputs, "outputs": outputs}).encode()


def first_answer(request):
    """A peer may listen before its model is loaded."""
    for _ in range(100):
        try:
            return request.send()
        except httpx.HTTPError:
            time.sleep(0.2)
    return request.send()


def check_agreement(requests):
    winners = set()
    for name, request in requests.items():
        reply = first_answer(request)
        if "," not in name:
            answer = reply.json()
            row = answer["outputs"][0]["data"] if name == "mlserver" else answer["probabilities"][0]
            winners.add(int(np.argmax(row)))
    if len(winners) != 1:
        raise RuntimeError(f"The servers disagree on the first row: {winners}")


def run_case(case, urls, rounds, seconds):
    title, _, connections, peers = CASES[case]
    requests = requests_of(case, urls)
    check_agreement(requests)
    runs = {name: [] for name in requests}
    for _ in range(rounds):
        for name, request in requests.items():
            runs[name].append(measure(request, connections, seconds))
            request.send()  # waits out any requests that wrk left behind
    for name, figures in runs.items():
        rate, latency = (median(run[key] for run in figures) for key in ("rate", "median_ms"))
        rivals_here = [] if name in peers else peers
        ratios = [f"{paired_ratio(figures, runs[peer]):.1f}× {peer}" for peer in rivals_here]
        print(
            f"| {title} | {name} | {rate:,.0f} | {latency:.2f} | {', '.join(ratios)} |", flush=True
        )


def paired_ratio(ours, theirs):
    return median(a["rate"] / b["rate"] for a, b in zip(ours, theirs, strict=True))


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(CASES))
    parser.add_argument("--data", type=Path)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=int, default=2)
    parser.add_argument(
        "--cache",
        type=Path,
        default=Path.home() / ".cache" / "softmax-peers",
        help="where the peers are installed",
    )
    args = parser.parse_args()
    cases = args.cases or [case for case in CASES if args.data or case != "text"]

    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        with on_core(SERVER_CORE):
            ours = stack.enter_context(Server(folder / "ours"))
        for model in {CASES[case][1] for case in cases}:
            name, content = training_file(model, args.data)
            (folder / name).write_bytes(content)
            target = {} if model in MATRICES else {"target": "label"}
            train(ours.client, model, content, l2=1, validate=False, **target)
        rivals.export(folder, args.cache)
        urls = {"ours": ours.url}
        with on_core(SERVER_CORE):
            for peer in {peer for case in cases for peer in CASES[case][3]}:
                urls[peer] = stack.enter_context(rivals.running(peer, folder, args.cache))
        print(
            "| Request | Server | Requests a second | Median, ms | Ratio |\n|---|---|--:|--:|---|"
        )
        for case in cases:
            run_case(case, urls, args.rounds, args.seconds)


if __name__ == "__main__":
    main()
