"""All that held-out rows decide before the final fit: λ, and then the form."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from model_core.features import Encoders
from model_core.fitting.examples import Examples
from model_core.fitting.forms import room_for_features, try_forms
from model_core.fitting.search import Fold, Search, Trial, is_clear_gain
from model_core.options import Budget, Form, TrainOptions
from model_core.reports import FormStep, Progress, SearchPoint


@dataclass(frozen=True)
class Choice:
    examples: Examples  # whose rows were held out
    encoders: Encoders
    l2: float
    trial: Trial | None = None  # None if none was wanted, or no row can be held out
    search: list[SearchPoint] = field(default_factory=list)
    form: Form = "linear"
    forms: list[FormStep] = field(default_factory=list)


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
    is_wanted = options.l2 == "auto" or options.validate or for_form
    folds = examples.folds(encoders, for_form=for_form) if is_wanted else []
    if not folds:
        return Choice(examples, encoders, 1.0 if options.l2 == "auto" else options.l2)
    search = Search(examples.class_weights, options.seed, progress, folds)
    if options.l2 != "auto":
        return Choice(examples, encoders, options.l2, search.at(options.l2))
    best = search.best_from(_first_guess(folds[0], examples.weights_are_counts))
    return Choice(examples, encoders, best.l2, best, search.points)


def _first_guess(fold: Fold, weights_are_counts: bool) -> float:
    """λ in step with the size of a row, so that the prior spread of a logit is about 5."""
    size = float(np.median(fold.held_out.row_norms)) or 1
    return size / 25 * (1 if weights_are_counts else fold.training.unit)
