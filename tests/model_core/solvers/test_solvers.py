import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse, special
from sklearn.datasets import load_digits, load_wine
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import scale

from model_core.errors import InvalidData
from model_core.loss.block import Block
from model_core.loss.design import Design
from model_core.loss.objective import Objective
from model_core.loss.penalty import Penalty, centred
from model_core.loss.rows import LocalRows
from model_core.options import TrainOptions
from model_core.solvers import auto, certificate, solve
from model_core.solvers.line_search import descend
from model_core.solvers.preconditioner import plan_for
from model_core.solvers.result import Run
from model_core.training import fit


def objective_of(X, y, l2, rest=None):
    block = Block(Design(np.c_[np.ones(len(X)), X].astype(np.float32), rest), y, np.ones(len(y)))
    penalty = Penalty.of(l2, block.design.n_features, intercept=True)
    return Objective(LocalRows(block, y.max() + 1), penalty), block


def exact_value(X, y, weights, l2, theta):
    logits = X @ theta
    margins = logits - logits[np.arange(len(y)), y, None]
    return weights @ special.logsumexp(margins, axis=1) + l2 / 2 * (theta[1:] ** 2).sum()


def exact_optimum(X, y, weights, l2, theta):
    """Damped Newton in float64, sharing no code with the product."""
    n_features, n_classes = theta.shape
    decay = np.r_[0, np.full(n_features - 1, l2)]
    value = exact_value(X, y, weights, l2, theta)
    for _ in range(200):
        p = special.softmax(X @ theta, axis=1)
        gradient = X.T @ (weights[:, None] * (p - np.eye(n_classes)[y])) + decay[:, None] * theta
        spread = weights[:, None, None] * p[:, :, None] * (np.eye(n_classes) - p[:, None, :])
        pairs = (X[:, :, None] * X[:, None, :]).reshape(len(X), -1)
        hessian = (pairs.T @ spread.reshape(len(X), -1)).reshape(
            n_features, n_features, n_classes, -1
        )
        hessian = hessian.transpose(0, 2, 1, 3).reshape(theta.size, -1) + np.diag(
            decay.repeat(n_classes)
        )
        size = np.sqrt(hessian.diagonal()) + 1e-100
        scaled = hessian / size / size[:, None] + 1e-12 * np.eye(theta.size)
        step = (np.linalg.solve(scaled, gradient.ravel() / size) / size).reshape(theta.shape)
        trials = (theta - step * 0.5**halvings for halvings in range(40))
        lower = next(
            (t for t in trials if exact_value(X, y, weights, l2, t) < value * (1 - 1e-12)), None
        )
        if lower is None:
            return value
        theta, value = lower, exact_value(X, y, weights, l2, lower)
    return value


def awkward_problem(seed):
    rng = np.random.default_rng(seed)
    n_rows, n_features = (int(10 ** rng.uniform(*span)) for span in ((1.3, 3.2), (0, 1.6)))
    n_classes = int(rng.integers(2, 9))
    X = rng.normal(size=(n_rows, n_features)) + rng.choice([0, 1, 30]) * rng.normal(
        size=(n_rows, 1)
    )
    signal = scale(X) @ rng.normal(size=(n_features, n_classes)) * 10 ** rng.uniform(-1, 1.5)
    y = (signal + rng.gumbel(size=signal.shape)).argmax(axis=1)
    y[:2] = n_classes, n_classes + 1  # two classes of one row
    X[rng.random(X.shape) < rng.choice([0, 0.005])] *= 1000
    X *= 10 ** rng.uniform(-3, 3, n_features)
    weights = 10 ** (rng.choice([0, 2]) * rng.uniform(-1, 1, n_rows))
    return X, np.unique(y, return_inverse=True)[1], weights, 10 ** rng.uniform(-6, 5)


@pytest.mark.parametrize("seed", range(60))
def test_converged_means_within_tolerance_of_exact_newton(seed):
    X, y, weights, l2 = awkward_problem(seed)
    standardize = seed % 4 > 0
    model, report = fit(X, y, weights, l2=l2, validate=False, standardize=standardize)
    mean = np.average(X, axis=0, weights=weights)
    spread = np.sqrt(np.average((X - mean) ** 2, axis=0, weights=weights)) if standardize else 1
    design = np.c_[np.ones(len(X)), (X - mean) / spread]
    theta = np.vstack([model.intercept + mean @ model.theta, (model.theta.T * spread).T])
    reached = exact_value(design, y, weights, l2, theta)
    if report.fit.converged:
        assert reached <= exact_optimum(design, y, weights, l2, theta) * (1 + 1e-6)
    else:  # allowed only where unscaled columns take the Hessian to the limits of float64
        assert np.abs(design).max() ** 2 * weights.max() / l2 > 1e14
    assert report.fit.objective == pytest.approx(reached, rel=1e-4)


@pytest.mark.parametrize("seed", range(10))
def test_the_certificate_never_vouches_for_less_than_the_true_gap(seed):
    X, y = load_wine(return_X_y=True)
    rng = np.random.default_rng(seed)
    objective, _ = objective_of(scale(X), y, 10 ** rng.uniform(-2, 3, 14))
    best = objective.at(solve(objective, TrainOptions(tol=1e-12)).theta.astype(float))
    error = centred(rng.normal(size=best.theta.shape)) * 1e-2
    error[1:] *= seed % 2  # half of the points are wrong only in the unpenalised intercept
    point = objective.at(best.theta + error)
    assert not certificate.is_within(objective, point, 0.99 * (point.value - best.value))
    assert certificate.is_within(objective, best, 1e-6 * best.value)


@pytest.mark.parametrize(
    ("kind", "shape"),
    [("coupled", (3000, 8, 3)), ("per_class", (1500, 60, 12)), ("diagonal", (200, 1500, 4))],
)
@pytest.mark.parametrize("n_sparse", [0, 50])
def test_every_preconditioner_reaches_scikit_learns_optimum(kind, shape, n_sparse):
    n_rows, n_features, n_classes = shape
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, n_features)).astype(np.float32)
    rest = sparse.random_array((n_rows, n_sparse), density=0.1, format="csr", rng=rng, dtype="f4")
    y = (3 * X[:, :n_classes] + rng.gumbel(size=(n_rows, n_classes))).argmax(axis=1)
    objective, block = objective_of(X, y, 1.0, rest if n_sparse else None)
    assert plan_for(objective, objective.at(objective.null_model())).kind == kind
    found = solve(objective, TrainOptions())
    whole = block.design.to_array().astype(float)
    peer = LogisticRegression(solver="newton-cg", tol=1e-9).fit(whole[:, 1:], y)
    optimum = exact_value(whole, y, block.weights, 1, np.vstack([peer.intercept_, peer.coef_.T]))
    assert found.stop == "converged"
    assert found.n_iterations < 60
    assert exact_value(whole, y, block.weights, 1, found.theta.astype(float)) <= optimum * (
        1 + 1e-6
    )


@pytest.mark.parametrize(
    "shape", [(60, 4, 2), (3000, 8, 3), (600, 60, 12), (60, 600, 4), (40_000, 4, 2)], ids=str
)
def test_unequal_strengths_equal_one_strength_on_rescaled_features(shape):
    n_rows, n_features, n_classes = shape
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, n_features)).astype(np.float32)
    y = (X[:, :n_classes] + rng.gumbel(size=(n_rows, n_classes))).argmax(axis=1)
    ridge = 10.0 ** (np.arange(1 + n_features) % 4 * 2 - 1)
    objective, block = objective_of(X, y, ridge)
    found = solve(objective, TrainOptions(), rows=block)
    rescaled = block.design.dense / np.sqrt(ridge)
    rescaled[:, 0] = 1
    theta = found.theta * np.sqrt(np.r_[1, ridge[1:]])[:, None]
    # For two classes scikit-learn fits the difference of our two columns.
    peer = LogisticRegression(C=1 + (n_classes == 2), solver="newton-cg", tol=1e-10)
    peer.fit(rescaled[:, 1:], y)
    best = np.vstack([peer.intercept_, peer.coef_.T])
    best = np.hstack([-best, best]) / 2 if n_classes == 2 else best
    assert found.stop == "converged"
    assert exact_value(rescaled, y, block.weights, 1, theta) == pytest.approx(
        exact_value(rescaled, y, block.weights, 1, best), rel=1e-6
    )


@pytest.mark.parametrize("n_classes", [2, 3, 40])
def test_many_rows_of_zeros_with_no_intercept_give_even_odds(n_classes):
    X, y = np.zeros((12_000, 3)), np.arange(12_000) % n_classes
    model, report = fit(X, y, l2=1, fit_intercept=False, validate=False)
    assert report.fit.converged
    assert_allclose(model.predict_proba(X[:1]), 1 / n_classes)


def test_a_large_unpenalised_fit_is_checked_by_conjugate_gradients():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(4000, 110)), rng.integers(20, size=4000)
    model, report = fit(X, y, l2=0, validate=False)
    peer = LogisticRegression(C=np.inf, solver="newton-cg", tol=1e-9).fit(X, y)
    assert report.fit.converged
    assert_allclose(model.predict_proba(X), peer.predict_proba(X), atol=2e-3)


def test_a_shift_of_all_classes_together_is_not_left_in_the_objective():
    X, y = load_digits(return_X_y=True)
    objective, _ = objective_of(X[:400, 8:40] / 16, y[:400], 1.0)
    shifted = objective.null_model() + 0.1  # as the rounding of a huge step can leave it
    found = auto.minimise(objective, shifted, Run(1e-6, 1000), np.random.default_rng(0))
    assert found.stop == "converged"
    assert found.values[-1] == pytest.approx(solve(objective, TrainOptions()).values[-1], rel=2e-6)


def test_weight_decay_gives_one_optimum_from_any_start():
    X, y = load_digits(return_X_y=True)
    objective, _ = objective_of(X[:400, 8:40] / 16, y[:400], 1.0)
    starts = np.random.default_rng(0).normal(size=(3, 33, 10)) * 3
    first, *others = (solve(objective, TrainOptions(tol=1e-11), start=start) for start in starts)
    for other in others:
        assert other.stop == "converged"
        assert_allclose(other.theta, first.theta, atol=1e-4)


@pytest.mark.parametrize(
    "options",
    [
        {"solver": "gd", "tol": 1e-6},
        {"solver": "gd", "tol": 1e-6, "learning_rate": 0.5},
        {"solver": "sgd", "tol": 1e-4, "max_iter": 300},
        {"solver": "sgd", "tol": 1e-3, "batch_size": 1},
    ],
    ids=str,
)
def test_the_three_solvers_agree(options):
    X, y = load_wine(return_X_y=True)
    exact, best = fit(X, y, l2=5, validate=False)
    model, report = fit(X, y, l2=5, validate=False, **options)
    assert report.fit.converged
    assert report.fit.objective <= best.fit.objective * (1 + options["tol"])
    assert_allclose(model.predict_proba(X), exact.predict_proba(X), atol=2 * options["tol"] ** 0.5)


def test_sgd_on_sparse_rows_takes_the_steps_that_it_takes_on_dense_ones():
    rng = np.random.default_rng(0)
    rest = sparse.random_array((60, 30), density=0.1, format="csr", rng=rng, dtype="f4")
    y = rng.integers(3, size=60)
    options = TrainOptions(solver="sgd", batch_size=4, learning_rate=0.3, max_iter=2, tol=1e-9)
    thetas = [
        solve(objective, options, rows=block).theta
        for objective, block in (
            objective_of(rest.toarray(), y, 2),
            objective_of(np.zeros((60, 0)), y, 2, rest),
        )
    ]
    assert_allclose(*thetas, atol=1e-5)


@pytest.mark.parametrize("solver", ["auto", "gd", "sgd"])
def test_a_fit_cut_short_says_so(solver):
    _, report = fit(*load_wine(return_X_y=True), l2=0.01, solver=solver, max_iter=1)
    assert (report.fit.converged, report.fit.stop, report.fit.iterations) == (
        False,
        "iteration_limit",
        1,
    )
    assert any("did not converge" in warning for warning in report.warnings)


def test_a_learning_rate_that_diverges_is_refused():
    with pytest.raises(InvalidData, match="diverged"):
        fit(*load_wine(return_X_y=True), l2=1, solver="gd", learning_rate=1e6, validate=False)


@pytest.mark.parametrize("shape", [(40_000, 5), (100, 2000)], ids=["tall", "wide"])
def test_a_head_start_leaves_little_to_do_and_the_same_optimum(shape):
    rng = np.random.default_rng(0)
    X = rng.normal(size=shape) + rng.normal(size=(shape[0], 1))
    y = (3 * X[:, :3] + rng.gumbel(size=(len(X), 3))).argmax(axis=1)
    cold, started = (fit(X, y, l2=1, validate=False, max_iter=n)[1].fit for n in (1000, None))
    assert started.converged
    assert started.iterations < 0.7 * cold.iterations
    assert started.objective == pytest.approx(cold.objective, rel=2e-6)


def wide_objective():
    """Many classes with a few rows each. A row's entries are in no order, and some repeat."""
    rng, y = np.random.default_rng(0), np.arange(400) % 40
    telling = rng.integers(4, size=(400, 3)) + 4 * y[:, None]
    words = np.c_[telling, rng.integers(160, 500, (400, 9))]
    rest = sparse.csr_array((rng.random(words.size, "f"), words.ravel(), 12 * np.arange(401)))
    return objective_of(np.zeros((400, 0)), y, 1e-3, rest)[0]


def test_sparse_entries_may_come_in_any_order():
    assert solve(wide_objective(), TrainOptions(max_iter=100)).stop == "converged"


def test_a_step_that_is_far_too_long_does_not_saturate_the_probabilities():
    objective = wide_objective()
    start, best = objective.at(objective.null_model()), solve(objective, TrainOptions()).theta
    lower = descend(objective, start, -300 * start.gradient)
    assert lower.value < start.value
    assert np.linalg.norm(lower.theta) < np.linalg.norm(best)
