"""Models that need few columns: choosing them for `max_columns`, and dropping those not in use."""

from copy import copy
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from model_core.arrays import Mask, Matrix, Vector
from model_core.features.encoder import factors_of
from model_core.fitting.examples import Examples
from model_core.fitting.problem import Problem, fit_encoders
from model_core.fitting.trials import Fold, each_fold, log_loss_of
from model_core.judging.metrics import Outcomes
from model_core.options import TrainOptions
from model_core.solvers import solve_roughly

_CANDIDATES = 5  # the likeliest columns at each step, which are fitted to see which is best
_ONE_AT_A_TIME = 16  # columns; past this many, each step adds an eighth more
_NOISE = 3e-4  # of the loss of a rough fit


class _Step(NamedTuple):
    columns: frozenset[int]
    features: Mask
    theta: Matrix
    loss: float


def narrow_folds(folds: list[Fold], most: int, examples: Examples) -> tuple[list[Fold], int]:
    """The folds with the number of columns that serves held-out rows best, and that number.

    Each fold picks its own columns from its training rows, so its metrics pay for any luck.
    """

    def walk(fold: Fold) -> list[tuple[int, Mask, Outcomes]]:
        steps = _steps(fold.training, most, examples.weights_are_counts)
        return [(len(step.columns), step.features, fold.outcomes(step.theta)) for step in steps]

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
    return problem.only(_steps(problem, n_columns, examples.weights_are_counts)[-1].features)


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


def _steps(problem: Problem, most: int, weights_are_counts: bool) -> list[_Step]:
    """The best columns that are found, from one up to `most`.

    Each step adds the best column, and is taken back if an earlier one can then go at a gain.
    """
    chooser = _Chooser(problem, 1 / problem.unit if weights_are_counts else 1)
    steps, last = [chooser.first], min(most + (most < _ONE_AT_A_TIME), chooser.n_columns)
    while len(steps[-1].columns) < last:
        step = steps[-1]
        likeliest, prices = chooser.prospects(step)
        if len(step.columns) >= _ONE_AT_A_TIME:
            more = likeliest[: min(len(step.columns) // 8, most - len(step.columns))]
            steps.append(chooser.best([step.columns.union(more)], step, prices))
            continue
        wider = chooser.best([step.columns | {c} for c in likeliest[:_CANDIDATES]], step, prices)
        swap = chooser.best([wider.columns - {c} for c in step.columns], wider, prices, step)
        steps[-1:] = [step, wider] if swap.loss >= (1 - _NOISE) * step.loss else [swap]
    return [step for step in steps[1:] if len(step.columns) <= most]


class _Chooser:
    """Compares sets of columns by AIC under a light ridge, so that many levels are no merit."""

    def __init__(self, problem: Problem, observation: float) -> None:
        """`observation` is the weight of one, in the problem's units."""
        assert problem.block is not None
        features = problem.encoders.features
        self._rows, self._observation = problem.block, observation
        self._objective = problem.objective(problem.unit * observation)
        self._products = [(row, rows) for row, rows in enumerate(factors_of(features)) if rows[1:]]
        numbers = {"": 0}
        self._owners = np.array([numbers.setdefault(f.column, len(numbers)) for f in features])
        self.n_columns = len(numbers) - 1
        theta = self._objective.null_model().astype(problem.rows.shape.dtype)
        self.first = _Step(frozenset(), self._owners == 0, theta, self._objective.at(theta).value)

    def prospects(self, step: _Step) -> tuple[list[int], Vector]:
        """The other columns, the likeliest first; and what AIC charges for each feature."""
        curvatures, n_contrasts = self._objective.curvatures(step.theta), step.theta.shape[1] - 1
        stiffness = curvatures + self._observation
        prices = n_contrasts * self._observation * (curvatures / stiffness).mean(axis=1)
        gains = n_contrasts * (self._objective.at(step.theta).gradient ** 2 / stiffness).mean(
            axis=1
        )
        order = np.argsort(np.bincount(self._owners, prices - gains / 2))
        return order[~np.isin(order, [0, *step.columns])].tolist(), prices

    def best(
        self, candidates: list[frozenset[int]], start: _Step, prices: Vector, *known: _Step
    ) -> _Step:
        steps = [*known, *(self._fit(columns, start.theta) for columns in candidates)]
        return min(steps, key=lambda step: step.loss + prices @ step.features)

    def _fit(self, columns: frozenset[int], start: Matrix) -> _Step:
        features = np.isin(self._owners, [0, *columns])
        for row, factors in self._products:
            features[row] = features[factors].all()
        part, rows = self._objective.on(self._rows, features)
        fit, theta = solve_roughly(part, rows, start[features]), np.zeros_like(start)
        theta[features] = fit.theta
        return _Step(columns, features, theta, fit.values[-1] - part.penalty.at(fit.theta))
