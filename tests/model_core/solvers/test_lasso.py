import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse, special
from sklearn.linear_model import LogisticRegression

from model_core.loss.block import Block
from model_core.loss.design import Design
from model_core.loss.objective import Objective
from model_core.loss.penalty import Penalty, centred
from model_core.loss.rows import LocalRows
from model_core.options import TrainOptions
from model_core.solvers import certificate, solve


def random_problem(seed):
    """Tall or wide, correlated, with a repeated feature; perhaps weighted, sparse or ridged."""
    rng = np.random.default_rng(seed)
    n_rows, n_features = (int(10 ** rng.uniform(*span)) for span in ((1.5, 2.8), (0.5, 2.5)))
    X = rng.normal(size=(n_rows, n_features)) + rng.choice([0, 2]) * rng.normal(size=(n_rows, 1))
    X[:, -1] = X[:, 0]
    signal = X[:, :3] @ rng.normal(size=(3, rng.integers(2, 7)))
    y = np.unique((signal + rng.gumbel(size=signal.shape)).argmax(axis=1), return_inverse=True)[1]
    rest = sparse.random_array((n_rows, 40), density=0.1, format="csr", rng=rng)
    design = Design(np.c_[np.ones(n_rows), X], rest if seed % 2 else None)
    block = Block(design, y, 10 ** (rng.choice([0, 1]) * rng.uniform(-1, 1, n_rows)))
    lasso = n_rows**0.5 * 10 ** rng.uniform(-2.5, 0.7)
    penalty = Penalty.of(
        rng.choice([0, 0, 1]), design.n_features, intercept=seed % 5 > 0, lasso=lasso
    )
    return Objective(LocalRows(block, y.max() + 1), penalty), block


@pytest.mark.parametrize("seed", range(30))
def test_the_answer_meets_the_conditions_of_an_optimum(seed):
    objective, block = random_problem(seed)
    found = solve(objective, TrainOptions(tol=1e-9), rows=block)
    X, theta, penalty = block.design.to_array(), found.theta, objective.penalty
    residuals = special.softmax(X @ theta, axis=1) - np.eye(theta.shape[1])[block.targets]
    gradient = X.T @ (block.weights[:, None] * residuals) + penalty.ridge[:, None] * theta
    lengths = np.linalg.norm(theta, axis=1)
    is_used = lengths > 0
    pull = penalty.thresholds[is_used, None] * theta[is_used] / lengths[is_used, None]
    assert found.stop == "converged"
    assert_allclose(gradient[is_used], -pull, atol=2e-3 * penalty.lasso)
    assert (np.linalg.norm(gradient[~is_used], axis=1) <= 1.001 * penalty.lasso).all()


@pytest.mark.parametrize("seed", range(10))
def test_the_duality_gap_never_vouches_for_less_than_the_true_gap(seed):
    objective, block = random_problem(seed)
    best = objective.at(solve(objective, TrainOptions(tol=1e-10), rows=block).theta)
    noise = centred(np.random.default_rng(seed).normal(size=best.theta.shape))
    for error in (1e-3 * noise, 1e-2 * noise * (best.theta != 0), -0.02 * best.theta):
        point = objective.at(best.theta + error)
        assert not certificate.is_within(objective, point, 0.99 * (point.value - best.value))


@pytest.mark.parametrize("ridge", [0, 6])
def test_two_classes_give_scikit_learns_elastic_net(ridge):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 30))
    y = (X[:, :4].sum(axis=1) + rng.logistic(size=200) > 0).astype(int)
    block = Block(Design(np.c_[np.ones(200), X]), y, np.ones(200))
    objective = Objective(LocalRows(block, 2), Penalty.of(ridge, 31, intercept=True, lasso=10))
    theta = solve(objective, TrainOptions(), rows=block).theta
    # Its one coefficient is the difference of our two, so it is √2 times as long as our row.
    l1, l2 = 10 / 2**0.5, ridge / 2
    peer = LogisticRegression(C=1 / (l1 + l2), l1_ratio=l1 / (l1 + l2), solver="saga", tol=1e-9)
    expected = peer.fit(X, y).coef_[0]
    assert_allclose(theta[1:, 1] - theta[1:, 0], expected, atol=1e-4)
    assert list(theta[1:].any(axis=1)) == list(expected != 0)
