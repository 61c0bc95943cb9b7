"""All that held-out rows decide before the final fit: penalties, embeddings, and the form."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from model_core.features import Encoders
from model_core.features.embedding import EmbeddingEncoder
from model_core.fitting.examples import Examples
from model_core.fitting.forms import Forms, room_for_features
from model_core.fitting.path import Path
from model_core.fitting.search import Search
from model_core.fitting.selection import narrow_folds
from model_core.fitting.trials import Fold, Trial, is_clear_gain
from model_core.options import Budget, Form, TrainOptions
from model_core.reports import EmbeddingStep, FormStep, PathPoint, Progress, SearchPoint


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
    embeddings: list[EmbeddingStep] = field(default_factory=list)


def choose(
    examples: Examples,
    encoders: Encoders,
    embeddings: list[EmbeddingEncoder],
    options: TrainOptions,
    budget: Budget,
    progress: Callable[[Progress], None],
) -> Choice:
    asked = options.form_for(examples.dataset.table.schema)
    linear = partial(_linear, encoders, embeddings, options, progress)
    if asked == "linear":
        return linear(examples, for_form=False)
    at_hand = examples.at_hand()
    choice = linear(at_hand, for_form=True)
    if not choice.trial:
        return choice
    search = partial(Search, at_hand.class_weights, options.seed, progress)
    room = room_for_features(examples, choice.encoders, budget)
    best = Forms(at_hand, search, room, examples.n_rows).best(
        choice.trial, asked, may_change_l2=options.l2 == "auto"
    )
    if not best.products:
        if at_hand is not examples:  # all the rows judge better than a sample
            choice = linear(examples, for_form=False)
        return replace(choice, forms=best.steps)
    return replace(
        choice,
        encoders=choice.encoders.with_dense(best.products),
        l2=best.l2,
        trial=best.trial,
        search=best.search or choice.search,
        form=best.form,
        forms=best.steps,
    )


def _linear(
    encoders: Encoders,
    embeddings: list[EmbeddingEncoder],
    options: TrainOptions,
    progress: Callable[[Progress], None],
    examples: Examples,
    *,
    for_form: bool,
) -> Choice:
    """Each embedding joins the other features if it was demanded, or if it is a clear gain."""
    is_demanded = options.embed is True
    is_wanted = options.validate or options.searches or for_form or (embeddings and not is_demanded)
    folds = examples.folds(encoders, for_form=for_form) if is_wanted else []
    penalise = partial(_penalise, examples, options, progress)
    choice, steps = None if is_demanded else penalise(encoders, folds), []
    for embedding in embeddings:
        step = EmbeddingStep(embedding.column, embedding.embedder.name, None, is_demanded)
        wider = encoders.with_dense(embedding)
        # One λ serves all the features: the embedding's scale has settled its share.
        widened = [fold.widened(embedding, examples.dataset.table) for fold in folds]
        if choice and choice.trial and (rival := penalise(wider, widened)).trial:
            is_kept = is_clear_gain(choice.trial, rival.trial, examples.class_weights)
            step = replace(step, gain=choice.trial.log_loss - rival.trial.log_loss, kept=is_kept)
            choice = rival if is_kept else choice
        if step.kept:
            encoders, folds = wider, widened
        steps.append(step)
    return replace(choice or penalise(encoders, folds), embeddings=steps)


def _penalise(
    examples: Examples,
    options: TrainOptions,
    progress: Callable[[Progress], None],
    encoders: Encoders,
    folds: list[Fold],
) -> Choice:
    l1, l2, n_columns = options.l1, options.l2, options.max_columns
    l2 = 0 if l1 and l2 == "auto" else l2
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
