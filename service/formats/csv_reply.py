"""Writing CSV in which no caller's text can become a spreadsheet formula."""

from collections.abc import Sequence
from io import BytesIO
from typing import Any, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray

Column: TypeAlias = Sequence[Any] | NDArray[Any] | pl.Series

_FORMULA = r"^(\s*[-=+@\uff1d\uff0b\uff0d\uff20]|[\t\r\n])"
_SIGNED_NUMBER = r"^[-+][0-9.,]*[0-9]([eE][-+]?[0-9]+)?%?$"


def write_csv(header: Sequence[str], columns: Sequence[Column]) -> bytes:
    """UTF-8 CSV. Each column is of one type; None is empty."""
    file = BytesIO()
    titles = _defuse(pl.Series(header, dtype=pl.String))
    titles.to_frame().transpose().write_csv(file, include_header=False)
    frame = pl.DataFrame({str(at): _series(cells) for at, cells in enumerate(columns)})
    frame.write_csv(file, include_header=False)
    return file.getvalue()


def _series(cells: Column) -> pl.Series:
    if isinstance(cells, np.ndarray) and cells.dtype.kind == "O":
        cells = cells.tolist()
    series = pl.Series(cells)
    return _defuse(series) if series.dtype == pl.String else series


def _defuse(texts: pl.Series) -> pl.Series:
    """A leading apostrophe is how a spreadsheet marks a cell as text."""
    risky = texts.str.contains(_FORMULA)
    if not risky.any():
        return texts
    return ("'" + texts).zip_with(risky & ~texts.str.contains(_SIGNED_NUMBER), texts)
