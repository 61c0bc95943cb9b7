"""Judging one model, or two against each other, on a caller's labelled rows."""

from dataclasses import replace

import numpy as np
from scipy.special import stdtrit

from model_core.arrays import Vector
from model_core.errors import InvalidData, quote_some
from model_core.features.encoded import Notes
from model_core.fitting.repeats import are_frequencies
from model_core.judging.costs import cheapest
from model_core.judging.metrics import Outcomes, effective_rows, summarise
from model_core.model import Model
from model_core.notices import Notice
from model_core.reports import Comparison, Difference, Disagreement, Metrics
from model_core.softmax import softmax
from model_core.table import Dataset, Label

_MOST_DISAGREEMENTS = 1000


def evaluate(
    model: Model, rows: Dataset, costs: Vector | None = None
) -> tuple[Metrics, list[Notice]]:
    """With the `costs` of missing each class, it judges the answers of least expected cost."""
    _, metrics, notices = _judge(model, rows, costs)
    return metrics, notices


def compare(first: Model, first_rows: Dataset, second: Model, second_rows: Dataset) -> Comparison:
    """The two datasets are the same rows, each read as its own model reads them."""
    _require_same_rows(first_rows, second_rows)
    before, first_metrics, first_notices = _judge(first, first_rows)
    after, second_metrics, second_notices = _judge(second, second_rows)
    unknown_to_first = before.actual >= len(first.classes)
    unknown_to_second = after.actual >= len(second.classes)
    # Two classes are one if they read alike, as 3 and "3" do, or if one row's label denotes both.
    names = {str(label): position for position, label in enumerate(first.classes)}
    in_first = np.array([names.get(str(label), -1) for label in second.classes])
    known = ~(unknown_to_first | unknown_to_second)
    in_first[after.actual[known]] = before.actual[known]
    differing = np.flatnonzero(before.predicted != in_first[after.predicted])
    evidence = before.evidence
    log_loss = _paired(after.log_loss - before.log_loss, evidence * ~unknown_to_first)
    unfair = None
    if one_sided := np.count_nonzero(unknown_to_first != unknown_to_second):
        unfair = f"Only one of the two versions knows the label of {one_sided:,} of the rows."
    elif log_loss is None:
        unfair = "Fewer than two rows have a label that the versions know."
    return Comparison(
        metrics=[first_metrics, second_metrics],
        accuracy=_paired(after.correct - before.correct, evidence),
        brier=_paired(after.brier - before.brier, evidence),
        log_loss=None if unfair else log_loss,
        unfair=unfair,
        n_disagreements=len(differing),
        disagreements=[
            Disagreement(
                first_rows.table.row_number(row),
                first_rows.classes[first_rows.targets[row]],
                [first.classes[before.predicted[row]], second.classes[after.predicted[row]]],
            )
            for row in differing[:_MOST_DISAGREEMENTS].tolist()
        ],
        notices=list(dict.fromkeys(first_notices + second_notices)),
    )


def compare_on_shared_classes(
    first: Model, first_rows: Dataset, second: Model, second_rows: Dataset
) -> Comparison | None:
    """As if each model had only the classes that both know, on the rows of those classes.

    None if that is all their classes or fewer than two, or if there are no such rows.
    """
    _require_same_rows(first_rows, second_rows)
    shared = set(map(str, first.classes)) & set(map(str, second.classes))
    is_shared = np.array([str(label) in shared for label in first_rows.classes])
    kept = np.flatnonzero(is_shared[first_rows.targets] & (first_rows.weights > 0))
    is_all = len(shared) == len(first.classes) == len(second.classes)
    if is_all or len(shared) < 2 or not len(kept):
        return None

    def narrowed(model: Model, rows: Dataset) -> tuple[Model, Dataset]:
        own = [k for k, label in enumerate(model.classes) if str(label) in shared]
        shares = model.class_shares[own] / model.class_shares[own].sum()
        classes, weights = [model.classes[k] for k in own], model.weights[:, own]
        model = replace(model, classes=classes, weights=weights, class_shares=shares)
        return model, rows.take(kept)

    return compare(*narrowed(first, first_rows), *narrowed(second, second_rows))


def _require_same_rows(first: Dataset, second: Dataset) -> None:
    ours, theirs = (
        np.arange(len(rows)) if rows.table.origin is None else rows.table.origin
        for rows in (first, second)
    )
    if (one_sided := np.setxor1d(ours, theirs, assume_unique=True)).size:
        raise InvalidData(
            f"Row {one_sided[0] + 1} has a label that one version takes for a class and the other "
            "for a gap. Leave such rows out.",
            "different_rows",
        )


def _judge(
    model: Model, rows: Dataset, costs: Vector | None = None
) -> tuple[Outcomes, Metrics, list[Notice]]:
    positions: dict[Label, int] = {label: k for k, label in enumerate(model.classes)}
    translation = np.array([positions.setdefault(label, len(positions)) for label in rows.classes])
    labels = list(positions)
    actual, notes, parts, end = translation[rows.targets], Notes(), [], 0
    for block in map(softmax, model.blocks(rows.table, notes)):
        start, end = end, end + len(block)
        parts.append(Outcomes.of(block, actual[start:end], np.ones(len(block))))
        if costs is not None:
            answers, confidence = cheapest(block, costs, model.class_weights)
            parts[-1] = replace(parts[-1], predicted=answers, confidence=confidence)
    evidence = rows.weights if are_frequencies(rows) else effective_rows(rows.weights)
    outcomes = replace(Outcomes.join(parts), weights=rows.weights, evidence=evidence)
    # Ranking needs every probability again, and scoring twice is cheaper than holding them all.
    again = [block] if len(parts) == 1 else map(softmax, model.blocks(rows.table, Notes()))
    metrics = summarise(outcomes, again, labels, model.class_shares, "given rows")
    notices = notes.notices(rows.table)
    if metrics.unknown_labels:
        unknown = labels[len(model.classes) :]
        message = (
            f"This version never saw the label of {metrics.unknown_labels:,} of the rows "
            f"({quote_some(unknown, len(unknown))}). "
            "They count as wrong, and are left out of log-loss."
        )
        notices.append(Notice("unknown_labels", message, count=metrics.unknown_labels))
    return outcomes, metrics, notices


def _paired(differences: Vector, counts: Vector) -> Difference | None:
    """The mean difference with Student's 95% interval."""
    n_rows = float(counts.sum())
    if n_rows < 2:
        return None
    mean = float(counts @ differences) / n_rows
    variance = float(counts @ (differences - mean) ** 2) / (n_rows - 1)
    margin = float(stdtrit(n_rows - 1, 0.975)) * (variance / n_rows) ** 0.5
    return Difference(mean, mean - margin, mean + margin)
