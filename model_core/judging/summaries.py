"""How rows and a model's answers are spread, as counts. No row can be put together from them."""

import re
from collections import Counter
from dataclasses import dataclass
from typing import Any, NamedTuple, Self
from zlib import crc32

import numpy as np

from model_core.arrays import Indices, Matrix, Vector
from model_core.features.grams import UNSPACED
from model_core.table import Categories, Table

_SAMPLE_ROWS = 2000, 5000
_FEWEST_OF_GROUPS = 100  # rows; fewer could show no drift at all
_SAMPLE_VALUES = 2**18
_QUANTILES = np.array([0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95])
_CONFIDENCES = np.linspace(0.05, 0.95, 19)[:, None]
_MOST_LEVELS, _FEWEST_OF_A_LEVEL = 60, 10
_MOST_CHARACTERS = 1000  # of a text
_WORD = re.compile(f"[{UNSPACED}]|[^\\W{UNSPACED}]+")


class Answers(NamedTuple):
    """The counts of a model's answers."""

    classes: Indices
    confidence: Indices  # as `tally` gives them
    mean_confidence: float

    @classmethod
    def of(cls, predicted: Indices, confidence: Vector, n_classes: int) -> Self:
        counts = tally(confidence[:, None], _CONFIDENCES)
        return cls(np.bincount(predicted, minlength=n_classes), counts, float(confidence.mean()))


@dataclass(frozen=True)
class Scales:
    """What turns a table into counts. Each list has an entry for each column of its type."""

    levels: list[list[str]]  # the commonest
    last_days: list[float]
    words: list[Indices]  # (2, n_words): sorted hashes, and the number of texts that have each

    @classmethod
    def of(cls, table: Table) -> Self:
        return cls(
            [_commonest(values) for values in _by_column(table, table.categories)],
            [float(np.fmax.reduce(days, initial=-1e9)) for days in _by_column(table, table.dates)],
            [_count_words(texts) for texts in _by_column(table, table.texts)],
        )

    def measures(self, table: Table, *, is_training: bool = False) -> Matrix:
        """The numbers; then each date; then the length and the strangeness of each text."""
        dates = zip(_by_column(table, table.dates), self.last_days, strict=True)
        texts = zip(_by_column(table, table.texts), self.words, strict=True)
        others = [np.where(days > last, np.inf, days) for days, last in dates]  # time must pass
        others += [_measure_texts(column, words, is_training) for column, words in texts]
        return np.column_stack([table.numbers, *others]) if others else table.numbers

    def level_counts(self, table: Table) -> list[Indices]:
        """Of each common level, of all others together, and of gaps."""
        counts = []
        for values, levels in zip(_by_column(table, table.categories), self.levels, strict=True):
            known = {level: position for position, level in enumerate(levels)}
            bins = np.array([*(known.get(v, len(levels)) for v in values.levels), len(levels) + 1])
            counts.append(np.bincount(bins[values.codes], minlength=len(levels) + 2))
        return counts


@dataclass(frozen=True)
class Summaries:
    scales: Scales
    cuts: Matrix  # (n_cuts, n_measures)
    counts: Indices  # of the measures, as `tally` gives them
    level_counts: list[Indices]
    held_out: Answers | None  # of the folds' models, which had fewer rows than the final one
    trained_on: Answers | None  # of the final model, which has seen these rows

    @classmethod
    def of(cls, sample: Table, held_out: Answers | None, trained_on: Answers | None) -> Self:
        scales = Scales.of(sample)
        by_column = _sorted_columns(scales.measures(sample, is_training=True))
        n_known = len(sample) - np.isnan(by_column).sum(axis=1, dtype=np.int32)
        ranks = (_QUANTILES[:, None] * n_known).astype(np.intp)
        quantiles = by_column[np.arange(len(by_column)), ranks].astype(float)
        # A cut on either side of each, since many rows may have just that value, up to rounding.
        margins = 1e-6 * np.abs(quantiles) + 1e-30
        cuts = np.nan_to_num(np.vstack([quantiles - margins, quantiles + margins]))
        counts = _tally_sorted(by_column, cuts)
        return cls(scales, cuts, counts, scales.level_counts(sample), held_out, trained_on)

    def state(self) -> dict[str, Any]:
        return {
            "levels": self.scales.levels,
            "last_days": self.scales.last_days,
            "words": self.scales.words,
            "cuts": self.cuts,
            "counts": self.counts,
            "level_counts": [counts.tolist() for counts in self.level_counts],
            "held_out": self.held_out,
            "trained_on": self.trained_on,
        }

    @classmethod
    def restore(cls, state: dict[str, Any]) -> Self:
        return cls(
            Scales(state["levels"], state["last_days"], state["words"]),
            state["cuts"],
            state["counts"],
            [np.array(counts) for counts in state["level_counts"]],
            state["held_out"] and Answers(*state["held_out"]),
            state["trained_on"] and Answers(*state["trained_on"]),
        )


def draw(evidence: Vector, groups: Indices | None = None, n_numbers: int = 0) -> Indices:
    """A bounded sample in which each row counts once. Few rows of equal weight are all taken.

    The rows of a group may be as alike as copies, so the sample has about one of each.
    """
    if groups is not None:
        order, totals = np.argsort(groups, kind="stable"), np.bincount(groups, evidence)
        n_groups = max(totals.sum() ** 2 / (totals @ totals), _FEWEST_OF_GROUPS)
        scale = min(n_groups / totals.sum(), 1)
        return order[draw(scale * evidence[order], None, n_numbers)]
    ends = np.cumsum(evidence)
    most = np.clip(_SAMPLE_VALUES // max(n_numbers, 1), *_SAMPLE_ROWS)
    size = max(round(min(float(ends[-1]), most)), 1)
    places = (np.arange(size) + np.random.default_rng(0).random(size)) * (ends[-1] / size)
    rows: Indices = np.searchsorted(ends[:-1], places)
    return rows


def tally(measures: Matrix, cuts: Matrix) -> Indices:
    """For each column: the rows up to each cut, those with a gap, and all but those at infinity."""
    return _tally_sorted(_sorted_columns(measures), cuts)


def _sorted_columns(measures: Matrix) -> Matrix:
    """(n_columns, n_rows), with gaps last."""
    by_column = np.array(measures.T, order="C")
    by_column.sort()
    return by_column


def _tally_sorted(by_column: Matrix, cuts: Matrix) -> Indices:
    """One binary search, of every column for every cut at once."""
    n_columns, n_rows = by_column.shape
    ends = np.full((2, n_columns), [[np.finfo(float).max], [np.inf]])
    cuts, values = np.vstack([cuts, ends]), by_column.ravel()
    starts = n_rows * np.arange(n_columns)
    places, n_left = np.tile(starts, (len(cuts), 1)), n_rows
    while n_left:
        half = (n_left + 1) // 2
        places += half * (values[half - 1 :].take(places) <= cuts)
        n_left -= half
    *counts, n_finite, n_known = places - starts
    return np.array([*counts, n_rows - n_known, n_rows - n_known + n_finite], np.int32)


def _by_column(table: Table, values: dict[str, Any]) -> list[Any]:
    return [values[column.name] for column in table.schema.columns if column.name in values]


def _commonest(values: Categories) -> list[str]:
    counts = np.bincount(values.codes + 1)[1:]
    codes = np.argsort(-counts, kind="stable")[:_MOST_LEVELS]
    return [values.levels[code] for code in codes if counts[code] >= _FEWEST_OF_A_LEVEL]


def _words_of(text: str) -> set[str]:
    return set(_WORD.findall(text[:_MOST_CHARACTERS].lower()))


def _count_words(texts: list[str]) -> Indices:
    counts = Counter(word for text in set(texts) for word in _words_of(text))
    entries = sorted((crc32(word.encode()), count) for word, count in counts.items())
    return np.array(entries, np.int64).reshape(-1, 2).T


def _measure_texts(texts: list[str], words: Indices, is_training: bool) -> Matrix:
    """A text's length, and how rare its words are among the other texts of training."""
    known = dict(zip(*words.tolist(), strict=True))
    counts = [[known.get(crc32(word.encode()), 0) for word in _words_of(text)] for text in texts]
    sizes = np.array([len(row) for row in counts])
    others = np.array([count for row in counts for count in row], float) - is_training
    totals = np.bincount(
        np.repeat(np.arange(len(texts)), sizes), 1 / np.sqrt(others + 1), len(texts)
    )
    lengths = np.array([len(text) or np.nan for text in texts])
    return np.column_stack([lengths, totals / np.maximum(sizes, 1)])
