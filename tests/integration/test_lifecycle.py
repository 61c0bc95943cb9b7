"""Wrong labels, drift and costs, through a real server."""

import io
import shutil

import numpy as np
import pandas as pd
import pytest

from tests.support.calls import PENGUINS, ok, post, train
from tests.support.server import ROOT

FRAME = pd.read_csv(io.BytesIO(PENGUINS))


def as_csv(frame):
    return frame.to_csv(index=False).encode()


def test_a_suspect_row_has_the_callers_number_and_id(client, name):
    frame = FRAME.assign(ring=[f"R-{row + 1}" for row in FRAME.index])
    frame.loc[[0, 1], "species"] = None
    frame.loc[200, "species"] = "Adelie"
    report = train(client, name, as_csv(frame), target="species", id="ring", missing="drop")
    worst = report["suspect_rows"][0]
    assert worst.pop("confidence") > 0.8
    assert worst == {"row": 201, "id": "R-201", "label": "Adelie", "predicted": "Gentoo"}


def test_drift_names_the_column_that_moved(client, name):
    rows = FRAME.sample(frac=1, random_state=0)
    train(client, name, as_csv(rows[:200]), target="species")
    fresh = rows[200:].drop(columns="species")
    assert not ok(post(client, "/drift", as_csv(fresh), model=name))["drifted"]
    moved = ok(post(client, "/drift", as_csv(fresh.assign(island="Dream")), model=name))
    assert moved["drifted"]
    assert [entry["column"] for entry in moved["columns"] if entry["drifted"]] == ["island"]
    assert sum(entry["share"] for entry in moved["classes"]["shares"]) == pytest.approx(1)


def test_a_version_of_format_1_says_that_it_has_no_summaries(start_server, tmp_path):
    shutil.copytree(ROOT / "tests/service/registry/format_1/tickets", tmp_path / "models/tickets")
    reply = start_server().client.post("/drift?model=tickets", json={"rows": [{"x": 1}]})
    assert (reply.status_code, reply.json()["code"]) == (422, "no_summaries")


def test_costs_choose_the_answer_and_evaluate_counts_them(client, name):
    train(client, name, PENGUINS, target="species", features="body_mass_g")
    rows = {"model": name, "cost": ["Chinstrap:4", "Gentoo:0.5"]}
    scored = ok(post(client, "/predict_proba", PENGUINS, model=name))
    classes, probabilities = np.array(scored["classes"]), np.array(scored["probabilities"])
    expected_costs = probabilities @ ((1 - np.eye(3)) * [[1], [4], [0.5]])
    reply = ok(post(client, "/predict", PENGUINS, top_k=1, **rows))
    assert reply["predictions"] == classes[expected_costs.argmin(axis=1)].tolist()
    assert reply["confidence"] == pytest.approx(probabilities[range(344), expected_costs.argmin(1)])

    judged = ok(post(client, "/evaluate", PENGUINS, **rows))
    costs = FRAME.species.map({"Adelie": 1, "Chinstrap": 4, "Gentoo": 0.5})
    is_missed = FRAME.species != reply["predictions"]
    was_missed = FRAME.species != np.ravel(reply["top_classes"])
    assert judged["cost"] == pytest.approx((costs * is_missed).mean())
    assert (
        judged["cost"]
        < judged["cost_of_most_probable"]
        == pytest.approx((costs * was_missed).mean())
    )
    assert judged["metrics"]["accuracy"] == pytest.approx(1 - is_missed.mean())


@pytest.mark.parametrize(
    ("options", "code"),
    [
        ({"cost": "Emperor:2"}, "unknown_class"),
        ({"cost": "Adelie:-1"}, "invalid_option"),
        ({"cost": "Adelie"}, "invalid_option"),
        ({"cost": "Adelie:2", "min_precision": 0.9}, "invalid_option"),
    ],
)
def test_a_cost_that_cannot_be_meant_is_refused(client, penguins, options, code):
    reply = post(client, "/predict", PENGUINS, model=penguins, **options)
    assert (reply.status_code, reply.json()["code"]) == (422, code)
