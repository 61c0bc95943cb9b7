"""Shards on workers, as the `Examples` and the `Rows` that `model_core` trains on."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import compress

import numpy as np

from model_core.arrays import Vector
from model_core.cores import available_cores
from model_core.features import Encoders
from model_core.fitting.checks import with_weight
from model_core.fitting.examples import Examples, LocalExamples
from model_core.fitting.problem import Problem, WeightRange, needs_float64
from model_core.fitting.splits import MOST_HELD_OUT
from model_core.fitting.trials import Fold
from model_core.judging.metrics import effective_rows
from model_core.loss.block import Block
from model_core.loss.rows import Rows, Terms
from model_core.options import Budget, TrainOptions
from model_core.table import Dataset
from service.training.cluster import shards
from service.training.cluster.partitions import Partition
from service.training.cluster.shards import Encoding, Reading, Shard
from service.training.cluster.workers import Kept, Workers

_MOST_HELD_VALUES, _FEWEST_HELD_OUT = 2**24, 10_000


class ClusterRows(Rows):
    """Each `total` is one round: the function goes to every shard, and one sum comes back."""

    def __init__(self, workers: Workers, kept: list[Kept], *, holding_out: bool) -> None:
        self._workers, self._kept, self._holding_out = workers, kept, holding_out
        self.shape = workers.merged(partial(shards.shape, holding_out), kept, shards.join_shapes)
        self.n_threads = available_cores()

    def total(self, terms_of: Callable[[Block], Terms]) -> Terms:
        of_shard = partial(shards.terms, terms_of, self._holding_out)
        # A copy, because what Dask delivers may be read-only, and the solvers work in place.
        return shards.add_terms([self._workers.merged(of_shard, self._kept, shards.add_terms)])


class ClusterExamples(Examples):
    def __init__(
        self,
        workers: Workers,
        partitions: list[Partition],
        reading: Reading,
        sample: Dataset,
        stands_for: Vector,
        options: TrainOptions,
    ) -> None:
        self._workers, self._reading, self._partitions = workers, reading, partitions
        census, self.n_unlabelled = workers.merged(reading.census, partitions, shards.add_terms)
        super().__init__(sample, census, options)
        self._sample = LocalExamples(sample, options, Budget())
        weighed = replace(sample, weights=sample.weights * stands_for)
        self.dataset = with_weight(weighed, self._factors)
        self._weights = WeightRange(
            census.least * float(self.class_weights.min()),
            float(census.totals @ self._factors) / self.n_rows,
            census.most * float(self.class_weights.max()),
        )
        self.repeats = self._sample.repeats
        self._by_count = self.weights_are_counts and self.repeats.are_separate
        self._kept: dict[bool, list[Kept]] = {}  # by whether they are float64

    def at_hand(self) -> Examples:
        return self._sample

    def folds(self, encoders: Encoders, *, for_form: bool = False) -> list[Fold]:
        """One holdout. It shares the final fit's encoders, which have seen no label."""
        self._sample.settle_plan(encoders, for_form)
        if self._sample.plan.columns or self.repeats.notices():
            # A partition deals its own rows, blind to groups, times and copies. The sample is not.
            self.plan, self.notices = self._sample.plan, self._sample.notices
            return self._sample.folds(encoders, for_form=for_form)
        kept = self._shards(encoders, None)
        held_out = self._workers.merged(Shard.held_out, kept, shards.join_blocks)
        if not len(held_out):
            return []
        rows = ClusterRows(self._workers, kept, holding_out=True)
        evidence = held_out.weights if self._by_count else effective_rows(held_out.weights)
        return [Fold(Problem(encoders, rows, self._weights.mean), held_out, evidence)]

    def problem(self, encoders: Encoders, l2: float) -> Problem:
        rows = ClusterRows(self._workers, self._shards(encoders, l2), holding_out=False)
        return Problem(encoders, rows, self._weights.mean)

    def _shards(self, encoders: Encoders, l2: float | None) -> list[Kept]:
        precise = needs_float64(self._options, l2, self._weights, encoders)
        if precise not in self._kept:
            n_held = np.clip(
                _MOST_HELD_VALUES / (encoders.n_dense + 1), _FEWEST_HELD_OUT, MOST_HELD_OUT
            )
            encoding = Encoding(
                self._reading,
                encoders,
                self._factors / self._weights.mean,
                np.dtype(np.float64 if precise else np.float32),
                n_held / self.n_rows,
                self._by_count,
                self._options.seed,
            )
            self._kept.clear()  # the workers need not hold both precisions
            kept = self._workers.keep(encoding.shard, self._partitions)
            have_rows = self._workers.joined(shards.has_rows, kept)
            self._kept[precise] = list(compress(kept, have_rows))
        return self._kept[precise]
