"""Held-out fits: choosing λ, and the outcomes that the report's metrics come from."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np

from model_core.arrays import Matrix, Vector
from model_core.cores import in_threads
from model_core.features.encoder import Encoder
from model_core.fitting.problem import Problem, widen
from model_core.fitting.splits import Split
from model_core.judging.metrics import Outcomes
from model_core.loss.block import Block
from model_core.reports import Progress, SearchPoint
from model_core.solvers import auto, solve_roughly
from model_core.table import Table

Result = TypeVar("Result")

_STEP = math.sqrt(10)  # between neighbouring values of λ
_MOST_STEPS = 14
_WORTHWHILE = 1e-3  # a smaller gain in log-loss, as a share of it, ends the search
# A few hundred rows with no mistake among them cannot show what overconfidence will cost. So each
# tenfold cut in λ below the first guess must earn this much log-likelihood over all held-out rows.
_PRICE_OF_BOLDNESS = 2.0
# In log-likelihood too. Features that are no use gain this much at most once in e³ = 20 tries.
_PRICE_OF_FEATURES = 3.0
_LEAST_GAIN = 0.5  # likewise; any less is noise
_WORTH_THREADS = 4e7  # of `Shape.pass_cost`; below it, the GIL costs more
_SCORED_LOGITS = 2**22
_SPARE_VALUES = 2**23  # of the preconditioners that all folds keep between values of λ


@dataclass(frozen=True)
class Fold:
    training: Problem
    held_out: Block  # with the caller's weights, not the class weights
    evidence: Vector  # how many independent observations each held-out row is worth
    split: Split | None = None  # of the examples' dataset; None if that is only a sample
    # Each feature's λ is `settled` plus `searched` times the λ that is tried.
    settled: Vector | float = 0
    searched: Vector | float = 1

    def widened(self, encoder: Encoder, table: Table, l2: float) -> "Fold":
        """With the encoder's features too, whose λ alone is searched. The rest keep theirs."""
        assert self.split
        places = [self.training.encoders.n_dense] * encoder.width
        none = np.zeros(self.training.encoders.width)
        return replace(
            self,
            training=self.training.widened(encoder, table, self.split.training_rows),
            held_out=widen(self.held_out, encoder, table, self.split.held_rows),
            settled=np.insert(none + self._ridge(l2), places, 0),
            searched=np.insert(none, places, 1),
        )

    def in_step(self, l2: float, called: float) -> "Fold":
        """The penalties at `l2`, now known as `called`, and all moving together."""
        return replace(self, settled=0, searched=self._ridge(l2) / called)

    def _ridge(self, l2: float) -> Vector | float:
        return self.settled + l2 * self.searched

    def fit(
        self, l2: float, start: Matrix | None, spare: auto.Spare, seed: int
    ) -> tuple[Matrix, Outcomes]:
        objective = self.training.objective(self._ridge(l2))
        theta = solve_roughly(objective, None, start, seed, spare).theta
        return theta, self.outcomes(theta)

    @np.errstate(all="ignore")
    def outcomes(self, theta: Matrix) -> Outcomes:
        parts = [Outcomes.of(p, b.targets, b.weights) for b, p in self.scored(theta)]
        return replace(Outcomes.join(parts), evidence=self.evidence)

    def scored(self, theta: Matrix) -> Iterator[tuple[Block, Matrix]]:
        """The held-out rows a block at a time, with their probabilities, (n_rows, n_classes)."""
        size = max(_SCORED_LOGITS // theta.shape[1], 1)
        for start in range(0, len(self.held_out), size):
            block = self.held_out.take(slice(start, start + size))
            yield block, block.probabilities(theta).T


@dataclass(frozen=True)
class Trial:
    l2: float
    log_loss: float
    cost: float  # what the search minimises: log-loss, plus the price of a small λ
    outcomes: Outcomes
    thetas: list[Matrix]  # one per fold
    folds: list[Fold]


class Search:
    """Fits the folds at one λ after another, each starting from the fits nearest to it."""

    def __init__(
        self,
        class_weights: Vector,
        seed: int,
        progress: Callable[[Progress], None],
        folds: list[Fold],
        starts: list[Matrix] | None = None,
    ) -> None:
        self._class_weights = class_weights
        self._seed = seed
        self._progress = progress
        self._folds = folds
        self._first_starts: Sequence[Matrix | None] = starts or [None] * len(folds)
        # Never shared: a loose fit that was steered by its held-out rows would flatter them.
        self._spares = [auto.Spare(_SPARE_VALUES // len(folds)) for _ in folds]
        self._kept: list[Trial] = []  # the best trial, then the latest others
        self._guess = 0.0
        self._costs: dict[float, float] = {}  # by λ
        self.points: list[SearchPoint] = []

    def best_from(self, guess: float) -> Trial:
        """From a guess that may be far out, to within a small share of the best log-loss."""
        first, upwards = self._begin(guess)
        if not self._walk(first, upwards=upwards):
            self._walk(first, upwards=not upwards)
        if between := self._between_neighbours(self._kept[0]):
            self.at(between)
        return self._kept[0]

    def best_near(self, guess: float) -> Trial:
        """From a good guess, in as few fits as can be."""
        first, upwards = self._begin(guess)
        least = max(
            _LEAST_GAIN / float(first.outcomes.evidence.sum()), 2 * _WORTHWHILE * first.cost
        )
        for factor in (_STEP, 1 / _STEP) if upwards else (1 / _STEP, _STEP):
            last = first
            for _ in range(_MOST_STEPS):
                previous, last = last, self.at(last.l2 * factor)
                if previous.cost - last.cost < least:
                    break
            if self._kept[0] is not first:
                break
        return self._kept[0]

    def at(self, l2: float) -> Trial:
        def fit(fold: Fold, start: Matrix | None, spare: auto.Spare) -> tuple[Matrix, Outcomes]:
            return fold.fit(l2, start, spare, self._seed)

        fits = each_fold(fit, self._folds, self._starts(l2), self._spares)
        outcomes = Outcomes.join([outcomes for _, outcomes in fits])
        log_loss = log_loss_of(outcomes, self._class_weights)
        thetas = [theta for theta, _ in fits]
        boldness = math.log10(self._guess / l2) if l2 < self._guess else 0
        self._costs[l2] = log_loss + _PRICE_OF_BOLDNESS * boldness / float(outcomes.evidence.sum())
        trial = Trial(l2, log_loss, self._costs[l2], outcomes, thetas, self._folds)
        self.points.append(SearchPoint(l2, log_loss))
        best = min([*self._kept, trial], key=lambda kept: kept.cost)
        self._kept = [best, *[kept for kept in (*self._kept, trial) if kept is not best][-2:]]
        self._progress(Progress("searching", len(self.points), best.log_loss))
        return trial

    def _begin(self, guess: float) -> tuple[Trial, bool]:
        """The first trial, and whether it is overconfident, so that a larger λ is likelier."""
        self._guess = guess
        first = self.at(guess)
        outcomes = first.outcomes
        return first, bool(outcomes.weights @ (outcomes.confidence - outcomes.correct) > 0)

    def _walk(self, last: Trial, *, upwards: bool) -> bool:
        """Whether any step was worthwhile."""
        has_gained, factor = False, _STEP if upwards else 1 / _STEP
        for _ in range(_MOST_STEPS):
            previous, last = last.cost, self.at(last.l2 * factor)
            gain = (previous - last.cost) / (_WORTHWHILE * (previous + 0.1))
            # Too small a λ lies on a plateau, so no gain at first says nothing about later.
            if gain < (-1 if upwards and not has_gained else 1):
                break
            has_gained |= gain >= 1
        return has_gained

    def _starts(self, l2: float) -> Sequence[Matrix | None]:
        """θ moves almost in a straight line with log λ, so two fits predict the next."""
        nearest = sorted(self._kept, key=lambda kept: abs(math.log(l2 / kept.l2)))
        if len(nearest) < 2:
            return nearest[0].thetas if nearest else self._first_starts
        one, other = nearest[:2]
        along = math.log(l2 / one.l2) / math.log(other.l2 / one.l2)
        pairs = zip(one.thetas, other.thetas, strict=True)
        return [here + along * (there - here) for here, there in pairs]

    def _between_neighbours(self, best: Trial) -> float | None:
        """The bottom of the parabola through the best λ and its neighbours, if that is a gain."""
        tried = sorted(self._costs)
        middle = tried.index(best.l2)
        if middle in (0, len(tried) - 1):
            return None
        below, above = self._costs[tried[middle - 1]], self._costs[tried[middle + 1]]
        slope, bend = (above - below) / 2, above + below - 2 * best.cost
        if not slope**2 > 2 * bend * _WORTHWHILE * best.cost > 0:
            return None
        return float(best.l2 * _STEP ** (-slope / bend))


def each_fold(work: Callable[..., Result], folds: list[Fold], *more: Sequence[Any]) -> list[Result]:
    is_long = folds[0].training.rows.shape.pass_cost > _WORTH_THREADS
    return in_threads(work, folds, *more) if is_long else list(map(work, folds, *more))


def log_loss_of(outcomes: Outcomes, class_weights: Vector) -> float:
    weights = outcomes.weights * class_weights[outcomes.actual]
    return float(np.average(outcomes.log_loss, weights=weights))


def is_clear_gain(before: Trial, after: Trial, class_weights: Vector) -> bool:
    """Whether held-out rows show that more features are worth having, and not by luck."""
    outcomes = after.outcomes
    weights = outcomes.weights * class_weights[outcomes.actual]
    gains, gain = before.outcomes.log_loss - outcomes.log_loss, before.log_loss - after.log_loss
    n_rows = float(outcomes.evidence.sum())
    error = math.sqrt(np.average((gains - gain) ** 2, weights=weights) / n_rows)
    return gain > max(2 * error, _PRICE_OF_FEATURES / n_rows, 2 * _WORTHWHILE * before.log_loss)
