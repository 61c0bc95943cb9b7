"""How to hold rows out, so that they stand to the training rows as new rows will."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from model_core.arrays import Indices, Vector
from model_core.errors import InvalidData, did_you_mean, quote
from model_core.features.dates import are_clock_times
from model_core.fitting.splits import Split, deal, deal_groups, hold_out_latest
from model_core.table import Dataset, Table

ID_NAME = re.compile(
    r"(?i:(?:^|[\W_])(?:id|uuid|guid)|^id[\W_].*|^index|^unnamed: \d+|^__index.*)$|[a-z]I[Dd]$"
)
_BIRTH_NAME = re.compile(r"birth|born|(?<![a-z])dob(?![a-z])", re.IGNORECASE)
_LASTING_NAME = re.compile(r"(?<![a-z])(store|shop|branch|product|sku|city|zip|post.?code)", re.I)
_FEWEST_GROUPS = 10
_ROWS_OF_A_PASSING_ID = 12  # at most, on average
_RESEMBLANCE = 1 / 3
_LONGEST_SPAN = 12 * 365  # days, of a date that the rows are not sorted by
_LEADING = 3
_MOST_COMPARED = 20  # columns
_MOST_PAIRS = 2000


@dataclass(frozen=True)
class Plan:
    kind: Literal["random", "group", "time"] = "random"
    column: str | None = None
    groups: Indices | None = None  # rows that stay in one fold; copies do in a random plan too
    times: Vector | None = None
    by_count: bool = False  # whether a weight of 3 is dealt as three rows

    @classmethod
    def named(cls, split: str, dataset: Dataset) -> Self:
        """From `group:COLUMN` or `time:COLUMN`."""
        kind, _, name = split.partition(":")
        found = _columns(dataset.table) | _columns(dataset.aside)
        if name not in found or (kind == "time" and found[name].dtype.kind != "f"):
            what = "a date or a number" if kind == "time" else "a category, a date or a number"
            raise InvalidData(
                f"Option split names {quote(name)}, which is no column that holds {what}."
                f"{did_you_mean(name, found.keys() - {name})}",
                "invalid_option",
            )
        values = found[name]
        if len(np.unique(values[~_gaps(values)])) < 2:
            raise InvalidData(
                f"Option split names {quote(name)}, which is the same in every row. "
                "Name another column, or leave the option out.",
                "invalid_option",
            )
        if kind == "time":
            return cls("time", name, times=values)
        return cls("group", name, _groups(values))

    @property
    def option(self) -> str:
        return f"{self.kind}:{self.column}" if self.column else self.kind

    def take(self, rows: Indices) -> "Plan":
        groups = None if self.groups is None else _groups(self.groups[rows])
        return replace(self, groups=groups, times=None if self.times is None else self.times[rows])

    def splits(self, dataset: Dataset, n_folds: int, n_wanted: int, seed: int) -> list[Split]:
        rng = np.random.default_rng(seed)
        if self.times is not None:
            splits = [hold_out_latest(dataset, self.times, n_folds)]
        elif self.groups is not None:
            splits = deal_groups(dataset, self.groups, n_folds, n_wanted, rng)
        else:
            splits = deal(dataset, n_folds, n_wanted, rng, by_count=self.by_count)
        return [split for split in splits if split.held_out.any()]


def stricter_plans(dataset: Dataset, originals: Indices | None) -> Iterator[Plan]:
    """By the likeliest id, and by the likeliest date, where the table has such a column.

    Any column repeats in copies of `originals`, so those say nothing of which is an id.
    """
    found = _columns(dataset.table) | _columns(dataset.aside)
    tables = [dataset.table] + ([] if dataset.aside is None else [dataset.aside])
    codes = {name: found[name] for table in tables for name in table.categories}
    codes |= {name: _groups(found[name]) for name in _leading_numbers(dataset.table)}
    is_copy = False if originals is None else originals != np.arange(len(originals))
    if ids := [
        n for n in codes if _is_passing_id(n, np.where(is_copy, -1, codes[n]), dataset.table)
    ]:
        name = max(ids, key=lambda name: (bool(ID_NAME.search(name)), -codes[name].max()))
        yield Plan("group", name, _groups(codes[name]))
    dates = [name for table in tables for name in table.dates if _is_time(name, found[name])]
    if dates:
        name = max(dates, key=lambda name: (_is_sorted(found[name]), np.nanmedian(found[name])))
        yield Plan("time", name, times=found[name])


def _leading_numbers(table: Table) -> Iterator[str]:
    """Those among the first columns that may count things off, as `subject` does."""
    for column in table.schema.columns[:_LEADING] if table.schema.named else ():
        if column.type != "number":
            continue
        values = table.numbers[:, table.schema.spans[column.name].start]
        if (values[:100] % 1 == 0).all() and len(values) ** 0.5 <= np.ptp(values) < 2 * len(
            np.unique(values)
        ):
            yield column.name


def _is_passing_id(name: str, codes: Indices, table: Table) -> bool:
    """Whether new rows will bring new values, as of customers, and not old ones, as of stores.

    The ids must be many, each with few rows. And their rows must look like measurements of one
    thing, or be very few under a name that says id.
    """
    if _LASTING_NAME.search(name):
        return False
    sizes = np.bincount(codes + 1)[1:]
    n_ids, n_rows = np.count_nonzero(sizes), sizes.sum()
    if n_ids < _FEWEST_GROUPS or n_ids**2 < n_rows or n_rows - n_ids < 0.1 * len(codes):
        return False
    others = [values for other, values in _columns(table).items() if other != name]
    if not others and not table.texts and not table.numbers.size:
        return False  # nothing could be known of a new one
    if ID_NAME.search(name) and n_rows <= _ROWS_OF_A_PASSING_ID * n_ids:
        return True
    return (
        bool(others)
        and _resemblance(codes, others[:_MOST_COMPARED], name in table.schema.spans) >= _RESEMBLANCE
    )


def _resemblance(codes: Indices, columns: list[NDArray[Any]], is_number: bool) -> float:
    """How much nearer two rows of one id are than any two, from 0 to 1, in the mean column."""
    rng = np.random.default_rng(0)
    order = np.argsort(codes + rng.random(len(codes)))  # neighbours in a file are alike anyway
    pairs = np.flatnonzero((np.diff(codes[order]) == 0) & (codes[order][1:] >= 0))
    pairs = rng.permutation(pairs)[:_MOST_PAIRS]
    one, other = order[pairs], order[pairs + 1]
    strangers = next_ones = rng.permutation(other)
    if is_number:  # rows of equal age are alike too, but hardly more than those a year apart
        next_ones = order[np.searchsorted(codes[order], codes[one], side="right") % len(order)]

    def distance(values: NDArray[Any], rows: Indices) -> float:
        if values.dtype.kind != "f":
            return float(np.count_nonzero(values[one] != values[rows]))
        return float(np.nansum(np.abs(values[one] / 1e4 - values[rows] / 1e4)))

    distances = [[distance(v, rows) for rows in (other, next_ones, strangers)] for v in columns]
    return float(
        np.mean([(min(beside, far) - own) / far for own, beside, far in distances if far] or [0])
    )


def _is_time(name: str, days: Vector) -> bool:
    """Whether a date may say when the row came about, as a birth date or a time of day does not."""
    known = days[~np.isnan(days)]
    if len(known) < 0.9 * len(days) or _BIRTH_NAME.search(name) or are_clock_times(days):
        return False
    early, late = np.quantile(known, [0.05, 0.95])
    is_clock = 0 <= early < late < 1
    return bool(
        early < late and not is_clock and (late - early < _LONGEST_SPAN or _is_sorted(days))
    )


def _is_sorted(days: Vector) -> bool:
    steps = np.sign(np.diff(days[~np.isnan(days)][:: len(days) // 200 + 1]))
    return bool(abs(steps.sum()) > 0.8 * np.count_nonzero(steps))


def _columns(table: Table | None) -> dict[str, NDArray[Any]]:
    """Those with one value in a row: floats, or a category's codes."""
    if table is None:
        return {}
    spans = table.schema.spans.items()
    numbers = {name: table.numbers[:, at.start] for name, at in spans if at.stop == at.start + 1}
    return {name: c.codes for name, c in table.categories.items()} | table.dates | numbers


def _gaps(values: NDArray[Any]) -> NDArray[np.bool_]:
    return np.isnan(values) if values.dtype.kind == "f" else values < 0


def _groups(values: NDArray[Any]) -> Indices:
    """Numbered from 0. A row with a gap is a group of its own."""
    gaps, groups = _gaps(values), np.empty(len(values), np.intp)
    known, groups[~gaps] = np.unique(values[~gaps], return_inverse=True)
    groups[gaps] = len(known) + np.arange(np.count_nonzero(gaps))
    return groups
