"""Metrics, comparisons, explanations and abstaining."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn import metrics as peer
from sklearn.datasets import load_wine

from model_core.errors import InvalidData
from model_core.evaluation import compare, evaluate
from model_core.explain import explain
from model_core.judging.abstaining import precision_coverage, threshold_for
from model_core.options import TrainOptions
from model_core.training import fit, train
from tests.support.tables import dataset_of

X, Y = load_wine(return_X_y=True)


def wines(y=Y, weights=None, rows=slice(None)):
    return dataset_of(y[rows], weights, alcohol=("number", X[rows, 0]), acid=("number", X[rows, 1]))


def trained(rows, l2=1.0):
    return train(rows, TrainOptions(l2=l2))[0]


def test_metrics_match_scikit_learn():
    weights = np.random.default_rng(0).uniform(0.5, 2, len(Y))
    model, rows = trained(wines()), wines(weights=weights)
    metrics, _ = evaluate(model, rows)
    p, weighted = model.score(rows.table)[0], {"sample_weight": weights}
    assert metrics.accuracy == pytest.approx(peer.accuracy_score(Y, p.argmax(1), **weighted))
    assert metrics.log_loss == pytest.approx(peer.log_loss(Y, p, **weighted))
    assert metrics.brier == pytest.approx(peer.brier_score_loss(Y, p, **weighted))
    precision, recall, _, support = peer.precision_recall_fscore_support(Y, p.argmax(1), **weighted)
    assert_allclose(
        [(c.precision, c.recall, c.support) for c in metrics.per_class],
        np.c_[precision, recall, support],
    )
    confusion = np.zeros((3, 3))
    for cell in metrics.confusion:
        confusion[cell.actual, cell.predicted] = cell.count
    assert_allclose(confusion, peer.confusion_matrix(Y, p.argmax(1), **weighted))
    bins = np.floor(p.max(1) * 10)
    miscalibration = weights * (p.max(1) - (p.argmax(1) == Y))
    expected = sum(abs(miscalibration[bins == b].sum()) for b in range(10)) / weights.sum()
    assert metrics.calibration_error == pytest.approx(expected)


def test_labels_that_the_model_never_saw_count_as_wrong():
    model = trained(wines(rows=Y < 2))
    known, _ = evaluate(model, wines(rows=Y < 2))
    metrics, notices = evaluate(model, wines())
    assert metrics.unknown_labels == 48
    assert metrics.accuracy == pytest.approx(known.accuracy * 130 / 178)
    assert metrics.log_loss == pytest.approx(known.log_loss)
    assert (notices[-1].code, notices[-1].count) == ("unknown_labels", 48)


def test_a_comparison_gives_the_paired_t_interval():
    rows = wines()
    first, second = trained(rows, l2=300), trained(rows)
    comparison = compare(first, rows, second, rows)
    before, after = (model.score(rows.table)[0] for model in (first, second))
    losses = (-np.log(p[np.arange(len(Y)), Y]) for p in (after, before))
    interval = stats.ttest_rel(*losses).confidence_interval()
    assert_allclose([comparison.log_loss.ci_low, comparison.log_loss.ci_high], interval)
    differing = np.flatnonzero(before.argmax(1) != after.argmax(1)) + 1
    assert_array_equal([entry.row for entry in comparison.disagreements], differing)


def test_versions_with_other_classes_are_compared_but_not_on_log_loss():
    comparison = compare(trained(wines(rows=Y > 0)), wines(), trained(wines()), wines())
    assert comparison.log_loss is None
    assert "59 of the rows" in comparison.unfair
    assert comparison.accuracy.ci_low > 0


@pytest.mark.parametrize("against", [None, "2"])
def test_contributions_add_up_to_the_log_odds(against):
    rng = np.random.default_rng(0)
    rows = dataset_of(
        Y,
        alcohol=("number", np.where(rng.random(len(Y)) < 0.1, np.nan, X[:, 0])),
        acids=("vector", X[:, 1:4]),
        cellar=("category", rng.choice(["north", "south"], len(Y))),
        bottled=("date", np.datetime64("2020-01-01") + rng.integers(900, size=len(Y))),
        note=("text", [f"very very {['dry', 'sweet', 'dark'][label]} wine" for label in Y]),
    )
    model = trained(rows)
    probabilities, _ = model.score(rows.table)
    explanations, _ = explain(model, rows.table, against, top_words=100)
    for p, explanation in zip(probabilities, explanations, strict=True):
        winner, runner_up = np.argsort(-p)[:2]
        rival = 2 if against and winner != 2 else runner_up
        parts = {part.column: part for part in explanation.contributions}
        assert (explanation.prediction, explanation.against) == (winner, rival)
        assert explanation.log_odds == pytest.approx(np.log(p[winner] / p[rival]))
        total = explanation.baseline + sum(part.log_odds for part in parts.values())
        assert total == pytest.approx(explanation.log_odds)
        assert sum(word.log_odds for word in parts["note"].words) == pytest.approx(
            parts["note"].log_odds
        )
        assert parts["note"].words[0].word in ("dry", "sweet", "dark")


def test_the_lower_bound_is_the_exact_binomial_one_and_ties_stay_together():
    confidence, correct = np.repeat([0.9, 0.6], 100), np.r_[np.arange(100) > 2, np.zeros(100)]
    first, second = precision_coverage(confidence, correct, np.ones(200))
    assert (first.threshold, first.coverage, first.precision, second.coverage) == (
        0.9,
        0.5,
        0.97,
        1,
    )
    assert first.precision_low == pytest.approx(
        stats.binomtest(97, 100, alternative="greater").proportion_ci().low
    )


def test_abstaining_delivers_the_precision_asked_for_on_fresh_rows():
    rng = np.random.default_rng(0)
    features = rng.normal(size=(24_000, 5))
    labels = (3 * features + rng.gumbel(size=features.shape)).argmax(axis=1)
    model, _ = fit(features[:4000], labels[:4000])
    probabilities = model.predict_proba(features[4000:])
    answered = probabilities.max(axis=1) >= threshold_for(model.curve, 0.95)
    assert 0.95 <= np.mean((probabilities.argmax(axis=1) == labels[4000:])[answered]) < 0.98
    with pytest.raises(InvalidData, match="The most that they support is"):
        threshold_for(model.curve, 0.9999)
