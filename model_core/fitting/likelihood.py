"""The unpenalised fit, λ = 0: which features it can tell apart, and how sure it is of θ."""

from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple, Self

import numpy as np
from scipy.linalg import eigh, solve_triangular

from model_core.arrays import Mask, Matrix
from model_core.errors import quote, quote_some
from model_core.features.categories import MISSING
from model_core.features.encoder import Feature, State, factors_of
from model_core.loss.block import Block
from model_core.loss.objective import Objective, contrasts
from model_core.loss.rows import Rows
from model_core.table import Label

_COLLINEAR = 1e-10  # share of a feature's sum of squares that the earlier features leave
_SEPARATED = 1e-9  # the mean of p(1 − p) along some direction of θ


class Margins(NamedTuple):
    """By class and row of θ. For a number, the slope of the class's mean probability; for a level,
    that probability if every row had the level. Other rows have zeros."""

    estimates: Matrix  # (n_classes, n_features)
    covariance: Matrix  # (n_classes, n_features, n_features)


class Statistic(NamedTuple):
    """It is χ² with `df` degrees of freedom, if the term has no effect."""

    term: str
    value: float
    df: int
    method: Literal["likelihood_ratio", "wald"]


@dataclass(frozen=True)
class Likelihood:
    log_likelihood: float
    n_observations: float
    reason: str | None  # why there is no covariance
    n_parameters: int = 0
    # (n_classes − 1, n_features, n_classes − 1, n_features), of θ on the design matrix's scale
    # and in `contrasts`. Features that the fit left out have zeros.
    covariance: Matrix = field(default_factory=lambda: np.zeros(0))
    margins: Margins | None = None
    statistics: list[Statistic] | None = None

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in (self.covariance, *(self.margins or ())))

    def state(self) -> State:
        return {
            "log_likelihood": self.log_likelihood,
            "n_observations": self.n_observations,
            "reason": self.reason,
            "n_parameters": self.n_parameters,
            "covariance": self.covariance,
            "margins": self.margins,
            "statistics": self.statistics,
        }

    @classmethod
    def restore(cls, state: State) -> Self:
        keys = "log_likelihood", "n_observations", "reason", "n_parameters", "covariance"
        margins, statistics = state["margins"], state["statistics"]
        return replace(
            cls(*(state[key] for key in keys)),
            margins=margins and Margins(*margins),
            statistics=statistics and [Statistic(*statistic) for statistic in statistics],
        )


def gram_matrix(rows: Rows) -> Matrix:
    """Σ w x xᵀ."""

    def of_block(block: Block) -> tuple[Matrix]:
        scaled = block.design.to_array() * np.sqrt(block.weights)[:, None]
        return (scaled.T @ scaled,)

    return rows.total(of_block)[0]


def identifiable(gram: Matrix, features: list[Feature]) -> tuple[Mask, str | None]:
    """The features that the earlier ones do not add up to, and a warning if that is news.

    It is no news for one level of each category, for a repeated gap indicator, or for a constant.
    """
    firsts: dict[str, int] = {}
    for position, feature in enumerate(features):
        if feature.kind == "level":
            firsts.setdefault(feature.group, position)
    baselines = set(firsts.values())
    factors = factors_of(features)
    is_last = [not baselines.isdisjoint(rows) for rows in factors]
    is_spare = [
        last or any(features[row].kind == "gap" or features[row].level == MISSING for row in rows)
        for last, rows in zip(is_last, factors, strict=True)
    ]
    factor = np.zeros_like(gram)  # Cholesky's, of the features kept so far
    kept: list[int] = []
    culprits: dict[str, None] = {}
    for position in sorted(range(len(features)), key=lambda p: (is_last[p], is_spare[p])):
        known = factor[: len(kept), : len(kept)]
        explained = solve_triangular(known, gram[kept, position], lower=True, check_finite=False)
        left = gram[position, position] - explained @ explained
        if left > _COLLINEAR * gram[position, position]:
            factor[len(kept), : len(kept) + 1] = *explained, np.sqrt(left)
            kept.append(position)
        elif gram[position, position] > 0 and not is_spare[position]:
            mix = solve_triangular(known.T, explained) * np.sqrt(gram.diagonal()[kept])
            partners = np.array(kept)[np.abs(mix) > 1e-4 * np.abs(mix).max()]
            culprits |= {name: None for p in (*partners, position) for name in features[p].columns}
    warning = (
        f"Columns {quote_some(culprits, len(culprits))} are collinear, so their coefficients are "
        "not unique. Ignore one of them, or use l2 above 0."
    )
    is_kept = np.isin(np.arange(len(features)), kept)
    return is_kept, _empty_cell(gram, features) or (warning if culprits else None)


def _empty_cell(gram: Matrix, features: list[Feature]) -> str | None:
    """A warning if a product of levels is zero in every row, so that nothing tells its effect."""
    for feature, size in zip(features, gram.diagonal(), strict=True):
        if size == 0 and feature.factors and all(factor.level for factor in feature.factors):
            return (
                f"No row has {quote(feature.term)}, so the coefficients of {quote(feature.group)} "
                "are not unique. Merge some levels, or use l2 above 0."
            )
    return None


def covariance_or_separation(
    objective: Objective, theta: Matrix, gram: Matrix, features: list[Feature], classes: list[Label]
) -> Matrix | str:
    """The inverse Hessian; or, if it is flat in some direction, a warning that names it."""
    basis = contrasts(len(classes))
    curvatures, directions = eigh(objective.hessian(theta), np.kron(np.eye(basis.shape[1]), gram))
    if curvatures[0] > _SEPARATED:
        covariance: Matrix = (directions / curvatures) @ directions.T
        return covariance
    # θ has run off along the flat directions, so its part in them shows what separates what.
    flat = directions[:, curvatures <= _SEPARATED]
    runaway = flat @ (flat.T @ (gram @ theta @ basis).T.ravel())
    return separation_warning(
        runaway.reshape(basis.shape[1], -1).T @ basis.T, gram, features, classes
    )


def separation_warning(
    runaway: Matrix, gram: Matrix | None, features: list[Feature], classes: list[Label]
) -> str:
    """Names the columns and classes in which θ grows most along `runaway`."""
    sizes = np.abs(runaway) * (1 if gram is None else np.sqrt(gram.diagonal())[:, None])
    sizes[[not feature.column for feature in features]] = 0
    by_feature, by_class = sizes.max(axis=1), sizes.max(axis=0)
    columns = {
        features[position].column: None
        for position in np.argsort(-by_feature)
        if by_feature[position] >= 0.2 * by_feature.max()
    }
    labels = [classes[k] for k in np.argsort(-by_class) if by_class[k] >= 0.6 * by_class.max()]
    return (
        f"Class {quote_some(labels, len(labels))} can be perfectly separated by column "
        f"{quote_some(columns, len(columns))}, so with l2=0 the coefficients grow without bound. "
        "Use l2 above 0, or merge or ignore what separates them."
    )
