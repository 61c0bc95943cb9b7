"""What the labels and weights add up to."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from model_core.arrays import Indices, Vector
from model_core.table import are_counts


@dataclass(frozen=True)
class Census:
    """Of the rows that have weight. Those of several parts add up."""

    counts: Indices  # by class
    totals: Vector  # of weight, by class
    least: float
    most: float
    are_counts: bool

    @classmethod
    def of(cls, targets: Indices, weights: Vector, n_classes: int) -> Self:
        has_weight = weights > 0
        return cls(
            np.bincount(targets[has_weight], minlength=n_classes),
            np.bincount(targets, weights, n_classes).astype(float),
            float(weights.min(initial=math.inf, where=has_weight)),
            float(weights.max(initial=0)),
            are_counts(weights),
        )

    def __add__(self, other: "Census") -> "Census":
        return Census(
            self.counts + other.counts,
            self.totals + other.totals,
            min(self.least, other.least),
            max(self.most, other.most),
            self.are_counts and other.are_counts,
        )
