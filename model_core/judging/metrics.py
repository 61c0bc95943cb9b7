"""How good probabilities are. Held-out rows and a caller's own rows are judged by the same code."""

from collections.abc import Iterable
from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from model_core.arrays import Indices, Matrix, Vector
from model_core.judging.abstaining import precision_coverage
from model_core.reports import CalibrationBin, ClassMetrics, ConfusionCell, Metrics
from model_core.table import Label, are_counts

_LEAST_PROBABILITY = 1e-15  # caps what one row can add to the log-loss
_N_BINS = 10


@dataclass(frozen=True)
class Outcomes:
    """All that the metrics need to know of each row, which is far less than its probabilities."""

    actual: Indices  # past the model's classes for a label that it lacks
    predicted: Indices
    confidence: Vector
    own: Vector  # the probability of the actual class
    log_loss: Vector
    brier: Vector
    weights: Vector
    evidence: Vector  # how many independent observations each row is worth

    @classmethod
    def of(cls, probabilities: Matrix, actual: Indices, weights: Vector) -> Self:
        rows, n_classes = np.arange(len(actual)), probabilities.shape[1]
        predicted = probabilities.argmax(axis=1)
        own = probabilities[rows, np.minimum(actual, n_classes - 1)].astype(float)
        own[actual >= n_classes] = 0
        return cls(
            actual,
            predicted,
            probabilities[rows, predicted].astype(float),
            own,
            -np.log(own.clip(_LEAST_PROBABILITY, 1)),
            np.maximum(np.einsum("nk,nk->n", probabilities, probabilities) - 2 * own + 1, 0),
            weights,
            evidence_of(weights),
        )

    @classmethod
    def join(cls, parts: list[Self]) -> Self:
        names = (field.name for field in fields(cls))
        return cls(*(np.concatenate([getattr(part, name) for part in parts]) for name in names))

    @property
    def correct(self) -> Vector:
        correct: Vector = (self.actual == self.predicted).astype(float)
        return correct


def evidence_of(weights: Vector) -> Vector:
    return weights if are_counts(weights) else effective_rows(weights)


def effective_rows(weights: Vector) -> Vector:
    """The weights, scaled to add up to Kish's effective sample size."""
    shares = weights / weights.sum()
    scaled: Vector = shares / (shares @ shares)
    return scaled


def summarise(
    outcomes: Outcomes,
    probabilities: Iterable[Matrix],
    labels: list[Label],
    baseline: Vector,
    method: str,
) -> Metrics:
    """`labels` are the model's classes, then any that only the rows have.

    `probabilities` come in blocks of rows. `baseline` is the model's answer if it had no inputs.
    """
    weights, correct = outcomes.weights, outcomes.correct
    known = outcomes.actual < len(baseline)

    def mean_of_known(values: Vector) -> float | None:
        return float(np.average(values, weights=weights[known])) if weights[known].any() else None

    calibration = _calibration(outcomes)
    miscalibrated = sum(bin.count * abs(bin.confidence - bin.accuracy) for bin in calibration)
    return Metrics(
        method=method,
        n_rows=len(weights),
        accuracy=float(np.average(correct, weights=weights)),
        log_loss=mean_of_known(outcomes.log_loss[known]),
        baseline_log_loss=mean_of_known(-np.log(baseline[outcomes.actual[known]])),
        brier=float(np.average(outcomes.brier, weights=weights)),
        mean_confidence=float(np.average(outcomes.confidence, weights=weights)),
        calibration_error=miscalibrated / float(weights.sum()),
        unknown_labels=int(np.count_nonzero(~known)),
        per_class=_per_class(outcomes, probabilities, labels),
        confusion=_confusion(outcomes, labels),
        calibration=calibration,
        precision_coverage=precision_coverage(outcomes.confidence, correct, outcomes.evidence),
    )


def _per_class(
    outcomes: Outcomes, probabilities: Iterable[Matrix], labels: list[Label]
) -> list[ClassMetrics]:
    weights, total = outcomes.weights, float(outcomes.weights.sum())
    support = np.bincount(outcomes.actual, weights, len(labels)).tolist()
    answered = np.bincount(outcomes.predicted, weights, len(labels)).tolist()
    hits = np.bincount(outcomes.actual, weights * outcomes.correct, len(labels)).tolist()
    shares, sums, start = weights / total, np.zeros(len(labels)), 0
    rankings = [_Ranking(outcomes, shares, k) for k in range(len(labels))]
    for block in probabilities:
        rows, start = slice(start, start + len(block)), start + len(block)
        sums[: block.shape[1]] += shares[rows] @ block
        for ranking, scores in zip(rankings, np.ascontiguousarray(block.T), strict=False):
            ranking.add(scores.astype(float), outcomes.actual[rows], shares[rows])
    return [
        ClassMetrics(
            label,
            support[k],
            precision=hits[k] / answered[k] if answered[k] else None,
            recall=hits[k] / support[k] if support[k] else None,
            auc=rankings[k].auc(),
            average_precision=rankings[k].average_precision(),
            share=support[k] / total,
            mean_probability=float(sums[k]),
        )
        for k, label in enumerate(labels)
    ]


class _Ranking:
    """How one class's probability ranks its own rows among the rest, which come in blocks.

    Only its own rows' scores are sorted. With many classes, most others lie below them all.
    """

    def __init__(self, outcomes: Outcomes, weights: Vector, k: int) -> None:
        rows = np.flatnonzero(outcomes.actual == k)
        rows = rows[weights[rows] > 0]
        self._levels, positions = np.unique(outcomes.own[rows], return_inverse=True)
        self._own = np.bincount(positions, weights[rows]).astype(float)
        self._k, self._others = k, 0.0
        self._reached, self._tied = np.zeros((2, len(self._levels)))

    def add(self, scores: Vector, actual: Indices, weights: Vector) -> None:
        if n_levels := len(levels := self._levels):
            is_other = actual != self._k
            rivals = np.flatnonzero((scores >= levels[0]) & is_other)
            scores, rival_weights = scores[rivals], weights[rivals]
            reached = np.searchsorted(levels, scores, side="right") - 1
            self._reached += np.bincount(reached, rival_weights, n_levels)
            self._tied += np.bincount(
                reached, rival_weights * (scores == levels[reached]), n_levels
            )
            self._others += float(weights @ is_other)

    def auc(self) -> float | None:
        if not self._others:
            return None
        above = _from_the_top(self._reached) - self._tied / 2
        return float(1 - self._own @ above / (self._own.sum() * self._others))

    def average_precision(self) -> float | None:
        true, false = _from_the_top(self._own), _from_the_top(self._reached)
        return float(self._own @ (true / (true + false)) / true[0]) if self._others else None


def _from_the_top(weights: Vector) -> Vector:
    return np.cumsum(weights[::-1])[::-1]


def _confusion(outcomes: Outcomes, labels: list[Label]) -> list[ConfusionCell]:
    pairs = outcomes.actual.astype(np.int64) * len(labels) + outcomes.predicted
    cells, positions = np.unique(pairs, return_inverse=True)
    counts = np.bincount(positions, outcomes.weights)
    return [
        ConfusionCell(labels[cell // len(labels)], labels[cell % len(labels)], count)
        for cell, count in zip(cells.tolist(), counts.tolist(), strict=True)
        if count
    ]


def _calibration(outcomes: Outcomes) -> list[CalibrationBin]:
    bins = np.minimum((outcomes.confidence * _N_BINS).astype(int), _N_BINS - 1)
    counts, confidence, correct = (
        np.bincount(bins, outcomes.weights * values).tolist()
        for values in (1, outcomes.confidence, outcomes.correct)
    )
    return [
        CalibrationBin(
            bin / _N_BINS, (bin + 1) / _N_BINS, count, confidence[bin] / count, correct[bin] / count
        )
        for bin, count in enumerate(counts)
        if count
    ]
