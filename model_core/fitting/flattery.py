"""Whether random folds flatter the model, from a few loose linear fits of a bounded sample."""

import math
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np
from scipy.sparse import csr_array, hstack

from model_core.arrays import Indices, Matrix
from model_core.errors import quote
from model_core.features import Encoders
from model_core.fitting.plans import Plan
from model_core.fitting.problem import Problem
from model_core.fitting.splits import N_FOLDS, Split
from model_core.fitting.trials import Fold
from model_core.judging.metrics import Outcomes, effective_rows
from model_core.loss.block import Block
from model_core.loss.rows import LocalRows
from model_core.notices import Notice
from model_core.solvers import auto
from model_core.table import Dataset

_FEWEST_ROWS = 50  # fewer can show nothing clearly
_SAMPLE_ROWS = 1500, 10_000
_SAMPLE_WORK = 1e7  # entries of X × classes
_JUDGED_ROWS = 1000
_MEMORY_SPREAD = 1  # of a group's or a period's own logit, before the data
_CLEAR = 2.5  # standard errors
_LEAST_GAP = 0.01  # in the share of wrong answers, or in the Brier score


@dataclass(frozen=True)
class Flattery:
    plan: Plan  # the stricter one
    random_accuracy: float
    strict_accuracy: float

    def notice(self) -> Notice:
        column = " and ".join(map(quote, self.plan.columns))
        if self.plan.kind == "time":
            rows, case = f"the latest rows by {column}", "will come from the same period"
        else:
            rows, case = f"rows with a new {column}", f"will have a {column} that training saw"
        message = (
            f"Random folds flatter this model: a quick fit gets {self.random_accuracy:.0%} of them "
            f"right, but {self.strict_accuracy:.0%} of {rows}. So l2, the metrics and the "
            f"thresholds come from {self.plan.name}. If the rows to predict {case}, "
            "set split=random."
        )
        return Notice("stricter_split", message, self.plan.columns[0])


def worst_flattery(
    dataset: Dataset,
    encoders: Encoders,
    random: Plan,
    plans: list[Plan],
    seed: int,
    *,
    may_bend: bool,
) -> Flattery | None:
    """`may_bend` says whether the model may get curves and pairs."""
    if not plans:
        return None
    values_per_row = max(encoders.n_values(dataset.table) / len(dataset), 1)
    found = (_flattery(dataset, random, plan, values_per_row, seed, may_bend) for plan in plans)
    return min(filter(None, found), key=lambda each: each.strict_accuracy, default=None)


def _flattery(
    dataset: Dataset, random: Plan, strict: Plan, values_per_row: float, seed: int, may_bend: bool
) -> Flattery | None:
    """None unless the strict plan's held-out rows are clearly answered worse."""
    affordable = _SAMPLE_WORK / values_per_row / len(dataset.classes)
    rows = _sample(len(dataset), strict.groups, int(np.clip(affordable, *_SAMPLE_ROWS)), seed)
    sample = dataset.take(rows)
    is_present = np.bincount(sample.targets, minlength=len(sample.classes)) > 0
    if len(sample) < _FEWEST_ROWS or is_present.sum() < 2:
        return None
    sample = replace(
        sample,
        classes=list(compress(sample.classes, is_present)),
        targets=(np.cumsum(is_present) - 1)[sample.targets],
        weights=sample.weights / sample.weights.mean(),
    )
    # Encoders see no label, so one set serves every fold.
    encoders = Encoders.fit(sample.table, sample.weights)
    block = Block(encoders.design(sample.table), sample.targets, sample.weights)
    l2, sampled = float(np.median(block.row_norms)) / 10, strict.take(rows)
    if may_bend:
        block = _with_memory(block, sampled, l2)

    def outcomes(split: Split) -> Outcomes:
        training, held = block.take(split.training_rows), block.take(split.held_rows)
        problem = Problem(encoders, LocalRows(training, len(sample.classes)), 1, training)
        return Fold(problem, held, held.weights).fit(l2, None, auto.Spare(0), seed)[1]

    n_wanted = min(N_FOLDS, -(-N_FOLDS * _JUDGED_ROWS // len(sample)))
    if affordable < len(sample) / 2:
        n_wanted = 2 if strict.kind == "group" else 1
    plans = replace(random.take(rows), by_count=False), sampled
    all_splits = [plan.splits(sample, N_FOLDS, n_wanted, seed) for plan in plans]
    if not all(all_splits):
        return None
    (kind, kind_noise), (harsh, harsh_noise) = (
        _faults(Outcomes.join([outcomes(split) for split in splits])) for splits in all_splits
    )
    if (harsh - kind > np.maximum(_CLEAR * np.sqrt(kind_noise + harsh_noise), _LEAST_GAP)).any():
        return Flattery(strict, 1 - kind[0], 1 - harsh[0])
    return None


def _with_memory(block: Block, plan: Plan, l2: float) -> Block:
    """With a feature for each group or period, to stand for what curves and pairs can learn."""
    places = plan.groups
    if plan.times is not None:
        edges = np.nanquantile(plan.times, np.linspace(0, 1, math.isqrt(len(block))))
        places = np.searchsorted(edges, plan.times)
    size = np.full(len(block), _MEMORY_SPREAD * math.sqrt(l2), block.design.dense.dtype)
    memory = csr_array((size, (np.arange(len(block)), places)))
    sparse = [memory] if block.design.sparse is None else [block.design.sparse, memory]
    return replace(block, design=replace(block.design, sparse=hstack(sparse, format="csr")))


def _sample(n_rows: int, groups: Indices | None, size: int, seed: int) -> Indices:
    """Whole groups, since thinning them would hide what they give away."""
    groups = np.arange(n_rows) if groups is None else groups
    is_drawn = np.random.default_rng(seed).random(groups.max() + 1) < size / n_rows
    return np.flatnonzero(is_drawn[groups])


def _faults(outcomes: Outcomes) -> tuple[Matrix, Matrix]:
    """The share of wrong answers and the Brier score; and the variance of each estimate."""
    faults, weights = np.array([1 - outcomes.correct, outcomes.brier]), outcomes.weights
    means = np.average(faults, axis=1, weights=weights)
    spreads = np.average((faults - means[:, None]) ** 2, axis=1, weights=weights)
    return means, spreads / effective_rows(weights).sum()
