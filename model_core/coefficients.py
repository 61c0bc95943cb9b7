"""θ as a statistician reads it: coefficients, average marginal effects and tests."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import product
from typing import Any, Literal, TypeVar

import numpy as np
from scipy.sparse import coo_array, csr_array
from scipy.special import chdtrc, ndtr, ndtri

from model_core.errors import InvalidData, quote, quote_some
from model_core.features import Encoders
from model_core.features.encoder import LEARNED, Factor, Feature, factors_of, name_of_product
from model_core.loss.objective import contrasts
from model_core.model import Model
from model_core.reports import Coefficient, CoefficientTable
from model_core.table import Label, position_of

Stored = TypeVar("Stored")

_CONSTANT: tuple[int, ...] = ()  # the product of no factors, which the intercept absorbs
_ONLY_SLOPES = (
    "These are each column's average slope. The model also has curves or pairs, which /effects "
    "gives. Train with form=linear for coefficients alone, or with l2=0 for standard errors too."
)
_Z_95 = float(ndtri(0.975))


@dataclass(frozen=True)
class Margin:
    label: Label  # the class; "class" on the wire
    term: str
    estimate: float  # the change in the class's probability: per unit, or from the baseline level
    std_error: float | None
    z: float | None
    p_value: float | None
    ci_low: float | None
    ci_high: float | None


@dataclass(frozen=True)
class MarginTable:
    baselines: dict[str, str]
    margins: list[Margin]


@dataclass(frozen=True)
class TermTest:
    term: str
    statistic: float
    df: int
    p_value: float
    method: Literal["likelihood_ratio", "wald"]


def coefficient_table(
    model: Model,
    reference: Label | None = None,
    baselines: Mapping[str, str] | None = None,
    offset: int = 0,
    limit: int | None = None,
) -> CoefficientTable:
    """One coefficient per term and class other than the reference, class by class."""
    base = 0 if reference is None else position_of(reference, model.classes, "reference")
    features = model.encoders.features
    # Only an intercept can absorb a baseline.
    chosen = _choose_baselines(features if model.encoders.intercept else [], baselines or {})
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

    return CoefficientTable(
        reference=model.classes[base],
        baselines={factor: features[row].level for factor, row in chosen.items()},
        log_likelihood=likelihood.log_likelihood,
        aic=criterion(2),
        bic=criterion(math.log(likelihood.n_observations)),
        reason=_ONLY_SLOPES if any(f.kind in LEARNED for f in features) else likelihood.reason,
        total=total,
        coefficients=coefficients,
    )


def margin_table(model: Model, baselines: Mapping[str, str] | None = None) -> MarginTable:
    """How each class's probability moves, on average over the training rows.

    For a number it is the derivative. For a level it is the difference from the baseline.
    """
    estimates, covariance = _stored(model, model.likelihood.margins, "marginal effects")
    features = model.encoders.features
    chosen = _choose_baselines(features, baselines or {})
    kinds = ("number", "level")
    rows = [r for r, f in enumerate(features) if f.kind in kinds and r not in chosen.values()]
    to_terms = np.eye(len(features))[rows]
    for mix, row in zip(to_terms, rows, strict=True):
        if features[row].kind == "level":
            mix[chosen[features[row].group]] = -1
    errors = np.sqrt(np.maximum(np.vecdot(to_terms @ covariance, to_terms), 0)).tolist()
    effects = (estimates @ to_terms.T).tolist()
    return MarginTable(
        baselines={group: features[row].level for group, row in chosen.items()},
        margins=[
            Margin(label, features[row].term, effects[k][at], *_wald(effects[k][at], errors[k][at]))
            for k, label in enumerate(model.classes)
            for at, row in enumerate(rows)
        ],
    )


def term_tests(model: Model) -> list[TermTest]:
    """For each column and product, whether the model would fit as well without it."""
    return [
        TermTest(term, value, df, float(chdtrc(df, value)), method)
        for term, value, df, method in _stored(model, model.likelihood.statistics, "tests")
    ]


def _stored(model: Model, found: Stored | None, what: str) -> Stored:
    if found is None:
        reason = model.likelihood.reason or "It was stored without them. Train it again."
        raise InvalidData(f"This model has no {what}. {reason}", "no_inference")
    return found


def _choose_baselines(features: list[Feature], asked: Mapping[str, str]) -> dict[str, int]:
    """The row of θ for each category's baseline."""
    levels: dict[str, dict[str, int]] = {}
    for row, feature in enumerate(features):
        if feature.kind == "level":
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
    """The terms, and the matrix that takes a column of the model's weights to their estimates.

    A baseline's indicator is 1 less those of the other levels. Writing it so, alone and in every
    product, and multiplying out, leaves the terms of R's treatment contrasts.
    """
    features = encoders.features
    written_out = {row: [(_CONSTANT, 1)] for row in baselines.values()}
    for row, feature in enumerate(features):
        if feature.kind == "level" and baselines.get(feature.group, row) != row:
            written_out[baselines[feature.group]].append(((row,), -1))
    # Each is a term, as the rows of θ that are its factors; a row that adds to it; and how much.
    parts = [(_CONSTANT, row, -at) for row, at in enumerate(encoders.origins.tolist()) if at]
    for row, factors in enumerate(factors_of(features)):
        if features[row].kind in LEARNED:
            continue
        for chosen in product(*(written_out.get(f, [((f,), 1)]) for f in factors)):
            term = tuple(factor for factors, _ in chosen for factor in factors)
            parts.append((term, row, math.prod(sign for _, sign in chosen)))
    parts.sort(key=lambda part: (len(part[0]), part[0] if len(part[0]) == 1 else ()))

    terms: list[str] = []
    places: dict[tuple[int, ...], int] = {}
    entries = []
    for term, row, weight in parts:
        if (key := tuple(sorted(term)) or (0,)) not in places:
            places[key] = len(terms)
            named = (Factor(features[factor].group, features[factor].level) for factor in term)
            terms.append(name_of_product(named) if len(term) > 1 else features[key[0]].term)
        entries.append((places[key], row, weight))
    positions, rows, values = zip(*entries, strict=True)
    shape = (len(terms), encoders.width)
    return terms, coo_array((np.array(values, float), (positions, rows)), shape=shape).tocsr()


def _coefficient(label: Label, term: str, estimate: float, error: float) -> Coefficient:
    odds_ratio = math.exp(estimate) if estimate < 709 else None
    return Coefficient(label, term, estimate, odds_ratio, *_wald(estimate, error))


def _wald(estimate: float, error: float) -> tuple[float | None, ...]:
    """The standard error, z, the p-value, and the ends of the 95% interval."""
    if not 0 < error < math.inf:
        return (None,) * 5
    z, reach = estimate / error, _Z_95 * error
    return error, z, 2 * float(ndtr(-abs(z))), estimate - reach, estimate + reach
