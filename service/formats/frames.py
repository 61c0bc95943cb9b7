"""Typed columns from Parquet and Arrow, reduced to dates and the few types that JSON has."""

import os
from collections.abc import Callable
from io import BytesIO

import polars as pl
from polars.exceptions import PanicException, PolarsError

from model_core.errors import InvalidData, quote
from service.formats.limits import require_within
from service.formats.raw import EXACT_INTEGERS, Cells, RawTable, no_rows

# Without these, polars reads nothing of a file with a zone such as +05:30, or with intervals.
os.environ["POLARS_IGNORE_TIMEZONE_PARSE_ERROR"] = "1"
os.environ["POLARS_IMPORT_INTERVAL_AS_STRUCT"] = "1"
pl.Config.reload_env_vars()


def read(read_frame: Callable[..., pl.DataFrame], body: bytes) -> pl.DataFrame:
    """polars fails on some columns as it does on damage, and does not name them."""
    try:
        return read_frame(BytesIO(body))
    except (PolarsError, PanicException):
        types = read_frame(BytesIO(body), n_rows=0).schema
        for name in [name for name, kind in types.items() if kind in (pl.Decimal, pl.Struct)][:50]:
            try:
                read_frame(BytesIO(body), columns=[name])
            except (PolarsError, PanicException):
                raise InvalidData(
                    f"Column {quote(name)} cannot be read; it may hold intervals, or decimals of "
                    "256 bits. Leave it out, or cast it to a double or a string.",
                    "unsupported_column",
                ) from None
        raise


def to_table(frame: pl.DataFrame, format: str, max_bytes: int) -> RawTable:
    if frame.is_empty():
        raise no_rows()
    columns = {column.name: _simplify(column) for column in frame.get_columns()}
    # A dictionary stores a long string once, however many rows repeat it.
    texts = (c for c in columns.values() if isinstance(c, pl.Series) and c.dtype == pl.String)
    require_within(sum(int(c.str.len_bytes().cast(pl.Int64).sum()) for c in texts), max_bytes)
    return RawTable(columns, {"format": format}, frame=frame)


def _simplify(column: pl.Series) -> Cells:
    dtype = column.dtype
    if isinstance(dtype, pl.BaseExtension):  # such as a tensor, or a pandas period
        return _simplify(column.ext.storage())
    if isinstance(dtype, pl.Array | pl.List) and dtype.inner.is_numeric():
        return column.cast(pl.List(pl.Float32 if dtype.inner == pl.Float32 else pl.Float64))
    if dtype.is_nested() or dtype == pl.Binary:
        return [{} if present else None for present in column.is_not_null()]  # never an input
    if isinstance(dtype, pl.Datetime):
        return column
    if isinstance(dtype, pl.Duration):
        return column.dt.total_microseconds() / 86_400e6  # in days, as spreadsheets count
    if dtype.is_decimal():
        return _exactly(column)
    return (
        column if dtype.is_numeric() or dtype in (pl.Boolean, pl.Date) else column.cast(pl.String)
    )


def _exactly(decimals: pl.Series) -> pl.Series:
    """Whole numbers may be ids or labels, which floats would merge."""
    floats = decimals.cast(pl.Float64)
    if not (floats.abs() >= EXACT_INTEGERS).any():
        return floats
    digits = decimals.cast(pl.String).str.replace(r"\.0*$", "")
    integers = digits.cast(pl.Int64, strict=False)
    return integers if integers.null_count() == digits.null_count() else digits
