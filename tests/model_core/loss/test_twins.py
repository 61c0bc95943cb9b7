import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LogisticRegression

from model_core.fitting.problem import Problem, fit_encoders
from model_core.options import TrainOptions
from model_core.solvers import solve
from model_core.table import Dataset
from tests.support.tables import table_of

WORDS = "the card cards payment failed refund quickly jumbo zebra vexing".split()  # noqa: SIM905


def problem_of(**options):
    rng = np.random.default_rng(0)
    targets = rng.integers(3, size=300)
    texts = [" ".join([WORDS[k + rng.integers(3)], *rng.choice(WORDS, 6)]) for k in targets]
    table = table_of(note=("text", texts), age=("number", rng.normal(size=300)))
    dataset = Dataset.of(table, ["a", "b", "c"], targets, None)
    encoders = fit_encoders(table, dataset.weights, TrainOptions(**options))
    return Problem.of(dataset, encoders, dataset.weights, precise=True, n_threads=1)


def test_twins_are_the_equal_columns_and_merging_them_keeps_every_product():
    design = (problem := problem_of()).block.design
    rows, twins = problem.rows.merged()
    X, merged = design.to_array(), twins.merge(design)
    assert rows.shape.n_features == np.unique(X, axis=1).shape[1] < 0.7 * X.shape[1]
    assert_allclose(merged.to_array() @ merged.to_array().T, X @ X.T, atol=1e-12)
    theta = np.random.default_rng(0).normal(size=(merged.n_features, 3))
    assert_allclose(merged.logits(theta), (X @ twins.spread(theta)).T, atol=1e-12)
    assert_allclose(twins.gather(twins.spread(theta)), theta)


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("unevenness", [0, 3])
def test_a_fit_of_text_is_scikit_learns_with_one_ridge_or_many(intercept, unevenness):
    problem = problem_of(fit_intercept=intercept)
    X = problem.block.design.to_array()[:, intercept:]
    ridge = 1 + unevenness * np.random.default_rng(0).random(intercept + X.shape[1])
    fit = solve(problem.objective(ridge), TrainOptions(tol=1e-10))

    roots = np.sqrt(ridge[intercept:])
    peer = LogisticRegression(fit_intercept=intercept, solver="newton-cg", tol=1e-10)
    peer.fit(X / roots, problem.block.targets)
    assert fit.stop == "converged"
    assert_allclose(fit.theta[intercept:], (peer.coef_ / roots).T, atol=2e-4)
