"""Curves and pairs, as a caller sees them."""

import io
import json
import math

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import softmax

from tests.support.calls import ok, post, probabilities, refusal, train


def rows_of(n_rows, seed):
    rng = np.random.default_rng(seed)
    for _ in range(n_rows):
        age, dose, day = rng.uniform(18, 80), rng.normal(), int(rng.integers(700))
        plan = rng.choice(["free", "pro", "team"]).item()
        odds = 2 * np.sin(age / 6) + (2 if plan == "pro" else -1) * dose + abs(day - 350) / 90 - 2
        yield {
            "age": None if rng.random() < 0.05 else round(age, 1),
            "dose": round(dose, 2),
            "plan": plan,
            "seen": str(np.datetime64("2023-01-01") + day),
            "y": "yes" if odds > rng.logistic() else "no",
        }


@pytest.fixture(scope="module")
def version(client):
    rows = {"rows": list(rows_of(2000, 0))}
    report = train(client, "shaped", rows, target="y", split="random")
    assert report["fit"]["form"] == "pairs"
    return "/models/shaped/versions/1"


def value_of(name, row):
    """As docs/method.md says."""
    column, _, part = name.partition(".")
    if not part:
        return row[column]
    day = np.datetime64(row[column])
    return (
        day.astype(int) if part == "days" else f"{day.item():{'%m' if part == 'month' else '%a'}}"
    )


def shape_at(shape, row):
    if (value := value_of(shape["column"], row)) is None:
        return shape["gap"]
    if "knots" in shape:
        return np.interp(value, shape["knots"], shape["values"])
    return dict(zip(shape["levels"], shape["values"], strict=True)).get(value, shape["other"])


def test_theta_and_its_shapes_give_every_probability(client, version):
    theta, rows = ok(client.get(f"{version}/theta")), list(rows_of(60, 1))
    rows[0] |= {"age": 200, "plan": "unheard of"}
    mean_age = ok(client.get(f"{version}/inputs"))["inputs"][0]["mean"]

    def feature(name, row):
        if name in theta["products"]:
            return math.prod(shape_at(theta["shapes"][s], row) for s in theta["products"][name])
        if name == "age is missing":
            return row["age"] is None
        source, _, level = name.partition("=")
        value = value_of(source, row)
        return value == level if level else mean_age if value is None else value

    X = np.array([[feature(name, row) for name in theta["features"]] for row in rows], float)
    expected = softmax(X @ theta["theta"] + theta["intercept"], axis=1)
    assert_allclose(probabilities(client, "shaped", {"rows": rows}), expected, atol=1e-9)
    packed = client.get(f"{version}/theta", headers={"accept": "application/x-npz"}).content
    assert json.loads(np.load(io.BytesIO(packed))["shapes"].item()) == theta["shapes"]


def test_a_columns_effect_and_its_pairs_are_how_the_answer_moves(client, version):
    def effect(*columns):
        return ok(client.get(f"{version}/effects", params={"column": columns}))

    row = {"age": 40, "dose": 0, "plan": "pro", "seen": "2023-06-01"}
    dose = effect("dose")
    values, total = dose["axes"][0]["values"], np.array(dose["effects"][1])
    for other in ("age", "plan", "seen.days", "seen.month", "seen.weekday"):
        pair = effect("dose", other)
        axis, surface = pair["axes"][1], np.array(pair["effects"][1])
        if axis["type"] == "category":
            total += surface[:, axis["values"].index(value_of(other, row))]
        else:
            knots = [v for v in axis["values"] if v is not None]
            if axis["type"] == "date":
                knots = np.array(knots, "datetime64[m]").astype(float) / 1440
            total += [np.interp(value_of(other, row), knots, s[: len(knots)]) for s in surface]
    found = probabilities(client, "shaped", {"rows": [row | {"dose": v} for v in values]})
    assert_allclose(np.diff(np.log(found[:, 1] / found[:, 0])), 2 * np.diff(total), atol=1e-6)


def test_effects_list_what_was_learned_and_show_gaps_and_dates(client, version):
    learned = [entry["columns"] for entry in ok(client.get(f"{version}/effects"))["learned"]]
    assert sorted(learned[:3]) == [["age"], ["dose", "plan"], ["seen.days"]]
    age, seen = (ok(client.get(f"{version}/effects?column={name}")) for name in ("age", "seen"))
    assert age["axes"][0]["values"][-1] is None
    assert seen["axes"][0]["values"][0] == "2023-01-01"


@pytest.mark.parametrize(
    ("query", "code"),
    [("column=agee", "unknown_column"), ("column=age&column=age", "invalid_option")],
)
def test_effects_refuse_a_wrong_column(client, version, query, code):
    assert refusal(client.get(f"{version}/effects?{query}"), 422)["code"] == code


def test_tables_of_terms_stay_readable(client, version):
    strongest = [term["term"] for term in ok(client.get(f"{version}/strongest?limit=3"))["terms"]]
    assert sorted(strongest) == ["age (curve)", "dose × plan", "seen.days (curve)"]
    table = ok(client.get(f"{version}/coefficients"))
    assert table["total"] == 1 + 4 + 2 + 11 + 6


def test_a_matrix_with_names_is_linear_and_has_straight_effects(client, name):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 2))
    body = {"X": X.tolist(), "y": (X.prod(axis=1) > 0).tolist(), "feature_names": ["a", "b"]}
    assert train(client, name, body)["fit"]["form"] == "linear"
    effect = ok(client.get(f"/models/{name}/versions/1/effects?column=a"))
    slope = ok(client.get(f"/models/{name}/versions/1/theta"))["theta"][0][0]
    values = np.array(effect["axes"][0]["values"])
    assert values[[0, -1]].tolist() == [X[:, 0].min(), X[:, 0].max()]
    assert_allclose(effect["effects"][0], slope * (values - X[:, 0].mean()), atol=1e-9)
    assert ok(post(client, "/train", body, model=name, form="auto"))["fit"]["form"] == "pairs"
