"""From labelled rows and options to a model and its report."""

import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from model_core.arrays import Matrix
from model_core.cores import single_threaded_blas
from model_core.errors import quote_some
from model_core.features import Encoders
from model_core.features.embedding import Embedder
from model_core.fitting import checks
from model_core.fitting.choice import Choice, choose
from model_core.fitting.embeddings import embed_texts
from model_core.fitting.estimation import Estimate, estimate
from model_core.fitting.examples import Examples, LocalExamples
from model_core.fitting.problem import Problem, fit_encoders
from model_core.fitting.selection import drop_unused, narrow
from model_core.fitting.validation import Validation, summaries_of, validate
from model_core.judging.sentinels import sentinel_notices
from model_core.model import Model
from model_core.notices import Notice
from model_core.options import Budget, TrainOptions
from model_core.reports import FitReport, Progress, Report
from model_core.solvers.result import Fit
from model_core.table import Dataset, Table

_CURVE_POINTS = 200


def fit(
    X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None, **options: Any
) -> tuple[Model, Report]:
    """Train on an array or a data frame of numbers. The options are those of `TrainOptions`."""
    table = Table.of_matrix(X)
    classes, targets = np.unique(np.asarray(y), return_inverse=True)
    as_design = TrainOptions(**{"form": "linear", **options})
    return train(
        Dataset.of(table, classes.tolist(), targets, sample_weight), as_design, for_drift=False
    )


def train(
    dataset: Dataset,
    options: TrainOptions,
    budget: Budget = Budget(),  # noqa: B008 (it is frozen)
    progress: Callable[[Progress], None] = lambda progress: None,
    embedder: Embedder | None = None,
    *,
    for_drift: bool = True,
) -> tuple[Model, Report]:
    """`for_drift` keeps summaries of the rows, which only the service's `/drift` reads."""
    examples = LocalExamples(dataset, options, budget)
    return train_on(examples, options, budget, progress, embedder, for_drift=for_drift)


def train_on(
    examples: Examples,
    options: TrainOptions,
    budget: Budget,
    progress: Callable[[Progress], None],
    embedder: Embedder | None = None,
    *,
    for_drift: bool = True,
) -> tuple[Model, Report]:
    """Fit the encoders, choose λ and the form on held-out rows, then fit all the rows."""
    started = time.perf_counter()
    progress(Progress("encoding"))
    dataset = examples.dataset
    with single_threaded_blas():
        encoders = fit_encoders(dataset.table, dataset.weights, options)
        checks.check_size(dataset, encoders, budget)
        embeddings = embed_texts(dataset, encoders, embedder, options, budget, progress)
        choice = choose(examples, encoders, embeddings, options, budget, progress)
        trial = choice.trial
        judged = validate(trial, choice.examples) if options.validate else Validation()
        head_start = (trial.thetas[0], trial.folds[0].training.encoders) if trial else None
        # The folds' rows would stay in memory beside all the rows.
        choice, trial = replace(choice, trial=None), None
        problem, final = _fit_all_rows(examples, choice, head_start, options, progress)
        theta = final.fit.theta
        if options.l1 or options.max_columns:
            examples, problem, theta = drop_unused(examples, problem, theta, options)
        summaries = summaries_of(examples, judged, problem, theta) if for_drift else None

    encoders = problem.encoders.for_serving()
    model = Model(
        examples.dataset.table.schema,
        dataset.classes,
        encoders,
        theta * encoders.scales[:, None],
        examples.class_shares,
        examples.class_weights,
        final.likelihood,
        judged.curve,
        judged.class_bounds,
        summaries,
    )
    constants = encoders.constant_columns()
    notices = [
        *dict.fromkeys(examples.notices + choice.examples.notices),
        *_constant_notices(constants),
        *sentinel_notices(examples.dataset.table, encoders),
        *final.notices,
        *_fit_notices(final.fit),
        *judged.notices,
    ]
    return model, Report(
        classes=dataset.classes,
        n_rows=examples.n_rows,
        repeated_rows=examples.n_copies,
        weight_kind=examples.weight_kind,
        n_features=len(model.theta),
        fit=_fit_report(final.fit, problem.unit, choice, options, time.perf_counter() - started),
        metrics=judged.metrics,
        search=sorted(choice.search, key=lambda point: point.l2),
        path=choice.path,
        forms=choice.forms,
        embeddings=choice.embeddings,
        suspect_rows=judged.suspects,
        constant_columns=constants,
        notices=notices,
    )


def _fit_all_rows(
    examples: Examples,
    choice: Choice,
    head_start: tuple[Matrix, Encoders] | None,
    options: TrainOptions,
    progress: Callable[[Progress], None],
) -> tuple[Problem, Estimate]:
    """`head_start` is a fold's θ, and the encoders that it was fitted with."""
    problem, start = examples.problem(choice.encoders, choice.l2), None
    if choice.n_columns:
        problem = narrow(problem, choice.n_columns, examples)
    # A caller who picks the solver or counts its iterations expects them to do all the work.
    elif head_start and options.solver == "auto" and options.max_iter is None:
        start = problem.carry_over(*head_start)

    def show(iteration: int, value: float) -> None:
        progress(Progress("fitting", iteration, problem.unit * value))

    options, classes = replace(options, weight_kind=examples.weight_kind), examples.dataset.classes
    return problem, estimate(problem, choice.l2, choice.l1, options, classes, start, show)


def _fit_report(
    fit: Fit, unit: float, choice: Choice, options: TrainOptions, seconds: float
) -> FitReport:
    shown = np.unique(np.linspace(0, fit.n_iterations, _CURVE_POINTS).round().astype(int))
    curve = [unit * fit.values[iteration] for iteration in shown]
    return FitReport(
        choice.form,
        options.solver,
        choice.l1,
        choice.l2,
        fit.stop == "converged",
        fit.stop,
        fit.n_iterations,
        curve[-1],
        seconds,
        curve,
    )


def _constant_notices(columns: list[str]) -> list[Notice]:
    if not columns:
        return []
    message = f"Column {quote_some(columns, len(columns))} is constant, and has no effect."
    return [Notice("constant_column", message, columns[0])]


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
