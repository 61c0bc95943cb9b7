"""Metrics and the log."""

import json
import re
from functools import partial

import httpx
import numpy as np
import pytest

from tests.support.calls import PENGUIN, PENGUINS, ok, post, refusal, total, train


@pytest.mark.parametrize("plain_uvicorn", [False, True])
def test_any_worker_gives_the_sums_of_all(start_server, plain_uvicorn):
    server = start_server(workers=2, plain_uvicorn=plain_uvicorn)
    train(server.client, "m", {"X": [[0], [1], [8], [9]], "y": list("aabb")}, l2=1)
    fresh = {"connection": "close"}
    workers, sent = set(), 0
    while len(workers) < 2:
        reply = post(server.client, "/predict", {"X": [[0], [0], [9]]}, fresh, model="m")
        workers.add(reply.headers["x-request-id"].partition("-")[0])
        sent += 1
        assert sent < 3000, "one worker took every connection"

    version = {"model": "m", "version": "1"}
    for _ in range(4):
        text = server.client.get("/metrics", headers=fresh).text
        assert (
            total(text, "softmax_requests_total", route="/predict", status="200", **version) == sent
        )
        assert (
            total(text, "softmax_request_duration_seconds_bucket", route="/predict", le="+Inf")
            == sent
        )
        assert total(text, "softmax_rows_total", **version) == 3 * sent
        assert total(text, "softmax_predictions_total", **version, **{"class": "b"}) == sent
        assert total(text, "softmax_jobs_total", state="succeeded") == 1
        assert total(text, "softmax_jobs_unfinished") == 0


def test_confidence_and_warnings_are_counted_by_row(client, name):
    train(client, name, PENGUINS, target="species", l2=30)
    odd = [PENGUIN | {"island": "Atlantis", "bill_length_mm": length} for length in range(32, 52)]
    confidence = np.concatenate(
        [
            ok(post(client, "/predict", {"rows": rows}, model=name))["confidence"]
            for rows in ([PENGUIN], odd[:1], odd)
        ]
    )
    counted = partial(total, client.get("/metrics").text, model=name)
    for bound in "0.5", "0.7", "0.9", "+Inf":
        assert counted("softmax_confidence_bucket", le=bound) == sum(confidence <= float(bound))
    assert counted("softmax_confidence_sum") == pytest.approx(confidence.sum())
    assert counted("softmax_warnings_total", code="unseen") == 2
    assert counted("softmax_warned_rows_total", code="unseen") == 21


def test_callers_cannot_invent_labels(client):
    client.get("/invented")
    client.get("/models/invented")
    post(client, "/predict", {"X": [[1]]}, model="invented")
    text = client.get("/metrics").text
    assert "invented" not in text
    assert total(text, "softmax_requests_total", route="/models/{model}", status="404") >= 1


def test_a_refusal_is_logged_by_its_id_without_the_data(server, client, penguins):
    def row(mass):
        return {"rows": [PENGUIN | {"body_mass_g": mass}]}

    ok(post(client, "/predict", row(5000), {"x-request-id": "quiet"}, model=penguins))
    reply = post(client, "/predict", row("confidential"), {"x-request-id": "loud"}, model=penguins)
    assert "confidential" in refusal(reply, 422)["error"]
    assert reply.headers["x-request-id"] == "loud"
    client.get("/health/live")  # the line is written after the reply

    lines = {line.get("request_id"): line for line in map(json.loads, server.log.splitlines())}
    assert lines["loud"].items() >= {"route": "/predict", "status": 422}.items()
    assert "quiet" not in lines
    assert "confidential" not in server.log


def test_an_odd_request_id_is_replaced(server):
    reply = httpx.get(f"{server.url}/models", headers={"x-request-id": '"}<b>'}, trust_env=False)
    assert re.fullmatch(r"[0-9a-f-]+", reply.headers["x-request-id"])
