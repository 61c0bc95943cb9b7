"""From labelled rows and options to a model and its report."""

import time
from collections.abc import Callable
from dataclasses import replace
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
from model_core.fitting.validation import Validation, validate
from model_core.model import Model
from model_core.notices import Notice
from model_core.options import Budget, TrainOptions
from model_core.reports import FitReport, Progress, Report, SearchPoint
from model_core.solvers.result import Fit
from model_core.table import Dataset, Table

_CURVE_POINTS = 200


def fit(
    X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None, **options: Any
) -> tuple[Model, Report]:
    """Train on an array or a data frame of numbers. The options are those of `TrainOptions`."""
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
        judged = validate(trial, examples) if options.validate else Validation()
        l2 = trial.l2 if trial else 1.0 if options.l2 == "auto" else options.l2
        first = (trial.thetas[0], trial.folds[0].training.encoders) if trial else None
        del trial  # the folds' rows would stay in memory beside all the rows
        problem = examples.problem(encoders, l2)
        # A caller who picks the solver or counts its iterations expects them to do all the work.
        is_warm = options.solver == "auto" and options.max_iter is None
        start = problem.carry_over(*first) if first and is_warm else None
        final = estimate(
            problem,
            l2,
            replace(options, weight_kind=examples.repeats.weight_kind),
            dataset.classes,
            start,
            lambda iteration, value: progress(Progress("fitting", iteration, problem.unit * value)),
        )

    theta = final.fit.theta * encoders.scales[:, None]
    model = Model(
        dataset.table.schema,
        dataset.classes,
        encoders,
        theta,
        examples.class_shares,
        final.likelihood,
        judged.curve,
        judged.class_bounds,
    )
    notices = list(examples.notices)
    constants = encoders.constant_columns()
    if constants:
        message = f"Column {quote_some(constants, len(constants))} is constant, and has no effect."
        notices.append(Notice("constant_column", message, constants[0]))
    notices += final.notices + _fit_notices(final.fit) + judged.notices
    return model, Report(
        classes=dataset.classes,
        n_rows=examples.n_rows,
        repeated_rows=examples.n_copies,
        weight_kind=examples.repeats.weight_kind,
        n_features=len(model.theta),
        fit=_fit_report(final.fit, problem.unit, l2, options, time.perf_counter() - started),
        metrics=judged.metrics,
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
