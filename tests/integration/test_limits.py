"""Past a limit the refusal is clear, and the server carries on."""

import gzip
import http.client

import numpy as np
import psutil
import pytest

from tests.support.calls import BASE, npy, ok, post, refusal, train
from tests.support.server import Server

LIMIT = 3_000_000


@pytest.fixture(scope="module")
def tight(tmp_path_factory):
    limits = {"max_predict_bytes": LIMIT, "max_train_bytes": 100_000, "max_reply_values": 3000}
    with Server(tmp_path_factory.mktemp("tight"), max_classes=3, **limits) as server:
        train(server.client, "default", l2=1)
        yield server


def padded(size):
    return b'{"X": [[1]]}'.ljust(size)


@pytest.mark.parametrize(
    "wrap",
    [bytes, gzip.compress, lambda body: iter([body[:99], body[99:]])],
    ids=["plain", "gzip", "chunked"],
)
def test_a_body_may_reach_the_limit_but_not_pass_it(tight, wrap):
    ok(tight.client.post("/predict", content=wrap(padded(LIMIT))))
    for path, limit in ("/predict", LIMIT), ("/train", 100_000):
        error = refusal(tight.client.post(path, content=wrap(padded(limit + 1))), 413)
        assert f"{limit:,} bytes" in error["error"]


def test_a_declared_length_is_refused_before_the_body_is_sent(tight):
    connection = http.client.HTTPConnection("127.0.0.1", tight.port, timeout=30)
    connection.request("POST", "/predict", headers={"content-length": str(10**10)})
    with connection.getresponse() as reply:
        assert reply.status == 413
    connection.close()


def test_the_reply_has_a_limit_that_a_smaller_reply_escapes(tight):
    ok(post(tight.client, "/predict_proba", npy(np.ones((1000, 1)))))
    rows = npy(np.ones((1001, 1)))
    assert refusal(post(tight.client, "/predict_proba", rows), 413)["code"] == "reply_too_large"
    assert refusal(post(tight.client, "/explain", rows), 413)["code"] == "reply_too_large"
    ok(post(tight.client, "/predict", rows))


def test_training_limits_reach_the_trainer(tight):
    refusal(post(tight.client, "/train", BASE | {"y": list("abcdab")}), 413)


@pytest.mark.parametrize("path", ["/predict", "/train", "/v2/models/default/infer"])
def test_deep_nesting_is_refused(tight, path):
    refusal(post(tight.client, path, b'{"X": ' + b"[" * 40_000 + b"]" * 40_000 + b"}"), 400)


def test_an_error_stays_short_whatever_it_quotes(tight):
    refusal(post(tight.client, "/predict", {"X": [[1]], "\x01😀" * 9000: 1}), 422)
    refusal(post(tight.client, "/predict", b"x", {"content-type": "a/" + "b" * 9000}), 415)


def test_the_limit_on_training_memory_refuses_before_it_is_spent(start_server):
    server = start_server(max_train_memory=4 << 20)
    (trainer,) = psutil.Process(server.process.pid).children()
    rows = b"x,z,y\n" + b"1.5,2,a\n2.5,3,b\n" * 200_000

    def refused(body):
        return refusal(post(server.client, "/train", body, target="y"), 413)["code"]

    assert refused(rows) == "training_too_large"
    assert trainer.is_running()  # which never saw it
    # How much this needs shows only as it is unpacked.
    assert refused(gzip.compress(rows + rows[6:] * 50)) == "training_too_large"
    assert not trainer.is_running()
    assert post(server.client, "/train", BASE).status_code == 201
