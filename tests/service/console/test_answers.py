"""An answer is to the row as it was typed."""

import json
import re
import shlex

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.service.console.steps import (
    hold,
    press,
)
from tests.support.calls import npz, train


def sent(page):
    return json.loads(shlex.split(page.locator("pre").text_content())[-1])["rows"][0]


def test_a_cell_is_sent_as_typed_and_its_trouble_shown_beside_it(visit, server, client, penguins):
    page = visit(server, f"models/{penguins}/1/predict")
    length, depth, mass = map(page.get_by_label, ("bill_length", "bill_depth", "body_mass"))
    length.fill("four")
    depth.fill("15")
    mass.fill("39,5")
    press(page, "Predict")
    expect(length).to_have_accessible_description(re.compile("'four'"))
    expect(mass).to_have_accessible_description(re.compile("'39,5'"))
    expect(depth).to_have_accessible_description("")
    expect(length).to_be_focused()

    length.fill("39.5")
    mass.fill("4")
    page.get_by_label("island").select_option("Another value…")
    page.get_by_role("textbox", name="The other value").fill("Atlantis")
    press(page, "Predict")
    expect(page.get_by_label("island")).to_have_accessible_description(re.compile("never saw"))
    expect(mass).to_have_accessible_description(re.compile("far outside"))
    expect(length).to_have_accessible_description("")
    row = sent(page)
    assert (row["bill_length_mm"], row["island"]) == (39.5, "Atlantis")


def test_an_answer_to_a_row_that_has_since_changed_is_marked(visit, server, penguins):
    page = visit(server, f"models/{penguins}/1/predict")
    page.get_by_label("bill_length").fill("35.25")
    release = hold(page, "**/predict?*")
    press(page, "Predict")
    page.get_by_label("bill_length").fill("55")
    release()
    expect(page.locator(".stale pre")).to_contain_text("35.25")
    press(page, "Predict")
    expect(page.locator(".stale")).to_have_count(0)
    assert sent(page)["bill_length_mm"] == 55


@pytest.mark.parametrize("standardize", [True, False])
def test_a_starting_mean_is_close_for_its_spread(visit, server, client, name, standardize):
    X = [47.6431, 1e9 + 0.5] + np.random.default_rng(0).normal(size=(40, 2)) * [0.004, 0.01]
    train(client, name, npz(X=X, y=np.arange(40) % 2), l2=1, standardize=standardize)
    start = list(sent(visit(server, f"models/{name}/1/predict")).values())
    assert (abs(start - X.mean(axis=0)) < 0.05 * X.std(axis=0)).all()
