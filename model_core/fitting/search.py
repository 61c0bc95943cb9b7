"""Choosing λ by held-out log-loss."""

import math
from collections.abc import Callable, Sequence

from model_core.arrays import Matrix, Vector
from model_core.fitting.trials import WORTHWHILE, Fold, Trial, each_fold
from model_core.judging.metrics import Outcomes
from model_core.reports import Progress, SearchPoint
from model_core.solvers import auto

_STEP = math.sqrt(10)  # between neighbouring values of λ
_MOST_STEPS = 14
_LEAST_GAIN = 0.5  # in log-likelihood; any less is noise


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
        self._spares = [auto.Spare(auto.SPARE_VALUES // len(folds)) for _ in folds]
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
        least = max(_LEAST_GAIN / float(first.outcomes.evidence.sum()), 2 * WORTHWHILE * first.cost)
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
        boldness = math.log10(self._guess / l2) if l2 < self._guess else 0
        trial = Trial.of(l2, self._folds, fits, self._class_weights, boldness)
        self._costs[l2] = trial.cost
        self.points.append(SearchPoint(l2, trial.log_loss))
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
            gain = (previous - last.cost) / (WORTHWHILE * (previous + 0.1))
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
        if not slope**2 > 2 * bend * WORTHWHILE * best.cost > 0:
            return None
        return float(best.l2 * _STEP ** (-slope / bend))
