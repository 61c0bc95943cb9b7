"""Categories: one indicator per level, with gaps as a level of their own and rare levels pooled."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from model_core.arrays import Matrix, Vector
from model_core.features.encoded import Indicators, Notes, SparseRows
from model_core.features.encoder import Encoder, Feature, State
from model_core.features.graph import Graph, Value
from model_core.features.sources import Source
from model_core.table import Table

RARE, MISSING = "(rare)", "(missing)"
_POOL_FROM = 100  # levels; past this, those seen once are pooled


@dataclass(frozen=True)
class CategoryEncoder(Encoder):
    kind: ClassVar = "category"
    source: Source
    levels: list[str]  # sorted
    has_pool: bool
    has_gaps: bool

    @classmethod
    def fit(cls, table: Table, weights: Vector, source: Source) -> Self:
        values = source.categories(table)
        counts = np.bincount(values.codes + 1, np.ceil(weights), len(values.levels) + 1)
        has_gaps, counts = bool(counts[0]), counts[1:]
        seen = sorted(np.flatnonzero(counts).tolist(), key=values.levels.__getitem__)
        kept = [code for code in seen if counts[code] > 1 or len(seen) <= _POOL_FROM]
        levels = sorted(values.levels[code] for code in kept)
        return cls(source, levels, len(kept) < len(seen), has_gaps)

    def state(self) -> State:
        return {
            "column": self.source.column,
            "part": self.source.part,
            "levels": self.levels,
            "has_pool": self.has_pool,
            "has_gaps": self.has_gaps,
        }

    @classmethod
    def restore(cls, state: State) -> Self:
        source = Source(state["column"], state["part"])
        return cls(source, state["levels"], state["has_pool"], state["has_gaps"])

    @property
    def columns(self) -> list[str]:
        return [self.source.column]

    @property
    def row_cost(self) -> int:
        return 1

    @property
    def width(self) -> int:
        return len(self.levels) + self.has_pool + self.has_gaps

    @cached_property
    def features(self) -> list[Feature]:
        column, group = self.source.column, self.source.name
        levels = self.levels + [RARE] * self.has_pool + [MISSING] * self.has_gaps
        return [Feature(column, f"{group}={level}", "level", group, level) for level in levels]

    def inputs(self) -> dict[str, dict[str, Any]]:
        return {} if self.source.part else {self.source.column: {"levels": self.levels}}

    def export(self, graph: Graph, weights: Matrix) -> Value:
        none = self.width  # a row of zeros
        other = len(self.levels) if self.has_pool else none
        rows = graph.slots(self.source, self._positions, other=other, gap=none - self.has_gaps)
        return graph.op("Gather", np.vstack([weights, np.zeros(weights.shape[1])]), rows)

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {level: position for position, level in enumerate(self.levels)}

    def encode(self, table: Table, notes: Notes | None = None) -> SparseRows:
        """A row with no indicator of its own gets none, which is about the average level."""
        values = self.source.categories(table)
        by_code = [self._positions.get(level, _UNSEEN) for level in values.levels]
        by_code.append(self.width - 1 if self.has_gaps else _NEW_GAP)  # where code −1 lands
        features = np.array(by_code, np.int32).take(values.codes)
        ones = np.ones(len(features))
        if features.item(features.argmin()) < 0:  # far quicker than `min` on a few rows
            if notes is not None:
                notes.add(self.source.column, "gap", features == _NEW_GAP)
                if not self.source.part:  # a month that training lacked is no surprise
                    notes.add(self.source.column, "unseen", features == _UNSEEN)
            if self.has_pool:
                features[features == _UNSEEN] = len(self.levels)
            ones[features < 0] = 0
            features[features < 0] = 0
        return Indicators(ones, features, np.arange(len(features) + 1, dtype=np.int32), self.width)


_UNSEEN, _NEW_GAP = -1, -2
