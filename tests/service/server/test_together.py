"""Rows that wait at the same moment are scored together, and nobody can tell."""

import json
from contextlib import ExitStack, closing

import numpy as np
import polars as pl
import psutil
import pytest

from service.server import together
from tests.support.calls import PENGUINS, npz, total, train
from tests.support.wire import Wire, request

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(400, 37))
Y = np.digitize(X[:, 0] * X[:, 1] + X[:, 2] ** 2 + X[:, 3], [-1, 0, 1, 2])
ROWS = [json.dumps({"X": [row]}).encode() for row in X[:40].tolist()]
ODD = [
    ROWS[0].replace(b"[[", b"[[1, "),
    b'{"X": [[null%b]]}' % (b", 1" * 36),
    b'{"X": [[1e9%b]]}' % (b", 1" * 36),
    b'{"X": [["]]}',
    b'{"X": [[[1]]}',
    ROWS[1].replace(b"]]", b'], [1%b]], "top_k": 1' % (b", 1" * 36)),
]


@pytest.fixture(scope="module", params=["linear", "pairs"])
def model(request, client):
    name = f"together-{request.param}"
    return train(client, name, npz(X=X, y=Y), form=request.param)["model"]


def alone_and_at_once(server, requests):
    def answer(wire):
        status, headers, body = wire.reply()
        return status, headers["content-type"], headers["x-request-id"], body

    with ExitStack() as stack:
        wires = [stack.enter_context(closing(Wire(server.port))) for _ in requests]
        alone = [
            wire.send(sent) or answer(wire) for wire, sent in zip(wires, requests, strict=True)
        ]
        process = psutil.Process(server.process.pid)
        process.suspend()  # so that all are there when it next looks
        try:
            for wire, sent in zip(wires, requests, strict=True):
                wire.send(sent)
        finally:
            process.resume()
        return alone, list(map(answer, wires))


@pytest.mark.parametrize("odd", [None, *ODD], ids=range(len(ODD) + 1))
@pytest.mark.parametrize("path", ["/predict_proba?", "/predict?top_k=2&min_confidence=0.6&"])
def test_each_caller_gets_the_bytes_that_it_gets_alone(server, model, path, odd):
    bodies = [odd or ROWS[0], *ROWS, odd or ROWS[0]]
    requests = [request(f"{path}model={model}", b, x_request_id=n) for n, b in enumerate(bodies)]
    alone, at_once = alone_and_at_once(server, requests)
    assert at_once == alone


def test_each_caller_keeps_its_own_rights_and_format_and_is_counted(server, name):
    train(server.client, name, npz(X=X, y=Y), l2=1)
    kinds = [{}, {"via": "1.1 proxy"}, {"accept": "text/csv"}, {"content_type": "text/csv"}]
    requests = [
        request(f"/predict?model={name}", body, x_request_id=n, **kinds[n % 4])
        for n, body in enumerate(ROWS)
    ]
    alone, at_once = alone_and_at_once(server, requests)
    assert at_once == alone
    assert [reply[0] for reply in alone[:3]] == [200, 403, 200]
    text = server.client.get("/metrics").text
    assert total(text, "softmax_requests_total", model=name, route="/predict") == len(ROWS)
    assert total(text, "softmax_rows_total", model=name) == len(ROWS)


@pytest.mark.parametrize(
    "path", ["/predict_proba?", "/predict?absent=impute&", "/predict?keep=sex&"]
)
@pytest.mark.parametrize(
    "odd",
    [
        {},
        {"island": "Atlantis"},
        {"year": "2008"},
        {"year": "x"},
        {"sex": None},
        {"other": 1},
        None,
    ],
    ids=str,
)
def test_named_rows_get_the_bytes_that_they_get_alone(server, penguins, path, odd):
    rows = pl.read_csv(PENGUINS, null_values="NA").drop("species").drop_nulls()[::15].to_dicts()
    rows[3] = {"unknown": 1} if odd is None else rows[3] | odd
    bodies = [json.dumps({"rows": [row]}).encode() for row in rows]
    bodies += b'{"rows": [{"a": "}]}', b'{"rows": [{b": 1}]}'
    requests = [request(f"{path}model={penguins}", b, x_request_id=n) for n, b in enumerate(bodies)]
    alone, at_once = alone_and_at_once(server, requests)
    assert at_once == alone


def test_long_requests_among_short_ones_get_their_own_answers(server, model):
    batches = [json.dumps({"X": X[n:].tolist()}).encode() for n in range(3)]
    batches += batches[0].replace(b"]]", b", 1]]"), batches[0][:-1] + b', "top_k": 2}'
    path, kind = f"/predict_proba?model={model}", {"content_type": "application/json"}
    requests = [request(path, b, x_request_id=n, **kind) for n, b in enumerate(batches + ROWS[:5])]
    alone, at_once = alone_and_at_once(server, requests)
    assert at_once == alone
    assert [reply[0] for reply in alone[:5]] == [200, 200, 200, 422, 200]
    by_route = [server.client.post(path, content=iter([body])).content for body in batches]
    assert [reply[-1] for reply in alone[:5]] == by_route


def test_plain_rows_are_joined_and_their_reply_is_cut():
    rows = [together.row_of(body) for body in (b'{"X":[[1,2]]}', b' { "X" : [ [3, 4] ] }\n')]
    assert json.loads(together.join(rows)) == {"X": [[1, 2], [3, 4]]}
    assert together.join([together.row_of(b'{"rows": [{"a": 1}]}')]) == b'{"rows":[{"a": 1}]}'
    reply = b'{"model":"m","classes":[1,2],"confidence":[0.5,0.25]}'
    assert together.split(reply, 2)[1] == b'{"model":"m","classes":[1,2],"confidence":[0.25]}'
    assert together.split(reply[:-1] + b',"warnings":["a","b"]}', 2) is None
