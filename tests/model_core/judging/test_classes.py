import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.datasets import load_digits, load_iris, make_classification
from sklearn.metrics import average_precision_score, roc_auc_score

from model_core.errors import InvalidData
from model_core.evaluation import evaluate
from model_core.judging.abstaining import class_thresholds
from model_core.table import Dataset, Table
from model_core.training import fit


def test_each_class_is_ranked_as_scikit_learn_ranks_it():
    X, y = load_digits(return_X_y=True)
    X = X[:, 20:22]  # few values, so many scores tie
    model, _ = fit(X, y, l2=1, validate=False)
    weights = np.random.default_rng(0).uniform(0, 2, len(y))
    metrics, _ = evaluate(model, Dataset(Table.of_matrix(X), model.classes, y, weights))
    for k, (entry, scores) in enumerate(
        zip(metrics.per_class, model.predict_proba(X).T, strict=True)
    ):
        ours = entry.auc, entry.average_precision, entry.share, entry.mean_probability
        assert ours == pytest.approx(
            [
                roc_auc_score(y == k, scores, sample_weight=weights),
                average_precision_score(y == k, scores, sample_weight=weights),
                np.average(y == k, weights=weights),
                np.average(scores, weights=weights),
            ]
        )


@pytest.fixture(scope="module")
def balanced():
    X, y = make_classification(12_000, 6, weights=[0.98], flip_y=0, class_sep=0.8, random_state=0)
    return *fit(X[:6000], y[:6000], class_weight="balanced"), X[6000:], y[6000:]


def test_the_baseline_is_weighted_as_the_fit_is(balanced):
    report = balanced[1]
    rare = report.metrics.per_class[1]
    assert report.metrics.baseline_log_loss == pytest.approx(np.log(2))
    assert not report.notices
    assert rare.mean_probability > 5 * rare.share


def test_a_class_that_misses_the_precision_is_not_answered(balanced):
    model, _, X, y = balanced
    threshold, raised = class_thresholds(model.curve, model.class_bounds, 0.9)
    probabilities = model.predict_proba(X)
    assert y[probabilities[:, 1] >= max(threshold, 0.5)].mean() < 0.6
    assert raised == {1: np.inf}


@pytest.mark.parametrize("frame_of", [pd.DataFrame, pl.DataFrame])
def test_a_data_frames_columns_go_by_their_names(frame_of):
    X, y = load_iris(return_X_y=True)
    frame = frame_of({"a": X[:, 0], "b": X[:, 3], "other": X[:, 1]})
    model, _ = fit(frame[["a", "b"]], y)
    assert model.feature_names[:2] == ["a", "b"]
    assert model.predict(frame[["other", "b", "a"]]) == model.predict(X[:, [0, 3]])
    with pytest.raises(InvalidData) as refusal:
        model.predict(frame[["a", "other"]])
    assert refusal.value.code == "missing_column"
