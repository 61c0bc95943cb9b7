"""Short forms of the calls that integration tests make again and again."""

import io
from pathlib import Path

import numpy as np
from prometheus_client.parser import text_string_to_metric_families

BASE = {"X": [[0], [1], [2], [3], [4], [5]], "y": ["a", "b", "a", "c", "b", "c"]}
PENGUINS = (Path(__file__).parents[2] / "examples" / "penguins.csv").read_bytes()
PENGUIN = {
    "island": "Biscoe",
    "bill_length_mm": 47.5,
    "bill_depth_mm": 14.2,
    "flipper_length_mm": 215,
    "body_mass_g": 5100,
    "sex": "female",
    "year": 2008,
}


def post(client, path, body, headers=None, **options):
    """Bytes go as they are, and anything else as JSON. Options go in the query."""
    content = {"content": body} if isinstance(body, bytes) else {"json": body}
    return client.post(path, params=options, headers=headers, **content)


def ok(response):
    assert response.is_success, response.text
    return response.json()


def train(client, model, body=BASE, **options):
    return ok(post(client, "/train", body, model=model, **options))


def probabilities(client, model, body, **options):
    reply = ok(post(client, "/predict_proba", body, model=model, **options))
    return np.array(reply["probabilities"])


def refusal(response, status):
    """The error, once it is seen to have the one shape that every error has."""
    assert response.status_code == status, response.text
    assert response.headers["content-type"] == "application/json"
    assert len(response.content) < 4096
    assert response.json().keys() == {"error", "code", "details"}
    return response.json()


def total(text, name, **labels):
    """The sum of a metric in the text of /metrics."""
    samples = (s for family in text_string_to_metric_families(text) for s in family.samples)
    return sum(s.value for s in samples if s.name == name and labels.items() <= s.labels.items())


def npy(array):
    np.save(file := io.BytesIO(), array)
    return file.getvalue()


def npz(**arrays):
    np.savez(file := io.BytesIO(), **arrays)
    return file.getvalue()
