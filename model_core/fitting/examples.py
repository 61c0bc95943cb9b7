"""The labelled rows that training draws on, and the kind that lie in this process."""

from typing import Protocol

import numpy as np

from model_core.arrays import Vector
from model_core.cores import available_cores
from model_core.features import Encoders
from model_core.fitting import checks
from model_core.fitting.problem import Problem, WeightRange, fit_encoders, needs_float64
from model_core.fitting.search import Fold
from model_core.fitting.splits import held_out_weights
from model_core.loss.block import Block
from model_core.notices import Notice
from model_core.options import Budget, TrainOptions
from model_core.table import Dataset, are_counts

N_FOLDS = 5
MOST_HELD_OUT = 100_000
_HOLDOUT_FROM_ROWS = 5000  # and only when the work is large: a fifth of fewer is too noisy
_HOLDOUT_FROM_WORK = 5e7  # entries of X × (classes + 6)
_HOLDOUT_FROM_BYTES = 2e8  # of θ and X over all folds, whatever the number of rows


class Examples(Protocol):
    """The rows and classes that have weight, wherever they are kept."""

    dataset: Dataset  # all the rows, or a sample that is weighted to stand for them
    n_rows: int
    class_totals: Vector  # of the caller's weights
    class_weights: Vector  # what the option class_weight multiplies them by
    weights_are_counts: bool
    notices: list[Notice]

    def folds(self, encoders: Encoders) -> list[Fold]:
        """Several folds, one holdout, or none if no row can be held out."""

    def problem(self, encoders: Encoders, l2: float) -> Problem:
        """All the rows, in the precision that this λ needs."""


class LocalExamples:
    def __init__(self, dataset: Dataset, options: TrainOptions, budget: Budget) -> None:
        checks.check_classes(dataset.classes, budget)
        checks.check_weights(dataset.weights)
        totals = np.bincount(dataset.targets, dataset.weights, len(dataset.classes)).astype(float)
        factors, self.notices = checks.weigh_classes(dataset.classes, totals, options)
        self.dataset = checks.with_weight(dataset, factors)
        self.n_rows = len(self.dataset)
        self.class_totals, self.class_weights = totals[factors > 0], factors[factors > 0]
        self.weights_are_counts = are_counts(self.dataset.weights)
        self._options = options

    def folds(self, encoders: Encoders) -> list[Fold]:
        dataset, rng = self.dataset, np.random.default_rng(self._options.seed)
        n_folds, n_wanted, n_threads = N_FOLDS, N_FOLDS, 1
        if self._is_large(encoders):
            n_folds = max(N_FOLDS, self.n_rows // MOST_HELD_OUT)
            n_wanted, n_threads = 1, available_cores()
        held = held_out_weights(dataset.targets, dataset.weights, n_folds, n_wanted, rng)
        return [self._fold(weights, n_threads) for weights in held if weights.any()]

    def problem(self, encoders: Encoders, l2: float) -> Problem:
        return self._problem(encoders, self.dataset.weights, l2, available_cores())

    def _is_large(self, encoders: Encoders) -> bool:
        n_classes, n_values = len(self.class_totals), checks.estimate_values(self.dataset, encoders)
        if N_FOLDS * 4 * (n_values + 4 * encoders.width * n_classes) > _HOLDOUT_FROM_BYTES:
            return True
        return self.n_rows >= _HOLDOUT_FROM_ROWS and n_values * (n_classes + 6) > _HOLDOUT_FROM_WORK

    def _fold(self, held: Vector, n_threads: int) -> Fold:
        dataset, options = self.dataset, self._options
        left = dataset.weights - held
        encoders = fit_encoders(dataset.table, left, options)
        training = self._problem(encoders, left, None, n_threads)
        rows = np.flatnonzero(held)
        design = encoders.design(dataset.table, rows, training.rows.shape.dtype)
        return Fold(training, Block(design, dataset.targets[rows], held[rows]))

    def _problem(
        self, encoders: Encoders, weights: Vector, l2: float | None, n_threads: int
    ) -> Problem:
        weights = weights * self.class_weights[self.dataset.targets]
        precise = needs_float64(self._options, l2, WeightRange.of(weights), encoders)
        return Problem.of(self.dataset, encoders, weights, precise=precise, n_threads=n_threads)
