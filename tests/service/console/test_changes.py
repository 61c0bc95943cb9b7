"""The live version changes only as the person meant it to."""

import re

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.service.console.steps import card, expect_title, follow, hold, press, upload
from tests.support.calls import npz, ok, post, refusal, train

ENDLESS = {
    "solver": "sgd",
    "batch_size": 1,
    "tol": 1e-300,
    "l2": 1,
    "validate": False,
    "max_iter": 10**9,
}
_random = np.random.default_rng(0)
NOISE = npz(X=_random.normal(size=(300, 5)), y=_random.integers(3, size=300))


@pytest.fixture
def endless_job(client):
    """Starts a job that keeps the server's one trainer busy until the test ends."""
    ids = []

    def start(model):
        ids.append(ok(post(client, "/train", NOISE, model=model, wait=False, **ENDLESS))["id"])
        return ids[-1]

    yield start
    for job in ids:
        client.delete(f"/jobs/{job}")


def live(client, name):
    return ok(client.get(f"/models/{name}"))["live_version"]


def test_a_cancel_before_the_job_has_an_id_stores_nothing(visit, server, client, name, endless_job):
    endless_job(f"{name}-ahead")
    page = visit(server, f"train/{name}")
    upload(page, "noise.npz", NOISE)
    release = hold(page, "**/train")
    press(page, "Train")
    press(page, "Cancel")
    release()
    expect(page.get_by_role("alert")).to_have_text("The job was cancelled.")
    refusal(client.get(f"/models/{name}"), 404)


def test_a_cancel_cuts_a_slow_upload_off(visit, server, client, name):
    page = visit(server, f"train/{name}")
    upload(page, "wide.npz", npz(X=np.ones((300, 500)), y=np.arange(300) % 2))
    expect(page.get_by_text("300 rows")).to_be_visible()
    slow = {"offline": False, "latency": 0, "downloadThroughput": -1, "uploadThroughput": 20_000}
    page.context.new_cdp_session(page).send("Network.emulateNetworkConditions", slow)
    press(page, "Train")
    press(page, "Cancel")
    expect(page.get_by_role("alert")).to_contain_text("nothing was stored")
    assert name not in [job["model"] for job in ok(client.get("/jobs"))["jobs"]]


def test_a_cancel_that_is_too_late_says_so(visit, server, client, name):
    page = visit(server, f"train/{name}")
    upload(page, "noise.npz", NOISE)
    sent, cancelled = hold(page, "**/train"), hold(page, "**/jobs/*")
    press(page, "Train")
    press(page, "Cancel")
    with page.expect_response("**/train"):
        sent()
    train(client, f"{name}-behind")  # the queue is in order, so ours has ended too
    follow(page, "Models")
    expect_title(page, "Models")
    cancelled()
    expect(page.get_by_text("too late to cancel")).to_be_visible()
    expect(page.get_by_text(f"Version 1 of {name} was trained, and is live")).to_be_visible()


def test_a_job_outlasts_a_failed_poll_and_a_reload(visit, server, client, name):
    page = visit(server, f"train/{name}")
    # The page offers no way to make a job endless, so the request gets these on its way.
    query = "&".join(f"{option}={value}" for option, value in ENDLESS.items())
    page.route("**/train", lambda route: route.continue_(url=f"{route.request.url}?{query}"))
    page.route("**/jobs/*", lambda route: route.abort("connectionreset"))
    upload(page, "noise.npz", NOISE)
    press(page, "Train")
    expect(page.get_by_text("Waiting for the server")).to_be_visible()
    page.unroute("**/jobs/*")
    expect(card(page, "Training")).to_contain_text(re.compile(r"Fitting\s*iteration [1-9]"))
    page.reload()
    press(card(page, f"Training {name}"), "Cancel")
    expect(page.get_by_role("alert")).to_have_text("The job was cancelled.")
    refusal(client.get(f"/models/{name}"), 404)


def test_two_pages_roll_back_once_between_them(visit, server, client, name):
    for _ in range(3):
        train(client, name, l2=1, promote=True)
    first, second = pages = visit(server, f"models/{name}"), visit(server, f"models/{name}")
    for page in pages:
        press(page, "Roll back")
        expect(page.get_by_role("dialog")).to_contain_text("Roll back to version 2?")
    press(first.get_by_role("dialog"), "Roll back")
    expect(first.get_by_text("Version 2 is now live.")).to_be_visible()
    press(second.get_by_role("dialog"), "Roll back")
    expect(second.get_by_role("alert")).to_contain_text("Nothing was changed")
    assert live(client, name) == 2

    press(first, "Roll back")
    press(first.get_by_role("dialog"), "Roll back")
    expect(first.get_by_text("Version 1 is now live.")).to_be_visible()
    expect(first.get_by_role("button", name="Roll back")).to_have_count(0)
    press(second, "Promote version 3")
    press(second.get_by_role("dialog"), "Promote")
    expect(second.get_by_text("Version 1 answers requests.")).to_be_visible()
    assert live(client, name) == 1

    follow(first, "Version 3")
    follow(first, name)
    press(first, "Promote version 3")
    first.go_back()
    expect(first.locator("dialog")).to_have_count(0)


def test_a_name_in_use_is_never_taken_for_a_new_model(visit, server, client, name, endless_job):
    train(client, name, l2=7)
    page = visit(server, "train")
    upload(page, "noise.npz", NOISE)
    box, late = page.get_by_label("Model name"), f"{name}-late"
    box.fill(late)
    expect(box).to_have_accessible_description("A new model.")
    job = endless_job(late)
    press(page, "Train")
    expect(box).to_have_accessible_description(re.compile("is being trained"))
    assert ok(client.get("/jobs"))["jobs"][0]["id"] == job

    box.fill(f"{name.upper()} ")
    expect(box).to_have_accessible_description(re.compile(f"{name} exists"))
    follow(page, "Train a new version of it")
    expect_title(page, f"Train a new version of {name}")
    expect(card(page, "noise.npz")).to_contain_text("l2 (7)")


def test_a_new_version_has_every_option_of_the_live_one(visit, server, client, name):
    rows = "".join(f"{n % 7},5;{n % 3};{n % 5};{1 + n % 4};{'ab'[n % 2]}\n" for n in range(40))
    file = f"Size;zip;noise;Freq;y\n{rows}".encode()
    options = {
        "target": "y", "features": ["size", "ZIP"], "types": "ZIP:category", "weight": "Freq",
        "class_weight": "a:2", "l2": 0.5, "missing": "drop", "gaps": "Size:-1", "decimal": ",",
        "delimiter": ";", "seed": 3, "standardize": False,
    }  # fmt: skip
    before = train(client, name, file, **options)["options"]
    page = visit(server, f"train/{name}")
    upload(page, "again.csv", file)
    page.get_by_text("How to train").click()
    page.get_by_label("Weight decay λ").fill("2")
    changed = page.get_by_role("table", name="Changed options").locator("tbody tr > *")
    expect(changed).to_have_text(["types", "ZIP:category", "zip:category", "l2", "0.5", "2"])
    press(page, "Train")
    expect_title(page, f"{name} version 2")
    after = ok(client.get(f"/models/{name}/versions/2"))["options"]
    assert after == before | {
        "l2": 2,
        "types": {"zip": "category"},
        "expect_live": 1,
        "wait": False,
    }

    page = visit(server, f"train/{name}")
    upload(page, "again.csv", file)
    ok(client.post(f"/models/{name}/rollback"))
    press(page, "Train")
    expect(page.get_by_role("alert")).to_contain_text("Nothing was changed")
    assert live(client, name) == 1


def test_rows_are_added_to_a_model(visit, server, client, name):
    rows = "".join(f"T{n},{n % 9},{'ab'[n % 2]}\n" for n in range(20))
    file = f"ticket,x,y\n{rows}".encode()
    train(client, name, file, target="y", id="ticket", store_rows=True, l2=1)
    page = visit(server, f"models/{name}")
    follow(page, "Add rows")
    expect_title(page, f"Add rows to {name}")
    upload(page, "week.csv", b"ticket,x,y\nT0,0,b\nT20,3,b\nT21,4,b\n")
    press(page, "Add them and train")
    expect(page.get_by_text("with 3 rows added and 1 row replaced")).to_be_visible()
    assert ok(client.get(f"/models/{name}/versions/2"))["n_rows"] == 22
