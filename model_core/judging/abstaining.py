"""How confident an answer must be for the answers given to reach a precision."""

import numpy as np
from scipy.special import betaincinv

from model_core.arrays import Vector
from model_core.errors import InvalidData
from model_core.reports import CurvePoint

_N_POINTS = 100


def precision_coverage(confidence: Vector, correct: Vector, counts: Vector) -> list[CurvePoint]:
    """From the most confident rows to all of them.

    There is a point at each hundredth of coverage that some precision would choose, and
    elsewhere at each tenth.
    """
    order = np.argsort(-confidence)
    order = order[counts[order] > 0]
    descending = confidence[order]
    answered, right = np.cumsum(counts[order]), np.cumsum((counts * correct)[order])
    steps = np.searchsorted(answered, answered[-1] * (np.arange(1, _N_POINTS + 1) / _N_POINTS))
    # A threshold admits every row that ties with it.
    ends = np.unique(np.searchsorted(-descending, -descending[steps], side="right") - 1)
    answered, right = answered[ends], right[ends]
    low = np.nan_to_num(betaincinv(right, answered - right + 1, 0.05))  # Clopper and Pearson's
    columns = (descending[ends], answered / answered[-1], right / answered, low)
    is_choice = low == np.maximum.accumulate(low[::-1])[::-1]
    shown = is_choice | (np.arange(len(low)) % 10 == 9) | (len(low) <= 10)
    return [CurvePoint(*point) for point in np.column_stack(columns)[shown].tolist()]


def threshold_for(curve: list[CurvePoint], min_precision: float) -> float:
    """The lowest threshold whose 95% lower bound on held-out precision reaches `min_precision`."""
    if not curve:
        raise InvalidData(
            "This version has no held-out rows to set a threshold from. "
            "Train it with validate=true, or give min_confidence.",
            "precision_unreachable",
        )
    for point in reversed(curve):
        if point.precision_low >= min_precision:
            return 0.0 if point is curve[-1] else point.threshold
    best = np.floor(1000 * max(point.precision_low for point in curve)) / 1000
    raise InvalidData(
        f"No threshold reaches a precision of {min_precision:g} on this version's held-out rows "
        f"with 95% confidence. The most that they support is {best:g}; ask for that, "
        "or train on more rows.",
        "precision_unreachable",
    )
