"""Choosing a preconditioner's kind, and the features that get it, by what it costs and saves."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from model_core.arrays import Indices, Vector
from model_core.loss.block import Block
from model_core.loss.objective import Objective, Point
from model_core.loss.rows import Shape

Kind: TypeAlias = Literal["coupled", "per_class", "diagonal"]

_MOST_GRAM_VALUES = 24_000_000
# Of `_strengths`. A strong feature is worth a Gram matrix, and a stiff one cannot do without.
_STRONG, _STIFF = 0.3, 5
_ALWAYS_STRONG = 32  # features; so few are not worth sorting
_CALL_COST = 3e6  # of a few dozen small NumPy calls, in the units of `Shape.pass_cost`


@dataclass(frozen=True)
class Plan:
    kind: Kind
    head: Indices  # the dense features that get it; the rest get the diagonal
    rows_per_gram: int
    cost: float  # of one build, in passes over the data
    n_values: int  # that the result keeps


def plan_for(objective: Objective, point: Point) -> Plan:
    """The closest treatment whose build costs no more than the passes it is likely to save."""
    shape, strengths = objective.rows.shape, _strengths(objective, point)
    order = np.argsort(-strengths, kind="stable")
    n_strong, n_stiff = (int(np.count_nonzero(strengths > least)) for least in (_STRONG, _STIFF))
    if n_strong > 0.75 * shape.n_dense:  # the few others would cost more apart
        n_strong = shape.n_dense
    options: list[tuple[Kind, int]] = [("coupled", n_stiff), ("per_class", 0)]
    for kind, fewest in options:
        n_head = n_strong
        while n_head >= max(fewest, 2):
            weakest, middle = strengths[order[[n_head - 1, n_head // 2]]]
            # To leave strong features out only helps if most of those taken are far stronger.
            is_apt = n_head == n_strong or middle > 1.5 * weakest
            if is_apt and (plan := _affordable(shape, kind, np.sort(order[:n_head]))):
                return plan
            n_head = int(np.count_nonzero(strengths > 2 * weakest))
    return diagonal_plan(shape)


def diagonal_plan(shape: Shape) -> Plan:
    return Plan("diagonal", np.arange(0), 0, 4, 2 * shape.n_features * shape.n_classes)


def _strengths(objective: Objective, point: Point) -> Vector:
    """Roughly, the curvature that each dense feature gets from the rows, over its penalty's."""
    shape = objective.rows.shape
    if shape.n_dense <= _ALWAYS_STRONG:
        return np.full(shape.n_dense, np.inf)

    def squares(block: Block) -> tuple[Vector, int]:
        some = block.design.dense[:: len(block) // 128 + 1]
        return np.einsum("ij,ij->j", some, some) + np.float64(1e-30), len(some)

    total, n_rows = objective.rows.total(squares)
    curvatures = total / n_rows * (point.value / shape.n_classes + 1e-30)
    with np.errstate(divide="ignore"):
        return curvatures / objective.penalty.ridge[: shape.n_dense]


def _affordable(shape: Shape, kind: Kind, head: Indices) -> Plan | None:
    n_classes, n_head = shape.n_classes, len(head)
    if kind == "coupled":
        size, n_grams = (n_classes - 1) * n_head, n_classes * (n_classes - 1) // 2
        n_values, factor_cost = size**2, size**2 * (size / 3 + 400)
        most_cost, most_values = 12, _MOST_GRAM_VALUES / 4
    else:
        n_grams, n_values = n_classes, n_classes * n_head**2
        factor_cost = n_values * (n_head / 3 + 100)
        most_cost, most_values = 30 if n_head == shape.n_dense else 15, _MOST_GRAM_VALUES
    one_pass, per_row = shape.pass_cost + 2 * _CALL_COST, n_head * (n_head / 2 + 40)
    # About one pass's worth of rows: fewer than six per feature mislead, and many add little.
    rows = int(min(max(one_pass / (n_grams * per_row + 1), 6 * n_head), 64 * n_head, shape.n_rows))
    cost = 1 + (n_grams * (rows * per_row + _CALL_COST) + factor_cost) / one_pass
    if cost > most_cost or n_values > most_values:
        return None
    cost += 3 * (n_head < shape.n_dense)
    return Plan(kind, head, rows, cost, n_values + 2 * shape.n_features * n_classes)
