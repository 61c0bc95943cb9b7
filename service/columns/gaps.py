"""The option `gaps`: values such as -9999 that stand for a missing one."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from model_core.arrays import Mask, Vector
from service.columns import cells
from service.formats import RawTable
from service.formats.raw import Cells

_PAIR = re.compile(r"(.*?):([^:]*(?:\d:\d\d(?::\d\d)?[^:]*(?::\d\d)?)?)")  # a time has colons too


def as_map(given: Any) -> Any:
    """From `column:value`, once or repeated; or from a map to one value or to several."""
    if isinstance(given, str | list):
        pairs, given = [given] if isinstance(given, str) else given, {}
        for pair in pairs:
            if not (found := isinstance(pair, str) and _PAIR.fullmatch(pair)):
                raise ValueError("write each like age:-9999")
            given.setdefault(found[1], []).append(found[2])
    if not isinstance(given, dict):
        return given
    listed = {name: v if isinstance(v, list) else [v] for name, v in given.items()}
    return {name: list(map(cells.read_text, values)) for name, values in listed.items()}


def blanked(table: RawTable, gaps: Mapping[str, list[str]]) -> RawTable:
    """Without the cells that are spelt as a gap is, whatever their column's type."""
    columns = table.columns
    changed = {
        name: _blanked(columns[name], gaps[name]) for name in gaps if name in columns and gaps[name]
    }
    return replace(table, columns=columns | changed) if changed else table


def as_numbers(gaps: list[str]) -> list[float]:
    """Each also as float32 stores it."""
    numbers = np.array([cells.read_number(gap) for gap in gaps])
    with np.errstate(over="ignore"):
        both = np.unique([numbers, numbers.astype(np.float32)])
    return [number for number in both.tolist() if np.isfinite(number)]


def among_numbers(values: Vector, gaps: list[str]) -> Mask:
    """Those that are spelt in another way, as -9999,0 is."""
    return np.isin(values, as_numbers(gaps))


def among_dates(days: Vector, gaps: list[str]) -> Mask:
    """A gap with no time stands for its whole day."""
    moments = [cells.read_date(gap) for gap in gaps]
    return (np.isin(days, moments) | np.isin(np.floor(days), moments)) & np.isfinite(days)


def _blanked(column: Cells, gaps: list[str]) -> Cells:
    words = set(map(cells.without_zero_fraction, gaps))
    if isinstance(column, list):
        return [None if cells.read_level(cell) in words else cell for cell in column]
    if column.dtype == pl.String:
        found = column.str.strip_chars().str.replace(r"^(-?[0-9]+)\.0+$", "$1").is_in(words)
    elif column.dtype.is_numeric():
        found = pl.Series(among_numbers(column.to_numpy(), gaps))
    else:
        return column
    return column.set(found.fill_null(False), None)
