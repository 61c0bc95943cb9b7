"""Whether each column and product matters to an unpenalised fit, given all the others."""

from collections import Counter, defaultdict

import numpy as np
from scipy.linalg import null_space

from model_core.arrays import Mask, Matrix, Vector, inner
from model_core.features.encoder import Feature
from model_core.fitting.likelihood import Statistic
from model_core.fitting.problem import Problem
from model_core.loss.objective import contrasts
from model_core.solvers.lbfgs import Memory
from model_core.solvers.line_search import descend
from model_core.solvers.result import Fit

# A likelihood-ratio test takes about six passes. Past this sum of `Shape.pass_cost` over the tests,
# a second or two of work, the rows are so many that a Wald test says nearly the same.
_MOST_REFITTING = 1e10
_NEAR_ENOUGH, _MOST_STEPS = 1e-11, 300  # the first is a share of the objective
_UNRELATED = 1e-6  # a smaller part of one feature in another, both of length 1, is rounding


def statistics_of(
    problem: Problem, fit: Fit, covariance: Matrix, gram: Matrix, kept: Mask, *, refit: bool
) -> list[Statistic]:
    """`kept` are the features that were fitted, and which add up to the rest.

    Without `refit` they are Wald tests, which hold wherever `covariance` does.
    """
    (n_features, n_classes), basis = fit.theta.shape, contrasts(fit.theta.shape[1])
    groups = _groups(problem.encoders.features)
    refit = refit and len(groups) * problem.rows.shape.pass_cost <= _MOST_REFITTING
    lengths = np.sqrt(gram.diagonal()) + 1e-300
    cosines = gram / lengths / lengths[:, None]
    recipes = np.zeros_like(gram)  # each column is a feature, as a mix of the kept ones
    recipes[kept] = np.linalg.solve(cosines[np.ix_(kept, kept)], cosines[kept])
    recipes[np.abs(recipes) < _UNRELATED] = 0

    flat = (fit.theta @ basis).T.ravel()
    spread, tests = covariance.reshape(len(flat), -1), []
    for term, rows in groups.items():
        is_left = ~np.isin(np.arange(n_features), rows)
        lost = kept & ~is_left
        # A copy of a lost feature, such as another column's gap indicator, takes its place.
        heirs = is_left & recipes[lost].any(axis=0)
        claims = null_space(recipes[np.ix_(lost, heirs)].T, _UNRELATED).T * lengths[lost]
        if not claims.size:
            continue
        claims = np.kron(np.eye(n_classes - 1), claims / lengths[lost].max())
        # The hypothesis is that `claims` take θ's lost rows to zero.
        cells = np.tile(lost, n_classes - 1)
        pulls = spread[:, cells] @ claims.T
        precision = np.linalg.pinv(claims @ pulls[cells], hermitian=True)
        found = claims @ flat[cells]
        ratio = _likelihood_ratio(problem, fit, spread, pulls, precision, found) if refit else None
        if ratio is None:
            tests.append(Statistic(term, float(found @ precision @ found), len(found), "wald"))
        else:
            tests.append(Statistic(term, ratio, len(found), "likelihood_ratio"))
    return tests


def _groups(features: list[Feature]) -> dict[str, list[int]]:
    """The rows of θ that each column and each product stands or falls with.

    They include every product that holds it. Without those, a test of `write` beside `ses:write`
    would depend on which level is the baseline.
    """
    groups: dict[str, list[int]] = defaultdict(list)
    products = {feature.group: Counter(feature.columns) for feature in features if feature.factors}
    for row, feature in enumerate(features):
        columns = Counter(feature.columns)
        for term in [*columns, *(term for term, held in products.items() if held <= columns)]:
            groups[term].append(row)
    return groups


@np.errstate(all="ignore")
def _likelihood_ratio(
    problem: Problem, fit: Fit, spread: Matrix, pulls: Matrix, precision: Matrix, found: Vector
) -> float | None:
    """Twice the log-likelihood that the hypothesis costs; None if its optimum is not found.

    The covariance, given the hypothesis, is nearly the inverse Hessian of the smaller model. So it
    gives L-BFGS a start and a preconditioner, and keeps every step within the hypothesis.
    """
    objective, basis = problem.objective(0), contrasts(fit.theta.shape[1])

    def shaped(flat: Vector) -> Matrix:
        return flat.reshape(basis.shape[1], -1).T @ basis.T

    def precondition(gradient: Matrix) -> Matrix:
        flat = problem.unit * (gradient @ basis).T.ravel()
        return shaped(spread @ flat - pulls @ (precision @ (flat @ pulls)))

    point = objective.at(fit.theta - shaped(pulls @ (precision @ found)))
    memory = Memory(point, 20)
    memory.restart(precondition, point)
    for _ in range(_MOST_STEPS):
        step = memory.step()
        if -inner(point.gradient, step) <= _NEAR_ENOUGH * point.value:
            return max(2 * problem.unit * (point.value - fit.values[-1]), 0)
        if (lower := descend(objective, point, step)) is None:
            break
        memory.move_to(point := lower)
    return None
