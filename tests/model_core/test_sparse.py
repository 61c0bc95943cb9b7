"""`l1` and `max_columns`."""

from itertools import combinations

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import load_wine
from sklearn.metrics import log_loss

from model_core.coefficients import coefficient_table
from model_core.errors import InvalidData
from model_core.options import TrainOptions
from model_core.training import fit, train
from tests.support.tables import dataset_of

WINE = load_wine(return_X_y=True)


def few_of_many(n_rows, n_columns, seed=0):
    """Only the first three columns matter."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, n_columns))
    return X, (2 * X[:, :3] + rng.gumbel(size=(n_rows, 3))).argmax(axis=1)


def test_the_fit_is_glmnets():
    # glmnet 4.1-6: family="multinomial", type.multinomial="grouped", lambda=0.2, thresh=1e-14.
    expected = {
        0: [0.258995, -0.324763, 0.0657671],
        6: [0.291325, 0.0681399, -0.359465],
        9: [0.0147373, -0.115172, 0.100435],
        10: [0.0549248, 0.101037, -0.155962],
        11: [0.214515, 0.0985111, -0.313026],
        12: [0.00119551, -0.000926676, -0.000268833],
    }
    model, report = fit(*WINE, l1=0.2 * 178, validate=False)
    assert (report.fit.converged, report.fit.l2) == (True, 0)
    assert list(np.flatnonzero(model.theta.any(axis=1))) == list(expected)
    assert_allclose(model.theta[list(expected)], list(expected.values()), rtol=1e-4)


def test_weights_act_as_repeated_rows():
    X, y = WINE
    counts = np.arange(len(y)) % 3 + 1
    weighted, _ = fit(X, y, counts, l1=20, l2=2, tol=1e-10)
    repeated, _ = fit(X.repeat(counts, axis=0), y.repeat(counts), l1=20, l2=2, tol=1e-10)
    assert_allclose(weighted.theta, repeated.theta, rtol=1e-4)


def test_the_path_finds_the_few_columns_among_far_more_than_there_are_rows():
    X, y = few_of_many(1150, 1500)
    model, report = fit(X[:150], y[:150], l1="auto")
    ridge, _ = fit(X[:150], y[:150])
    assert report.fit.converged
    assert model.theta[:3].any(axis=1).all()
    assert model.theta.any(axis=1).sum() < 100
    ours, theirs = (log_loss(y[150:], one.predict_proba(X[150:])) for one in (model, ridge))
    assert ours < 0.8 * theirs
    first, *_, last = report.path
    assert first.n_features == 0 < last.n_features
    assert last.l1 < report.fit.l1 < first.l1
    (chosen,) = (point for point in report.path if point.l1 == report.fit.l1)
    assert chosen.log_loss == pytest.approx(report.metrics.log_loss)


def test_max_columns_finds_the_best_pair():
    X, y = WINE[0][:, :7], WINE[1]
    objectives = {
        pair: fit(X[:, pair], y, l2=1, validate=False)[1].fit.objective
        for pair in combinations(range(7), 2)
    }
    model, report = fit(X, y, max_columns=2, l2=1)
    assert tuple(np.flatnonzero(model.theta.any(axis=1))) == min(objectives, key=objectives.get)
    assert report.fit.objective == pytest.approx(min(objectives.values()), rel=1e-5)


def test_max_columns_lets_go_of_a_column_that_later_ones_make_needless():
    X, y = few_of_many(1000, 3)
    proxy = X[:, 0] - X[:, 1] + np.random.default_rng(1).normal(size=1000) / 2
    X, y = np.c_[proxy, X][y < 2], y[y < 2]
    assert [list(np.flatnonzero(fit(X, y, max_columns=n)[0].theta[:, 0])) for n in (1, 2)] == [
        [0],
        [1, 2],
    ]


def test_max_columns_takes_fewer_where_more_would_be_noise():
    model, _ = fit(*few_of_many(300, 200), max_columns=20)
    assert list(np.flatnonzero(model.theta.any(axis=1))) == [0, 1, 2]


def test_choosing_among_noise_does_not_flatter_the_metrics():
    X, y = few_of_many(100, 1000)
    _, report = fit(X[:, 3:], y, max_columns=10)
    assert report.metrics.log_loss > 0.95 * report.metrics.baseline_log_loss


@pytest.mark.parametrize("options", [{"l1": 25}, {"max_columns": 3}, {"max_columns": 3, "l2": 0}])
def test_a_table_keeps_only_the_columns_in_use(options):
    rng = np.random.default_rng(0)
    size, noise = rng.normal(size=(2, 600))
    kind, mood = rng.integers(2, size=(2, 600))
    y = 2 * size + 3 * kind + 3 * mood + rng.logistic(size=600) > 3
    columns = {
        "noise": ("number", noise),
        "size": ("number", 50 + 7 * size),
        "shop": ("category", rng.integers(300, size=600).astype(str)),
        "kind": ("category", kind.astype(str)),
        "day": ("date", rng.integers(900, size=600)),
        "note": ("text", [f"a {['sad', 'glad'][m]} note" for m in mood]),
    }
    model, report = train(dataset_of(y, **columns), TrainOptions(**options))
    used = {column.name: columns[column.name] for column in model.schema.columns}
    assert list(used) == ["size", "kind", "note"]
    loss = log_loss(y, model.score(dataset_of(y, **used).table)[0], normalize=False)
    table = coefficient_table(model)
    assert loss == pytest.approx(-table.log_likelihood, rel=1e-5)
    assert table.reason
    assert report.metrics.accuracy > 0.8


def test_an_l1_that_leaves_nothing_answers_with_the_class_shares():
    model, report = fit(*WINE, l1=1e6)
    assert report.fit.converged
    assert_allclose(model.predict_proba(WINE[0][:1])[0], np.bincount(WINE[1]) / 178, rtol=1e-5)


@pytest.mark.parametrize(
    "options", [{"l1": 1, "solver": "sgd"}, {"l1": -1}, {"max_columns": 2, "form": "curves"}]
)
def test_what_cannot_be_sparse_is_refused(options):
    with pytest.raises(InvalidData) as refusal:
        fit(*WINE, **options)
    assert refusal.value.code == "invalid_option"
