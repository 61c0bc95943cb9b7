"""What a Python caller holds, as the body that is quickest to send and to read."""

import io
import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import timedelta
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.sparse import issparse

from model_core.errors import InvalidData
from service.client.source import Source, type_of
from service.formats.raw import no_rows, require_distinct
from service.server.replies import write_npy

# A data frame, an array or list of rows, a record or a list of them, a file's path or its bytes.
Data: TypeAlias = Any
Rows: TypeAlias = pl.DataFrame | NDArray[Any] | list[Mapping[str, Any]] | Path | bytes

FEW_ROWS = 30

# What may be given beside the rows, and the option that names it once it is a column.
ROLES = {"y": "target", "sample_weight": "weight"}


def rows_to_score(data: Data) -> Rows:
    """A short pandas frame goes as records, which both sides handle several times as fast.

    One with no strings does not, since a model may take its columns by position.
    """
    if _is_pandas(data) and 0 < len(data) <= FEW_ROWS:
        cells = data.to_numpy(object).tolist()
        if any(isinstance(cell, str) for cell in cells[0]):
            require_distinct(names := list(map(str, data.columns)))
            return [dict(zip(names, row, strict=True)) for row in cells]
    return rows_of(data)


def rows_of(data: Data) -> Rows:
    if isinstance(data, pl.DataFrame | bytes):
        return data
    if isinstance(data, str | PathLike):
        return Path(data).expanduser()
    if isinstance(data, Mapping):
        return [data]
    if isinstance(data, list | tuple) and data and isinstance(data[0], Mapping):
        return list(data)
    if _is_pandas(data):  # polars would need pyarrow for it
        require_distinct(names := list(map(str, data.columns)))
        return pl.DataFrame(map(_from_pandas, names, (column for _, column in data.items())))
    if hasattr(data, "__arrow_c_stream__") and not hasattr(data, "iloc"):
        return pl.DataFrame(data)
    return _matrix(data)


@contextmanager
def opened(rows: Rows, **beside: Any) -> Iterator[Source]:
    """`beside` holds the `y` and `sample_weight` of a matrix."""
    if isinstance(rows, Path):
        with rows.open("rb") as file:
            yield Source(file, type_of(rows))
    else:
        content, content_type = _written(rows, beside)
        yield Source(io.BytesIO(content), content_type)


@contextmanager
def labelled(data: Data, options: dict[str, Any], **given: Any) -> Iterator[Source]:
    """With any `y` and `sample_weight`. In a frame they are columns, named in `options`."""
    rows, beside = rows_of(data), {k: values for k, values in given.items() if values is not None}
    for role, values in beside.items():
        if not isinstance(rows, pl.DataFrame | np.ndarray):
            raise InvalidData(
                f"Only a frame or an array takes {role}. Name its column with {ROLES[role]}.",
                "invalid_option",
            )
        if len(values) != len(rows):
            message = f"There are {len(rows):,} rows, but {role} has {len(values):,} values."
            raise InvalidData(f"{message} Give one for each row.", "wrong_length")
    columns = {role: _column(role, values) for role, values in beside.items()}
    if isinstance(rows, pl.DataFrame):
        for role, column in columns.items():
            name = options.get(ROLES[role]) or column.name or role
            while name in rows.columns and not rows[name].equals(column):
                name += "_"
            options[ROLES[role]] = name
            rows = rows.with_columns(column.alias(name))
        columns = {}
    with opened(rows, **columns) as source:
        yield source


def categories_in(data: Data) -> list[str]:
    """The columns that a frame declares to be categories, which no format tells the server."""
    if isinstance(data, pl.DataFrame):
        return [name for name, dtype in data.schema.items() if dtype in (pl.Categorical, pl.Enum)]
    dtypes = data.dtypes.items() if _is_pandas(data) else ()
    return [str(name) for name, dtype in dtypes if dtype.name == "category"]


def size_of(rows: pl.DataFrame | NDArray[Any] | list[Mapping[str, Any]]) -> float:
    """About how many bytes they take to send."""
    if isinstance(rows, list):
        some = rows[:: len(rows) // 10 + 1]
        return len(_written(some, {})[0]) * len(rows) / len(some)
    return rows.estimated_size() if isinstance(rows, pl.DataFrame) else rows.nbytes


def _is_pandas(data: Data) -> bool:
    return hasattr(data, "iloc") and data.ndim == 2


def _written(rows: Rows, beside: dict[str, pl.Series]) -> tuple[bytes, str]:
    if isinstance(rows, bytes):
        return rows, "application/octet-stream"
    if isinstance(rows, pl.DataFrame):
        rows.write_ipc_stream(file := io.BytesIO())
        return file.getvalue(), "application/vnd.apache.arrow.stream"
    if not isinstance(rows, np.ndarray):
        # orjson would turn an infinity into a gap.
        return json.dumps({"rows": rows}, default=_plain).encode(), "application/json"
    if not beside:
        return write_npy(rows), "application/x-npy"
    arrays = {role: _array(column) for role, column in beside.items()}
    np.savez(file := io.BytesIO(), allow_pickle=False, X=rows, **arrays)
    return file.getvalue(), "application/x-npz"


def _matrix(data: Data) -> NDArray[Any]:
    if issparse(data):
        message = "The service takes no sparse matrix. Send X.toarray(), or use SoftmaxClassifier."
        raise InvalidData(message, "not_a_number")
    try:
        matrix = np.asarray(data)
        matrix = matrix if matrix.dtype.kind in "biuf" else matrix.astype(float)
    except (TypeError, ValueError):
        raise InvalidData(
            "The data is not a matrix of numbers. Give other columns in a frame or in records.",
            "not_a_number",
        ) from None
    if not matrix.size:
        raise no_rows()
    if matrix.ndim != 2:
        message = f"X has shape {matrix.shape}, and must have two dimensions."
        raise InvalidData(f"{message} Give a single row as [[…]].", "wrong_shape")
    return matrix


def _column(role: str, values: Any) -> pl.Series:
    if isinstance(values, pl.Series):
        return values
    if np.ndim(values) != 1:
        raise InvalidData(f"{role} must be one list, with a value for each row.", "wrong_shape")
    if hasattr(values, "iloc"):
        return _from_pandas("" if values.name is None else str(values.name), values)
    if isinstance(values, np.ndarray) and values.dtype.kind in "biuf":
        return pl.Series(values)
    return _from_cells("", [cell if cell == cell else None for cell in map(_python, values)])


def _array(column: pl.Series) -> NDArray[Any]:
    if column.dtype.is_numeric() or (column.dtype == pl.Boolean and not column.has_nulls()):
        return column.to_numpy()
    return column.cast(pl.String).fill_null("").to_numpy().astype(str)


def _from_pandas(name: str, column: Any) -> pl.Series:
    if column.dtype.name == "category":
        levels = _from_pandas(name, column.cat.categories.to_series())
        return levels.gather(pl.Series(column.cat.codes.to_numpy()).replace(-1, None))
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf":
        return pl.Series(name, column.to_numpy(), nan_to_null=True)
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "mM":
        return pl.Series(name, column.dt.as_unit("us").to_numpy())
    if column.dtype.kind == "M":  # as text, a time keeps its offset
        column = column.astype("string")
    return _from_cells(name, column.to_numpy(object, na_value=None).tolist())


def _from_cells(name: str, cells: list[Any]) -> pl.Series:
    """Cells of one simple type keep it. Any others go as text, which the server reads as in CSV."""
    kinds = set(map(type, cells)) - {type(None)}
    if kinds and kinds <= {list, tuple, np.ndarray}:
        with suppress(ValueError):  # of several lengths
            vectors = np.array([cell for cell in cells if cell is not None])
            if vectors.dtype.kind in "iuf":
                is_there = pl.Series([cell is not None for cell in cells])
                places = (is_there.cum_sum() - 1).set(~is_there, None)
                return pl.Series(name, vectors).gather(places)
    if len(kinds) <= 1 and kinds <= {str, bool, int, float}:
        return pl.Series(name, cells)
    if kinds and all(issubclass(kind, timedelta) for kind in kinds):
        return pl.Series(name, cells, pl.Duration)
    return pl.Series(name, [cell if cell is None else str(cell) for cell in cells], pl.String)


def _python(cell: Any) -> Any:
    return cell.item() if isinstance(cell, np.generic) else cell


def _plain(cell: Any) -> Any:
    if type(cell).__name__ in ("NAType", "NaTType"):  # the gaps of pandas
        return None
    if isinstance(cell, timedelta):
        return cell / timedelta(days=1)  # as the server reads a frame's
    if isinstance(cell, np.ndarray | np.number | np.bool_):
        return cell.tolist()
    return dict(cell) if isinstance(cell, Mapping) else str(cell)
