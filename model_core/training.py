"""From labelled rows and options to a model and its report."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from model_core.cores import single_threaded_blas
from model_core.errors import InvalidData, quote_some
from model_core.features import Encoders
from model_core.fitting import checks
from model_core.fitting.estimation import estimate
from model_core.fitting.examples import Examples, LocalExamples
from model_core.fitting.problem import fit_encoders
from model_core.fitting.search import Fold, Search, Trial
from model_core.judging.leaks import leak_notices
from model_core.judging.metrics import summarise
from model_core.model import Model
from model_core.notices import Notice
from model_core.options import Budget, TrainOptions
from model_core.reports import FitReport, Metrics, Progress, Report, SearchPoint
from model_core.solvers.result import Fit
from model_core.table import Dataset, Table, are_counts

_CURVE_POINTS = 200


def fit(
    X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None, **options: Any
) -> tuple[Model, Report]:
    """Train on plain arrays. The options are those of `TrainOptions`."""
    table = Table.of_matrix(X)
    weights = np.ones(len(table)) if sample_weight is None else np.asarray(sample_weight, float)
    classes, targets = np.unique(np.asarray(y), return_inverse=True)
    if not targets.shape == weights.shape == (len(table),):
        raise InvalidData("X, y and sample_weight must have one entry per row.", "wrong_length")
    return train(Dataset(table, classes.tolist(), targets, weights), TrainOptions(**options))


def train(
    dataset: Dataset,
    options: TrainOptions,
    budget: Budget = Budget(),  # noqa: B008 (it is frozen)
    progress: Callable[[Progress], None] = lambda progress: None,
) -> tuple[Model, Report]:
    return train_on(LocalExamples(dataset, options, budget), options, budget, progress)


def train_on(
    examples: Examples, options: TrainOptions, budget: Budget, progress: Callable[[Progress], None]
) -> tuple[Model, Report]:
    """Fit the encoders, choose λ on held-out rows, then fit all the rows."""
    started = time.perf_counter()
    progress(Progress("encoding"))
    dataset = examples.dataset
    with single_threaded_blas():
        encoders = fit_encoders(dataset.table, dataset.weights, options)
        checks.check_size(dataset, encoders, budget)
        trial, search = _hold_out(examples, encoders, options, progress)
        l2 = trial.l2 if trial else 1.0 if options.l2 == "auto" else options.l2
        problem = examples.problem(encoders, l2)
        # A caller who picks the solver or counts its iterations expects them to do all the work.
        is_warm = options.solver == "auto" and options.max_iter is None
        start = problem.carry_over(trial.thetas[0], trial.encoders) if trial and is_warm else None
        final = estimate(
            problem,
            l2,
            options,
            dataset.classes,
            start,
            lambda iteration, value: progress(Progress("fitting", iteration, problem.unit * value)),
        )

    shares = examples.class_totals / examples.class_totals.sum()
    metrics = None
    if trial and options.validate:
        method = "holdout" if len(trial.thetas) == 1 else f"{len(trial.thetas)}-fold"
        metrics = summarise(trial.outcomes, dataset.classes, shares, method)
    theta = final.fit.theta * encoders.scales[:, None]
    curve = metrics.precision_coverage if metrics else []
    model = Model(
        dataset.table.schema, dataset.classes, encoders, theta, shares, final.likelihood, curve
    )
    notices = list(examples.notices)
    constants = encoders.constant_columns()
    if constants:
        message = f"Column {quote_some(constants, len(constants))} is constant, and has no effect."
        notices.append(Notice("constant_column", message, constants[0]))
    notices += final.notices + _fit_notices(final.fit)
    if options.validate:
        notices += _validation_notices(metrics) + leak_notices(dataset)
        notices += _survey_notices(dataset) if are_counts(dataset.weights) else []
    return model, Report(
        classes=dataset.classes,
        n_rows=examples.n_rows,
        n_features=len(model.theta),
        fit=_fit_report(final.fit, problem.unit, l2, options, time.perf_counter() - started),
        metrics=metrics,
        search=sorted(search, key=lambda point: point.l2),
        constant_columns=constants,
        notices=notices,
    )


def _hold_out(
    examples: Examples,
    encoders: Encoders,
    options: TrainOptions,
    progress: Callable[[Progress], None],
) -> tuple[Trial | None, list[SearchPoint]]:
    """The best held-out trial, if one is wanted and any row can be held out; and every λ tried."""
    folds = examples.folds(encoders) if options.l2 == "auto" or options.validate else []
    if not folds:
        return None, []
    search = Search(folds, examples.class_weights, options.seed, progress)
    if options.l2 != "auto":
        return search.at(options.l2), []
    return search.best_from(_first_guess(folds[0], examples.weights_are_counts)), search.points


def _first_guess(fold: Fold, weights_are_counts: bool) -> float:
    """λ in step with the size of a row, so that the prior spread of a logit is about 5."""
    size = float(np.median(fold.held_out.row_norms)) or 1
    return size / 25 * (1 if weights_are_counts else fold.training.unit)


def _fit_report(
    fit: Fit, unit: float, l2: float, options: TrainOptions, seconds: float
) -> FitReport:
    shown = np.unique(np.linspace(0, fit.n_iterations, _CURVE_POINTS).round().astype(int))
    curve = [unit * fit.values[iteration] for iteration in shown]
    return FitReport(
        options.solver,
        l2,
        fit.stop == "converged",
        fit.stop,
        fit.n_iterations,
        curve[-1],
        seconds,
        curve,
    )


def _fit_notices(fit: Fit) -> list[Notice]:
    if fit.stop == "iteration_limit":
        return [
            Notice(
                "not_converged",
                f"The fit did not converge within max_iter={fit.n_iterations}. "
                "Raise it, or leave it and `solver` out.",
            )
        ]
    if fit.stop == "stalled":
        message = "The fit did not converge: rounding hides any further progress. Raise l2 or tol."
        return [Notice("not_converged", message)]
    return []


def _survey_notices(dataset: Dataset) -> list[Notice]:
    """Counts come from rows that repeat. Rows with measurements or prose seldom do."""
    table = dataset.table
    if len(dataset) < 50 or np.median(dataset.weights) < 10:
        return []
    some = table.numbers[:1000]
    if not table.texts and 2 * len(np.unique(some, axis=0)) <= len(some):
        return []
    message = (
        "Whole-number weights are counts of repeated rows, so copies of a row are both trained on "
        "and held out. If these are survey weights, the metrics are too good and l2 is too small: "
        "divide the weights by their mean, and train again."
    )
    return [Notice("survey_weights", message)]


def _validation_notices(metrics: Metrics | None) -> list[Notice]:
    if metrics is None:
        return [Notice("not_validated", "Every class has one row, so nothing could be validated.")]
    notices = []
    if unseen := [entry.label for entry in metrics.per_class if not entry.support]:
        notices.append(
            Notice(
                "class_not_validated",
                f"Class {quote_some(unseen, len(unseen))} has too few rows to hold any out, "
                "so it could not be validated.",
            )
        )
    if (metrics.log_loss or 0) >= (metrics.baseline_log_loss or np.inf):
        message = "On held-out rows the model does no better than answering with the class shares."
        notices.append(Notice("no_better_than_baseline", message))
    return notices
