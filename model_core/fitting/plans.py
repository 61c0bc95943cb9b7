"""How to hold rows out, so that they stand to the training rows as new rows will."""

import re
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from model_core.arrays import Indices, Vector
from model_core.errors import InvalidData, did_you_mean, quote
from model_core.fitting.splits import Split, deal, deal_groups, hold_out_latest
from model_core.table import Dataset, Table

ID_NAME = re.compile(
    r"(?i:(?:^|[\W_])(?:id|uuid|guid)|^id[\W_].*|^index|^unnamed: \d+|^__index.*)$|[a-z]I[Dd]$"
)


@dataclass(frozen=True)
class Plan:
    kind: Literal["random", "group", "time"] = "random"
    columns: tuple[str, ...] = ()  # several only for groups that no column names
    groups: Indices | None = None  # rows that stay in one fold; copies do in a random plan too
    times: Vector | None = None
    by_count: bool = False  # whether a weight of 3 is dealt as three rows

    @classmethod
    def named(cls, split: str, dataset: Dataset) -> Self:
        """From `group:COLUMN` or `time:COLUMN`."""
        kind, _, name = split.partition(":")
        found = plain_columns(dataset.table) | plain_columns(dataset.aside)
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
            return cls("time", (name,), times=values)
        return cls("group", (name,), groups_of(values))

    @property
    def name(self) -> str:
        return f"{self.kind}:{'+'.join(self.columns)}" if self.columns else self.kind

    @property
    def id_column(self) -> str | None:
        return self.columns[0] if self.kind == "group" and len(self.columns) == 1 else None

    def take(self, rows: Indices) -> "Plan":
        groups = None if self.groups is None else groups_of(self.groups[rows])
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


def plain_columns(table: Table | None) -> dict[str, NDArray[Any]]:
    """Those with one value in a row: floats, or a category's codes."""
    if table is None:
        return {}
    spans = table.schema.spans.items()
    numbers = {name: table.numbers[:, at.start] for name, at in spans if at.stop == at.start + 1}
    return {name: c.codes for name, c in table.categories.items()} | table.dates | numbers


def _gaps(values: NDArray[Any]) -> NDArray[np.bool_]:
    return np.isnan(values) if values.dtype.kind == "f" else values < 0


def groups_of(values: NDArray[Any]) -> Indices:
    """Numbered from 0. A row with a gap is a group of its own."""
    gaps, groups = _gaps(values), np.empty(len(values), np.intp)
    known, groups[~gaps] = np.unique(values[~gaps], return_inverse=True)
    groups[gaps] = len(known) + np.arange(np.count_nonzero(gaps))
    return groups
