import numpy as np
import pytest
from sklearn.datasets import load_digits

from model_core.fitting import examples
from model_core.training import fit


@pytest.mark.parametrize("method", ["5-fold", "holdout"])
def test_planted_labels_come_first(method, monkeypatch):
    if method == "holdout":
        monkeypatch.setattr(examples, "_HOLDOUT_FROM_BYTES", 0)
    X, truth = load_digits(return_X_y=True)
    rng, y, weights = np.random.default_rng(0), truth.copy(), np.ones(len(truth))
    planted = rng.choice(np.arange(10, len(y)), 36, replace=False)
    y[planted] = (y[planted] + rng.integers(1, 10, 36)) % 10
    weights[:10] = 0  # dropped rows must not shift the others' numbers
    _, report = fit(X, y, weights)
    first = report.suspect_rows[:36]
    assert report.metrics.method == method
    assert np.isin([suspect.row - 1 for suspect in first], planted).mean() >= 0.8
    assert all(suspect.label == y[suspect.row - 1] for suspect in first)
    assert np.mean([suspect.predicted == truth[suspect.row - 1] for suspect in first]) >= 0.7
