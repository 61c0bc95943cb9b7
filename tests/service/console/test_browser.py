"""Whole journeys through the console."""

import json
import shlex

from playwright.sync_api import expect

from tests.service.console.steps import (
    card,
    drop,
    expect_title,
    follow,
    is_inked,
    press,
    tab_to,
    upload,
)
from tests.support.calls import PENGUIN, PENGUINS, ok, post, train


def test_from_an_empty_service_to_predictions_and_a_rollback(visit, start_server):
    server = start_server()
    client, page = server.client, visit(server, permissions=["clipboard-read", "clipboard-write"])
    expect_title(page, "Train your first model")
    drop(page.locator(".drop"), "penguins.csv", PENGUINS)
    page.get_by_label("Target").select_option("species")
    expect(
        page.get_by_text("3 classes: Adelie (152), Gentoo (124), Chinstrap (68)")
    ).to_be_visible()
    expect(page.get_by_label("Type of year")).to_have_value("number")
    page.get_by_label("Type of year").select_option("category")
    page.get_by_label("Type of sex").select_option("ignored")
    press(page, "Train")

    expect_title(page, "penguins version 1")
    report = ok(client.get("/models/penguins/versions/1"))
    types = {column["name"]: column["type"] for column in report["columns"]}
    assert (types["year"], types["sex"]) == ("category", "ignored")
    expect(page.locator(".figure").first).to_have_text(f"{report['metrics']['accuracy']:.1%}")
    counts = {(c["actual"], c["predicted"]): c["count"] for c in report["metrics"]["confusion"]}
    cells = [f"{counts.get((a, p), 0):.0f}" for a in report["classes"] for p in report["classes"]]
    expect(card(page, "Confusion matrix").locator("td")).to_have_text(cells)
    for title in ("Calibration", "Answering only when sure", "The search for λ", "Loss curve"):
        assert is_inked(card(page, title))
    page.get_by_label("Class", exact=True).select_option("Gentoo")
    terms = ok(client.get("/models/penguins/versions/1/strongest?class=Gentoo&limit=12"))["terms"]
    expect(card(page, "Strongest coefficients").locator(".name")).to_have_text(
        [t["term"] for t in terms]
    )

    follow(page, "Predict")
    row = PENGUIN | {
        "bill_depth_mm": 17.5,
        "body_mass_g": 4100,
        "flipper_length_mm": 200,
        "year": "2008",
    }
    del row["sex"]
    for name, value in row.items():
        control = page.get_by_label(name)
        control.select_option(value) if isinstance(value, str) else control.fill(str(value))
    press(page, "Predict")
    answer = ok(post(client, "/predict", {"rows": [row]}, model="penguins"))
    shown = f"{answer['predictions'][0]} at {answer['confidence'][0]:.1%}"
    expect(card(page, "Prediction").get_by_role("status")).to_have_text(shown)
    parts = card(page, "Explanation").get_by_role("list").first.get_by_role("listitem")
    expect(parts).to_have_count(len(row) + 1)
    press(page, "Copy")
    _, url, *_, body = shlex.split(page.evaluate("navigator.clipboard.readText()"))
    assert ok(client.post(url, content=body))["confidence"] == answer["confidence"]
    with page.expect_download() as download:
        upload(page, "new.csv", PENGUINS)
    whole = post(client, "/predict", PENGUINS, {"accept": "text/csv"}, model="penguins", keep="*")
    assert download.value.suggested_filename == "new-predictions.csv"
    assert download.value.path().read_bytes() == whole.content
    assert b"bill_length_mm" in whole.content

    follow(page, "penguins")
    follow(page, "Train a new version")
    expect_title(page, "Train a new version of penguins")
    upload(page, "more.csv", PENGUINS)
    expect(page.get_by_label("Type of sex")).to_have_value("ignored")
    page.get_by_text("How to train").click()
    page.get_by_label("Go live").select_option("Not yet")
    press(page, "Train")
    expect(page.get_by_text("This version did not go live")).to_be_visible()
    follow(page, "See the versions")
    for button, verb, live in (("Promote version 2", "Promote", 2), ("Roll back", "Roll back", 1)):
        press(page, button)
        press(page.get_by_role("dialog"), verb)
        expect(page.get_by_text(f"Version {live} is now live.")).to_be_visible()
        assert ok(client.get("/models/penguins"))["live_version"] == live
    expect(card(page, "History").get_by_role("listitem").first).to_contain_text(
        "Rolled back to version 1"
    )


def test_with_a_key_and_only_a_keyboard(visit, start_server):
    page = visit(start_server(api_key="clé-secrète", predict_key="lesser"))
    for key, complaint in (
        ("guess", "is wrong"),
        ("lesser", "predictions only"),
        ("clé-secrète", None),
    ):
        expect(page.get_by_label("API key")).to_be_focused()
        page.keyboard.type(key + "\n")
        if complaint:
            expect(page.get_by_role("alert")).to_contain_text(complaint)
    tab_to(page, page.locator("input[type=file]"))
    with page.expect_file_chooser() as chooser:
        page.keyboard.press("Space")
    chooser.value.set_files({"name": "birds.csv", "mimeType": "text/csv", "buffer": PENGUINS})
    expect(page.get_by_label("Target")).to_be_focused()
    page.keyboard.press("ArrowDown")
    for control in (
        page.get_by_role("button", name="Train"),
        page.get_by_role("link", name="Predict"),
    ):
        tab_to(page, control)
        page.keyboard.press("Enter")
    expect(page.locator("pre")).to_contain_text("Bearer $SOFTMAX_API_KEY")
    assert "secrète" not in page.content()
    press(page, "Forget key")
    expect_title(page, "This service needs a key")


def test_markup_stays_text_and_every_kind_of_column_has_a_field(visit, server, client, name):
    tag, labels = "<img src=x>", ["<script>it's</script>", "<b>b</b>"]
    rows = [
        {
            tag: labels[n % 2],
            "share": f"{n},5%",
            "day": f"2024-02-{n + 1:02}",
            "place": [n % 3, n % 5],
            "note": f"{labels[n % 2]} said hello {n}",
            "y": labels[n % 2],
        }
        for n in range(24)
    ]
    rows[0] |= {"y": "<i>rare</i>"}  # draws a warning
    train(client, name, {"rows": rows}, target="y", l2=1, decimal=",")
    page = visit(server, f"models/{name}/1")
    expect(page.locator(".notice.warning")).to_contain_text("<i>rare</i>")
    expect(card(page, "Confusion matrix")).to_contain_text(labels[0])
    assert page.locator("main :is(img, script, b, i)").count() == 0
    follow(page, "Predict")
    page.get_by_label(tag).select_option(labels[0])
    page.get_by_label("share").fill("2,25")
    page.get_by_label("note").fill(labels[0])
    press(page, "Predict")
    expect(card(page, "Prediction").get_by_role("status")).to_contain_text(labels[0])
    (sent,) = json.loads(shlex.split(page.locator("pre").text_content())[-1])["rows"]
    assert sent == {
        tag: labels[0],
        "share": "2,25 %",
        "day": "2024-02-12",
        "place": [1, 1.9],
        "note": labels[0],
    }
    assert page.locator("main :is(img, script, b, i)").count() == 0
