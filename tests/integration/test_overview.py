import io

import numpy as np
import pandas as pd
import pytest

from tests.support.calls import PENGUINS, ok, refusal, train

FRAME = pd.read_csv(io.BytesIO(PENGUINS))


def about(client, model, what, **options):
    return client.get(f"/models/{model}/versions/1/{what}", params=options)


def test_inputs_have_the_means_and_categories_of_training(client, penguins):
    inputs = {found["name"]: found for found in ok(about(client, penguins, "inputs"))["inputs"]}
    assert list(inputs) == list(FRAME.columns[1:])
    assert inputs["island"]["levels"] == ["Biscoe", "Dream", "Torgersen"]
    assert inputs["body_mass_g"]["mean"] == pytest.approx(FRAME["body_mass_g"].mean())
    assert inputs["year"]["step"] == pytest.approx(FRAME["year"].std(ddof=0))


def test_dates_vectors_and_units_are_described(client, name):
    rows = [
        {"day": f"2024-01-0{n}", "place": [n, 2 * n], "share": f"{n}.5%", "y": n % 2}
        for n in (1, 2, 4, 5)
    ]
    train(client, name, {"rows": rows}, target="y", l2=1)
    day, place, share = ok(about(client, name, "inputs"))["inputs"]
    assert (day["mean"], place["mean"]) == ("2024-01-03", pytest.approx([3, 6]))
    assert (share["mean"], share["unit"]) == (pytest.approx(3.5), "%")


def test_numbers_are_ranked_per_standard_deviation_whatever_their_units(client, name):
    random = np.random.default_rng(0)
    z = random.normal(size=(400, 2))
    X, y = z * [1e6, 1e-3], (3 * z[:, 0] + z[:, 1] + random.logistic(size=400) > 0)
    train(client, name, {"X": X.tolist(), "y": y.tolist()}, l2=1)
    theta = np.array(ok(about(client, name, "theta"))["theta"])
    reply = ok(about(client, name, "strongest", **{"class": "true"}))
    assert reply["class"] is True
    assert [term["term"] for term in reply["terms"]] == ["x0", "x1"]
    assert [term["effect"] for term in reply["terms"]] == pytest.approx(theta[:, 1] * X.std(axis=0))


def test_text_is_shown_as_whole_words(client, name):
    texts = {"money": "please refund order number", "login": "please reset password number"}
    rows = [{"text": f"{t} {n}", "y": y} for n in range(10) for y, t in texts.items()]
    train(client, name, {"rows": rows}, target="y", l2=1)
    terms = ok(about(client, name, "strongest", **{"class": "money"}, limit=1000))["terms"]
    effects = {term["term"]: term["effect"] for term in terms}
    assert effects["text:refund"] > 0 > effects["text:password"]
    assert not any("…" in term for term in effects)


def test_an_unknown_class_is_named(client, penguins):
    error = refusal(about(client, penguins, "strongest", **{"class": "Gento"}), 422)["error"]
    assert "Did you mean 'Gentoo'?" in error
