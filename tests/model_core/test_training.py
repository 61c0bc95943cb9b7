import doctest

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax
from sklearn.datasets import load_breast_cancer, load_digits, load_iris, load_wine
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import model_core
from model_core.errors import InvalidData, TooLarge
from model_core.fitting.splits import deal
from model_core.options import Budget, TrainOptions
from model_core.table import Dataset, Table
from model_core.training import fit, train
from tests.support.tables import dataset_of, table_of

X6, Y6 = np.arange(6.0)[:, None], list("abacbc")


def peer(X, y, C, **options):
    classifier = LogisticRegression(C=C, solver="newton-cholesky", tol=1e-10, **options)
    return make_pipeline(StandardScaler(), classifier).fit(X, y).predict_proba(X)


def test_the_packages_example_runs():
    assert doctest.testmod(model_core) == (0, 3)


@pytest.mark.parametrize("load", [load_iris, load_wine, load_digits])
def test_probabilities_match_scikit_learn(load):
    X, y = load(return_X_y=True)
    model, _ = fit(X, y, l2=2, validate=False)
    assert_allclose(model.predict_proba(X), peer(X, y, C=0.5), atol=1e-3)


def test_two_classes_are_binary_logistic_regression():
    X, y = load_breast_cancer(return_X_y=True)
    model, _ = fit(X, y, l2=4, validate=False)
    assert_allclose(model.predict_proba(X), peer(X, y, C=2 / 4), atol=1e-3)


def test_the_bare_model_has_no_intercept_and_no_scaling():
    X, y = load_iris(return_X_y=True)
    model, _ = fit(X, y, l2=1, standardize=False, fit_intercept=False)
    bare = LogisticRegression(fit_intercept=False, solver="newton-cg", tol=1e-10).fit(X, y)
    assert_allclose(model.theta, bare.coef_.T, atol=1e-4)
    assert not model.intercept.any()


def test_theta_is_in_the_callers_units_and_centred():
    X, y = load_wine(return_X_y=True)
    model, _ = fit(X, y)
    assert_allclose(
        softmax(X @ model.theta + model.intercept, axis=1), model.predict_proba(X), atol=1e-9
    )
    assert_allclose(model.theta.sum(axis=1), 0, atol=1e-4)


def test_the_same_request_gives_the_same_model():
    X, y = load_digits(return_X_y=True)
    assert_array_equal(fit(X, y)[0].theta, fit(X, y)[0].theta)


@pytest.mark.parametrize(
    "change", [lambda x: 1.7e9 + 86400 * x, lambda x: 1e-20 * x, lambda x: 1e200 * x]
)
def test_units_do_not_matter(change):
    expected = fit(X6, Y6)[0].predict_proba(X6)
    assert_allclose(fit(change(X6), Y6)[0].predict_proba(change(X6)), expected, atol=1e-6)


def test_far_rows_get_valid_probabilities_and_overflow_is_refused():
    model, _ = fit(X6 / 1000, Y6, l2=0.1)
    assert_allclose(model.predict_proba([[1e7], [-1e7]]), [[0, 0, 1], [1, 0, 0]])
    with pytest.raises(InvalidData, match="Row 2 has values too large"):
        model.predict_proba([[1], [1e308]])


@pytest.mark.parametrize(("grams", "is_far"), [(2000, False), (4.2, True), (-999, True)])
def test_a_value_far_too_small_for_a_positive_column_gets_a_warning(grams, is_far):
    masses = np.linspace(2700, 6300, 50)
    model, _ = fit(masses[:, None], masses > 4000)
    assert bool(model.score(Table.of_matrix([[grams]]))[1]) == is_far


def test_a_constant_column_is_reported_and_has_no_effect():
    x = np.random.default_rng(0).normal(size=1000)
    model, report = fit(np.c_[x, np.full(1000, 0.1)], x > 0)
    assert report.constant_columns == ["x1"]
    assert_array_equal(model.predict_proba([[0.01, 0.1]]), model.predict_proba([[0.01, 0.2]]))


@pytest.mark.parametrize("class_weight", [None, "balanced"])
def test_whole_weights_are_repeated_rows(class_weight):
    rows = [0, 0, 0, 1, 2, 3, 4]
    weighted, _ = fit(X6, Y6, [3, 1, 1, 1, 1, 0], l2=1, class_weight=class_weight)
    repeated, _ = fit(X6[rows], np.array(Y6)[rows], l2=1, class_weight=class_weight)
    assert_allclose(weighted.predict_proba(X6), repeated.predict_proba(X6), atol=1e-6)


def test_counts_choose_the_lambda_that_repeated_rows_choose():
    rng = np.random.default_rng(0)
    X = np.repeat(rng.normal(size=(12, 3)), 3, axis=0)
    y = np.tile([0, 1, 2], 12)
    counts = rng.poisson(60 * softmax(X, axis=1)[np.arange(36), y]) + 1
    weighted, repeated = fit(X, y, counts)[1], fit(X.repeat(counts, axis=0), y.repeat(counts))[1]
    assert weighted.fit.l2 == pytest.approx(repeated.fit.l2, rel=0.1)
    assert weighted.metrics.log_loss == pytest.approx(repeated.metrics.log_loss, rel=1e-3)


@pytest.mark.parametrize("unit", [1e-30, 1e30])
def test_the_scale_of_the_weights_does_not_matter(unit):
    X, y = load_wine(return_X_y=True)
    weights = np.random.default_rng(0).uniform(0.5, 2, len(y))
    scaled, _ = fit(X, y, weights * unit, l2=unit)
    assert_allclose(
        scaled.predict_proba(X), fit(X, y, weights, l2=1)[0].predict_proba(X), atol=1e-3
    )


@pytest.mark.parametrize(("ours", "theirs"), [("balanced", "balanced"), ({"2": 5}, {2: 5})])
def test_class_weights_match_scikit_learn(ours, theirs):
    X, y = load_wine(return_X_y=True)
    model, _ = fit(X, y, l2=10, class_weight=ours)
    assert_allclose(model.predict_proba(X), peer(X, y, C=0.1, class_weight=theirs), atol=1e-3)


def test_a_class_with_no_weight_is_dropped_and_reported():
    model, report = fit(X6, Y6, [1, 1, 1, 0, 1, 0])
    assert model.classes == ["a", "b"]
    assert report.notices[0].code == "weightless_class"


@pytest.mark.parametrize(
    ("y", "weights", "code"),
    [
        ("aaaaaa", None, "one_class"),
        (Y6, [0] * 6, "bad_weights"),
        (Y6, [-1] + [1] * 5, "bad_weights"),
        ("ab", None, "wrong_length"),
    ],
)
def test_bad_labels_and_weights_are_refused(y, weights, code):
    with pytest.raises(InvalidData) as caught:
        fit(X6, list(y), weights)
    assert caught.value.code == code


@pytest.mark.parametrize(
    "budget", [Budget(max_classes=2), Budget(max_parameters=5), Budget(max_memory=100)]
)
def test_work_past_the_budget_is_refused(budget):
    with pytest.raises(TooLarge):
        train(dataset_of(Y6, x=("number", X6)), TrainOptions(), budget)


def test_a_class_of_one_row_is_kept_but_not_validated():
    X = np.r_[np.arange(20), np.arange(30, 50), 100][:, None]
    model, report = fit(X, ["a"] * 20 + ["b"] * 20 + ["vip"])
    assert "vip" in model.classes
    assert any(n.code == "class_not_validated" and "'vip'" in n.message for n in report.notices)


def test_one_row_per_class_trains_without_metrics():
    model, report = fit([[0], [1]], ["a", "b"])
    assert report.metrics is None
    assert model.predict([[0], [1]]) == ["a", "b"]


def test_rows_sorted_by_class_are_validated_soundly():
    _, report = fit(*load_iris(return_X_y=True))
    assert (report.metrics.method, report.metrics.n_rows) == ("5-fold", 150)
    assert report.metrics.accuracy > 0.94


def test_noise_with_more_features_than_rows_is_not_mistaken_for_signal():
    rng = np.random.default_rng(0)
    _, report = fit(rng.normal(size=(90, 600)), np.arange(90) % 3)
    assert report.metrics.accuracy < 0.5
    assert report.metrics.log_loss == pytest.approx(np.log(3), rel=0.05)


@pytest.mark.parametrize("strength", [0.02, 30])
def test_the_search_widens_until_it_finds_the_best_lambda(strength):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1500, 20))
    y = strength * X.sum(axis=1) + rng.logistic(size=1500) > 0
    _, report = fit(X, y)
    fixed = [fit(X, y, l2=l2)[1].metrics.log_loss for l2 in 10.0 ** np.arange(-4, 6)]
    assert len(report.search) > 3
    assert report.metrics.log_loss <= min(fixed) * 1.01


def test_large_work_uses_one_holdout():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(20_000, 100)).astype(np.float32)
    _, report = fit(X, X[:, :20].argmax(axis=1), l2=10)
    assert (report.metrics.method, report.metrics.n_rows) == ("holdout", 4000)


def test_folds_are_stratified_and_deal_out_every_count():
    targets, weights = np.array([0, 0, 0, 1, 2]), np.array([7.0, 2, 1, 5, 1])
    dataset = Dataset(Table.of_matrix(X6[:5]), list("abc"), targets, weights)
    held = np.array(
        [split.held_out for split in deal(dataset, 5, 5, np.random.default_rng(0), by_count=True)]
    )
    assert_array_equal(held.sum(axis=0), [7, 2, 1, 5, 0])
    assert_array_equal([np.bincount(targets, fold) for fold in held], [[2, 1, 0]] * 5)


def test_an_embeddings_dead_dimension_is_not_blown_up():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 96)) / 10
    X[:, 5] *= 1e-20
    model, _ = fit(X, X[:, :3].argmax(axis=1))
    assert_allclose(model.predict_proba(X + 1e-7), model.predict_proba(X), atol=1e-3)


def test_one_wide_column_does_not_drown_an_embedding():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(600, 96))
    X[:, -1] *= 1e9
    assert fit(X, X[:, 0] > 0)[1].metrics.accuracy > 0.85


def test_a_small_table_with_no_mistakes_does_not_make_the_model_overconfident():
    X, y = load_iris(return_X_y=True)
    model, report = fit(X[:100], y[:100])
    assert report.metrics.accuracy == 1
    assert np.median(model.predict_proba(X[:100]).min(axis=1)) > 1e-4


@pytest.mark.parametrize(
    "option",
    [{"class_weight": "none"}, {"l2": np.nan}, {"l2": -1}, {"solver": "lbfgs"}, {"max_iter": 0}],
)
def test_a_wrong_option_is_named(option):
    with pytest.raises(InvalidData, match=f"Option {next(iter(option))}"):
        fit([[0], [1]], [0, 1], **option)


@pytest.mark.parametrize("options", [{}, {"l2": 0}, {"l1": 1}, {"l1": "auto"}, {"max_columns": 1}])
def test_a_fold_with_no_feature_is_left_out(options):
    table = table_of(note=("text", ["refund please", *[""] * 29]))
    dataset = Dataset.of(table, ["a", "b", "c"], np.arange(30) % 3, None)
    options = TrainOptions(fit_intercept=False, weight_kind="count", split="random", **options)
    model, report = train(dataset, options)
    assert report.metrics.n_rows == 24
    assert_allclose(model.score(table)[0][1:], 1 / 3)
