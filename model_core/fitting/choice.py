"""All that held-out rows decide before the final fit: the penalties, and then the form."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from model_core.features import Encoders
from model_core.fitting.examples import Examples
from model_core.fitting.forms import room_for_features, try_forms
from model_core.fitting.path import Path
from model_core.fitting.search import Fold, Search, Trial, is_clear_gain
from model_core.fitting.selection import narrow_folds
from model_core.options import Budget, Form, TrainOptions
from model_core.reports import FormStep, PathPoint, Progress, SearchPoint


@dataclass(frozen=True)
class Choice:
    examples: Examples  # whose rows were held out
    encoders: Encoders
    l2: float
    trial: Trial | None = None  # None if none was wanted, or no row can be held out
    search: list[SearchPoint] = field(default_factory=list)
    form: Form = "linear"
    forms: list[FormStep] = field(default_factory=list)
    l1: float = 0
    path: list[PathPoint] = field(default_factory=list)
    n_columns: int | None = None  # with `max_columns`


def choose(
    examples: Examples,
    encoders: Encoders,
    options: TrainOptions,
    budget: Budget,
    progress: Callable[[Progress], None],
) -> Choice:
    asked = options.form_for(examples.dataset.table.schema)
    if asked == "linear":
        return _linear(examples, encoders, options, progress, for_form=False)
    at_hand = examples.at_hand()
    choice = _linear(at_hand, encoders, options, progress, for_form=True)
    if not (best := choice.trial):
        return choice
    search = partial(Search, at_hand.class_weights, options.seed, progress)
    room = room_for_features(examples, encoders, budget)
    steps = [FormStep("linear", best.log_loss, 0, True)]
    for form, trial, products in try_forms(at_hand, best, asked, room, examples.n_rows, search):
        is_kept = asked != "auto" or is_clear_gain(best, trial, at_hand.class_weights)
        steps.append(FormStep(form, trial.log_loss, best.log_loss - trial.log_loss, is_kept))
        if is_kept:
            best = trial
            choice = replace(choice, encoders=encoders.with_dense(products), trial=best, form=form)
    if choice.form == "linear" and at_hand is not examples:  # all the rows judge better
        choice = _linear(examples, encoders, options, progress, for_form=False)
    return replace(choice, forms=steps)


def _linear(
    examples: Examples,
    encoders: Encoders,
    options: TrainOptions,
    progress: Callable[[Progress], None],
    *,
    for_form: bool,
) -> Choice:
    l1, l2, n_columns = options.l1, options.l2, options.max_columns
    l2 = 0 if l1 and l2 == "auto" else l2
    is_wanted = "auto" in (l1, l2) or n_columns or options.validate or for_form
    folds = examples.folds(encoders, for_form=for_form) if is_wanted else []
    if folds and n_columns:
        folds, n_columns = narrow_folds(folds, n_columns, examples)
    chosen = partial(Choice, examples, encoders, n_columns=n_columns)
    if not folds:
        return chosen(1.0 if l2 == "auto" else l2, l1=1.0 if l1 == "auto" else l1)
    search = Search(examples.class_weights, options.seed, progress, folds)
    if l2 == "auto":
        best = search.best_from(_first_guess(folds[0], examples.weights_are_counts))
        return chosen(best.l2, best, search.points)
    if l1 == "auto":
        path = Path.best(l2, folds, examples.class_weights, progress)
        return chosen(l2, path.trial, l1=path.l1, path=path.points)
    trial = Path.at(l1, l2, folds, examples.class_weights).trial if l1 else search.at(l2)
    return chosen(l2, trial, l1=l1)


def _first_guess(fold: Fold, weights_are_counts: bool) -> float:
    """λ in step with the size of a row, so that the prior spread of a logit is about 5."""
    size = float(np.median(fold.held_out.row_norms)) or 1
    return size / 25 * (1 if weights_are_counts else fold.training.unit)
