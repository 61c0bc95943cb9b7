"""Average marginal effects, with errors by the delta method.

They are averages over the training rows, so they are worked out while those are at hand.
"""

import math
from collections import defaultdict
from functools import partial

import numpy as np

from model_core.arrays import Matrix, Vector
from model_core.features import Encoders
from model_core.features.encoder import factors_of
from model_core.fitting.likelihood import Margins
from model_core.fitting.problem import Problem
from model_core.loss.block import Block
from model_core.loss.objective import contrasts

_NUDGE = 1e-5  # of a number's spread: a central difference is then right to about nine digits


def margins_of(problem: Problem, theta: Matrix, covariance: Matrix) -> Margins:
    """`covariance` is θ's, as `Likelihood` holds it."""
    (n_features, n_classes), total = theta.shape, problem.rows.shape.class_weights.sum()
    (squares,) = problem.rows.total(
        lambda block: (block.design.squared().pull_back(block.weights[None])[:, 0],)
    )
    nudges = _NUDGE * np.sqrt(squares / total)
    sums, slopes = problem.rows.total(partial(_sums, problem.encoders, theta, nudges))
    slopes = (contrasts(n_classes).T @ slopes).reshape(n_features, n_classes, -1) / total
    slopes = slopes.swapaxes(0, 1)
    return Margins(sums.T / total, slopes @ covariance.reshape(slopes.shape[2], -1) @ slopes.mT)


def _sums(encoders: Encoders, theta: Matrix, nudges: Vector, block: Block) -> tuple[Matrix, Matrix]:
    """Each feature's margin, summed over the block; and its derivative by θ."""
    (n_features, n_classes), X = theta.shape, block.design.to_array()
    logits = theta.T @ X.T
    factors, scales = factors_of(encoders.features), encoders.scales
    products = [row for row, rows in enumerate(factors) if len(rows) > 1]

    def with_products(features: list[int], change: Matrix) -> tuple[list[int], Matrix]:
        """The change, and what it does to the products of these features."""
        changes = dict(zip(features, change.T, strict=True))

        def value(row: int, by: Vector | float) -> Vector:  # in the caller's units
            unscaled: Vector = (X[:, row] + by) / (scales[row] or 1) + encoders.origins[row]
            return unscaled

        reached = [row for row in products if not changes.keys().isdisjoint(factors[row])]
        before = [math.prod(value(f, 0) for f in factors[row]) for row in reached]
        after = [math.prod(value(f, changes.get(f, 0)) for f in factors[row]) for row in reached]
        effects = (np.array(after) - np.array(before)).reshape(-1, len(X)).T * scales[reached]
        return features + reached, np.hstack([change, effects])

    def moved(features: list[int], change: Matrix) -> tuple[Vector, Matrix]:
        """Σ w p after a change to some features, and its derivative by θᵀ."""
        features, change = with_products(features, change)
        p = logits + theta[features].T @ change.T
        p = np.exp(p - p.max(axis=0))
        p /= p.sum(axis=0)
        weighted = p * block.weights
        by_theta = np.empty((n_classes, n_classes, n_features))
        for k in range(n_classes):
            by_logit = -weighted[k] * p
            by_logit[k] += weighted[k]
            by_theta[k] = by_logit @ X
            by_theta[k][:, features] += by_logit @ change
        return weighted.sum(axis=1), by_theta

    levels: dict[str, list[int]] = defaultdict(list)
    for row, feature in enumerate(encoders.features):
        if feature.kind == "level":
            levels[feature.group].append(row)
    sums, slopes = np.zeros(theta.shape), np.zeros((n_features, n_classes, n_classes, n_features))
    for row, feature in enumerate(encoders.features):
        if feature.kind == "level":
            rivals = levels[feature.group]
            sums[row], slopes[row] = moved(rivals, np.equal(rivals, row) - X[:, rivals])
        elif feature.kind == "number" and nudges[row]:
            nudge = np.full((len(X), 1), nudges[row])
            above, below = moved([row], nudge), moved([row], -nudge)
            per_unit = scales[row] / (2 * nudges[row])
            sums[row], slopes[row] = ((a - b) * per_unit for a, b in zip(above, below, strict=True))
    return sums, slopes
