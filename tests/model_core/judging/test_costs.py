import numpy as np
import pytest

from model_core.evaluation import evaluate
from model_core.judging.costs import mean_cost
from model_core.model import Model
from model_core.table import Dataset, Table
from model_core.training import fit


@pytest.mark.parametrize("class_weight", [None, "balanced", {1: 30}])
def test_the_least_cost_is_reached_whatever_the_class_weights(class_weight):
    rng, costs = np.random.default_rng(0), np.array([1.0, 5.0])
    X = rng.normal(size=(20_000, 1))
    risks = 1 / (1 + np.exp(3.5 - 1.5 * X[:, 0]))
    y = (rng.random(len(X)) < risks).astype(int)
    model = Model.restore(*fit(X, y, l2=1, class_weight=class_weight)[0].state())
    metrics = evaluate(model, Dataset.of(Table.of_matrix(X), [0, 1], y, None), costs)[0]
    least = np.mean(costs[y] * (y != (5 * risks > 1 - risks)))
    assert mean_cost(metrics, costs) == pytest.approx(least, rel=0.03)
