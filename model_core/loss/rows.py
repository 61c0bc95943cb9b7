"""Training rows, cut into blocks, and sums over them."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from itertools import pairwise
from operator import iadd
from typing import Any, Protocol, TypeVar, cast

import numpy as np

from model_core.arrays import Vector
from model_core.cores import side_by_side
from model_core.loss.block import Block
from model_core.loss.twins import Twins

Terms = TypeVar("Terms", bound=tuple[Any, ...])

_CACHED_VALUES = 2**19  # of X per block, so that the gradient's product finds it in the cache
_CACHED_LOGITS = 2**18
_MOST_LOGITS = 2**23
_WORTH_A_THREAD = 3e7  # in the units of `Shape.pass_cost`


@dataclass(frozen=True)
class Shape:
    """What a solver may know about the rows without looking at them."""

    n_rows: int
    n_features: int
    n_dense: int
    n_values: int  # stored entries of X
    class_weights: Vector  # (n_classes,) total weight of each class
    least_weight: float
    dtype: np.dtype[Any]
    overlap: float = 0  # the sparse values in a row, if rows share parts

    @classmethod
    def of(cls, block: Block, n_classes: int) -> "Shape":
        design = block.design
        return cls(
            n_rows=len(block),
            n_features=design.n_features,
            n_dense=design.n_dense,
            n_values=design.n_values,
            class_weights=np.bincount(block.targets, block.weights, n_classes).astype(float),
            least_weight=float(block.weights.min()),
            dtype=design.dense.dtype,
            overlap=design.n_values / len(block) - design.n_dense if design.shortcut else 0,
        )

    @property
    def n_classes(self) -> int:
        return len(self.class_weights)

    @property
    def pass_cost(self) -> float:
        """The work of one loss and gradient, counted in the multiplications of a large product."""
        n_dense = self.n_rows * self.n_dense
        products = 2 * n_dense * (self.n_classes + 6)  # a thin product waits on memory
        sparse_products = 30 * (self.n_values - n_dense) * (self.n_classes + 6)
        softmax = 120 * self.n_rows * (self.n_classes + 4)
        return products + sparse_products + softmax + 500 * self.n_features * self.n_classes


class Rows(Protocol):
    """Blocks of rows, wherever they are kept."""

    shape: Shape
    n_threads: int  # that work on the calling side may use

    def total(self, terms_of: Callable[[Block], Terms]) -> Terms:
        """Each block's terms, added up. Lists are joined."""

    def merged(self) -> "tuple[Rows, Twins] | None":
        """The same rows with twin features as one, if they are likely to have many."""
        return None


class LocalRows(Rows):
    """Blocks in this process, shared among threads."""

    def __init__(self, block: Block, n_classes: int, n_threads: int = 1) -> None:
        self.shape = Shape.of(block, n_classes)
        worthwhile = int(self.shape.pass_cost / _WORTH_A_THREAD)
        self.n_threads = max(1, min(n_threads, worthwhile, len(block)))
        self._block = block

    def total(self, terms_of: Callable[[Block], Terms]) -> Terms:
        return add_up(side_by_side(lambda share: add_up(map(terms_of, share)), self._shares))

    def merged(self) -> tuple[Rows, Twins] | None:
        return self._merged if self._block.design.shortcut else None

    @cached_property
    def _merged(self) -> tuple[Rows, Twins]:
        twins = Twins.among(self._block.design)
        block = replace(self._block, design=twins.merge(self._block.design))
        return LocalRows(block, self.shape.n_classes, self.n_threads), twins

    @cached_property
    def _shares(self) -> list[list[Block]]:
        block, n_threads = self._block, self.n_threads
        n_blocks = n_threads * -(-len(block) // (n_threads * _rows_per_block(self.shape)))
        edges = [len(block) * at // n_blocks for at in range(n_blocks + 1)]
        blocks = [block.take(slice(*span)) for span in pairwise(edges)] if n_blocks > 1 else [block]
        return [blocks[first::n_threads] for first in range(n_threads)]


def add_up(all_terms: Iterable[Terms]) -> Terms:
    """Term-by-term sums, made in the first one's arrays."""
    return reduce(lambda sums, terms: cast(Terms, tuple(map(iadd, sums, terms))), all_terms)


def _rows_per_block(shape: Shape) -> int:
    values_per_row = max(shape.n_values / shape.n_rows, 1)
    cached = min(_CACHED_VALUES / values_per_row, _CACHED_LOGITS / shape.n_classes)
    # Each block returns a whole gradient, and should do much more work than that.
    amortised = (256 if shape.n_dense == shape.n_features else 64) * shape.n_features
    return int(max(cached, min(amortised / values_per_row, _MOST_LOGITS / shape.n_classes), 2))
