"""The final fit, on all the rows."""

from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from model_core.arrays import Mask, Matrix, Vector
from model_core.fitting import likelihood
from model_core.fitting.hypotheses import statistics_of
from model_core.fitting.likelihood import Likelihood
from model_core.fitting.margins import margins_of
from model_core.fitting.problem import Problem
from model_core.loss.block import Block
from model_core.loss.objective import Objective, contrasts
from model_core.loss.penalty import centred
from model_core.loss.rows import Rows
from model_core.notices import Notice
from model_core.options import TrainOptions
from model_core.solvers import newton, solve
from model_core.solvers.result import Fit, OnIteration
from model_core.table import Label

_INFERENCE_TOL = 1e-12  # an objective within 1e-6 still leaves coefficients 1e-2 out


@dataclass(frozen=True)
class Estimate:
    fit: Fit
    likelihood: Likelihood
    notices: list[Notice]


def estimate(
    problem: Problem,
    l2: float | Vector,
    l1: float,
    options: TrainOptions,
    classes: list[Label],
    start: Matrix | None,
    on_iteration: OnIteration,
) -> Estimate:
    if not (np.any(l2) or l1):
        return _unpenalised(problem, options, classes, on_iteration)
    objective = problem.objective(l2, l1)
    fit = solve(objective, options, start=start, rows=problem.block, on_iteration=on_iteration)
    remedy = "l2=0 and no l1" if l1 else "l2=0"
    reason = f"A penalised fit has no standard errors, AIC or BIC. Train with {remedy} for them."
    return Estimate(fit, _likelihood(problem, objective, fit, reason), [])


def _unpenalised(
    problem: Problem, options: TrainOptions, classes: list[Label], on_iteration: OnIteration
) -> Estimate:
    """Fit only the features that can be told apart, then find θ's covariance or what denies one."""
    features, n_classes = problem.encoders.features, len(classes)
    kept, whole_gram, gram, collinear = np.ones(len(features), bool), None, None, None
    objective, block = problem.objective(0), problem.block
    if len(features) <= newton.LARGEST_HESSIAN and block is not None:
        whole_gram = likelihood.gram_matrix(problem.rows)
        kept, collinear = likelihood.identifiable(whole_gram, features)
        gram, features = whole_gram[np.ix_(kept, kept)], list(compress(features, kept))
        objective, block = objective.on(block, kept)
    is_small = gram is not None and len(features) * n_classes <= newton.LARGEST_HESSIAN
    if is_small and options.solver == "auto":
        options = replace(options, tol=options.tol or _INFERENCE_TOL)
    fit = solve(objective, options, rows=block, on_iteration=on_iteration)

    found: Matrix | str | None = None
    if fit.stop == "separated":
        found = likelihood.separation_warning(fit.theta, gram, features, classes)
    elif is_small and gram is not None:
        found = likelihood.covariance_or_separation(objective, fit.theta, gram, features, classes)
    separation = found if isinstance(found, str) else None
    reason = separation or collinear or _why_no_inference(fit, options, is_small)
    summary = _likelihood(problem, objective, fit, reason)
    theta = np.zeros((len(kept), n_classes))
    theta[kept] = centred(fit.theta)
    whole = Fit(theta, "separated" if separation else fit.stop, fit.values)
    if reason is None and isinstance(found, np.ndarray) and whole_gram is not None:
        is_survey = options.weight_kind == "survey"
        spread = _sandwich(found, objective.rows, fit.theta) if is_survey else found / problem.unit
        spread = _with_zeros(spread, kept, n_classes)
        summary = replace(
            summary,
            n_parameters=0 if is_survey else len(found),
            covariance=spread,
            margins=margins_of(problem, theta, spread),
            statistics=statistics_of(problem, whole, spread, whole_gram, kept, refit=not is_survey),
        )
    messages = {"separated": separation, "collinear": collinear}
    return Estimate(whole, summary, [Notice(code, text) for code, text in messages.items() if text])


def _why_no_inference(fit: Fit, options: TrainOptions, is_small: bool) -> str | None:
    if options.class_weight is not None:
        return "Class weights change the likelihood, so standard errors would mislead."
    if options.max_columns:
        return "max_columns chose the columns by these rows, so standard errors would mislead."
    if not is_small:
        return f"Standard errors need features × classes of at most {newton.LARGEST_HESSIAN:,}."
    if fit.stop != "converged" or options.solver != "auto" or (options.tol or 0) > 1e-6:
        return (
            "The fit stopped short of the maximum likelihood. Leave solver, tol and max_iter out."
        )
    return None


def _likelihood(problem: Problem, objective: Objective, fit: Fit, reason: str | None) -> Likelihood:
    loss = fit.values[-1] - objective.penalty.at(fit.theta)
    total_weight = float(problem.rows.shape.class_weights.sum())
    return Likelihood(-problem.unit * loss, problem.unit * total_weight, reason)


def _sandwich(bread: Matrix, rows: Rows, theta: Matrix) -> Matrix:
    """H⁻¹ (Σ w² s sᵀ) H⁻¹ n / (n − 1), for rows' scores s. No scale of the weights changes it."""
    basis = contrasts(theta.shape[1])

    def meat_of(block: Block) -> tuple[Matrix]:
        residuals = (block.probabilities(theta).T @ basis) - basis[block.targets]
        residuals *= block.weights[:, None]
        meat, size = np.zeros_like(bread), max(256, 2**20 // len(bread))
        for start in range(0, len(block), size):
            part = slice(start, start + size)
            scores = residuals[part, :, None] * block.design.take(part).to_array()[:, None, :]
            scores = scores.reshape(len(scores), -1)
            meat += scores.T @ scores
        return (meat,)

    n_rows = rows.shape.n_rows
    return bread @ rows.total(meat_of)[0] @ bread * (n_rows / (n_rows - 1))


def _with_zeros(covariance: Matrix, kept: Mask, n_classes: int) -> Matrix:
    cells = np.tile(kept, n_classes - 1)
    whole = np.zeros((len(cells), len(cells)))
    whole[np.ix_(cells, cells)] = covariance
    return whole.reshape(n_classes - 1, len(kept), n_classes - 1, len(kept))
