"""Numbers and labels, from `/train` to a prediction."""

import csv
import gzip
import io
import json

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

from tests.support.calls import BASE, npy, npz, ok, post, probabilities, refusal, train

X, Y = load_digits(return_X_y=True)


@pytest.fixture(scope="module")
def digits(client):
    return train(client, "digits", npz(X=X, y=Y), l2=1, validate=False)["model"]


def test_the_best_of_many_classes_come_in_the_order_of_a_stable_sort(client, name):
    labels = np.arange(120) // 2
    train(client, name, {"X": (labels[:, None] // 3).tolist(), "y": labels.tolist()}, l2=1)
    rows = {"X": np.arange(20)[:, None].tolist()}
    order = np.argsort(-probabilities(client, name, rows), axis=1, kind="stable")
    best = ok(post(client, "/predict", rows, model=name, top_k=4))["top_classes"]
    assert best == order[:, :4].tolist()


def test_digits_are_served_from_the_store_also_after_a_restart(start_server):
    server = start_server(plain_uvicorn=True)
    created = post(server.client, "/train", {"X": X[::2].tolist(), "y": Y[::2].tolist()})
    assert created.status_code == 201
    assert ok(server.client.get(created.headers["location"])) == created.json()
    assert created.json()["metrics"]["accuracy"] > 0.93
    for labels in [10, 2, 10, 2], [True, False, True, False], ["退款", "b", "退款", "b"]:
        train(
            server.client,
            type(labels[0]).__name__,
            {"X": [[0], [9], [1], [8]], "y": labels},
            l2=0.1,
        )
    before = ok(post(server.client, "/predict", {"X": X[1::2].tolist()}))
    assert np.mean(before["predictions"] == Y[1::2]) > 0.93

    client = server.restart().client
    assert ok(post(client, "/predict", {"X": X[1::2].tolist()})) == before
    for model, text in ("int", "[10,2]"), ("bool", "[true,false]"), ("str", '["退款","b"]'):
        assert (
            f'"predictions":{text}' in post(client, "/predict", {"X": [[0], [9]]}, model=model).text
        )


def test_probabilities_match_scikit_learn(client, name):
    rows = StandardScaler().fit_transform(X)
    train(client, name, npz(X=rows, y=Y), l2=10, standardize=False, validate=False, tol=1e-10)
    peer = LogisticRegression(C=0.1, solver="newton-cg", tol=1e-10).fit(rows, Y)
    assert_allclose(probabilities(client, name, npy(rows)), peer.predict_proba(rows), atol=1e-3)


@pytest.mark.parametrize("n_rows", [1, 500, 12_000], ids=["loop", "thread", "process"])
def test_the_answer_is_the_same_at_any_size_and_in_any_wrapping(client, digits, n_rows):
    rows = np.resize(X, (n_rows, 64))
    theta = ok(client.get(f"/models/{digits}/versions/1/theta"))
    odds = np.exp(rows @ np.array(theta["theta"]) + theta["intercept"])
    text = json.dumps({"X": rows.tolist(), "model": digits}).encode()
    for body in npy(rows), text, gzip.compress(text):
        assert_allclose(
            probabilities(client, digits, body), odds / odds.sum(1, keepdims=True), atol=1e-9
        )


def test_a_small_body_that_unpacks_large_is_answered(client, digits):
    body = gzip.compress(npy(np.zeros((20_000, 64))))
    assert len(body) < 32_000
    assert len(ok(post(client, "/predict", body, model=digits))["predictions"]) == 20_000


def test_accept_chooses_csv_or_npy(client, digits):
    def ask(path, accept):
        reply = post(client, path, npy(X[:3]), {"accept": accept}, model=digits)
        assert (reply.headers["softmax-model"], reply.headers["softmax-version"]) == (digits, "1")
        return reply

    expected = probabilities(client, digits, npy(X[:3]))
    assert_allclose(
        np.load(io.BytesIO(ask("/predict_proba", "application/x-npy").content)), expected
    )
    assert np.load(io.BytesIO(ask("/predict", "application/x-npy").content)).tolist() == [0, 1, 2]
    header, *rows = csv.reader(
        ask("/predict_proba", "application/json;q=0.5, text/csv").iter_lines()
    )
    assert header == list("0123456789")
    assert_allclose(np.array(rows, dtype=float), expected)
    rows = list(csv.DictReader(ask("/predict", "text/csv").iter_lines()))
    assert [row["prediction"] for row in rows] == ["0", "1", "2"]
    assert_allclose([float(row["confidence"]) for row in rows], expected.max(axis=1))


@pytest.mark.parametrize("path", ["/predict", "/predict_proba"])
def test_top_k_gives_the_best_classes_first(client, digits, path):
    expected = probabilities(client, digits, npy(X[:4]))
    reply = ok(post(client, path, npy(X[:4]), model=digits, top_k=3))
    assert reply["top_classes"] == np.argsort(-expected)[:, :3].tolist()
    assert_allclose(reply["top_probabilities"], -np.sort(-expected)[:, :3])
    assert len(ok(post(client, path, npy(X[:1]), model=digits, top_k=99))["top_classes"][0]) == 10
    table = post(client, path, npy(X[:4]), {"accept": "text/csv"}, model=digits, top_k=2)
    seconds = [int(row["class_2"]) for row in csv.DictReader(table.iter_lines())]
    assert seconds == [row[1] for row in reply["top_classes"]]


def test_plain_curl_works(client, digits):
    body = json.dumps({"model": digits, "X": X[:1].tolist()}).encode()
    reply = post(client, "/predict", body, {"content-type": "application/x-www-form-urlencoded"})
    assert ok(reply).keys() == {"model", "version", "predictions", "confidence"}


@pytest.mark.parametrize(
    ("body", "options", "message"),
    [
        ({"X": [[1]]}, {"modle": "x"}, "Did you mean 'model'?"),
        ({"X": [[1]], "topk": 1}, {}, "Did you mean 'top_k'?"),
        ({"X": [[1]]}, {"top_k": 0}, "Option top_k is '0'"),
        ({"X": [[1]], "model": "a"}, {"model": "b"}, "'b' in the query, but 'a' in the body"),
    ],
)
def test_a_wrong_option_is_named(client, body, options, message):
    assert message in refusal(post(client, "/predict", body, **options), 422)["error"]


def test_a_wrong_training_option_is_named_and_nothing_is_stored(client, name):
    error = refusal(post(client, "/train", BASE | {"max_itr": 5}, model=name), 422)
    assert "Did you mean 'max_iter'?" in error["error"]
    assert "'auto'" in refusal(post(client, "/train", BASE, model=name, l2="-1"), 422)["error"]
    refusal(client.get(f"/models/{name}"), 404)


@pytest.mark.parametrize("stretch", [lambda x: 1.7e9 + 86400 * x, lambda x: 1e-20 * x])
def test_units_do_not_change_the_probabilities(client, name, stretch):
    stretched = BASE | {"X": stretch(np.array(BASE["X"])).tolist()}
    train(client, name, l2=1)
    train(client, name, stretched, l2=1)
    expected = probabilities(client, name, {"X": BASE["X"]}, version=1)
    assert_allclose(probabilities(client, name, {"X": stretched["X"]}), expected, atol=1e-5)


def test_huge_values_give_probabilities_or_a_refusal(client, name):
    train(client, name, l2=0.01)
    assert_allclose(probabilities(client, name, {"X": [[1e7], [-1e7]]}).sum(axis=1), 1)
    reply = post(client, "/predict_proba", {"X": [[1e308]]}, model=name)
    assert reply.status_code == 422 or sum(ok(reply)["probabilities"][0]) == pytest.approx(1)


@pytest.mark.parametrize(
    ("body", "status", "message"),
    [
        (b'{"X": [[1, 2]]}', 422, "Row 1 has 2 values; model 'digits' version 1 takes 64"),
        (b'{"X": [[1], [2, 3, 4]]}', 422, "Row 2"),
        (b'{"X": [[[1, 2]]]}', 422, "Row 1, column 1"),
        (b'{"X": []}', 422, "no rows"),
        (b'{"X": [[1, 2', 400, "column 12"),
        (b'{"X": [[1e999]]}', 422, "Row 1, column 1"),
        (json.dumps({"X": [["a"] * 100] * 100}).encode(), 422, "10,000"),
        (b"", 400, "empty"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_a_wrong_body_is_refused_with_the_place(client, digits, body, status, message):
    assert message in refusal(post(client, "/predict", body, model=digits), status)["error"]


@pytest.mark.parametrize(
    "change",
    [
        {"y": ["a"] * 6},
        {"y": [0.1, 0.7, 1.3, 2.9, 3.3, 4.1]},
        {"y": ["a", "b"]},
        {"y": [1, "1", 2, "2", 1, 2]},
        {"sample_weight": [1, 1, 1, 1, 1, -1]},
        {"sample_weight": [0] * 6},
    ],
    ids=str,
)
def test_data_that_cannot_train_stores_nothing(client, name, change):
    refusal(post(client, "/train", BASE | change, model=name), 422)
    refusal(client.get(f"/models/{name}"), 404)


def test_a_fit_that_did_not_converge_stays_behind_the_live_one(client, name):
    train(client, name)
    report = train(client, name, l2=0.01, max_iter=1)
    assert (report["fit"]["converged"], report["live"]) == (False, False)
    assert report["warnings"]
    assert ok(post(client, "/predict", {"X": [[1]]}, model=name))["version"] == 1
