"""Stored rows and new ones as one table, as if they had always been one file."""

import re
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from model_core.arrays import Indices
from model_core.errors import InvalidData, quote, quote_some
from model_core.table import Column, Label
from service.columns import bulk, cells, labelled, labels, names, spellings, strays
from service.columns.layout import Layout
from service.columns.parsing import find_notation, parse
from service.columns.reader import Reader
from service.columns.roles import ColumnOptions
from service.formats import RawMatrix, RawTable, ReadOptions
from service.formats.raw import Cells, Percent, as_list, pack, take

_OTHER_MARK = str.maketrans(".,", ",.")
_DAY_AND_MONTH = re.compile(r"^(\s*)(\d\d?)([-/.] ?)(\d\d?)(?=[-/.])")
_STORED = "the stored rows"


@dataclass(frozen=True)
class Joined:
    data: RawTable | RawMatrix
    n_added: int
    n_replaced: int = 0  # stored rows that gave way to a new row of the same id
    one_sided: list[str] = field(default_factory=list)  # columns that only one part has
    notation: dict[str, str] = field(default_factory=dict)  # the options that read all of it


def join(
    stored: RawTable | RawMatrix,
    new: RawTable | RawMatrix,
    layout: Layout,
    classes: list[Label],
    options: ColumnOptions,
) -> Joined:
    """`layout` and `classes` are those of the stored rows. `options` read the new ones."""
    if isinstance(stored, RawTable) and isinstance(new, RawTable):
        return _join_tables(stored, new, layout, classes, options)
    if isinstance(stored, RawMatrix) and isinstance(new, RawMatrix):
        return Joined(_join_matrices(stored, new), len(new))
    shape = "X and y" if isinstance(stored, RawMatrix) else "named rows or a file"
    raise InvalidData(f"The stored rows came as {shape}. Send the new ones so too.", "rows_differ")


def _join_matrices(stored: RawMatrix, new: RawMatrix) -> RawMatrix:
    labelled.beside(new)  # which checks its lengths
    titles, width = stored.feature_names, stored.X.shape[1]
    X = new.X
    if titles and new.feature_names:
        X = X[:, [new.feature_names.index(name) for name in titles if name in new.feature_names]]
    if not X.shape[1] == new.X.shape[1] == width:
        named = f": {quote_some(titles, width)}" if titles else ""
        raise InvalidData(f"X must have the {width:,} columns of {_STORED}{named}.", "rows_differ")
    weights = None
    if stored.sample_weight is not None or new.sample_weight is not None:
        parts = (
            [1] * len(m) if m.sample_weight is None else m.sample_weight for m in (stored, new)
        )
        weights = _stack(*parts)
    assert stored.y is not None
    assert new.y is not None
    return RawMatrix(
        np.concatenate([stored.X, X]), _stack(stored.y, new.y), titles, weights, stored.source
    )


def _join_tables(
    stored: RawTable, new: RawTable, layout: Layout, classes: list[Label], options: ColumnOptions
) -> Joined:
    (stored, _), (new, notices) = strays.only_examples(stored), strays.only_examples(new)
    if new.written and options.skip_rows is None:
        strays.refuse_more_headers(new)
    theirs = {key: name for name, key in names.match(stored.columns, new.columns).items()}
    new = replace(new, columns={theirs.get(k, k): c for k, c in new.columns.items()}, absent={})
    target = labelled.find_target(stored, options.target)
    roles = {"weight": options.weight, "id": options.id}
    roles = {role: names.find(name, stored.columns, role) for role, name in roles.items() if name}
    needed = [target, *filter(None, roles.values()), *layout.names]
    if lacking := [name for name in needed if name not in new.columns]:
        raise InvalidData(
            f"The data has no column {quote_some(lacking, len(lacking))}, which {_STORED} were "
            "trained with. Send it, with null for a missing value, or name it in `ignore`.",
            "missing_column",
        )
    if new.written != stored.written:  # as "1" in a file is 1 in JSON
        found, codes = labels.match_labels(Reader(new, options), target, classes)
        new.columns[target] = take([*found, None], codes)
    readers = Reader(stored, options), Reader(new, options)
    for name in target, *(column.name for column in layout.columns if column.type == "category"):
        column = _with_stored_gaps(*readers, name)
        new.columns[name] = _in_stored_spelling(column, layout.aliases.get(name, {}))
    added, notation = _in_stored_notation(stored, new, layout, options, roles.get("weight"))

    columns = {
        name: _stack(
            stored.columns.get(name, pack([None] * len(stored))),
            added.get(name, [None] * len(new)),
        )
        for name in stored.columns | added
    }
    table = RawTable(columns, stored.source, stored.written, notices=[*new.notices, *notices])
    table.code_page = new.code_page or layout.code_page
    if id_column := roles.get("id"):
        table = replace(table.take(_after_replacing(stored, new, id_column)), origin=None)
    one_sided = [name for name in columns if (name in stored.columns) != (name in added)]
    return Joined(table, len(new), len(stored) + len(new) - len(table), one_sided, notation)


def _in_stored_notation(
    stored: RawTable, new: RawTable, layout: Layout, options: ReadOptions, weight: str | None
) -> tuple[dict[str, Cells], dict[str, str]]:
    """The new columns, written as the stored ones are; and the notation that all then share."""
    if weight:
        layout = Layout(**dict(layout) | {"columns": [*layout.columns, Column(weight, "number")]})
    if not layout.columns:
        return new.columns, {}
    parse(new, layout, options, absent="error", model=_STORED)  # names a fault by the body's rows
    old, _ = find_notation(stored, layout, ReadOptions(), absent="error", model=_STORED)
    shown, _ = find_notation(new, layout, options, absent="error", model=_STORED)
    columns, used = dict(new.columns), dict[str, set[str]](decimal=set(), date_order=set())
    for column in layout.columns:
        if column.type not in ("number", "date"):
            continue
        name, is_number = column.name, column.type == "number"
        option = "decimal" if is_number else "date_order"
        given = shown[option].get(name) or getattr(options, option)
        wanted = old[option].get(name) or getattr(layout, option) or given
        if given not in (None, wanted):
            columns[name] = _rewritten(columns[name], name, given, wanted)
        unit = layout.units.get(name, "")
        if unit == "%" or (is_number and not unit and _is_text(stored.columns[name])):
            spelt = [_as_text(cell, wanted or ".", unit) for cell in as_list(columns[name])]
            wanted = wanted or ("." if spelt != as_list(columns[name]) else None)
            columns[name] = spelt
        used[option] |= {wanted} - {None}
    return columns, {option: c.pop() for option, c in used.items() if len(c) == 1}


def _with_stored_gaps(stored: Reader, new: Reader, name: str) -> Cells:
    """R writes a gap as NA, but in a column that also has empty cells NA would be a value."""
    column = new.table.columns[name]
    if stored.has_na_for_gaps(name):
        return ["NA" if cells.read_level(cell) == "" else cell for cell in as_list(column)]
    if new.has_na_for_gaps(name) and "NA" not in stored.distinct(name).cells:
        return [None if cell == "NA" else cell for cell in as_list(column)]
    return column


def _in_stored_spelling(column: Cells, aliases: dict[str, str]) -> Cells:
    """As the parent reads them, so that `true` after `yes` and `no` is no third level."""
    found, codes = bulk.distinct(column)
    levels = [cells.read_level(cell) or "" for cell in found]
    known = [spellings.respell(level, aliases) or level for level in levels]
    if known == levels:
        return column
    respelt = zip(found, levels, known, strict=True)
    return take([cell if level == meant else meant for cell, level, meant in respelt], codes)


def _rewritten(column: Cells, name: str, given: str, wanted: str) -> Cells:
    if "ymd" in (given, wanted):
        raise InvalidData(
            f"Column {quote(name)} has dates as {given}, and {_STORED} as {wanted}. "
            "Write them as 2024-01-31.",
            "rows_differ",
        )

    def swap(text: str) -> str:
        return (
            text.translate(_OTHER_MARK) if given in ".," else _DAY_AND_MONTH.sub(r"\1\4\3\2", text)
        )

    return pack([swap(cell) if isinstance(cell, str) else cell for cell in as_list(column)])


def _as_text(cell: Any, mark: str, unit: str) -> Any:
    """A few typed numbers would turn a long column of text, which is read in bulk, into a list.

    And the store could not tell a sheet's 32% from 0.32.
    """
    if type(cell) not in (int, float, Percent) or not np.isfinite(
        number := cells.read_number(cell, unit=unit)
    ):
        return cell
    return str(cells.read_text(number)).replace(".", mark) + unit


def _is_text(column: Cells) -> bool:
    return isinstance(column, pl.Series) and column.dtype == pl.String


def _stack(old: Cells, new: Cells) -> Cells:
    if isinstance(old, pl.Series):
        series = new if isinstance(new, pl.Series) else None
        if series is None and set(map(type, new)) <= {str, type(None)} and _is_text(old):
            series = pl.Series(new, dtype=pl.String)
        if series is not None and series.dtype == old.dtype:
            return pl.concat([old, series], rechunk=True)
    return pack(_with_zone(old) + _with_zone(new))


def _with_zone(column: Cells) -> list[Any]:
    """The hour and the weekday are those of a column's zone, which its text must therefore show."""
    if isinstance(column, pl.Series) and getattr(column.dtype, "time_zone", None):
        return column.dt.to_string("%Y-%m-%d %H:%M:%S%.f%:z").to_list()
    return as_list(column)


def _after_replacing(stored: RawTable, new: RawTable, name: str) -> Indices:
    """The rows to keep of both, in order. A correction takes the place of what it corrects."""
    rows: dict[str, int] = {}
    for row, cell in enumerate(as_list(new.columns[name])):
        if (key := cells.read_level(cell)) and rows.setdefault(key, row) != row:
            raise InvalidData(
                f"Rows {new.row_number(rows[key])} and {new.row_number(row)} both have the id "
                f"{quote(key)}, so it is unclear which should stand. Send one.",
                "duplicate_id",
            )
    found, codes = bulk.distinct(stored.columns[name])
    successors = np.array([rows.get(cells.read_level(cell) or "", -1) for cell in found])[codes]
    in_place = np.where(successors < 0, np.arange(len(stored)), len(stored) + successors)
    order = np.concatenate([in_place, len(stored) + np.arange(len(new))])
    return order[np.sort(np.unique(order, return_index=True)[1])]
