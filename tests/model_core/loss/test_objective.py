import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse, special

from model_core.loss.block import Block
from model_core.loss.design import Design
from model_core.loss.objective import Objective, contrasts
from model_core.loss.penalty import Penalty
from model_core.loss.rows import LocalRows
from model_core.softmax import softmax

N_CLASSES = 5


def make_objective(n_sparse, n_rows=40, n_threads=1):
    rng = np.random.default_rng(0)
    dense = np.c_[np.ones(n_rows), rng.normal(size=(n_rows, 3))]
    rest = sparse.random_array((n_rows, n_sparse), density=0.4, format="csr", rng=rng)
    design = Design(dense, rest if n_sparse else None)
    block = Block(design, rng.integers(N_CLASSES, size=n_rows), rng.uniform(0.1, 3, n_rows))
    theta = rng.normal(size=(design.n_features, N_CLASSES))
    penalty = Penalty.of(0.7, design.n_features, intercept=True)
    return Objective(LocalRows(block, N_CLASSES, n_threads), penalty), block, theta


def slope(function, theta, direction, step=1e-6):
    return (function(theta + step * direction) - function(theta - step * direction)) / (2 * step)


def test_softmax_is_exact_for_huge_logits():
    logits = np.array([[1e4, 0, -1e4], [-1e300, -1e300, -1e300], [1, 2, 3]])
    assert_allclose(softmax(logits), special.softmax(logits, axis=1))


@pytest.mark.parametrize("n_sparse", [0, 4])
class TestDerivatives:
    def test_the_value_is_weighted_cross_entropy_plus_decay(self, n_sparse):
        objective, block, theta = make_objective(n_sparse)
        logs = special.log_softmax(block.design.to_array() @ theta, axis=1)
        loss = -block.weights @ logs[np.arange(len(block)), block.targets]
        assert objective.at(theta).value == pytest.approx(loss + 0.35 * (theta[1:] ** 2).sum())

    def test_the_gradient_matches_finite_differences(self, n_sparse):
        objective, _, theta = make_objective(n_sparse)
        axes = np.eye(theta.size).reshape(-1, *theta.shape)
        numeric = [slope(lambda at: objective.at(at).value, theta, axis) for axis in axes]
        assert_allclose(objective.at(theta).gradient.ravel(), numeric, atol=1e-6)

    def test_both_forms_of_the_hessian_match_finite_differences(self, n_sparse):
        objective, _, theta = make_objective(n_sparse)
        basis = contrasts(N_CLASSES)
        free = np.random.default_rng(1).normal(size=(N_CLASSES - 1, len(theta)))
        direction = free.T @ basis.T
        numeric = slope(lambda at: objective.at(at).gradient, theta, direction)
        product, _ = objective.loss_curvature_along(theta, direction)
        assert_allclose(product + objective.penalty.ridge[:, None] * direction, numeric, atol=1e-6)
        assert_allclose(
            objective.hessian(theta) @ free.ravel(), (numeric @ basis).T.ravel(), atol=1e-6
        )

    def test_blocks_and_threads_add_up_to_the_whole(self, n_sparse):
        objective, block, theta = make_objective(n_sparse, n_rows=150_000, n_threads=2)
        assert objective.rows.n_threads == 2
        loss, gradient = objective.rows.total(lambda part: part.loss_and_gradient(theta))
        assert loss == pytest.approx(block.loss_and_gradient(theta)[0])
        assert_allclose(gradient, block.loss_and_gradient(theta)[1])


def test_shifting_every_column_of_theta_changes_nothing():
    _, block, theta = make_objective(0)
    shifted = theta + np.random.default_rng(2).normal(size=(len(theta), 1))
    assert_allclose(block.probabilities(shifted), block.probabilities(theta))


def test_float32_keeps_a_loss_far_below_its_own_precision():
    block = Block(Design(np.ones((1, 1), np.float32)), np.array([0]), np.ones(1))
    loss, gradient = block.loss_and_gradient(np.array([[25, 0]], np.float32))
    assert_allclose([loss, -gradient[0, 0], gradient[0, 1]], np.exp(-25), rtol=1e-5)


def test_the_penalty_of_a_large_float32_theta_is_exact_to_well_within_tol():
    rng = np.random.default_rng(0)
    theta = (rng.normal(size=(30_000, 150)) ** 5).astype(np.float32)
    penalty = Penalty.of(0.5, len(theta), intercept=False)
    expected = (theta.astype(float) ** 2).sum() / 4
    assert penalty.at(theta) == pytest.approx(expected, rel=2e-7)
    assert penalty.add_gradient(theta, np.zeros_like(theta)) == pytest.approx(expected, rel=2e-7)
