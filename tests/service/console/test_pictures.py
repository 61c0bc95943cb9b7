"""The pictures show what the API says, and can be read on any device."""

import re

import numpy as np
from playwright.sync_api import expect

from tests.service.console.steps import (
    PHONE,
    card,
    expect_title,
    follow,
    is_inked,
    press,
    tab_to,
    upload,
)
from tests.support.calls import PENGUINS, npz, ok, train

ALL_WHOLE = "names => names.every(name => name.scrollWidth <= name.clientWidth)"


def test_150_classes_fit_a_phone(visit, server, client, name):
    random = np.random.default_rng(0)
    centres, y = random.normal(size=(150, 8)), np.arange(900) % 150
    centres[149] = centres[148]
    labels = np.array([f"a_rather_long_name_for_the_intent_{n:03}" for n in range(150)])
    train(
        client, name, npz(X=centres[y] + 0.05 * random.normal(size=(900, 8)), y=labels[y]), l2=0.1
    )
    page = visit(server, f"models/{name}/1", **PHONE)
    shown = card(page, "Confusion matrix").locator("tbody .name")
    expect(shown).to_have_count(10)
    assert set(shown.all_text_contents()[:2]) == set(labels[148:])
    page.get_by_label("Find a class").fill("_07")
    expect(card(page, "Classes").locator("tbody tr")).to_have_count(10)
    page.get_by_label("Find a class").fill("_149")
    press(page, labels[149])
    taken_for = card(page, "Confusion matrix").get_by_role("list").first.locator(".name")
    expect(taken_for).to_have_count(2)
    assert set(taken_for.all_text_contents()) == set(labels[148:])
    assert page.locator(".name").evaluate_all(ALL_WHOLE)
    for link, text in (
        ("Report", "Loss curve"),
        ("Effects", "x7"),
        ("Predict", "144 other classes"),
        (name, "History"),
    ):
        follow(page, link)
        expect(page.get_by_text(text).first).to_be_visible()
        assert page.evaluate("document.documentElement.scrollWidth") == 390


def test_the_matrix_is_headed_by_classes_and_its_notes_need_no_mouse(visit, server, client, name):
    y = 3 + np.arange(60) % 6
    train(client, name, npz(X=np.eye(6)[y - 3], y=y), l2=0.01, weight_kind="count")
    page = visit(server, f"models/{name}/1", **PHONE)
    matrix = card(page, "Confusion matrix")
    expect(matrix.locator("thead .name")).to_have_text(list("345678"))
    matrix.locator("td").nth(7).tap()
    expect(matrix.get_by_role("status")).to_have_text("4 taken for 4: 100.0%")
    page.get_by_role("heading", level=1).focus()
    tab_to(page, matrix.locator(".scroll"))
    page.keyboard.press("ArrowDown")
    expect(matrix.get_by_role("status")).to_have_text("4 taken for 3: 0.0%")
    for title, part, note in (
        ("Strongest coefficients", "ul", "per unit"),
        ("Loss curve", "canvas", "Iteration: 0"),
    ):
        tab_to(page, card(page, title).locator(part))
        expect(card(page, title).get_by_role("status")).to_contain_text(note)


def test_validation_rows_lead_the_report(visit, server, client, name):
    page = visit(server, f"train/{name}")
    upload(page, "birds.csv", PENGUINS)
    page.get_by_label("Target").select_option("species")
    page.get_by_text("How to train").click()
    page.get_by_label("Lasso").fill("auto")
    upload(page, "check.csv", PENGUINS.replace(b"Chinstrap", b"Adelie"), "[name=validation]")
    press(page, "Train")
    expect_title(page, f"{name} version 1")
    report = ok(client.get(f"/models/{name}/versions/1"))
    given, held_out = (f"{report[rows]['accuracy']:.1%}" for rows in ("validation", "metrics"))
    assert given != held_out
    expect(page.locator(".figure").first).to_have_text(given)
    assert is_inked(card(page, "The lasso path"))
    page.get_by_label("Rows measured").select_option("metrics")
    expect(page.locator(".figure").first).to_have_text(held_out)
    follow(page, name)
    expect(card(page, "Versions")).to_contain_text(f"{given} on validation")


def test_curves_pairs_and_suspects_are_those_of_the_model(visit, server, client, name):
    random = np.random.default_rng(0)
    x, side = random.uniform(-2, 2, 400), random.integers(2, size=400)
    y = (abs(x) > 1) ^ (side == 1)
    y[np.argmin(abs(x))] ^= True
    rows = [{"x": a, "side": "lr"[b], "y": int(c)} for a, b, c in zip(x, side, y, strict=True)]
    report = train(client, name, {"rows": rows}, target="y", form="pairs")
    page = visit(server, f"models/{name}/1")
    losses = card(page, "What each step gained").locator(".meter")
    expect(losses).to_have_text([f"{step['log_loss']:.3f}" for step in report["forms"]])
    suspects = card(page, "Suspect rows").locator("tbody th")
    expect(suspects).to_have_text([str(row["row"]) for row in report["suspect_rows"]])
    assert str(np.argmin(abs(x)) + 1) in suspects.all_text_contents()
    weakest = min(report["metrics"]["per_class"], key=lambda entry: entry["recall"])
    shares = card(page, "Classes").locator("tbody tr").first.locator(".meter")
    expect(shares).to_have_text([f"{weakest[share]:.1%}" for share in ("precision", "recall")])

    follow(page, "Effects")
    expect(card(page, "x × side")).to_be_visible()
    path = f"/models/{name}/versions/1/effects"
    curve = ok(client.get(path, params={"column": "x"}))
    pair = ok(client.get(path, params={"column": ["x", "side"]}))
    for k in (0, 1):
        page.get_by_role("combobox", name="Class").select_option(str(k))
        last = f"{pair['effects'][k][-1][0]:+.2f}".replace("-", "−")
        corner = card(page, "x × side").locator("td").first
        expect(corner).to_have_attribute("data-tip", re.compile(f"side l: {re.escape(last)}$"))
        drawn = (
            card(page, "x")
            .locator("canvas")
            .evaluate("c => Chart.getChart(c).data.datasets[0].data")
        )
        assert [[p["x"] for p in drawn], [p["y"] for p in drawn]] == [
            curve["axes"][0]["values"],
            curve["effects"][k],
        ]


def test_a_file_is_checked_for_drift(visit, server, penguins):
    page = visit(server, f"models/{penguins}/1/drift")
    upload(page, "same.csv", PENGUINS)
    expect(page.get_by_text("No drift shows in the 344 rows")).to_be_visible()
    upload(page, "moved.csv", PENGUINS.replace(b"Biscoe", b"Dream"))
    expect(page.get_by_text("The rows have drifted")).to_be_visible()
    expect(card(page, "Columns").get_by_text("(drifted)")).to_have_text(["island (drifted)"])
