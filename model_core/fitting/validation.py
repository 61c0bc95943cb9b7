"""What the held-out rows of the chosen trial say of the model."""

from dataclasses import dataclass, field, replace

import numpy as np

from model_core.arrays import Indices, Matrix
from model_core.errors import quote_some
from model_core.fitting.examples import Examples
from model_core.fitting.problem import Problem
from model_core.fitting.trials import Trial
from model_core.judging.abstaining import class_bounds
from model_core.judging.leaks import leak_notices
from model_core.judging.metrics import Outcomes, evidence_of, summarise
from model_core.judging.summaries import Answers, Summaries, draw
from model_core.judging.suspects import as_if_held_out, suspect_rows
from model_core.notices import Notice
from model_core.reports import CurvePoint, Metrics, SuspectRow
from model_core.table import Dataset


@dataclass(frozen=True)
class Validation:
    metrics: Metrics | None = None
    curve: list[CurvePoint] = field(default_factory=list)
    class_bounds: Matrix = field(default_factory=lambda: np.zeros(0))
    suspects: list[SuspectRow] = field(default_factory=list)
    answers: Answers | None = None
    notices: list[Notice] = field(default_factory=list)


def validate(trial: Trial | None, examples: Examples) -> Validation:
    dataset, plan = examples.dataset, examples.plan
    if trial is None:
        message = "No class has two rows that could be parted, so nothing could be validated."
        return Validation(notices=[Notice("not_validated", message)])
    outcomes, groups = trial.outcomes, None
    if plan.kind == "group" and plan.groups is not None:
        groups = plan.groups[np.concatenate([f.split.held_rows for f in trial.folds if f.split])]
        outcomes = _discount_groups(outcomes, groups)
    method = "holdout" if len(trial.folds) == 1 else f"{len(trial.folds)}-fold"
    method += f", {plan.name}" if plan.columns else ""
    probabilities = _probabilities(trial)
    metrics = summarise(outcomes, [probabilities], dataset.classes, examples.class_shares, method)
    curve = metrics.precision_coverage
    bounds = class_bounds(
        curve,
        outcomes.predicted,
        outcomes.confidence,
        outcomes.correct,
        outcomes.evidence,
        len(dataset.classes),
    )
    some = draw(trial.outcomes.evidence, groups)
    answers = Answers.of(outcomes.predicted[some], outcomes.confidence[some], len(dataset.classes))
    notices = _notices(metrics) + leak_notices(dataset)
    return Validation(metrics, curve, bounds, _suspects(trial, dataset), answers, notices)


def summaries_of(
    examples: Examples, judged: Validation, problem: Problem, theta: Matrix
) -> Summaries:
    """`theta` is the final fit of `problem`."""
    table, plan, trained_on = examples.dataset.table, examples.plan, None
    # One fit with nothing held out is not made to search for copies, unless texts need it.
    is_known = judged.metrics or table.texts
    evidence = examples.repeats.evidence if is_known else evidence_of(examples.dataset.weights)
    rows = draw(evidence, plan.groups if plan.kind == "group" else None, table.schema.n_numbers)
    if problem.block is not None:
        block = problem.block.take(rows)
        scores = block.probabilities(theta.astype(block.design.dense.dtype))
        trained_on = Answers.of(scores.argmax(axis=0), scores.max(axis=0), len(scores))
    return Summaries.of(table.take(rows), judged.answers, trained_on)


def _suspects(trial: Trial, dataset: Dataset) -> list[SuspectRow]:
    splits, first = [fold.split for fold in trial.folds if fold.split], trial.folds[0].training
    if not splits or first.block is None:
        return []
    rows, outcomes = [split.held_rows for split in splits], [trial.outcomes]
    if len(splits) == 1:  # most rows were never held out
        log_loss = float(trial.outcomes.log_loss.mean())
        worst, estimated = as_if_held_out(
            first.block, trial.thetas[0], trial.l2 / first.unit, log_loss
        )
        rows, outcomes = [*rows, splits[0].training_rows[worst]], [*outcomes, estimated]
    return suspect_rows(dataset, np.concatenate(rows), Outcomes.join(outcomes))


def _probabilities(trial: Trial) -> Matrix:
    """Scored again, since keeping them for every trial would take too much memory."""
    shape, start = (len(trial.outcomes.actual), trial.thetas[0].shape[1]), 0
    probabilities = np.empty(shape, trial.thetas[0].dtype, order="F")
    for fold, theta in zip(trial.folds, trial.thetas, strict=True):
        for block, part in fold.scored(theta):
            probabilities[start : (start := start + len(block))] = part
    return probabilities


def _discount_groups(outcomes: Outcomes, groups: Indices) -> Outcomes:
    """Rows of a group that are right or wrong together are less evidence than their number."""
    evidence = outcomes.evidence
    deviations = outcomes.correct - np.average(outcomes.correct, weights=evidence)
    apart, together = (
        evidence @ deviations**2,
        (np.bincount(groups, evidence * deviations) ** 2).sum(),
    )
    return replace(outcomes, evidence=evidence * apart / together) if together > apart else outcomes


def _notices(metrics: Metrics) -> list[Notice]:
    notices = []
    if unseen := [entry.label for entry in metrics.per_class if not entry.support]:
        message = (
            f"Class {quote_some(unseen, len(unseen))} had no row that could be held out, "
            "so it could not be validated."
        )
        notices.append(Notice("class_not_validated", message))
    if (metrics.log_loss or 0) >= (metrics.baseline_log_loss or np.inf):
        message = "On held-out rows the model does no better than answering with the class shares."
        notices.append(Notice("no_better_than_baseline", message))
    return notices
