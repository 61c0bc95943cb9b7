"""Held-out fits: choosing λ, and the outcomes that the report's metrics come from."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from joblib import Parallel, delayed

from model_core.arrays import Matrix
from model_core.block import Block
from model_core.cores import available_cores
from model_core.features import Encoders
from model_core.metrics import Outcomes
from model_core.problem import Problem
from model_core.reports import Progress, SearchPoint
from model_core.solvers import auto
from model_core.solvers.result import Run

_STEP = math.sqrt(10)  # between neighbouring values of λ
_MOST_STEPS = 14
_WORTHWHILE = 1e-3  # a smaller gain in log-loss, as a share of it, ends the search
_LOOSE_TOL, _LOOSE_MAX_ITER = 1e-4, 100
_WORTH_THREADS = 1e7  # in the units of `Shape.pass_cost`
_SCORED_LOGITS = 2**22


@dataclass(frozen=True)
class Fold:
    training: Problem
    held_out: Block  # with the caller's weights, not the class weights

    def fit(self, l2: float, start: Matrix | None, seed: int) -> tuple[Matrix, Outcomes]:
        objective = self.training.objective(l2)
        start = objective.null_model() if start is None else start
        run, rng = Run(_LOOSE_TOL, _LOOSE_MAX_ITER), np.random.default_rng(seed)
        size = max(_SCORED_LOGITS // start.shape[1], 1)
        blocks = (
            self.held_out.take(slice(row, row + size)) for row in range(0, len(self.held_out), size)
        )
        with np.errstate(all="ignore"):
            theta = auto.minimise(objective, start, run, rng, prove=False).theta
            return theta, Outcomes.join(
                [
                    Outcomes.of(block.probabilities(theta).T, block.targets, block.weights)
                    for block in blocks
                ]
            )


@dataclass(frozen=True)
class Trial:
    l2: float
    log_loss: float
    outcomes: Outcomes
    thetas: list[Matrix]  # one per fold
    encoders: Encoders  # of the first fold


class Search:
    """Fits the folds at one λ after another, each from the best fit so far."""

    def __init__(
        self,
        folds: list[Fold],
        class_weights: Matrix,
        seed: int,
        progress: Callable[[Progress], None],
    ) -> None:
        self._folds = folds
        self._class_weights = class_weights
        self._seed = seed
        self._progress = progress
        self._best: Trial | None = None
        self._neighbour: Trial | None = None
        self.points: list[SearchPoint] = []

    def best_from(self, guess: float) -> Trial:
        """Walk from `guess` in whichever direction helps, for as long as it helps."""
        with self._threads() as parallel:
            best = self._try(guess, parallel)
            for factor in (1 / _STEP, _STEP):
                for _ in range(_MOST_STEPS):
                    previous, best = best, self._try(best.l2 * factor, parallel)
                    if previous.log_loss - best.log_loss <= _WORTHWHILE * (best.log_loss + 0.1):
                        break
                if best.l2 != guess:
                    break
            between = self._between_neighbours(best)
            return best if between is None else self._try(between, parallel)

    def at(self, l2: float) -> Trial:
        with self._threads() as parallel:
            return self._try(l2, parallel)

    def _threads(self) -> Parallel:
        is_worthwhile = self._folds[0].training.rows.shape.pass_cost > _WORTH_THREADS
        n_threads = min(len(self._folds), available_cores()) if is_worthwhile else 1
        return Parallel(n_threads, require="sharedmem")

    def _try(self, l2: float, parallel: Parallel) -> Trial:
        """The best trial so far, with this λ among them."""
        starts = self._starts(l2)
        fits = parallel(
            delayed(fold.fit)(l2, start, self._seed)
            for fold, start in zip(self._folds, starts, strict=True)
        )
        outcomes = Outcomes.join([outcomes for _, outcomes in fits])
        weights = outcomes.weights * self._class_weights[outcomes.actual]
        log_loss = float(np.average(outcomes.log_loss, weights=weights))
        self.points.append(SearchPoint(l2, log_loss))
        thetas = [theta for theta, _ in fits]
        trial = Trial(l2, log_loss, outcomes, thetas, self._folds[0].training.encoders)
        if self._best is None or log_loss < self._best.log_loss:
            self._best, self._neighbour = trial, self._best
        else:
            self._neighbour = trial
        self._progress(Progress("searching", len(self.points), self._best.log_loss))
        return self._best

    def _starts(self, l2: float) -> Sequence[Matrix | None]:
        """θ moves almost in a straight line with log λ, so two fits predict the next."""
        best, neighbour = self._best, self._neighbour
        if best is None or neighbour is None:
            return best.thetas if best else [None] * len(self._folds)
        along = math.log(l2 / best.l2) / math.log(neighbour.l2 / best.l2)
        pairs = zip(best.thetas, neighbour.thetas, strict=True)
        return [here + along * (there - here) for here, there in pairs]

    def _between_neighbours(self, best: Trial) -> float | None:
        """The bottom of the parabola through the best λ and its neighbours, if it promises a gain."""
        points = sorted(self.points, key=lambda point: point.l2)
        middle = [point.l2 for point in points].index(best.l2)
        if middle in (0, len(points) - 1):
            return None
        below, above = points[middle - 1].log_loss, points[middle + 1].log_loss
        slope, bend = (above - below) / 2, above + below - 2 * best.log_loss
        if not slope**2 > 2 * bend * _WORTHWHILE * best.log_loss:
            return None
        return float(best.l2 * _STEP ** (-slope / bend))
