"""Typed columns from Parquet and Arrow, reduced to dates and the few types that JSON has."""

import os

import polars as pl

from service.formats.limits import require_within
from service.formats.raw import Cells, RawTable, no_rows

# polars knows no zone such as +05:30. We take every time in UTC, as it is stored.
os.environ["POLARS_IGNORE_TIMEZONE_PARSE_ERROR"] = "1"


def to_table(frame: pl.DataFrame, format: str, max_bytes: int) -> RawTable:
    if frame.is_empty():
        raise no_rows()
    columns = {column.name: _simplify(column) for column in frame.get_columns()}
    # A dictionary stores a long string once, however many rows repeat it.
    texts = (c for c in columns.values() if isinstance(c, pl.Series) and c.dtype == pl.String)
    require_within(sum(int(c.str.len_bytes().cast(pl.Int64).sum()) for c in texts), max_bytes)
    return RawTable(columns, {"format": format})


def _simplify(column: pl.Series) -> Cells:
    dtype = column.dtype
    if isinstance(dtype, pl.BaseExtension):  # such as a tensor, or a pandas period
        return _simplify(column.ext.storage())
    if isinstance(dtype, pl.Array | pl.List) and dtype.inner.is_numeric():
        return column.cast(pl.List(pl.Float32 if dtype.inner == pl.Float32 else pl.Float64))
    if dtype.is_nested() or dtype == pl.Binary:
        return [{} if present else None for present in column.is_not_null()]  # never an input
    if isinstance(dtype, pl.Datetime):
        return column.to_physical().cast(pl.Datetime(dtype.time_unit))
    if isinstance(dtype, pl.Duration):
        return column.dt.total_microseconds() / 86_400e6  # in days, as spreadsheets count
    if dtype.is_decimal():
        return column.cast(pl.Float64)
    return (
        column if dtype.is_numeric() or dtype in (pl.Boolean, pl.Date) else column.cast(pl.String)
    )
