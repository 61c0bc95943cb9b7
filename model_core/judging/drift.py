"""Whether new rows differ from the training rows, by more than chance and by enough to matter.

A distance is the largest difference in the share of rows that fall in one set: those up to some
value, those with a gap, or those of some levels. It lies between 0 and 1.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtri, xlogy

from model_core.arrays import Indices, Vector
from model_core.judging.summaries import Answers, Summaries, tally
from model_core.table import Label, Table

_FALSE_ALARMS = 0.05  # at most, shared among all the comparisons of a batch
_LEAST_DISTANCE = 0.1
_SPARSE_EXCESS = 1.2  # the G statistic exceeds χ² by up to this where counts are small


@dataclass(frozen=True)
class ColumnDrift:
    column: str
    drifted: bool
    distance: float


@dataclass(frozen=True)
class ConfidenceDrift:
    drifted: bool
    distance: float
    mean: float
    expected: float  # the mean on held-out rows


@dataclass(frozen=True)
class ClassShare:
    label: Label
    share: float  # of the answers
    expected: float


@dataclass(frozen=True)
class ClassDrift:
    drifted: bool
    distance: float
    shares: list[ClassShare]


@dataclass(frozen=True)
class Drift:
    drifted: bool  # in any of the parts
    n_rows: int
    columns: list[ColumnDrift]
    confidence: ConfidenceDrift | None  # None if training held no rows out
    classes: ClassDrift | None  # None if training kept no answers


def drift(summaries: Summaries, table: Table, new: Answers, labels: list[Label]) -> Drift:
    """`new` counts the model's answers to the rows of `table`."""
    schema, scales = table.schema, summaries.scales
    names = {
        kind: [c.name for c in schema.columns if c.type == kind]
        for kind in ("category", "date", "text")
    }
    owners = [name for name, span in schema.spans.items() for _ in range(span.start, span.stop)]
    owners += names["date"] + [name for name in names["text"] for _ in range(2)]
    chance = _FALSE_ALARMS / (len(owners) + len(names["category"]) + 2)

    counts = tally(scales.measures(table), summaries.cuts)
    found = list(zip(owners, _of_measures(summaries.counts, counts, chance), strict=True))
    levels = zip(names["category"], summaries.level_counts, scales.level_counts(table), strict=True)
    found += [(name, _of_levels(old, new, chance)) for name, old, new in levels]
    worst = dict(sorted(found, key=lambda entry: entry[1]))
    columns = [ColumnDrift(column.name, *worst[column.name]) for column in schema.columns]

    # The final model's answers to new rows lie between the two kinds that are stored, so only
    # what differs from both has drifted.
    olds = [old for old in (summaries.held_out, summaries.trained_on) if old]
    classes, confidence = None, None
    if olds:
        shares = ((each.classes / each.classes.sum()).tolist() for each in (new, olds[0]))
        classes = ClassDrift(
            *min(_of_levels(old.classes, new.classes, chance) for old in olds),
            [ClassShare(*entry) for entry in zip(labels, *shares, strict=True)],
        )
    if summaries.held_out:
        confidence = ConfidenceDrift(
            *min(_of_measures(old.confidence, new.confidence, chance)[0] for old in olds),
            new.mean_confidence,
            summaries.held_out.mean_confidence,
        )
    has_drifted = any(part and part.drifted for part in (*columns, classes, confidence))
    return Drift(has_drifted, len(table), columns, confidence, classes)


def _of_measures(old: Indices, new: Indices, chance: float) -> list[tuple[bool, float]]:
    """Whether each column of two tallies has drifted, and how far."""
    n_old, n_new = old[-1], new[-1]
    gaps = np.abs(old[:-1] / n_old - new[:-1] / np.maximum(n_new, 1)) * (n_new > 0)
    is_clear = _surprise(old[:-1], n_old, new[:-1], n_new) > math.log(len(gaps) / chance)
    has_drifted = (is_clear & (gaps >= _LEAST_DISTANCE)).any(axis=0)
    return list(zip(has_drifted.tolist(), gaps.max(axis=0).tolist(), strict=True))


def _of_levels(old: Indices, new: Indices, chance: float) -> tuple[bool, float]:
    """One level may have changed much, or many a little."""
    n_old, n_new, n_levels = old.sum(), new.sum(), int(np.count_nonzero(old + new))
    distance = float(np.abs(old / n_old - new / n_new).sum() / 2)
    by_one = _surprise(old, n_old, new, n_new).max() > math.log(n_levels / chance)
    statistic = 2 * _log_ratio(old, n_old, new, n_new).sum() / _SPARSE_EXCESS
    by_many = statistic > chdtri(max(n_levels - 1, 1), chance / 2)
    return bool((by_one or by_many) and distance >= _LEAST_DISTANCE), distance


def _surprise(old: Indices, n_old: Indices, new: Indices, n_new: Indices) -> Vector:
    """Chernoff's exponent: like rows differ so in a share with a chance below exp(−this)."""
    inside, outside = (old, n_old, new, n_new), (n_old - old, n_old, n_new - new, n_new)
    return _log_ratio(*inside) + _log_ratio(*outside)


def _log_ratio(old: Indices, n_old: Indices, new: Indices, n_new: Indices) -> Vector:
    """Each set's part in the log-likelihood of two shares, over that of one for both."""
    both = xlogy(old + new, (old + new) / (n_old + n_new))
    ratio: Vector = xlogy(old, old / n_old) + xlogy(new, new / np.maximum(n_new, 1)) - both
    return ratio
