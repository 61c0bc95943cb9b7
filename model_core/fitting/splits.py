"""Dealing rows into stratified, shuffled folds."""

import numpy as np

from model_core.arrays import Indices, Matrix, Vector
from model_core.table import are_counts

_MOST_EXTRA_UNITS = 2_000_000


def held_out_weights(
    targets: Indices, weights: Vector, n_folds: int, n_wanted: int, rng: np.random.Generator
) -> Matrix:
    """The weight that each of the first `n_wanted` folds holds out of each row.

    A count of 3 is dealt as three rows would be. A class of one row is never held out.
    """
    units = np.ones(len(weights), np.intp)
    if are_counts(weights):
        # Vast counts are dealt in bundles, to keep memory in step with the rows.
        bundle = max(weights.sum() / (len(weights) + _MOST_EXTRA_UNITS), 1)
        units = np.ceil(weights / bundle).astype(np.intp)
    rows = rng.permutation(np.repeat(np.arange(len(weights)), units))
    rows = rows[np.argsort(targets[rows], kind="stable")]
    rows = rows[np.bincount(targets, units)[targets[rows]] > 1]
    held = [np.bincount(rows[fold::n_folds], minlength=len(weights)) for fold in range(n_wanted)]
    held_weights: Matrix = np.array(held) * (weights / units)
    return np.where(held == units, weights, held_weights)  # exactly, so that nothing is left
