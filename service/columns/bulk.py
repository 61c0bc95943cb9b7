"""Reading a whole column. polars takes the plainly written cells and finds the distinct ones
among the rest, so that the readers in `cells` see each of those once."""

import re
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from types import NoneType
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from model_core.arrays import Indices, Mask, Vector
from service.columns import cells as scalar
from service.formats.raw import MANY_ROWS, Cells, as_list, spelt, take

SAMPLE_SIZE = 400
_FEW_TEXTS = 2000  # up to here, a dict is quicker than the fixed cost of polars
_FEW_TO_SEARCH = 10_000  # in more, it is worth a call to try the first few alone
_ISO_DAY = r"^[1-9][0-9]{3}-[0-9]{2}-[0-9]{2}"
_ZONE = r"[-+][01][0-9]:[0-5][0-9]$"
_ISO_FORMATS = {
    _ISO_DAY + "$": "%Y-%m-%d",
    _ISO_DAY + r" [0-9]{2}:[0-9]{2}:[0-5][0-9](\.[0-9]{1,6})?$": "%Y-%m-%d %H:%M:%S%.f",
    _ISO_DAY + r"T[0-9]{2}:[0-9]{2}:[0-5][0-9](\.[0-9]{1,6})?$": "%Y-%m-%dT%H:%M:%S%.f",
    _ISO_DAY + r"T[0-9]{2}:[0-9]{2}:[0-5][0-9](\.[0-9]{1,6})?Z$": "%Y-%m-%dT%H:%M:%S%.fZ",
    _ISO_DAY + r"T[0-9]{2}:[0-9]{2}:[0-5][0-9](\.[0-9]{1,6})?" + _ZONE: "%Y-%m-%dT%H:%M:%S%.f%:z",
    _ISO_DAY + r" [0-9]{2}:[0-9]{2}:[0-5][0-9](\.[0-9]{1,6})?" + _ZONE: "%Y-%m-%d %H:%M:%S%.f%:z",
}


class Distinct(NamedTuple):
    """A column as `cells[code] for code in codes`. A short list may keep its repeats."""

    cells: list[Any]
    codes: Indices


def distinct(column: Cells) -> Distinct:
    if isinstance(column, pl.Series) and len(column) <= _FEW_TEXTS and column.dtype == pl.String:
        return distinct_texts(column.to_list())
    if isinstance(column, list) or column.dtype.is_nested():
        return Distinct(as_list(column), np.arange(len(column)))
    column = spelt(column)
    unique = column.drop_nulls().unique(maintain_order=True)
    if column.dtype == pl.String:
        codes = column.cast(pl.Enum(unique)).to_physical().cast(pl.Int32)
    else:
        unique = unique.sort()
        codes = column.rank("dense").cast(pl.Int32) - 1
    cells = unique.to_list() + [None] * column.has_nulls()
    return Distinct(cells, codes.fill_null(len(unique)).to_numpy())


def distinct_texts(texts: list[str | None]) -> Distinct:
    found = sorted(dict.fromkeys(texts), key=lambda text: text is None)
    codes = dict(zip(found, range(len(found)), strict=True))
    return Distinct(found, np.fromiter(map(codes.__getitem__, texts), np.int32, len(texts)))


def sample(column: Cells) -> list[Any]:
    """Cells that hold something, drawn from the whole column, and the same ones every time."""
    if (
        len(column) > 20 * SAMPLE_SIZE
        and len(some := sample(take(column, _draw(len(column))))) > SAMPLE_SIZE / 2
    ):
        return some
    if isinstance(column, list):
        column = [cell for cell in column if cell is not None and cell != ""]
    else:
        column = column.filter(column != "") if column.dtype == pl.String else column.drop_nulls()
    return as_list(column if len(column) <= SAMPLE_SIZE else take(column, _draw(len(column))))


def matches(column: Cells, pattern: str) -> bool:
    """Whether any text cell has the pattern."""
    if isinstance(column, list):
        return any(isinstance(cell, str) and re.search(pattern, cell) for cell in column)
    if column.dtype != pl.String:
        return False
    parts = (column.head(100), column) if len(column) > _FEW_TO_SEARCH else (column,)
    return any(part.str.contains(pattern).any() for part in parts)


def numbers(column: Cells, decimal: str | None, unit: str = "") -> Vector:
    if isinstance(column, list):
        if len(column) > 2 and not unit and set(map(type, column)) <= {float, int, NoneType}:
            with suppress(OverflowError):
                if not np.count_nonzero(np.isinf(plain := np.array(column, float))):
                    return plain
        return np.array([scalar.read_number(cell, decimal, unit) for cell in column])
    values = np.full(len(column), scalar.GAP)
    if column.dtype.is_numeric() and unit not in scalar.SCALES:
        values = _floats(column)
    elif column.dtype == pl.String and not unit:
        mark = decimal or "."
        if mark == ".":
            values = _floats(column)
        rest = _unread(column, values)
        if len(rows := np.flatnonzero(rest)) >= MANY_ROWS:
            values[rows] = _formatted_numbers(column.gather(rows), mark)
    return _finish(column, values, lambda cell: scalar.read_number(cell, decimal, unit))


def dates(column: Cells, order: str | None, unit: str = "") -> Vector:
    if unit == scalar.CLOCK:
        found, codes = distinct(column)
        return np.array(list(map(scalar.read_clock, found))).take(codes)
    if isinstance(column, list):
        return np.array([scalar.read_date(cell, order) for cell in column])
    if column.dtype.is_temporal():
        return _days(column)
    days = np.full(len(column), scalar.GAP)
    for pattern, format in _ISO_FORMATS.items() if column.dtype == pl.String else ():
        if len(rows := column.str.contains(pattern).arg_true().to_numpy()):
            moments = column.gather(rows).str.to_datetime(format, time_unit="us", strict=False)
            days[rows] = _days(moments)
        if not _unread(column, days).any():
            return days
    return _finish(column, days, lambda cell: scalar.read_date(cell, order))


def offsets(column: Cells) -> Vector | None:
    """The days by which each date's own zone is ahead of UTC; None if none is."""
    if isinstance(column, list):
        ahead = list(map(scalar.read_offset, column))
        return np.array(ahead) if any(ahead) else None
    if isinstance(column.dtype, pl.Datetime) and (zone := column.dtype.time_zone):
        if zone[0] in "+-":  # polars knows no such zone
            return np.full(len(column), scalar.read_offset(f"00:00{zone}"))
        return np.nan_to_num(_days(column.dt.replace_time_zone(None)) - _days(column))
    has_times = column.dtype == pl.String and (column.str.len_bytes() > len("2024-01-31")).any()
    if not (has_times and matches(column, scalar.OFFSET)):
        return None
    parts = column.str.extract_groups(scalar.OFFSET).struct.unnest().get_columns()
    sign, hours, minutes = (_floats(part) for part in (parts[0] + "1", *parts[1:]))
    return np.nan_to_num(sign * (60 * hours + np.nan_to_num(minutes)) / 1440)


def _days(moments: pl.Series) -> Vector:
    if isinstance(moments.dtype, pl.Datetime):  # in UTC, whatever its zone
        moments = moments.to_physical().cast(pl.Datetime(moments.dtype.time_unit))
    return _floats(moments.cast(pl.Datetime("us")).to_physical()) / scalar.MICROSECONDS_A_DAY


def _formatted_numbers(texts: pl.Series, mark: str) -> Vector:
    texts = texts.str.strip_chars(" ")
    fits = texts.str.contains(f"^[-+]?(?:{scalar.DIGITS[mark]})$").to_numpy()
    groups = list(scalar.GROUP_MARKS[mark])
    plain = texts.str.replace_many([*groups, mark], [""] * len(groups) + ["."])
    return np.where(fits, _floats(plain), scalar.GAP)


def _floats(column: pl.Series) -> Vector:
    return column.cast(pl.Float64, strict=False).to_numpy(writable=True)


def _unread(column: pl.Series, values: Vector) -> Mask:
    unread: Mask = ~np.isfinite(values)
    return unread & column.is_not_null().to_numpy() if column.has_nulls() else unread


def _finish(column: pl.Series, values: Vector, read: Callable[[Any], float]) -> Vector:
    if len(rows := np.flatnonzero(_unread(column, values))):
        rest = column.gather(rows)
        cells, codes = distinct(rest if len(rows) > 20 else as_list(rest))
        values[rows] = np.array([read(cell) for cell in cells])[codes]
    return values


@lru_cache(maxsize=8)
def _draw(n_rows: int) -> Indices:
    return np.sort(np.random.default_rng(0).choice(n_rows, SAMPLE_SIZE, replace=False))
