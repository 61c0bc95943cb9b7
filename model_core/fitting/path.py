"""The lasso's path: held-out fits at ever smaller l1, each starting from the one before."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from model_core.arrays import Matrix, Vector
from model_core.fitting.trials import WORTHWHILE, Fold, Trial, each_fold
from model_core.judging.metrics import Outcomes
from model_core.loss.penalty import row_lengths
from model_core.reports import PathPoint, Progress
from model_core.solvers import solve_roughly

_STEP = 10**-0.25  # from one l1 to the next
_MOST_STEPS = 32
_PATIENCE = 2  # steps that are not worthwhile, in a row
_CLEARLY_WORSE = 1e-2  # as a share of the log-loss


@dataclass(frozen=True)
class Path:
    l1: float
    trial: Trial
    points: list[PathPoint]

    @classmethod
    def at(
        cls,
        l1: float,
        l2: float,
        folds: list[Fold],
        class_weights: Vector,
        starts: list[Matrix] | None = None,
    ) -> "Path":
        def fit(fold: Fold, start: Matrix | None) -> tuple[Matrix, Outcomes]:
            objective = fold.training.objective(l2, l1 * _discount(fold))
            theta = solve_roughly(objective, fold.training.block, start).theta
            return theta, fold.outcomes(theta)

        fits = each_fold(fit, folds, starts or [None] * len(folds))
        trial = Trial.of(l2, folds, fits, class_weights, boldness=-math.log10(l1))
        first = int(folds[0].training.encoders.intercept)
        in_use = [np.count_nonzero(row_lengths(theta[first:])) for theta in trial.thetas]
        return cls(l1, trial, [PathPoint(l1, trial.log_loss, round(np.mean(in_use)))])

    @classmethod
    def best(
        cls,
        l2: float,
        folds: list[Fold],
        class_weights: Vector,
        progress: Callable[[Progress], None],
    ) -> "Path":
        """Walk down from the least l1 that leaves no feature, until that no longer helps."""
        best = last = cls.at(max(map(_emptying, folds)), l2, folds, class_weights)
        points, costs, n_idle = [*best.points], {best.l1: best.trial.cost}, 0

        def visit(l1: float, start: Path) -> Path:
            step = cls.at(l1, l2, folds, class_weights, start.trial.thetas)
            points.extend(step.points)
            costs[l1] = step.trial.cost
            progress(Progress("searching", len(points), min(p.log_loss for p in points)))
            return step

        while n_idle < _PATIENCE and len(points) < _MOST_STEPS:
            last = visit(last.l1 * _STEP, last)
            # A weak signal gains little at first, and that says nothing of later.
            gained = points[0].log_loss - last.trial.log_loss
            enough = min(WORTHWHILE * last.trial.log_loss, max(gained, 0) / 100)
            n_idle = 0 if last.trial.cost < best.trial.cost - enough else n_idle + 1
            if last.trial.cost - best.trial.cost > _CLEARLY_WORSE * best.trial.log_loss:
                break
            best = min(best, last, key=lambda path: path.trial.cost)
        if last.l1 < best.l1 < points[0].l1:  # try the bottom of the parabola
            at = list(costs).index(best.l1)
            before, here, after = list(costs.values())[at - 1 : at + 2]
            along = (before - after) / (2 * (before + after - 2 * here))
            between = visit(best.l1 * _STEP**along, best)
            best = min(best, between, key=lambda path: path.trial.cost)
        return cls(best.l1, best.trial, sorted(points, key=lambda point: -point.l1))


def _discount(fold: Fold) -> float:
    """l1 holds back the noise in a gradient, which grows as the root of the number of rows."""
    assert fold.split
    training, held_out = fold.split.training.sum(), fold.split.held_out.sum()
    return math.sqrt(training / (training + held_out))


def _emptying(fold: Fold) -> float:
    objective = fold.training.objective(0)
    null_model = objective.null_model().astype(objective.rows.shape.dtype)
    steepest = float(row_lengths(objective.at(null_model).gradient).max())
    return fold.training.unit * max(1.001 * steepest, 1e-6) / _discount(fold)
