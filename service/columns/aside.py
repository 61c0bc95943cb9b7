"""Columns that are not inputs, but may say how rows should be held out."""

import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace

from model_core.errors import InvalidData
from model_core.fitting.plans import ID_NAME
from model_core.table import Column, ColumnType, Schema, Table
from service.columns import inference, names
from service.columns.cells import CLOCK
from service.columns.layout import Layout
from service.columns.reader import Reader
from service.formats import RawTable, ReadOptions
from service.formats.raw import Cells

_TIME_NAME = re.compile(r"(?i:date|time|day|_at$|_on$)|[a-z]At$")


def read_aside(
    table: RawTable, options: ReadOptions, inputs: Schema, ignored: Collection[str], split: str
) -> Table | None:
    """The column that `split` names; or with `auto`, the ignored ids that repeat, and dates."""
    kind, _, name = split.partition(":")
    if name:
        if any(column.name == name and column.type != "text" for column in inputs.columns):
            return None
        table = replace(
            table, columns={name: table.columns[names.find(name, table.columns, "split")]}
        )
        reader = Reader(table, options, training=True)
        is_number = kind == "time" and _type_of(reader, name) == "number"
        return _read(
            reader, {name: "category" if kind == "group" else "number" if is_number else "date"}
        )
    if kind == "auto":
        reader = Reader(table, options, training=True)
        ids = (n for n in ignored if ID_NAME.search(n) and _often_repeats(table.columns[n]))
        with suppress(InvalidData):  # a caller need not mend a column that was ignored
            dates = (n for n in ignored if _TIME_NAME.search(n) and _type_of(reader, n) == "date")
            types: dict[str, ColumnType] = dict.fromkeys(ids, "category")
            return _read(reader, types | dict.fromkeys(dates, "date"))
    return None


def _read(reader: Reader, types: dict[str, ColumnType]) -> Table | None:
    columns = [Column(name, kind) for name, kind in types.items()]
    return reader.read(Layout(columns=columns))[0] if columns else None


def _type_of(reader: Reader, name: str) -> str:
    finding = inference.infer(reader, name, wanted=True, alone=False)
    return finding.unit if finding.unit == CLOCK else finding.type


def _often_repeats(cells: Cells) -> bool:
    n_distinct = len(set(map(str, cells))) if isinstance(cells, list) else cells.n_unique()
    return n_distinct <= 0.9 * len(cells)
