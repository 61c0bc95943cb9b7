"""How confident an answer must be for the answers given to reach a precision."""

import numpy as np
from scipy.special import betaincinv

from model_core.arrays import Indices, Matrix, Vector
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
    low = _lower_bound(right, answered)
    columns = (descending[ends], answered / answered[-1], right / answered, low)
    is_choice = low == np.maximum.accumulate(low[::-1])[::-1]
    shown = is_choice | (np.arange(len(low)) % 10 == 9) | (len(low) <= 10)
    return [CurvePoint(*point) for point in np.column_stack(columns)[shown].tolist()]


def class_bounds(
    curve: list[CurvePoint],
    answers: Indices,
    confidence: Vector,
    correct: Vector,
    counts: Vector,
    n_classes: int,
) -> Matrix:
    """Lower and upper bounds on each class's precision at each point: (2, n_points, n_classes)."""
    first_points = np.searchsorted([-point.threshold for point in curve], -confidence)
    cells, shape = first_points * n_classes + answers, (len(curve) + 1, n_classes)
    right, wrong = (
        np.bincount(cells, counts * which, np.prod(shape)).reshape(shape)[:-1].cumsum(axis=0)
        for which in (correct, 1 - correct)
    )
    bounds = _lower_bound(right, right + wrong), 1 - _lower_bound(wrong, right + wrong)
    return np.array(bounds, np.float32)


def class_thresholds(
    curve: list[CurvePoint], bounds: Matrix, min_precision: float
) -> tuple[float, dict[int, float]]:
    """The threshold for all answers, and a higher one for each class that is shown to miss at it.

    Such a class must reach the precision by itself. Its threshold is infinite if it never does.
    """
    threshold = threshold_for(curve, min_precision)
    if not bounds.size:
        return threshold, {}
    last = sum(point.threshold >= threshold for point in curve) - 1
    raised = {}
    for k in np.flatnonzero(bounds[1, last] < min_precision).tolist():
        reaching = np.flatnonzero(bounds[0, :last, k] >= min_precision)
        raised[k] = curve[reaching[-1]].threshold if len(reaching) else np.inf
    return threshold, raised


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


def _lower_bound(some: Matrix, total: Matrix) -> Matrix:
    """Clopper and Pearson's one-sided 95% bound on a share."""
    # Many classes share a few small counts, and each bound is found by iteration.
    pairs, positions = np.unique(some + 1j * total, return_inverse=True)
    bounds: Matrix = np.nan_to_num(betaincinv(pairs.real, pairs.imag - pairs.real + 1, 0.05))
    return bounds[positions].reshape(some.shape)
