"""From labelled rows and options to a model and its report."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from model_core import checks
from model_core.arrays import Vector
from model_core.block import Block
from model_core.cores import available_cores, single_threaded_blas
from model_core.errors import InvalidData, quote_some
from model_core.estimation import estimate
from model_core.features import Encoders
from model_core.folds import held_out_weights
from model_core.leaks import leak_warnings
from model_core.metrics import summarise
from model_core.model import Model
from model_core.options import Budget, TrainOptions
from model_core.problem import Problem, needs_float64
from model_core.reports import FitReport, Metrics, Progress, Report, SearchPoint
from model_core.solvers.result import Fit
from model_core.table import Dataset, Table, are_counts
from model_core.tuning import Fold, Search, Trial

_N_FOLDS = 5
_HOLDOUT_FROM_ROWS = 5000  # and only when the work is large: a fifth of fewer is too noisy
_HOLDOUT_FROM_WORK = 5e7  # entries of X × (classes + 6)
_HOLDOUT_FROM_BYTES = 2e8  # of θ and X over all folds, whatever the number of rows
_MOST_HELD_OUT = 100_000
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
    started = time.perf_counter()
    progress(Progress("encoding"))
    dataset, class_weights, warnings = checks.weigh_classes(dataset, options, budget)
    with single_threaded_blas():
        encoders = _fit_encoders(dataset, dataset.weights, options)
        n_values = checks.estimate_values(dataset, encoders)
        checks.check_size(dataset, encoders, n_values, budget)
        search: list[SearchPoint] = []
        trial, method = None, ""
        if options.l2 == "auto" or options.validate:
            is_large = _is_large(dataset, encoders, n_values)
            trial, search, method = _hold_out(dataset, class_weights, options, is_large, progress)
        l2 = trial.l2 if trial else 1.0 if options.l2 == "auto" else options.l2

        weights = dataset.weights * class_weights[dataset.targets]
        precise = needs_float64(options, l2, weights, encoders.n_dense + 1)
        problem = Problem.of(
            dataset, encoders, weights, precise=precise, n_threads=available_cores()
        )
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

    totals = np.bincount(dataset.targets, dataset.weights)
    shares = totals / totals.sum()
    metrics = None
    if trial and options.validate:
        metrics = summarise(trial.outcomes, dataset.classes, shares, method)
    theta = final.fit.theta * encoders.scales[:, None]
    curve = metrics.precision_coverage if metrics else []
    model = Model(
        dataset.table.schema, dataset.classes, encoders, theta, shares, final.likelihood, curve
    )
    constants = checks.constant_columns(encoders)
    if constants:
        warnings.append(
            f"Column {quote_some(constants, len(constants))} is constant, and has no effect."
        )
    warnings += final.warnings + _fit_warnings(final.fit)
    if options.validate:
        warnings += _validation_warnings(metrics) + leak_warnings(dataset)
    return model, Report(
        classes=dataset.classes,
        n_rows=len(dataset),
        n_features=len(model.theta),
        fit=_fit_report(final.fit, problem.unit, l2, options, time.perf_counter() - started),
        metrics=metrics,
        search=sorted(search, key=lambda point: point.l2),
        constant_columns=constants,
        warnings=warnings,
    )


def _fit_encoders(dataset: Dataset, weights: Vector, options: TrainOptions) -> Encoders:
    return Encoders.fit(
        dataset.table, weights, standardize=options.standardize, intercept=options.fit_intercept
    )


def _is_large(dataset: Dataset, encoders: Encoders, n_values: int) -> bool:
    n_classes = len(dataset.classes)
    if _N_FOLDS * 4 * (n_values + 4 * encoders.width * n_classes) > _HOLDOUT_FROM_BYTES:
        return True
    return len(dataset) >= _HOLDOUT_FROM_ROWS and n_values * (n_classes + 6) > _HOLDOUT_FROM_WORK


def _hold_out(
    dataset: Dataset,
    class_weights: Vector,
    options: TrainOptions,
    is_large: bool,
    progress: Callable[[Progress], None],
) -> tuple[Trial | None, list[SearchPoint], str]:
    """The best held-out trial, if any row can be held out; every λ tried; and the method."""
    n_folds = max(_N_FOLDS, len(dataset) // _MOST_HELD_OUT) if is_large else _N_FOLDS
    rng = np.random.default_rng(options.seed)
    held = held_out_weights(
        dataset.targets, dataset.weights, n_folds, 1 if is_large else n_folds, rng
    )
    make_fold = partial(
        _fold, dataset, class_weights, options, available_cores() if is_large else 1
    )
    folds = [make_fold(weights) for weights in held if weights.any()]
    if not folds:
        return None, [], ""
    search = Search(folds, class_weights, options.seed, progress)
    method = "holdout" if is_large else f"{len(folds)}-fold"
    if options.l2 != "auto":
        return search.at(options.l2), [], method
    return search.best_from(_first_guess(folds[0], dataset.weights)), search.points, method


def _fold(
    dataset: Dataset, class_weights: Vector, options: TrainOptions, n_threads: int, held: Vector
) -> Fold:
    left = dataset.weights - held
    encoders = _fit_encoders(dataset, left, options)
    weights = left * class_weights[dataset.targets]
    l2 = float(weights.max()) if options.l2 == "auto" else options.l2
    precise = needs_float64(options, l2, weights[left > 0], encoders.n_dense + 1)
    training = Problem.of(dataset, encoders, weights, precise=precise, n_threads=n_threads)
    rows = np.flatnonzero(held)
    design = encoders.design(dataset.table, rows, training.rows.shape.dtype)
    return Fold(training, Block(design, dataset.targets[rows], held[rows]))


def _first_guess(fold: Fold, weights: Vector) -> float:
    """λ in step with the size of a row, so that the prior spread of a logit is about 5."""
    size = float(np.median(fold.held_out.row_norms)) or 1
    return size / 25 * (1 if are_counts(weights) else fold.training.unit)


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


def _fit_warnings(fit: Fit) -> list[str]:
    if fit.stop == "iteration_limit":
        return [
            f"The fit did not converge within max_iter={fit.n_iterations}. "
            "Raise it, or use solver=auto."
        ]
    if fit.stop == "stalled":
        return ["The fit did not converge: rounding hides any further progress. Raise l2 or tol."]
    return []


def _validation_warnings(metrics: Metrics | None) -> list[str]:
    if metrics is None:
        return ["Every class has one row, so nothing could be validated."]
    warnings = []
    if unseen := [entry.label for entry in metrics.per_class if not entry.support]:
        warnings.append(
            f"Class {quote_some(unseen, len(unseen))} has too few rows to hold any out, "
            "so it could not be validated."
        )
    if (metrics.log_loss or 0) >= (metrics.baseline_log_loss or np.inf):
        warnings.append(
            "On held-out rows the model does no better than answering with the class shares."
        )
    return warnings
