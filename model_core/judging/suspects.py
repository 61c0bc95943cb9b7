"""The training rows whose labels are least likely, to a model that has not learnt them."""

from collections.abc import Callable

import numpy as np

from model_core.arrays import Indices, Matrix
from model_core.judging.metrics import Outcomes
from model_core.loss.block import Block
from model_core.reports import SuspectRow
from model_core.softmax import softmax
from model_core.table import Dataset

_MOST, _FEWEST_ALLOWED, _LARGEST_SHARE = 1000, 10, 0.05
_ODDS = 4  # of the predicted class against the label, at least
_BLOCK_LOGITS = 2**20
_CACHED_VALUES = 2**17
_CALIBRATION_LOGITS = 2**16
_SHARED_CURVATURE = 5  # features overlap, so each is held by more than its own curvature
_LARGEST_FACTOR = 4


def suspect_rows(dataset: Dataset, rows: Indices, outcomes: Outcomes) -> list[SuspectRow]:
    """Worst first. `rows` are the outcomes' places in the dataset, and may repeat."""
    doubted = np.flatnonzero(outcomes.confidence >= _ODDS * outcomes.own)
    doubted = doubted[np.argsort(outcomes.own[doubted], kind="stable")]
    firsts = np.sort(np.unique(rows[doubted], return_index=True)[1])
    most = int(np.clip(_LARGEST_SHARE * len(dataset), _FEWEST_ALLOWED, _MOST))
    return [
        SuspectRow(
            row=dataset.table.row_number(rows[at]),
            id=None,
            label=dataset.classes[outcomes.actual[at]],
            predicted=dataset.classes[outcomes.predicted[at]],
            confidence=float(outcomes.confidence[at]),
        )
        for at in doubted[firsts[:most]].tolist()
    ]


def as_if_held_out(
    trained: Block, theta: Matrix, l2: float, log_loss: float
) -> tuple[Indices, Outcomes]:
    """The rows of a fit that it likes least, and about what it would say had it not seen them.

    Leaving a row out moves its logits against its residual, by its leverage xᵀH⁻¹x. The diagonal
    stands in for H, times the one factor that brings the rows' log-loss up to the held-out one.
    """
    size = max(_BLOCK_LOGITS // theta.shape[1], 1)
    if trained.design.sparse is None:  # a block is read four times, so it should fit the cache
        size = min(size, max(_CACHED_VALUES // len(theta), 256))
    curvature, own = np.zeros_like(theta), []
    for start in range(0, len(trained), size):
        block = trained.take(slice(start, start + size))
        scores = block.probabilities(theta)
        own.append(scores[block.targets, np.arange(len(block))])
        scores *= (1 - scores) * block.weights.astype(scores.dtype)
        curvature += block.design.squared().pull_back(scores)
    inverse = 1 / (_SHARED_CURVATURE * curvature + max(l2, 1e-6))

    def unlearn(rows: Indices) -> Callable[[float], Outcomes]:
        block = trained.take(rows)
        scores = block.probabilities(theta)
        logits = np.log(scores)
        scores[block.targets, np.arange(len(block))] -= 1
        moves = block.design.squared().logits(inverse) * scores * block.weights
        return lambda factor: Outcomes.of(
            softmax((logits + factor * moves).T), block.targets, np.ones(len(block))
        )

    step = len(trained) * theta.shape[1] // _CALIBRATION_LOGITS + 1
    of_some, low, high = unlearn(np.arange(0, len(trained), step)), 0.0, float(_LARGEST_FACTOR)
    for _ in range(5):
        middle = (low + high) / 2
        low, high = (middle, high) if of_some(middle).log_loss.mean() < log_loss else (low, middle)
    worst = np.argpartition(np.concatenate(own), min(2 * _MOST, len(trained) - 1))[: 2 * _MOST]
    return worst, unlearn(worst)((low + high) / 2)
