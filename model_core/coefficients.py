"""θ as a statistician reads it: log-odds against a reference class and baseline levels."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.sparse import coo_array, csr_array
from scipy.special import ndtr, ndtri

from model_core.errors import InvalidData, quote, quote_some
from model_core.features import Encoders
from model_core.loss.objective import contrasts
from model_core.model import Model
from model_core.reports import Coefficient, CoefficientTable
from model_core.table import Label, position_of

_Z_95 = float(ndtri(0.975))


def coefficient_table(
    model: Model,
    reference: Label | None = None,
    baselines: Mapping[str, str] | None = None,
    offset: int = 0,
    limit: int | None = None,
) -> CoefficientTable:
    """One coefficient per term and class other than the reference, class by class."""
    base = 0 if reference is None else position_of(reference, model.classes, "reference")
    chosen = _choose_baselines(model.encoders, baselines or {})
    terms, to_terms = _terms(model.encoders, chosen)
    others = [k for k in range(len(model.classes)) if k != base]
    total = len(others) * len(terms)
    page = np.arange(min(offset, total), total if limit is None else min(offset + limit, total))
    likelihood = model.likelihood
    coefficients = []
    for block in np.unique(page // len(terms)).tolist():
        k, shown = others[block], page[page // len(terms) == block] % len(terms)
        estimates = to_terms[shown] @ (model.weights[:, k] - model.weights[:, base])
        errors = np.zeros(len(shown))
        if likelihood.reason is None:
            basis = contrasts(len(model.classes))
            mix = basis[k] - basis[base]
            covariance = np.einsum("a,afbg,b->fg", mix, likelihood.covariance, mix)
            scaled = to_terms[shown].toarray() * model.encoders.scales
            errors = np.sqrt(np.maximum(np.einsum("tf,tf->t", scaled @ covariance, scaled), 0))
        coefficients += [
            _coefficient(model.classes[k], terms[term], estimate, error)
            for term, estimate, error in zip(
                shown, estimates.tolist(), errors.tolist(), strict=True
            )
        ]

    def criterion(per_parameter: float) -> float | None:
        value = per_parameter * likelihood.n_parameters - 2 * likelihood.log_likelihood
        return value if likelihood.n_parameters else None

    features = model.encoders.features
    return CoefficientTable(
        reference=model.classes[base],
        baselines={factor: features[row].level for factor, row in chosen.items()},
        log_likelihood=likelihood.log_likelihood,
        aic=criterion(2),
        bic=criterion(math.log(likelihood.n_observations)),
        reason=likelihood.reason,
        total=total,
        coefficients=coefficients,
    )


def _choose_baselines(encoders: Encoders, asked: Mapping[str, str]) -> dict[str, int]:
    """The row of θ for each category's baseline. With no intercept to absorb it, there is none."""
    levels: dict[str, dict[str, int]] = {}
    for row, feature in enumerate(encoders.features):
        if feature.kind == "level" and encoders.intercept:
            levels.setdefault(feature.group, {})[feature.level] = row
    for factor, level in asked.items():
        if level not in levels.get(factor, {}):
            known = levels.get(factor, levels)
            what = f"{quote(factor)} has the levels" if factor in levels else "the categories are"
            raise InvalidData(
                f"There is no baseline {quote(f'{factor}:{level}')}: {what} "
                f"{quote_some(known, len(known), 10) or 'none'}.",
                "unknown_baseline",
            )
    return {factor: rows[asked.get(factor, next(iter(rows)))] for factor, rows in levels.items()}


def _terms(
    encoders: Encoders, baselines: dict[str, int]
) -> tuple[list[str], "csr_array[Any, Any]"]:
    """The terms, and the matrix that takes a column of the model's weights to their estimates."""
    terms: list[str] = []
    entries: list[tuple[int, int, float]] = []
    for row, feature in enumerate(encoders.features):
        baseline = baselines.get(feature.group) if feature.kind == "level" else None
        if baseline == row:
            entries.append((0, row, 1))
            continue
        entries.append((len(terms), row, 1))
        if baseline is not None:
            entries.append((len(terms), baseline, -1))
        if origin := encoders.origins[row]:
            entries.append((0, row, -origin))
        terms.append(feature.term)
    positions, rows, values = zip(*entries, strict=True)
    shape = (len(terms), encoders.width)
    return terms, coo_array((np.array(values, float), (positions, rows)), shape=shape).tocsr()


def _coefficient(label: Label, term: str, estimate: float, error: float) -> Coefficient:
    odds_ratio = math.exp(estimate) if estimate < 709 else None
    if not 0 < error < math.inf:
        return Coefficient(label, term, estimate, odds_ratio, None, None, None, None, None)
    z, margin = estimate / error, _Z_95 * error
    p_value = 2 * float(ndtr(-abs(z)))
    return Coefficient(
        label, term, estimate, odds_ratio, error, z, p_value, estimate - margin, estimate + margin
    )
