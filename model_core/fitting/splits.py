"""Dealing rows into folds, by one rule on one machine and on a cluster."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from model_core.arrays import Indices, Mask, Vector
from model_core.table import Dataset

N_FOLDS = 5
MOST_HELD_OUT = 100_000
_ENOUGH_LATEST = 200
_MOST_EXTRA_UNITS = 2_000_000


@dataclass(frozen=True)
class Split:
    """The weight of each row that one fold trains on, and that it holds out."""

    training: Vector
    held_out: Vector

    @classmethod
    def of_rows(cls, dataset: Dataset, is_held: Mask) -> Self:
        """A class that would be held out whole stays in training, which needs every class."""
        is_left = np.bincount(dataset.targets, ~is_held) > 0
        held = dataset.weights * (is_held & is_left[dataset.targets])
        return cls(dataset.weights - held, held)

    @property
    def training_rows(self) -> Indices:
        return np.flatnonzero(self.training)

    @property
    def held_rows(self) -> Indices:
        return np.flatnonzero(self.held_out)


def deal(
    dataset: Dataset, n_folds: int, n_wanted: int, rng: np.random.Generator, *, by_count: bool
) -> list[Split]:
    """The first `n_wanted` of `n_folds` stratified, shuffled folds.

    `by_count` deals a weight of 3 as three rows would be. A class of one row is never held out.
    """
    targets, weights, units = dataset.targets, dataset.weights, np.ones(len(dataset), np.intp)
    if by_count:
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


def deal_groups(
    dataset: Dataset, groups: Indices, n_folds: int, n_wanted: int, rng: np.random.Generator
) -> list[Split]:
    """The same with whole groups, each stratified by the rarest class that it has."""
    rarity = np.argsort(np.argsort(np.bincount(dataset.targets)))
    strata = np.full(groups.max() + 1, len(rarity))
    np.minimum.at(strata, groups, rarity[dataset.targets])
    order = rng.permutation(len(strata))
    folds = np.empty_like(order)
    folds[order[np.argsort(strata[order], kind="stable")]] = np.arange(len(order)) % n_folds
    return [Split.of_rows(dataset, folds[groups] == fold) for fold in range(n_wanted)]


def hold_out_latest(dataset: Dataset, times: Vector, n_folds: int) -> Split:
    """Half a fold if that is enough to judge by: the very latest rows are most like the next.

    Rows of one time stay together, and those of no time stay in training.
    """
    known = times[~np.isnan(times)]
    share = np.clip(_ENOUGH_LATEST / len(known), 0.5 / n_folds, 1 / n_folds)
    start = np.quantile(known, 1 - share, method="higher")
    return Split.of_rows(dataset, times >= start if start > known.min() else times > start)
