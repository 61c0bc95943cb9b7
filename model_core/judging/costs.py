"""Answering, and judging answers, where missing one class costs more than missing another."""

from collections.abc import Mapping

import numpy as np

from model_core.arrays import Indices, Matrix, Vector
from model_core.reports import Metrics
from model_core.table import Label, position_of


def costs_of(named: Mapping[str, float], classes: list[Label]) -> Vector:
    """The cost of missing each class: 1 unless it is named."""
    costs = np.ones(len(classes))
    for label, cost in named.items():
        costs[position_of(label, classes, "cost")] = cost
    return costs


def cheapest(probabilities: Matrix, costs: Vector, class_weights: Vector) -> tuple[Indices, Vector]:
    """The answers of least expected cost, and their probabilities.

    An answer spares the expected cost of missing its own class, and bears that of all the others.
    The fit's class weights are divided out, or a rare class would be favoured twice.
    """
    answers = (probabilities * (costs / class_weights)).argmax(axis=1)
    return answers, probabilities[np.arange(len(answers)), answers]


def mean_cost(metrics: Metrics, costs: Vector) -> float:
    """For each row. A label that the model lacks is always missed, and costs 1."""
    missed = np.array([(c.share or 0) * (1 - (c.recall or 0)) for c in metrics.per_class])
    return float(missed[: len(costs)] @ costs + missed[len(costs) :].sum())
