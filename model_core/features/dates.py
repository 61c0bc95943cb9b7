"""Dates: a trend, which is a number, and the month, weekday and hour, which are categories."""

import numpy as np

from model_core.arrays import Vector
from model_core.table import Categories

_MONTHS = [f"{month:02}" for month in range(1, 13)]
_HOURS = [f"{hour:02}" for hour in range(24)]
_WEEKDAYS = ["Thu", "Fri", "Sat", "Sun", "Mon", "Tue", "Wed"]  # 1970 began on a Thursday


def months(days: Vector) -> Categories:
    return _cycle(days, "M", _MONTHS)


def weekdays(days: Vector) -> Categories:
    return _cycle(days, "D", _WEEKDAYS)


def hours(days: Vector) -> Categories:
    gaps = np.isnan(days)
    milliseconds = np.rint(np.where(gaps, 0, days) * 86_400_000).astype(np.int64)
    return Categories(np.where(gaps, -1, milliseconds // 3_600_000 % 24), _HOURS)


def are_clock_times(days: Vector) -> bool:
    """A time with no day is held as one on the first day of 1970, give or take its zone."""
    return not (np.abs(days) >= 2).any() and not np.isnan(days).all()


def cycles_in(days: Vector) -> list[str]:
    """The keys of `CYCLES` that these local times have."""
    n_hours = np.count_nonzero(np.bincount(hours(days).codes + 1)[1:])
    return ["month", "weekday"] * (not are_clock_times(days)) + ["hour"] * bool(n_hours > 1)


def as_text(days: Vector) -> list[str | None]:
    """ISO 8601, to the minute: without the day for clock times, and the time for whole days."""
    moments = np.rint(days * 1440).astype("timedelta64[m]") + np.datetime64(0, "m")
    part = slice(11, None) if are_clock_times(days) else slice(None if (days % 1 > 0).any() else 10)
    return [None if np.isnat(moment) else str(moment)[part] for moment in moments]


def _cycle(days: Vector, unit: str, levels: list[str]) -> Categories:
    gaps = np.isnan(days)
    whole_days = np.floor(np.where(gaps, 0, days)).astype(np.int64).view("datetime64[D]")
    codes = whole_days.astype(f"datetime64[{unit}]").view(np.int64) % len(levels)
    codes[gaps] = -1
    return Categories(codes, levels)


CYCLES = {"month": months, "weekday": weekdays, "hour": hours}
