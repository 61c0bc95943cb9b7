import shutil
from pathlib import Path

import numpy as np
import pytest
from sklearn.datasets import load_iris
from sklearn.metrics import log_loss

from model_core.errors import InvalidData
from service.errors import Conflict
from tests.support.drafts import draft, train


@pytest.fixture
def location(tmp_path):
    return tmp_path


def test_only_a_first_version_goes_live_without_converging(registry):
    assert registry.publish("m", draft(max_iter=1)).live
    report = registry.publish("m", draft(max_iter=1))
    assert (report.live, registry.state("m").live) == (False, 1)
    assert "did not converge" in report.reason
    assert registry.publish("m", draft(max_iter=1), promote="true").live


@pytest.mark.parametrize("choose", [lambda r: r.rollback("m"), lambda r: r.promote("m", 2)])
def test_a_choice_made_during_training_stands(registry, choose):
    registry.publish("m", draft())
    registry.publish("m", draft())
    since = registry.prepare("m")
    chosen = choose(registry).live
    report = registry.publish("m", draft(), since=since)
    assert (report.live, registry.state("m").live) == (False, chosen)
    assert "while this one trained" in report.reason


def test_another_automatic_promotion_is_not_a_choice(registry):
    since = registry.prepare("m")
    registry.publish("m", draft())
    assert registry.publish("m", draft(), since=since).live


@pytest.mark.parametrize(
    ("names", "live"), [("ab", True), ("ba", False), ("ac", False), ("a", True)]
)
def test_a_version_that_would_silently_misread_callers_is_held_back(registry, names, live):
    registry.publish("m", draft(names="ab"))
    report = registry.publish("m", draft(names=names))
    assert (report.live, "misread" in report.reason) == (live, not live)


@pytest.mark.parametrize(
    ("day", "labels", "live"),
    [
        ("25/12/2023", [0, 1], True),
        ("2023-12-25", [0, 1], True),
        ("12/25/2023", [0, 1], False),
        ("25/12/2023", ["0.0", "1.0"], False),
    ],
)
def test_a_change_of_date_order_or_of_how_labels_are_written_is_held_back(
    registry, day, labels, live
):
    def trained(day, labels):
        days = [day, day.replace("25", "26")]
        rows = [{"day": day, "y": label} for day, label in zip(days, labels, strict=True)]
        return train({"rows": rows * 3}, target="y")

    registry.publish("m", trained("25/12/2023", [0, 1]))
    report = registry.publish("m", trained(day, labels))
    assert (report.live, "silently" in report.reason) == (live, not live)


def table(columns="x", labels="abc", target="y", **options):
    rows = [
        {name: (row * 7 + at) % 5 for at, name in enumerate(columns)} | {target: label}
        for row, label in enumerate(labels * 4)
    ]
    return train({"rows": rows}, target=target, l2=1, **options)


@pytest.mark.parametrize(
    ("new", "named"),
    [
        ({"labels": "abcd"}, None),
        ({"columns": "xzw", "ignore": ["w"]}, None),
        ({"columns": "z"}, None),
        ({"target": "Y"}, None),
        ({"labels": "ad"}, "'b', 'c'"),
        ({"columns": "xzw"}, "'w'"),
        ({"target": "plan"}, "'plan'"),
    ],
)
def test_a_version_that_would_break_callers_is_held_back_by_name(registry, new, named):
    registry.publish("m", table("xz"))
    report = registry.publish("m", table(**{"columns": "xz"} | new))
    assert report.live == (named is None)
    assert (named or "") in report.reason


@pytest.mark.parametrize(
    ("before", "after", "live"),
    [("kg", "kg", True), ("", "kg", True), ("kg", "lb", False), ("%", "", False), ("", "%", False)],
)
def test_a_unit_that_callers_do_not_write_is_held_back(registry, before, after, live):
    def trained(unit):
        return train({"rows": [{"x": f"{x}{unit}", "y": x // 9} for x in range(18)]}, target="y")

    registry.publish("m", trained(before))
    assert registry.publish("m", trained(after)).live == live


@pytest.mark.parametrize("width", [1, 3])
def test_callers_who_have_only_positions_keep_their_width(registry, width):
    def matrix(width):
        return train({"X": np.eye(6)[:, :width].tolist(), "y": [0, 1] * 3}, l2=1)

    registry.publish("m", matrix(2))
    assert not registry.publish("m", matrix(width)).live


def test_the_guards_know_a_live_version_of_format_1(registry, location):
    shutil.copytree(Path(__file__).parent / "format_1/tickets", location / "tickets")
    target = registry.load("tickets").layout.target
    report = registry.publish("tickets", table(labels=["billing", "login"], target=target))
    assert (report.live, "'other'" in report.reason) == (False, True)


def test_a_damaged_live_version_is_replaced(registry):
    registry.publish("m", draft())
    registry.store.put("m/1/manifest.json", b"{")
    assert registry.publish("m", draft()).live


def test_an_expectation_that_fails_during_the_save_leaves_nothing(registry, monkeypatch):
    for _ in range(2):
        registry.publish("m", draft())
    monkeypatch.setattr(registry.store, "sync", lambda *keys: registry.rollback("m"))
    with pytest.raises(Conflict, match="expect_live=2"):
        registry.publish("m", draft(), expect_live=2)
    assert sorted(registry.store.list("m")) == ["1", "2", "log"]


X, Y = load_iris(return_X_y=True)
IRIS = {
    "X": X[::2].tolist(),
    "y": Y[::2].tolist(),
    "validation": {"X": X[1::2].tolist(), "y": Y[1::2].tolist()},
}


def challenger(registry, body=IRIS, l2=1):
    return train(body, registry.live_files("m"), l2=l2, promote="if_better")


@pytest.mark.parametrize(("l2", "live"), [(1, True), (100, False), (10_000, False)])
def test_if_better_promotes_only_on_evidence(registry, l2, live):
    registry.publish("m", train(IRIS, l2=100))
    report = registry.publish("m", challenger(registry, l2=l2), promote="if_better")
    assert (report.live, report.comparison.against) == (live, 1)

    def loss(number):
        model = registry.load("m", number).model
        odds = np.exp(X[1::2] @ model.theta + model.intercept)
        return log_loss(Y[1::2], odds / odds.sum(axis=1, keepdims=True))

    assert report.comparison.log_loss.estimate == pytest.approx(loss(2) - loss(1), abs=1e-5)
    assert report.validation.log_loss == pytest.approx(loss(2), abs=1e-5)


@pytest.mark.parametrize(
    "live_body",
    [
        None,
        {"X": X[:, :3].tolist(), "y": Y.tolist()},
        {"X": X.tolist(), "y": (Y + 2).tolist()},
    ],
    ids=["no live version", "other inputs", "one class in common"],
)
def test_if_better_does_not_promote_without_a_fair_comparison(registry, live_body):
    if live_body:
        registry.publish("m", train(live_body, l2=100))
    report = registry.publish("m", challenger(registry), promote="if_better")
    assert not report.live
    assert report.reason.startswith("No fair comparison is possible")


@pytest.mark.parametrize(("l2", "live"), [(1, True), (1000, False)])
def test_if_better_judges_a_new_class_on_the_classes_that_both_know(registry, l2, live):
    registry.publish("m", train({"X": X[50::2].tolist(), "y": Y[50::2].tolist()}, l2=30))
    report = registry.publish("m", challenger(registry, l2=l2), promote="if_better")
    assert (report.live, report.comparison.on_shared_classes) == (live, True)

    def loss(number):
        model = registry.load("m", number).model
        odds = np.exp(X[51::2] @ model.theta + model.intercept)[:, -2:]
        return log_loss(Y[51::2], odds / odds.sum(axis=1, keepdims=True))

    assert report.comparison.log_loss.estimate == pytest.approx(loss(2) - loss(1), abs=1e-5)


def test_if_better_holds_back_a_version_that_loses_a_class(registry):
    registry.publish("m", train(IRIS, l2=100))
    fewer = {key: values[25:] for key, values in IRIS.items() if key != "validation"}
    fewer["validation"] = {key: values[25:] for key, values in IRIS["validation"].items()}
    report = registry.publish("m", challenger(registry, fewer), promote="if_better")
    assert (report.live, report.comparison.log_loss.ci_high < 0) == (False, True)


def test_if_better_does_not_replace_a_version_that_it_was_not_compared_with(registry):
    registry.publish("m", train(IRIS, l2=100))
    better_than_the_first = challenger(registry, l2=10)
    registry.publish("m", train(IRIS, l2=1))
    report = registry.publish("m", better_than_the_first, promote="if_better")
    assert not report.live
    assert "version 1 is no longer live" in report.reason


def test_if_better_needs_validation_rows(registry):
    with pytest.raises(InvalidData, match="`validation`"):
        challenger(registry, {"X": IRIS["X"], "y": IRIS["y"]})
