"""Dates: a trend, which is a number, and the month and weekday, which are categories."""

import numpy as np

from model_core.arrays import Vector
from model_core.table import Categories

_MONTHS = [f"{month:02}" for month in range(1, 13)]
_WEEKDAYS = ["Thu", "Fri", "Sat", "Sun", "Mon", "Tue", "Wed"]  # 1970 began on a Thursday


def months(days: Vector) -> Categories:
    return _cycle(days, "M", _MONTHS)


def weekdays(days: Vector) -> Categories:
    return _cycle(days, "D", _WEEKDAYS)


def _cycle(days: Vector, unit: str, levels: list[str]) -> Categories:
    gaps = np.isnan(days)
    whole_days = np.floor(np.where(gaps, 0, days)).astype(np.int64).view("datetime64[D]")
    codes = whole_days.astype(f"datetime64[{unit}]").view(np.int64) % len(levels)
    codes[gaps] = -1
    return Categories(codes, levels)


CYCLES = {"month": months, "weekday": weekdays}
