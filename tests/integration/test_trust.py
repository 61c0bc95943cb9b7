"""Coefficients, explanations, evaluation, comparison and abstaining, over HTTP."""

import csv

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from sklearn.datasets import load_digits
from sklearn.metrics import accuracy_score, log_loss

from tests.support.calls import PENGUIN, PENGUINS, npy, npz, ok, post, probabilities, refusal, train

X, Y = load_digits(return_X_y=True)
FRESH = {"X": X[1::2].tolist(), "y": Y[1::2].tolist()}


@pytest.fixture(scope="module")
def digits(client):
    """Version 1 is sound and live; version 2 is penalised far too much."""
    train(client, "two-digits", npz(X=X[::2], y=Y[::2]), l2=1)
    return train(client, "two-digits", npz(X=X[::2], y=Y[::2]), l2=1e4, promote=False)["model"]


def test_coefficients_match_statsmodels_in_pages_and_as_csv(client, name):
    data = sm.datasets.anes96.load_pandas().data[["age", "educ", "PID"]].astype(int)
    train(client, name, data.to_csv(index=False).encode(), target="PID", l2=0, validate=False)
    peer = sm.MNLogit(data["PID"], sm.add_constant(data[["age", "educ"]])).fit(disp=False)
    path = f"/models/{name}/versions/1/coefficients"

    first = ok(client.get(path, params={"limit": 10}))
    second = ok(client.get(path, params={"offset": first["next_offset"]}))
    assert (first["total"], first["reference"], second["next_offset"]) == (18, 0, None)
    assert first["aic"] == pytest.approx(peer.aic)
    rows = first["coefficients"] + second["coefficients"]
    for row in rows:
        place = row["term"].replace("intercept", "const"), row["class"] - 1
        assert row["estimate"] == pytest.approx(peer.params.loc[place], abs=1e-5)
        assert row["std_error"] == pytest.approx(peer.bse.loc[place], abs=1e-5)
    table = csv.DictReader(client.get(path, headers={"accept": "text/csv"}).iter_lines())
    assert_allclose([float(row["z"]) for row in table], [row["z"] for row in rows])
    assert ok(client.get(path, params={"reference": "3"}))["reference"] == 3


def test_the_reference_and_the_baselines_are_the_callers_to_choose(client, penguins):
    path = f"/models/{penguins}/versions/1/coefficients"
    table = ok(client.get(path, params={"reference": "Gentoo", "baseline": "island:Dream"}))
    terms = {row["term"] for row in table["coefficients"]}
    assert {row["class"] for row in table["coefficients"]} == {"Adelie", "Chinstrap"}
    assert "island=Biscoe" in terms
    assert "island=Dream" not in terms
    assert "'Gentoo'?" in refusal(client.get(path, params={"reference": "gentu"}), 422)["error"]
    refusal(client.get(path, params={"baseline": "island"}), 422)


def test_contributions_add_up_to_the_served_log_odds(client, penguins):
    body = {"rows": [PENGUIN]}
    (row,) = ok(post(client, "/explain", body, model=penguins, against="Adelie"))["explanations"]
    adelie, _, gentoo = probabilities(client, penguins, body)[0]
    assert (row["prediction"], row["against"]) == ("Gentoo", "Adelie")
    assert row["log_odds"] == pytest.approx(np.log(gentoo / adelie))
    total = row["baseline"] + sum(part["log_odds"] for part in row["contributions"])
    assert total == pytest.approx(row["log_odds"])


def test_evaluation_matches_scikit_learn(client, digits):
    metrics = ok(post(client, "/evaluate", FRESH, model=digits))["metrics"]
    served = probabilities(client, digits, npy(X[1::2]))
    assert metrics["accuracy"] == pytest.approx(accuracy_score(Y[1::2], served.argmax(axis=1)))
    assert metrics["log_loss"] == pytest.approx(log_loss(Y[1::2], served))


def test_evaluation_counts_labels_that_the_version_never_saw(client, penguins):
    body = PENGUINS.replace(b"Chinstrap", b"Emperor")
    assert ok(post(client, "/evaluate", body, model=penguins))["metrics"]["unknown_labels"] == 68


def test_a_comparison_is_the_second_version_minus_the_first(client, digits):
    reply = ok(post(client, "/compare", FRESH, model=digits, versions=[1, 2]))
    first, second = (metrics["log_loss"] for metrics in reply["metrics"])
    assert reply["differences"]["log_loss"]["estimate"] == pytest.approx(second - first)
    assert reply["differences"]["log_loss"]["ci_low"] > 0
    winners = [
        probabilities(client, digits, npy(X[1::2]), version=v).argmax(axis=1) for v in (1, 2)
    ]
    assert reply["n_disagreements"] == np.count_nonzero(winners[0] != winners[1])
    assert (
        "Name two"
        in refusal(post(client, "/compare", FRESH, model=digits, versions=1), 422)["error"]
    )


def test_abstaining_delivers_the_precision_asked_for(client, digits):
    reply = ok(post(client, "/predict", npy(X[1::2]), model=digits, min_precision=0.98))
    answered = np.array([label is not None for label in reply["predictions"]])
    assert np.array_equal(answered, np.array(reply["confidence"]) >= reply["threshold"])
    assert 0.5 < answered.mean() < 1
    assert np.mean(np.array(reply["predictions"])[answered] == Y[1::2][answered]) >= 0.97
    direct = post(client, "/predict", npy(X[1::2]), model=digits, min_confidence=reply["threshold"])
    assert ok(direct) == reply
    refusal(post(client, "/predict", npy(X[:1]), model=digits, min_precision=0.99999), 422)


@pytest.fixture
def weighted_second(client, name):
    """Version 1 learns the label from x. Version 2 has weights, and always answers a."""
    rows = [{"x": x % 9, "w": 1 + x % 2, "y": "ab"[x % 9 > 4]} for x in range(40)]
    for options in ({"l2": 1}, {"l2": 1e6, "weight": "w"}):
        client.post("/train", json={"model": name, "rows": rows, "target": "y"} | options)
    rows = [(1, 1, None), (900, 1, "b"), (1, 3, "a")]
    return {"rows": [dict(zip("xwy", row, strict=True)) for row in rows]}


def test_rows_keep_their_numbers_past_an_unlabelled_one(client, name, weighted_second):
    reply = ok(post(client, "/evaluate", weighted_second, model=name, version=1))
    assert (reply["notices"][0]["column"], reply["notices"][0]["rows"]) == ("x", [2])
    reply = ok(post(client, "/compare", weighted_second, model=name, versions=[1, 2]))
    assert [entry["row"] for entry in reply["disagreements"]] == [2]


def test_both_versions_are_judged_with_the_same_weights(client, name, weighted_second):
    reply = ok(post(client, "/compare", weighted_second, model=name, versions=[1, 2]))
    assert [metrics["accuracy"] for metrics in reply["metrics"]] == [1, 0.75]
    assert reply["differences"]["accuracy"]["estimate"] == -0.25


def test_versions_that_spell_their_classes_differently_still_agree(client, name):
    X = [[x] for x in range(12)]
    for no, yes in ((False, True), ("false", "true")):
        client.post("/train", json={"model": name, "X": X, "y": [no] * 6 + [yes] * 6, "l2": 1})
    body = {"X": [[0], [11]], "y": ["false", "true"]}
    assert ok(post(client, "/compare", body, model=name, versions=[1, 2]))["n_disagreements"] == 0
    body = {"X": [[0], [11], [5]], "y": ["false", "true", "none"]}
    error = refusal(post(client, "/compare", body, model=name, versions=[1, 2]), 422)["error"]
    assert error.startswith("Row 3 has a label")


def test_a_comparison_warns_of_rows_as_an_evaluation_does(client, penguins):
    rows = PENGUINS.replace(b"Biscoe", b"Mars")
    reply = ok(post(client, "/compare", rows, model=penguins, versions=[1, 1]))
    (unseen,) = ok(post(client, "/evaluate", rows, model=penguins))["notices"]
    assert reply["notices"].count(unseen) == 1


def test_survey_weights_are_not_taken_for_counts(client, name):
    report = train(client, name, PENGUINS, target="species", weight="year")
    assert report["weight_kind"] == "survey"
