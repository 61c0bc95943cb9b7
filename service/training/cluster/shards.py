"""What a worker makes of a partition: exact class totals, then encoded rows that it keeps."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
from scipy.sparse import vstack

from model_core.arrays import Indices, Vector
from model_core.errors import InvalidData, quote
from model_core.features import Encoders
from model_core.fitting.census import Census
from model_core.fitting.checks import check_weights, with_weight
from model_core.fitting.splits import N_FOLDS, deal
from model_core.loss.block import Block
from model_core.loss.design import Design
from model_core.loss.rows import LocalRows, Shape, Terms, add_up
from model_core.table import Dataset, Label
from service.columns import Layout, parse
from service.columns.labels import match_labels
from service.columns.reader import Reader
from service.formats import ReadOptions
from service.runtime import tune_for_serving
from service.training.cluster.partitions import Partition, as_table
from service.training.cluster.sample import Roles

# A worker is like a server: many small products, whose memory is best kept for the next. Dask has
# malloc return it at once, which makes a pass over the rows three times as slow.
_tune_worker = cache(tune_for_serving)


@dataclass(frozen=True)
class Reading:
    """How every partition is read, as settled on the sample."""

    roles: Roles
    layout: Layout
    options: ReadOptions
    classes: list[Label]

    def census(self, partition: Partition) -> tuple[Census, int]:
        """With the number of rows that have no label."""
        _, targets, weights, n_unlabelled = self.labelled(partition)
        return Census.of(targets, weights, len(self.classes)), n_unlabelled

    def labelled(self, partition: Partition) -> tuple[Indices, Indices, Vector, int]:
        """The rows with a label and a weight; their classes and weights; how many have no label."""
        target, weight = self.roles.target, self.roles.weight
        frame = partition.read([*{target, weight or target}])
        table = as_table(frame, partition.start + np.arange(len(frame)))
        with partition.named_in_errors():
            found, codes = match_labels(Reader(table, self.options), target, self.classes)
            rows = np.flatnonzero((codes >= 0) & self.roles.may_count(frame))
            weights: Vector = np.ones(len(rows))
            if weight and len(rows):
                weights = Reader(table.take(rows), self.options).weights(weight, self.layout)
                check_weights(weights)
            rows, weights = rows[weights > 0], weights[weights > 0]
            return rows, self._positions(found)[codes[rows]], weights, int((codes < 0).sum())

    def _positions(self, labels: list[Label]) -> Indices:
        positions = {label: position for position, label in enumerate(self.classes)}
        if unknown := [label for label in labels if label not in positions]:
            raise InvalidData(
                f"The label {quote(unknown[0])} is one of more than the limit allows. "
                "Check the target, or raise SOFTMAX_MAX_CLASSES.",
                "too_many_classes",
            )
        return np.array([positions[label] for label in labels], np.int32)


@dataclass(frozen=True)
class Shard:
    """A partition's encoded rows. One copy of X serves both the search and the final fit."""

    block: Block
    n_classes: int
    held_rows: Indices
    held_weights: Vector  # the caller's, for judging
    left_weights: Vector  # what the search has of those rows, on the scale of the block's

    def __sizeof__(self) -> int:
        """Dask asks this, to know what is too heavy to move and when memory is short."""
        design = self.block.design
        n_sparse = design.n_values - design.dense.size
        return design.dense.nbytes + n_sparse * (design.dense.itemsize + 4) + 12 * len(self.block)

    def rows(self, holding_out: bool) -> Block:
        if not holding_out:
            return self.block
        weights = self.block.weights.copy()
        weights[self.held_rows] = self.left_weights
        return replace(self.block, weights=weights)

    def held_out(self) -> Block:
        return replace(self.block.take(self.held_rows), weights=self.held_weights)


@dataclass(frozen=True)
class Encoding:
    reading: Reading
    encoders: Encoders
    class_weights: Vector  # of the reading's classes, over the problem's unit; 0 drops one
    dtype: np.dtype[Any]
    held_share: float  # of the rows
    by_count: bool  # whether a weight of 3 is dealt as three rows
    seed: int

    def shard(self, partition: Partition) -> Shard | None:
        """None if no row has both a label and a weight."""
        _tune_worker()
        reading, factors = self.reading, self.class_weights[self.class_weights > 0]
        rows, targets, weights, _ = reading.labelled(partition)
        if not self.class_weights[targets].any():
            return None
        raw = as_table(partition.read(reading.layout.names)[rows], partition.start + rows)
        with partition.named_in_errors():
            table = parse(raw, reading.layout, reading.options, absent="error", model="the model")
        dataset = with_weight(Dataset(table, reading.classes, targets, weights), self.class_weights)

        # A fifth is dealt as on one machine, then thinned to what the driver has room for.
        rng = np.random.default_rng([self.seed, partition.position])
        (split,) = deal(dataset, N_FOLDS, 1, rng, by_count=self.by_count)
        chance = self.held_share * len(dataset) / max(len(split.held_rows), 1)
        held = np.flatnonzero((split.held_out > 0) & (rng.random(len(dataset)) < chance))
        design = self.encoders.design(dataset.table, None, self.dtype)
        scales = factors[dataset.targets]
        block = Block(design, dataset.targets.astype(np.int32), dataset.weights * scales)
        return Shard(
            block, len(factors), held, split.held_out[held], (split.training * scales)[held]
        )


def has_rows(shard: Shard | None) -> list[bool]:
    return [shard is not None]


def terms(terms_of: Callable[[Block], Terms], holding_out: bool, shard: Shard) -> Terms:
    _tune_worker()
    with np.errstate(all="ignore"):  # a trial step may overflow; the solver sees that in its value
        return LocalRows(shard.rows(holding_out), shard.n_classes).total(terms_of)


def add_terms(parts: list[Terms]) -> Terms:
    with np.errstate(all="ignore"):
        return add_up([deepcopy(parts[0]), *parts[1:]])


def shape(holding_out: bool, shard: Shard) -> Shape:
    return Shape.of(shard.rows(holding_out), shard.n_classes)


def join_shapes(parts: list[Shape]) -> Shape:
    return replace(
        parts[0],
        n_rows=sum(part.n_rows for part in parts),
        n_values=sum(part.n_values for part in parts),
        class_weights=np.sum([part.class_weights for part in parts], axis=0),
        least_weight=min(part.least_weight for part in parts),
    )


def join_blocks(parts: list[Block]) -> Block:
    sparse = [part.design.sparse for part in parts if part.design.sparse is not None]
    design = Design(
        np.concatenate([part.design.dense for part in parts]),
        vstack(sparse, format="csr") if sparse else None,
    )
    targets = np.concatenate([part.targets for part in parts])
    return Block(design, targets, np.concatenate([part.weights for part in parts]))
