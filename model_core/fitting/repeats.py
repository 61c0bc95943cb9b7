"""Telling copies of a row from separate observations that happen to be equal.

A copy on the other side of a fold is an answer key. But in a table of a few categories, new rows
will equal old ones too, and held-out rows should. So equal rows are copies unless chance explains
them. A whole-number weight is that many equal rows.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from model_core.arrays import Indices, Matrix, Vector
from model_core.judging.metrics import effective_rows
from model_core.notices import Notice
from model_core.table import Dataset, Table, are_counts

_ROWS_PER_COMBINATION = 4  # from here on, nearly every new row equals an old one
_DISAGREEMENT = 0.25  # among equal rows' labels, as a share of that among all labels
_FEW = 20  # distinct rows: they are all the combinations that there are
_POPULAR = 10  # times the usual number of copies: no export or oversampler singles a row out so
_LARGE_WEIGHT = 10
_WORTH_A_NOTICE = 0.05  # of the rows
_FIRST_LOOK = 16  # numbers of each row


@dataclass(frozen=True)
class Repeats:
    are_separate: bool  # whether a weight of 3 may be dealt as three rows
    evidence: Vector  # how many independent observations each row is worth
    originals: Indices | None = None  # the first row that each is a copy of; None if none is
    copies_by_class: Vector | None = None  # the usual number, which judging divides out

    @property
    def n_copies(self) -> int:
        if self.originals is None:
            return 0
        return int(np.count_nonzero(self.originals != np.arange(len(self.originals))))

    def notices(self) -> list[Notice]:
        if self.n_copies < _WORTH_A_NOTICE * len(self.evidence):
            return []
        message = (
            f"{self.n_copies:,} of the rows are copies of another row's inputs. Each was held out "
            "together with its original, so the metrics are those of rows unlike any seen. "
            "If they are separate observations, set weight_kind=count."
        )
        return [Notice("repeated_rows", message, count=self.n_copies)]

    @classmethod
    def none(cls, weights: Vector, by_count: bool) -> Self:
        """Where no row is a copy of another."""
        return cls(by_count, weights.clip(max=2**53) if by_count else effective_rows(weights))

    @classmethod
    def of(cls, dataset: Dataset, by_count: bool) -> Self:
        """`by_count` says whether the weights stand for equal rows."""
        weights, equals = dataset.weights, first_equal_rows(dataset.table)
        counts = weights if by_count else np.ones(len(dataset))
        has_equals = bool((equals != np.arange(len(dataset))).any())
        if (not has_equals and counts.max() == 1) or _are_by_chance(dataset, equals, counts):
            return cls.none(weights, by_count)
        if not has_equals:
            return cls.none(weights, by_count=False)

        targets, copies = dataset.targets, np.bincount(equals)[equals]
        # The harmonic mean over distinct rows, which a few popular ones do not move.
        typical = np.bincount(targets, 1 / copies) / np.bincount(targets, 1 / copies**2)
        is_popular = copies > _POPULAR * typical[targets]
        usual = np.bincount(targets, ~is_popular) / np.bincount(targets, ~is_popular / copies)
        usual = np.where(np.abs(usual - np.rint(usual)) < 0.2, np.rint(usual), usual)
        originals = np.where(is_popular, np.arange(len(dataset)), equals)
        shares = weights / np.where(is_popular, 1, copies)
        totals = np.bincount(originals, shares).astype(float)
        evidence = effective_rows(totals).sum() * shares / shares.sum()
        return cls(False, evidence, originals, usual)


def first_equal_rows(table: Table) -> Indices:
    """For each row, the first that has the same inputs: itself, if no earlier one has."""
    equals = np.arange(len(table))
    # A few of a wide table's numbers tell most rows apart.
    step = max(table.numbers.shape[1] // _FIRST_LOOK, 1)
    prints = _mix(table.numbers[:, ::step])
    if others := list(_other_columns(table)):
        prints += _mix(np.column_stack(others))
    ordered = np.sort(prints)
    tied = np.flatnonzero(np.isin(prints, ordered[1:][ordered[1:] == ordered[:-1]]))
    if step > 1:
        prints[tied] += _mix(table.numbers[tied])
    _, firsts, positions = np.unique(prints[tied], return_index=True, return_inverse=True)
    equals[tied] = tied[firsts][positions]
    return equals


def _other_columns(table: Table) -> Iterator[NDArray[Any]]:
    yield from (categories.codes for categories in table.categories.values())
    yield from table.dates.values()
    if table.sparse is not None:
        yield table.sparse @ np.random.default_rng(0).random(table.sparse.shape[1])
    yield from map(first_equal_texts, table.texts.values())


def first_equal_texts(texts: list[str]) -> Indices:
    firsts: dict[str, int] = {}
    return np.array([firsts.setdefault(text, row) for row, text in enumerate(texts)])


def _mix(values: Matrix) -> NDArray[np.uint64]:
    """A 64-bit hash of each row."""
    factors = np.random.default_rng(values.shape[1]).integers(2**63, size=values.shape[1]) | 1
    prints = np.empty(len(values), np.uint64)
    size = max(2**16 // max(values.shape[1], 1), 1)
    for start in range(0, len(values), size):
        bits = np.add(values[start : start + size], 0, dtype=float).view(np.uint64)  # no −0
        bits ^= bits >> 29  # a round number's low bits are all 0, and would stay so in a product
        bits *= factors.view(np.uint64)
        bits ^= bits >> 32
        prints[start : start + size] = bits @ factors.view(np.uint64)
    return prints


def _are_by_chance(dataset: Dataset, equals: Indices, counts: Vector) -> bool:
    """Whether the columns allow few enough combinations, or equal rows' labels often differ."""
    if dataset.table.texts:
        return False
    most = counts.sum() / _ROWS_PER_COMBINATION
    return _labels_differ(dataset, equals, counts) or _combine_in_few_ways(dataset, equals, most)


def _labels_differ(dataset: Dataset, equals: Indices, counts: Vector) -> bool:
    """A copy has its original's label. Another observation need not."""
    n_classes = len(dataset.classes)
    cells, positions = np.unique(equals * n_classes + dataset.targets, return_inverse=True)
    by_cell, sizes = np.bincount(positions, counts), np.bincount(equals, counts)
    agreeing = np.bincount(cells // n_classes, by_cell * (by_cell - 1))[sizes > 1]
    sizes, shares = sizes[sizes > 1], np.bincount(dataset.targets, counts) / counts.sum()
    differing = 1 - agreeing / (sizes * (sizes - 1))
    return bool(len(sizes) and differing.mean() >= _DISAGREEMENT * (1 - shares @ shares))


def _combine_in_few_ways(dataset: Dataset, equals: Indices, most: float) -> bool:
    distinct = np.flatnonzero(equals == np.arange(len(equals)))
    if len(distinct) < _FEW or len(distinct) > most:
        return len(distinct) <= most
    log_ways = 0.0
    for column in (*dataset.table.numbers.T, *_other_columns(dataset.table)):
        shares = np.unique(column[distinct], return_counts=True)[1] / len(distinct)
        log_ways -= float(shares @ np.log(shares))
        if log_ways > math.log(most):
            return False
    return True


def are_frequencies(dataset: Dataset) -> bool:
    """Whole weights count rows if they are small, or if the rows are the cells of a cross-table."""
    weights = dataset.weights
    if not are_counts(weights):
        return False
    if weights.max() < _LARGE_WEIGHT or np.median(weights) < _LARGE_WEIGHT:
        return True
    equals = first_equal_rows(dataset.table)
    # A survey lists a common kind of respondent often. A cross-table lists each cell once, or
    # equally often if one of its columns is left out.
    _, listings = np.unique(equals * len(dataset.classes) + dataset.targets, return_counts=True)
    if dataset.table.texts or listings.max() > 2 * np.median(listings):
        return False
    is_small = len(dataset) < 2.5 * _FEW and _combine_in_few_ways(dataset, equals, 2 * len(dataset))
    return is_small or _labels_differ(dataset, equals, weights)
