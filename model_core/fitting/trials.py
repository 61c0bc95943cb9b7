"""Folds, and what their held-out rows say of one fit of each."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np

from model_core.arrays import Matrix, Vector
from model_core.cores import in_threads
from model_core.features.encoder import Encoder
from model_core.fitting.problem import Problem, widen
from model_core.fitting.splits import Split
from model_core.judging.metrics import Outcomes
from model_core.loss.block import Block
from model_core.solvers import auto, solve_roughly
from model_core.table import Table

Result = TypeVar("Result")

WORTHWHILE = 1e-3  # a smaller gain in log-loss, as a share of it, ends a search
# A few hundred rows with no mistake among them cannot show what overconfidence will cost. So each
# tenfold cut in a penalty must earn this much log-likelihood over all held-out rows.
_PRICE_OF_BOLDNESS = 2.0
# In log-likelihood too. Features that are no use gain this much at most once in e³ = 20 tries.
_PRICE_OF_FEATURES = 3.0
_WORTH_THREADS = 4e7  # of `Shape.pass_cost`; below it, the GIL costs more
_SCORED_LOGITS = 2**22


@dataclass(frozen=True)
class Fold:
    training: Problem
    held_out: Block  # with the caller's weights, not the class weights
    evidence: Vector  # how many independent observations each held-out row is worth
    split: Split | None = None  # of the examples' dataset; None if that is only a sample
    # Each feature's λ is `settled` plus `searched` times the λ that is tried.
    settled: Vector | float = 0
    searched: Vector | float = 1

    def widened(self, encoder: Encoder, table: Table) -> "Fold":
        """With the encoder's features too, after the other dense ones."""
        assert self.split
        return replace(
            self,
            training=self.training.widened(encoder, table, self.split.training_rows),
            held_out=widen(self.held_out, encoder, table, self.split.held_rows),
        )

    def searching_only(self, encoder: Encoder, table: Table, l2: float) -> "Fold":
        """Widened, and only the new features' λ is searched. The rest keep that of `l2`."""
        places = [self.training.encoders.n_dense] * encoder.width
        none = np.zeros(self.training.encoders.width)
        return replace(
            self.widened(encoder, table),
            settled=np.insert(none + self._ridge(l2), places, 0),
            searched=np.insert(none, places, 1),
        )

    def in_step(self, l2: float, called: float) -> "Fold":
        """The penalties at `l2`, now known as `called`, and all moving together."""
        return replace(self, settled=0, searched=self._ridge(l2) / called)

    def _ridge(self, l2: float) -> Vector | float:
        return self.settled + l2 * self.searched

    def fit(
        self, l2: float, start: Matrix | None, spare: auto.Spare, seed: int
    ) -> tuple[Matrix, Outcomes]:
        objective = self.training.objective(self._ridge(l2))
        theta = solve_roughly(objective, None, start, seed, spare).theta
        return theta, self.outcomes(theta)

    @np.errstate(all="ignore")
    def outcomes(self, theta: Matrix) -> Outcomes:
        parts = [Outcomes.of(p, b.targets, b.weights) for b, p in self.scored(theta)]
        return replace(Outcomes.join(parts), evidence=self.evidence)

    def scored(self, theta: Matrix) -> Iterator[tuple[Block, Matrix]]:
        """The held-out rows a block at a time, with their probabilities, (n_rows, n_classes)."""
        size = max(_SCORED_LOGITS // theta.shape[1], 1)
        for start in range(0, len(self.held_out), size):
            block = self.held_out.take(slice(start, start + size))
            yield block, block.probabilities(theta).T


@dataclass(frozen=True)
class Trial:
    l2: float
    log_loss: float
    cost: float  # what the search minimises: log-loss, plus the price of a small λ
    outcomes: Outcomes
    thetas: list[Matrix]  # one per fold
    folds: list[Fold]

    @classmethod
    def of(
        cls,
        l2: float,
        folds: list[Fold],
        fits: list[tuple[Matrix, Outcomes]],
        class_weights: Vector,
        boldness: float,
    ) -> "Trial":
        """`boldness` is the number of tenfold cuts in the penalty that it must pay for."""
        outcomes = Outcomes.join([outcomes for _, outcomes in fits])
        log_loss = log_loss_of(outcomes, class_weights)
        cost = log_loss + _PRICE_OF_BOLDNESS * boldness / float(outcomes.evidence.sum())
        return cls(l2, log_loss, cost, outcomes, [theta for theta, _ in fits], folds)


def each_fold(work: Callable[..., Result], folds: list[Fold], *more: Sequence[Any]) -> list[Result]:
    is_long = folds[0].training.rows.shape.pass_cost > _WORTH_THREADS
    return in_threads(work, folds, *more) if is_long else list(map(work, folds, *more))


def log_loss_of(outcomes: Outcomes, class_weights: Vector) -> float:
    weights = outcomes.weights * class_weights[outcomes.actual]
    return float(np.average(outcomes.log_loss, weights=weights))


def is_clear_gain(before: Trial, after: Trial, class_weights: Vector) -> bool:
    """Whether held-out rows show that more features are worth having, and not by luck."""
    outcomes = after.outcomes
    weights = outcomes.weights * class_weights[outcomes.actual]
    gains, gain = before.outcomes.log_loss - outcomes.log_loss, before.log_loss - after.log_loss
    n_rows = float(outcomes.evidence.sum())
    error = math.sqrt(np.average((gains - gain) ** 2, weights=weights) / n_rows)
    return gain > max(2 * error, _PRICE_OF_FEATURES / n_rows, 2 * WORTHWHILE * before.log_loss)
