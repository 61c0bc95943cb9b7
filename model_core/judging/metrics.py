"""How good probabilities are. Held-out rows and a caller's own rows are judged by the same code."""

from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from model_core.arrays import Indices, Mask, Matrix, Vector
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
            -np.log(own.clip(_LEAST_PROBABILITY, 1)),
            np.maximum(np.einsum("nk,nk->n", probabilities, probabilities) - 2 * own + 1, 0),
            weights,
            weights if are_counts(weights) else effective_rows(weights),
        )

    @classmethod
    def join(cls, parts: list[Self]) -> Self:
        return cls(
            *(
                np.concatenate([getattr(part, field.name) for part in parts])
                for field in fields(cls)
            )
        )

    @property
    def correct(self) -> Vector:
        correct: Vector = (self.actual == self.predicted).astype(float)
        return correct


def effective_rows(weights: Vector) -> Vector:
    """The weights, scaled to add up to Kish's effective sample size."""
    shares = weights / weights.sum()
    scaled: Vector = shares / (shares @ shares)
    return scaled


def summarise(
    outcomes: Outcomes, probabilities: Matrix, labels: list[Label], baseline: Vector, method: str
) -> Metrics:
    """`labels` are the model's classes, then any that only the rows have.

    `baseline` is what the model would answer if it had no inputs.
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
    outcomes: Outcomes, probabilities: Matrix, labels: list[Label]
) -> list[ClassMetrics]:
    weights, total = outcomes.weights, float(outcomes.weights.sum())
    support = np.bincount(outcomes.actual, weights, len(labels)).tolist()
    answered = np.bincount(outcomes.predicted, weights, len(labels)).tolist()
    hits = np.bincount(outcomes.actual, weights * outcomes.correct, len(labels)).tolist()
    entries = []
    for k, (label, rows, answers, right) in enumerate(
        zip(labels, support, answered, hits, strict=True)
    ):
        scores = probabilities[:, k].astype(float) if k < probabilities.shape[1] else None
        auc, average_precision = _ranking(scores, outcomes.actual == k, weights / total)
        entries.append(
            ClassMetrics(
                label,
                rows,
                precision=right / answers if answers else None,
                recall=right / rows if rows else None,
                auc=auc,
                average_precision=average_precision,
                share=rows / total,
                mean_probability=0.0 if scores is None else float(weights @ scores) / total,
            )
        )
    return entries


def _ranking(
    scores: Vector | None, is_own: Mask, weights: Vector
) -> tuple[float, float] | tuple[None, None]:
    """The area under the ROC curve, and the average precision, of one class against the rest."""
    if scores is None or not weights[is_own].any() or not (n_others := weights[~is_own].sum()):
        return None, None
    # Only the class's own scores are sorted. With many classes, most others lie below them all.
    is_own = is_own & (weights > 0)
    levels, positions = np.unique(scores[is_own], return_inverse=True)
    own = np.bincount(positions, weights[is_own])
    rivals = np.flatnonzero((scores >= levels[0]) & ~is_own)
    reached = np.searchsorted(levels, scores[rivals], side="right") - 1
    ties = np.bincount(reached, weights[rivals] * (scores[rivals] == levels[reached]), len(levels))
    false = np.cumsum(np.bincount(reached, weights[rivals], len(levels))[::-1])[::-1]
    true = np.cumsum(own[::-1])[::-1]
    auc = 1 - own @ (false - ties / 2) / (true[0] * n_others)
    return float(auc), float(own @ (true / (true + false)) / true[0])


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
