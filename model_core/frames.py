"""A pandas, polars or Arrow frame as a table. Its dtypes give the types; no text is parsed."""

import math
from collections.abc import Mapping
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from numbers import Real
from typing import Any, TypeAlias, get_args

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray

from model_core.arrays import Matrix, Vector
from model_core.errors import InvalidData, did_you_mean, quote, quote_some
from model_core.features import grams
from model_core.table import Categories, Column, ColumnType, Schema, Table

Frame: TypeAlias = nw.DataFrame[Any]
Series: TypeAlias = nw.Series[Any]

_SAMPLE = 1000  # cells, from all over a column
_PROSE_WORDS, _PROSE_DISTINCT = 2, 50
_DAY = np.timedelta64(1, "D")


def frame_of(X: Any) -> Frame | None:
    """None for what is no frame, or only a matrix of numbers whose columns were never named."""
    if not nw.dependencies.is_into_dataframe(X):
        return None
    try:
        frame: Frame = nw.from_native(X, eager_only=True)
    except nw.exceptions.DuplicateError:
        message = "Two columns of X have the same name. Rename one."
        raise InvalidData(message, "duplicate_column") from None
    unnamed = {name: str(name) for name in frame.columns if not isinstance(name, str)}
    if len(unnamed) == len(frame.columns) and all(t.is_numeric() for t in frame.schema.values()):
        return None
    return frame.rename(unnamed) if unnamed else frame


def schema_of(frame: Frame, types: Mapping[str, ColumnType]) -> Schema:
    _require(list(types), frame, "`types` names")
    columns = []
    for name in frame.columns:
        series = frame.get_column(name)
        kind = types.get(name) or _type_of(series)
        if kind not in get_args(ColumnType):
            known = quote_some(get_args(ColumnType), len(get_args(ColumnType)))
            raise InvalidData(f"There is no type {quote(kind)}. Use {known}.", "invalid_option")
        width = np.size(next(iter(_sample(series)), 0)) if kind == "vector" else 1
        columns.append(Column(name, kind, width))
    return Schema(tuple(columns))


def table_of(frame: Frame, schema: Schema) -> Table:
    """The schema's columns are found by name, and any others are left alone."""
    _require([column.name for column in schema.columns], frame, "the model takes")
    if not len(frame):
        raise InvalidData("X has no rows.", "no_rows")
    table = Table(schema, _numbers(frame, schema))
    for column in schema.columns:
        name = column.name
        match column.type:
            case "category":
                table.categories[name] = _categories(frame.get_column(name))
            case "date":
                table.dates[name], ahead = _dates(frame.get_column(name))
                if ahead.any():
                    table.offsets[name] = ahead
            case "text":
                table.texts[name] = list(map(_spelt, frame.get_column(name).to_list()))
    return table


def _require(names: list[str], frame: Frame, who: str) -> None:
    present = set(frame.columns)
    if missing := [name for name in names if name not in present]:
        raise InvalidData(
            f"X lacks column {quote_some(missing, len(missing))}, which {who}."
            f"{did_you_mean(missing[0], present - set(names))}",
            "missing_column",
        )


def _type_of(series: Series) -> ColumnType:
    dtype = series.dtype
    if dtype.is_numeric() or dtype in (nw.Boolean, nw.Duration):
        return "number"
    if dtype in (nw.Categorical, nw.Enum):
        return "category"
    some = _sample(series)
    kinds: dict[ColumnType, Any] = {
        "category": (),  # for a column of gaps
        "number": Real | Decimal | np.bool_,
        "date": date | time,
        "vector": list | tuple | np.ndarray,
    }
    for kind, classes in kinds.items():
        if all(isinstance(cell, classes) for cell in some):
            return kind
    texts = list(map(_spelt, some))
    is_varied = len(set(texts)) > min(len(texts) / 2, _PROSE_DISTINCT)
    is_long = sum(map(grams.count_words, texts)) >= _PROSE_WORDS * len(texts)
    return "text" if is_varied and is_long else "category"


def _sample(series: Series) -> list[Any]:
    filled = series.drop_nulls()
    return filled.gather_every(len(filled) // _SAMPLE + 1).to_list()


def _numbers(frame: Frame, schema: Schema) -> Matrix:
    names = list(schema.spans)
    if len(names) == len(frame.columns) == schema.n_numbers and names == frame.columns:
        numbers = frame.to_numpy()  # a wide frame of floats is often one array already
        if numbers.dtype.kind == "f" and not np.isinf(numbers).any():
            return numbers
    numbers = np.empty((len(frame), schema.n_numbers), order="F")
    for name, span in schema.spans.items():
        width = span.stop - span.start
        try:
            numbers[:, span] = values = _floats(frame.get_column(name), width)
        except (TypeError, ValueError):
            values = np.array(np.inf)
        if np.isinf(values).any():
            what = "a finite number" if width == 1 else f"an array of {width:,} finite numbers"
            raise InvalidData(
                f"Column {quote(name)} has a cell that is not {what}. Correct it, or make it NaN.",
                "not_a_number",
            )
    return numbers


def _floats(series: Series, width: int) -> Matrix:
    values = series.to_numpy()
    if values.dtype.kind == "m":
        values = values / _DAY
    elif values.dtype.kind not in "biuf":
        gap = np.nan if width == 1 else np.full(width, np.nan)
        values = np.array([gap if is_gap(cell) else cell for cell in values.tolist()], float)
    return values.reshape(len(series), width)


def _categories(series: Series) -> Categories:
    cells, levels = series.to_list(), dict[str, int]()
    try:
        codes = dict.fromkeys(cells, -1)
    except TypeError:
        message = f"Column {quote(series.name)} holds lists or maps. Make it text, or drop it."
        raise InvalidData(message, "not_a_value") from None
    for cell in codes:
        if level := _spelt(cell):
            codes[cell] = levels.setdefault(level, len(levels))
    return Categories(np.fromiter(map(codes.__getitem__, cells), np.int32, len(cells)), [*levels])


def _dates(series: Series) -> tuple[Vector, Vector]:
    """Days since 1970 in UTC, and the days by which each row's own zone is ahead of that."""
    if not isinstance(series.dtype, nw.Datetime) and series.to_numpy().dtype.kind != "M":
        try:
            local, ahead = zip(*map(_local_time, series.to_list()), strict=True)
        except TypeError:
            message = f"Column {quote(series.name)} must hold dates. Use to_datetime on it."
            raise InvalidData(message, "not_a_date") from None
        return _days(np.array(local, "datetime64[us]")) - ahead, np.array(ahead)
    if not getattr(series.dtype, "time_zone", None):
        return _days(series.to_numpy()), np.zeros(0)
    in_utc, as_written = (
        _days(times.dt.replace_time_zone(None).to_numpy())
        for times in (series.dt.convert_time_zone("UTC"), series)
    )
    return in_utc, np.nan_to_num(as_written - in_utc)


def _local_time(cell: Any) -> tuple[date | None, float]:
    if is_gap(cell):
        return None, 0
    if isinstance(cell, time):
        cell = datetime.combine(date(1970, 1, 1), cell)
    if isinstance(cell, datetime):
        return cell.replace(tzinfo=None), (cell.utcoffset() or timedelta()) / timedelta(days=1)
    return datetime.combine(cell, time()), 0


def _days(times: NDArray[np.datetime64]) -> Vector:
    return np.asarray((times - np.datetime64(0, "D")) / _DAY)


def _spelt(cell: Any) -> str:
    """One gap turns pandas' integers into floats, so 2.0 is the level 2."""
    if isinstance(cell, str):
        return cell
    if is_gap(cell):
        return ""
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)


def is_gap(cell: Any) -> bool:
    if isinstance(cell, float | np.floating):
        return math.isnan(cell)
    return cell is None or type(cell).__name__ in ("NAType", "NaTType")  # those of pandas
