"""Categories: one indicator per level, with gaps as a level of their own and rare levels pooled."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from model_core.arrays import Vector
from model_core.features.encoded import Feature, Notes, SparseRows
from model_core.table import Categories

_POOL_FROM = 100  # levels; past this, those seen once are pooled
_MOST_LEVELS = 10_000


@dataclass(frozen=True)
class CategoryEncoder:
    column: str
    factor: str  # the column, or a part of it such as `signup.month`
    levels: list[str]  # sorted
    has_pool: bool
    has_gaps: bool

    @classmethod
    def fit(cls, values: Categories, weights: Vector, column: str, factor: str) -> Self:
        counts = np.bincount(values.codes + 1, np.ceil(weights), len(values.levels) + 1)
        has_gaps, counts = bool(counts[0]), counts[1:]
        seen = sorted(np.flatnonzero(counts).tolist(), key=values.levels.__getitem__)
        kept = seen
        if len(seen) > _POOL_FROM:
            commonest = sorted(seen, key=counts.__getitem__, reverse=True)[:_MOST_LEVELS]
            kept = [code for code in commonest if counts[code] > 1]
        levels = sorted(values.levels[code] for code in kept)
        return cls(column, factor, levels, len(kept) < len(seen), has_gaps)

    @property
    def width(self) -> int:
        return len(self.levels) + self.has_pool + self.has_gaps

    @cached_property
    def features(self) -> list[Feature]:
        levels = self.levels + ["(rare)"] * self.has_pool + ["(missing)"] * self.has_gaps
        return [
            Feature(self.column, f"{self.factor}={level}", "level", self.factor) for level in levels
        ]

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {level: position for position, level in enumerate(self.levels)}

    def encode(self, values: Categories, notes: Notes | None = None) -> SparseRows:
        """A row with no indicator of its own gets none, which is about the average level."""
        by_code = [self._positions.get(level, _UNSEEN) for level in values.levels]
        by_code.append(self.width - 1 if self.has_gaps else _NEW_GAP)  # where code −1 lands
        features = np.array(by_code, np.int32).take(values.codes)
        ones = np.ones(len(features))
        if features.min() < 0:
            if notes is not None:
                notes.add(self.column, "gap", features == _NEW_GAP)
                if self.factor == self.column:  # a month that training lacked is no surprise
                    notes.add(self.column, "unseen", features == _UNSEEN)
            if self.has_pool:
                features[features == _UNSEEN] = len(self.levels)
            ones[features < 0] = 0
            features[features < 0] = 0
        return SparseRows(ones, features, np.arange(len(features) + 1, dtype=np.int32), self.width)


_UNSEEN, _NEW_GAP = -1, -2
