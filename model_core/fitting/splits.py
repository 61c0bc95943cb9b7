"""Dealing rows into folds, by one rule on one machine and on a cluster."""

from dataclasses import dataclass

import numpy as np

from model_core.arrays import Indices, Vector
from model_core.table import Dataset, are_counts

N_FOLDS = 5
MOST_HELD_OUT = 100_000
_MOST_EXTRA_UNITS = 2_000_000


@dataclass(frozen=True)
class Split:
    """The weight of each row that one fold trains on, and that it holds out."""

    training: Vector
    held_out: Vector

    @property
    def training_rows(self) -> Indices:
        return np.flatnonzero(self.training)

    @property
    def held_rows(self) -> Indices:
        return np.flatnonzero(self.held_out)


def deal(dataset: Dataset, n_folds: int, n_wanted: int, rng: np.random.Generator) -> list[Split]:
    """The first `n_wanted` of `n_folds` stratified, shuffled folds.

    A count of 3 is dealt as three rows would be. A class of one row is never held out.
    """
    targets, weights, units = dataset.targets, dataset.weights, np.ones(len(dataset), np.intp)
    if are_counts(weights):
        # Vast counts are dealt in bundles, to keep memory in step with the rows.
        bundle = max(weights.sum() / (len(weights) + _MOST_EXTRA_UNITS), 1)
        units = np.ceil(weights / bundle).astype(np.intp)
    rows = rng.permutation(np.repeat(np.arange(len(weights)), units))
    rows = rows[np.argsort(targets[rows], kind="stable")]
    rows = rows[np.bincount(targets, units)[targets[rows]] > 1]
    dealt = [np.bincount(rows[fold::n_folds], minlength=len(weights)) for fold in range(n_wanted)]
    # A row that is held out whole must leave exactly nothing.
    held = [np.where(n == units, weights, n * (weights / units)) for n in dealt]
    return [Split(weights - out, out) for out in held]
