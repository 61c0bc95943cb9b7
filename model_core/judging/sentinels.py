"""Spotting a value such as -9999 that stands for a gap. A curve sets it apart; a line cannot."""

from collections.abc import Iterator

import numpy as np

from model_core.arrays import Vector
from model_core.features import Encoders
from model_core.features.dates import as_text
from model_core.features.sources import Source, sources_of
from model_core.notices import Notice
from model_core.table import Table

_FAR = 3  # times the range of all the other values
_FEWEST_OTHER_VALUES = 5
_MOST_NOTICES = 5


def sentinel_notices(table: Table, encoders: Encoders) -> list[Notice]:
    """For the numbers and dates that have no curve."""
    if not table.schema.named:
        return []
    curved = {f.group for e in encoders.dense for f in e.features if f.kind == "curve"}
    return [
        _notice(source, value)
        for source, is_number in sources_of(table.schema).items()
        if is_number and source.name not in curved
        for value in _far_and_repeated(source.numbers(table))
    ][:_MOST_NOTICES]


def _far_and_repeated(values: Vector) -> Iterator[float]:
    values = np.ascontiguousarray(values, float)
    for end in (np.fmin.reduce(values), np.fmax.reduce(values)):
        if np.count_nonzero(values == end) > 1:
            distances = np.abs(values[np.abs(values - end) > 0] - end)
            is_far = len(distances) and distances.min() > _FAR * np.ptp(distances)
            if is_far and len(np.unique(distances)) >= _FEWEST_OTHER_VALUES:
                yield float(end)


def _notice(source: Source, value: float) -> Notice:
    shown = as_text(np.array([value]))[0] if source.part else f"{value:.12g}"
    return Notice.of_column(
        "far_repeated_value",
        source.column,
        f"{shown} repeats, far from every other value, and was fitted as a measurement. "
        f"If it stands for a gap, train with gaps={source.column}:{shown}.",
    )
