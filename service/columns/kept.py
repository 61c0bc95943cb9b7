"""The option `keep`: the caller's own cells, to go beside each answer."""

from datetime import date, time
from typing import Any

import orjson
import polars as pl
from pydantic_core import to_json

from model_core.table import Schema
from service.columns import labelled, names
from service.formats import RawMatrix, RawTable, write_csv
from service.formats.raw import Cells, as_list, spelt


def kept_cells(
    data: RawTable | RawMatrix, wanted: list[str], *, is_piece: bool
) -> dict[str, Cells]:
    """As they were sent, before any is read as a number, a date or a gap."""
    if isinstance(data, RawMatrix):
        titles = Schema.of_matrix(data.X.shape[1], data.feature_names).spans
        data = labelled.as_table(data.X, list(titles), data.source)
    if is_piece and data.source["format"] == "jsonl":  # the keys are those of the whole file
        found = names.match(wanted, data.columns)
        return {
            name: data.columns[found[name]] if name in found else [None] * len(data)
            for name in wanted
        }
    return {name: _unchanged(data, name) for name in names.expand(wanted, data.columns, "keep")}


def as_json(kept: dict[str, Cells]) -> orjson.Fragment:
    """orjson itself would refuse an id of more than 64 bits."""
    return orjson.Fragment(_json({name: as_list(cells) for name, cells in kept.items()}))


def csv_beside(kept: dict[str, Cells], header: list[str], answers: list[Any]) -> bytes:
    """A file that was scored before has the answers' names too, and readers take the first."""
    titles, ours = list[str](), set(header)
    for name in kept:
        title = name
        while title in ours or (title != name and (title in kept or title in titles)):
            title = f"kept_{title}"
        titles.append(title)
    return write_csv(titles + header, [*map(_csv_column, kept.values()), *answers])


def _csv_column(cells: Cells) -> pl.Series:
    if isinstance(cells, list) or cells.dtype.is_nested():
        return pl.Series(list(map(_text, as_list(cells))), dtype=pl.String)
    return cells.replace("", None) if cells.dtype == pl.String else spelt(cells)


def _text(cell: Any) -> str | None:
    if cell is None or isinstance(cell, str):
        return cell or None
    return cell.isoformat() if isinstance(cell, date | time) else _json(cell).decode()


def _json(value: Any) -> bytes:
    return to_json(value, bytes_mode="hex", inf_nan_mode="null")


def _unchanged(table: RawTable, name: str) -> Cells:
    if table.frame is None:
        cells = table.columns[name]
        is_text = isinstance(cells, pl.Series) and table.source.get("format") == "csv"
        return pl.Series(cells).fill_null("") if is_text else cells
    column = table.frame[name]
    if isinstance(dtype := column.dtype, pl.Decimal):
        return column.cast(pl.String if dtype.scale else pl.Int128)
    if isinstance(dtype, pl.Datetime) and dtype.time_zone:
        is_known = dtype.time_zone[0] not in "+-"
        return column.dt.to_string("iso") if is_known else spelt(column) + "+00:00"
    if dtype == pl.Binary:
        return column.bin.encode("hex")
    return column if dtype.is_nested() else table.columns[name]
