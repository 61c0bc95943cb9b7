"""Models that need few columns: choosing them for `max_columns`, and dropping those not in use."""

from collections.abc import Iterator
from copy import copy
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from model_core.arrays import Indices, Mask, Matrix, Vector
from model_core.features.encoder import factors_of
from model_core.fitting.examples import Examples
from model_core.fitting.problem import Problem, fit_encoders
from model_core.fitting.search import Fold, each_fold, log_loss_of
from model_core.judging.metrics import Outcomes
from model_core.options import TrainOptions
from model_core.solvers import solve_roughly

_CANDIDATES = 5  # the likeliest columns at each step, which are fitted to see which is best
_ONE_AT_A_TIME = 16  # columns; past this many, each step adds an eighth more


class _Step(NamedTuple):
    n_columns: int
    features: Mask
    theta: Matrix


def narrow_folds(folds: list[Fold], most: int, examples: Examples) -> tuple[list[Fold], int]:
    """The folds with the number of columns that serves held-out rows best, and that number.

    Each fold picks its own columns from its training rows, so its metrics pay for any luck.
    """

    def walk(fold: Fold) -> list[tuple[int, Mask, Outcomes]]:
        steps = _steps(fold.training, most, examples.weights_are_counts)
        return [(step.n_columns, step.features, fold.outcomes(step.theta)) for step in steps]

    best = min(
        zip(*each_fold(walk, folds), strict=False),
        key=lambda steps: log_loss_of(Outcomes.join([s[2] for s in steps]), examples.class_weights),
    )
    narrowed = [
        replace(fold, training=fold.training.only(features), held_out=fold.held_out.only(features))
        for fold, (_, features, _) in zip(folds, best, strict=True)
    ]
    return narrowed, best[0][0]


def narrow(problem: Problem, n_columns: int, examples: Examples) -> Problem:
    *_, features = (s.features for s in _steps(problem, n_columns, examples.weights_are_counts))
    return problem.only(features)


def drop_unused(
    examples: Examples, problem: Problem, theta: Matrix, options: TrainOptions
) -> tuple[Examples, Problem, Matrix]:
    """The same fit, of a table that lacks the columns whose features are all zero.

    A bare matrix keeps its columns, since they go by position. And no model is left with none.
    """
    dataset, features = examples.dataset, problem.encoders.features
    used = {name for row in np.flatnonzero(theta.any(axis=1)) for name in features[row].columns}
    if not (dataset.table.schema.named and 0 < len(used) < len(dataset.table.schema.columns)):
        return examples, problem, theta
    examples = copy(examples)
    examples.dataset = replace(dataset, table=dataset.table.only(used))
    terms = {f.group: None for f in features if f.factors and used.issuperset(f.columns)}
    options = replace(options, terms=list(terms))
    narrower = examples.problem(fit_encoders(examples.dataset.table, dataset.weights, options), 0)
    return examples, narrower, narrower.carry_over(theta, problem.encoders)


def _steps(problem: Problem, most: int, weights_are_counts: bool) -> Iterator[_Step]:
    """Columns are added in turn, each the best beside those before it.

    They are compared by AIC under a light ridge, so that many levels or words are no merit.
    """
    assert problem.block is not None
    block, observation = problem.block, 1 / problem.unit if weights_are_counts else 1
    objective = problem.objective(problem.unit * observation)
    columns = np.array([feature.column for feature in problem.encoders.features])
    products = [(row, f) for row, f in enumerate(factors_of(problem.encoders.features)) if f[1:]]
    owners, chosen = np.unique(columns, return_inverse=True)[1], columns == ""
    step = _Step(0, chosen, objective.null_model().astype(objective.rows.shape.dtype))
    most, n_contrasts = min(most, len(set(owners[~chosen]))), step.theta.shape[1] - 1

    def widened(step: _Step, more: Indices, prices: Vector) -> tuple[float, _Step]:
        features = step.features | np.isin(owners, more)
        for row, factors in products:  # one comes in with the last of its columns
            features[row] = features[factors].all()
        part, rows = objective.on(block, features)
        fit, theta = solve_roughly(part, rows, step.theta[features]), np.zeros_like(step.theta)
        theta[features] = fit.theta
        loss = fit.values[-1] - part.penalty.at(fit.theta)[0]
        return loss + float(prices @ features), _Step(step.n_columns + len(more), features, theta)

    while step.n_columns < most:
        curvatures = objective.curvatures(step.theta)
        stiffness = curvatures + observation
        prices = observation * n_contrasts * (curvatures / stiffness).mean(axis=1)
        gains = n_contrasts / 2 * (objective.at(step.theta).gradient ** 2 / stiffness).mean(axis=1)
        promise = np.bincount(owners, gains - prices)
        promise[owners[step.features]] = -np.inf
        likeliest = np.argsort(-promise)[: np.isfinite(promise).sum()]
        if step.n_columns < _ONE_AT_A_TIME:
            candidates = likeliest[:_CANDIDATES, None]
        else:
            candidates = likeliest[None, : min(step.n_columns // 8, most - step.n_columns)]
        _, step = min((widened(step, more, prices) for more in candidates), key=lambda w: w[0])
        yield step
