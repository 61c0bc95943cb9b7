"""What a request holds, before any cell is interpreted."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from operator import itemgetter
from types import NoneType
from typing import Any, Self, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray

from model_core.arrays import Indices
from model_core.errors import InvalidData, quote
from model_core.notices import Notice
from service.formats.encodings import CodePage
from service.formats.limits import require_few_columns, require_mostly_present

# A list holds JSON's values, or a sheet's dates and times. A Series holds strings, numbers,
# booleans, dates or lists of numbers.
Cells: TypeAlias = list[Any] | pl.Series

MANY_ROWS = 200  # from here on, polars repays its cost per call
EXACT_INTEGERS = 2**53  # float64 holds every integer below this


class Percent(float):
    """A cell that a sheet shows as a percentage: 0.32 for 32%."""


@dataclass(slots=True)
class Upload:
    body: bytes
    content_type: str = ""
    content_encoding: str = ""


@dataclass(slots=True)
class RawTable:
    """Named columns of equal length."""

    columns: dict[str, Cells]
    source: dict[str, Any] = field(default_factory=dict)  # the format, and how it was read
    written: bool = False  # a text file or sheet, whose cells do not declare their types
    absent: dict[str, int] = field(default_factory=dict)  # the first record that lacks each key
    origin: Indices | None = None  # each row's position before any were dropped
    notices: Sequence[Notice] = ()  # about the file, for the reply
    code_page: CodePage | None = None  # of a text file that was not in Unicode
    frame: pl.DataFrame | None = None  # a typed file's columns, before they were simplified
    rows_before: int = 0  # of the file that this is a piece of

    def __len__(self) -> int:
        for cells in self.columns.values():
            return len(cells)
        return 0

    def row_number(self, row: int) -> int:
        return self.rows_before + int(row if self.origin is None else self.origin[row]) + 1

    def take(self, rows: Indices) -> Self:
        columns = {name: take(cells, rows) for name, cells in self.columns.items()}
        origin = rows if self.origin is None else self.origin[rows]
        return replace(self, columns=columns, origin=origin, frame=None)

    @classmethod
    def of_records(cls, records: list[dict[str, Any]], source: dict[str, Any]) -> Self:
        if not any(records):
            raise no_rows()
        keys = records[0].keys()
        require_few_columns(len(keys))
        if len(records) == 1:
            return cls({key: [cell] for key, cell in records[0].items()}, source)
        if set(map(len, records)) == {len(keys)}:
            with suppress(KeyError):
                return cls({key: pack([*map(itemgetter(key), records)]) for key in keys}, source)
        columns, absent = {}, {}
        for name, cells in _cells_by_key(records).items():
            columns[name] = pack(list(map(cells.get, range(len(records)))))
            if len(cells) < len(records):
                absent[name] = next(row for row in range(len(records)) if row not in cells)
        return cls(columns, source, absent=absent)


@dataclass(slots=True)
class RawMatrix:
    """Rows of numbers. `X` may be any real array: it ends up as float32 or float64."""

    X: NDArray[Any]
    y: Cells | None = None
    feature_names: list[str] | None = None
    sample_weight: Cells | None = None
    source: dict[str, Any] = field(default_factory=dict)
    rows_before: int = 0

    def __post_init__(self) -> None:
        if self.X.ndim != 2:
            raise InvalidData(
                f"X has shape {self.X.shape}; it must have two dimensions, rows and features. "
                "Send a single row as [[…]].",
                "wrong_shape",
            )
        if not self.X.size:
            raise no_rows()
        if self.X.dtype.char not in "fd" or not self.X.dtype.isnative:
            self.X = _as_floats(self.X)
        if count := np.count_nonzero(infinite := np.isinf(self.X)):
            row, column = divmod(int(infinite.argmax()), self.X.shape[1])
            raise InvalidData(
                f"Row {self.rows_before + row + 1}, column {column + 1} of X is infinite"
                f"{in_all(count)}. "
                "Send a finite number, or null or NaN for a missing one.",
                "not_finite",
            )
        if self.feature_names is not None:
            if len(self.feature_names) != self.X.shape[1]:
                raise InvalidData(
                    f"feature_names has {len(self.feature_names):,} names, but the rows of X have "
                    f"{self.X.shape[1]:,} values. Give one name for each.",
                    "wrong_length",
                )
            require_distinct(self.feature_names)

    def __len__(self) -> int:
        return len(self.X)


@dataclass(slots=True)
class Payload:
    data: RawTable | RawMatrix
    validation: RawTable | RawMatrix | None = None
    options: dict[str, Any] = field(default_factory=dict)  # sent beside the data; not validated


def pack(cells: list[Any]) -> Cells:
    """A long column of one type as a Series, which is read in bulk. No cell changes its meaning."""
    if len(cells) < MANY_ROWS:
        return cells
    types = set(map(type, cells)) - {NoneType}
    if types <= {str}:
        return pl.Series(cells, dtype=pl.String)
    if types == {bool}:
        return pl.Series(cells, dtype=pl.Boolean)
    if types == {float} or (
        types <= {int, float} and max(map(abs, filter(None, cells)), default=0) < EXACT_INTEGERS
    ):
        return pl.Series(cells, dtype=pl.Float64 if float in types else pl.Int64)
    return cells


def take(cells: Cells, rows: Indices) -> Cells:
    return [cells[row] for row in rows.tolist()] if isinstance(cells, list) else cells.gather(rows)


def without(cells: Cells, rows: list[int]) -> Cells:
    """With gaps in those rows."""
    if isinstance(cells, list):
        emptied = set(rows)
        return [None if row in emptied else cell for row, cell in enumerate(cells)]
    return cells.clone().scatter(rows, None)


def as_list(cells: Cells) -> list[Any]:
    return cells if isinstance(cells, list) else spelt(cells).to_list()


def cell_at(cells: Cells, row: int) -> Any:
    return as_list(cells[row : row + 1])[0]


def spelt(cells: pl.Series) -> pl.Series:
    """Typed dates as text. Python's own have no nanoseconds, and no year past 9999."""
    if not cells.dtype.is_temporal():
        return cells
    if isinstance(cells.dtype, pl.Datetime):
        in_utc = cells.to_physical().cast(pl.Datetime(cells.dtype.time_unit))
        return in_utc.dt.to_string("%Y-%m-%d %H:%M:%S%.f")
    return cells.cast(pl.String)


def count_byte(body: bytes, byte: bytes, step: int = 1 << 18) -> int:
    """`body.count(byte)`, but several times quicker on a long body."""
    if len(body) < 4096:
        return body.count(byte)
    view = np.frombuffer(body, np.uint8)
    blocks = (view[start : start + step] for start in range(0, len(view), step))
    return sum(int(np.count_nonzero(block == byte[0])) for block in blocks)


def name_key(name: str) -> str:
    """What two spellings of a column's name share: `Body Mass` and `body_mass` are one name."""
    return re.sub(r"[\s_\ufeff\u200b]", "", unicodedata.normalize("NFKC", name).casefold())


def require_distinct(names: Sequence[str], remedy: str = "Rename one.") -> None:
    first: dict[str, int] = {}
    for position, name in enumerate(names, 1):
        if first.setdefault(name, position) != position:
            raise InvalidData(
                f"Columns {first[name]} and {position} are both named {quote(name)}. {remedy}",
                "duplicate_column",
            )


def no_rows(remedy: str = "Send at least one row with at least one value.") -> InvalidData:
    return InvalidData(f"The data has no rows. {remedy}", "no_rows")


def in_all(count: int | np.integer[Any]) -> str:
    return f" ({count:,} such cells in all)" if count > 1 else ""


def _cells_by_key(records: list[dict[str, Any]]) -> dict[str, dict[int, Any]]:
    """Each key's cells by row. Spellings of a key that never meet in a record are one key."""
    by_key: dict[str, dict[int, Any]] = defaultdict(dict)
    for row, record in enumerate(records):
        for key, cell in record.items():
            by_key[key][row] = cell
    require_few_columns(len(by_key))
    first_spelling: dict[str, str] = {}
    for key in list(by_key):
        first = first_spelling.setdefault(name_key(key), key)
        if by_key[first].keys().isdisjoint(by_key[key].keys()):
            by_key[first] |= by_key.pop(key)
    require_mostly_present(
        len(by_key) * len(records), sum(map(len, records)), "Use the same keys in every row."
    )
    return by_key


def _as_floats(array: NDArray[Any]) -> NDArray[Any]:
    if array.dtype.kind not in "biuf":
        raise InvalidData(
            f"X holds {array.dtype.name} values; it must hold real numbers. "
            "Send other columns as named rows or as a CSV file.",
            "not_a_number",
        )
    if array.dtype.kind == "f":
        fits = array.dtype.itemsize <= 4
    else:
        fits = max(-int(array.min()), int(array.max())) <= 2**24
    with np.errstate(over="ignore", invalid="ignore"):
        return array.astype(np.float32 if fits else np.float64)
