"""Whether each column and product matters to an unpenalised fit, given all the others."""

from collections import Counter, defaultdict

import numpy as np
from scipy.linalg import null_space

from model_core.arrays import Mask, Matrix
from model_core.features.encoder import Feature
from model_core.fitting.likelihood import Statistic
from model_core.fitting.problem import Problem
from model_core.loss.objective import contrasts
from model_core.solvers import auto
from model_core.solvers.result import Fit, Run

# Each likelihood-ratio test is a fit. Past this sum of their `Shape.pass_cost`, a few seconds'
# work, the rows are so many that a Wald test says nearly the same.
_MOST_REFITTING = 1e10
_TOL, _MAX_ITER = 1e-12, 200
_UNRELATED = 1e-6  # a smaller part of one feature in another, both of length 1, is rounding


def statistics_of(
    problem: Problem, fit: Fit, covariance: Matrix, gram: Matrix, kept: Mask, *, refit: bool
) -> list[Statistic]:
    """`kept` are the features that were fitted, and which add up to the rest.

    Without `refit` they are Wald tests, which hold wherever `covariance` does.
    """
    n_features, n_classes = fit.theta.shape
    groups = _groups(problem.encoders.features)
    refit = refit and len(groups) * problem.rows.shape.pass_cost <= _MOST_REFITTING
    lengths = np.sqrt(gram.diagonal()) + 1e-300
    cosines = gram / lengths / lengths[:, None]
    recipes = np.zeros_like(gram)  # each column is a feature, as a mix of the kept ones
    recipes[kept] = np.linalg.solve(cosines[np.ix_(kept, kept)], cosines[kept])
    recipes[np.abs(recipes) < _UNRELATED] = 0

    tests = []
    for term, rows in groups.items():
        is_left = ~np.isin(np.arange(n_features), rows)
        lost = kept & ~is_left
        # A copy of a lost feature, such as another column's gap indicator, takes its place.
        heirs = is_left & recipes[lost].any(axis=0)
        claims = null_space(recipes[np.ix_(lost, heirs)].T, _UNRELATED).T * lengths[lost]
        if not claims.size:
            continue
        if refit:
            statistic = _likelihood_ratio(problem, fit, (kept & is_left) | heirs)
        else:
            claims = np.kron(np.eye(n_classes - 1), claims / lengths[lost].max())
            found = claims @ (fit.theta[lost] @ contrasts(n_classes)).T.ravel()
            spread = covariance[:, lost][..., lost].reshape(claims.shape[1], -1)
            statistic = float(found @ np.linalg.lstsq(claims @ spread @ claims.T, found)[0])
        df = (n_classes - 1) * len(claims) if refit else len(claims)
        tests.append(Statistic(term, statistic, df, "likelihood_ratio" if refit else "wald"))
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


def _likelihood_ratio(problem: Problem, fit: Fit, features: Mask) -> float:
    assert problem.block is not None
    if features.any():
        smaller, _ = problem.objective(0).on(problem.block, features)
        run, rng = Run(_TOL, _MAX_ITER), np.random.default_rng(0)
        with np.errstate(all="ignore"):
            value = auto.minimise(smaller, smaller.null_model(), run, rng, prove=False).values[-1]
    else:
        value = problem.objective(0).at(np.zeros_like(fit.theta)).value
    return max(2 * problem.unit * (value - fit.values[-1]), 0)
