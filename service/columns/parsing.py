"""Reading later rows as a stored layout says. Nothing is inferred from them."""

from dataclasses import replace
from difflib import get_close_matches
from itertools import islice
from typing import Literal, TypeAlias

import numpy as np

from model_core.arrays import Matrix
from model_core.errors import InvalidData, quote, quote_some
from model_core.notices import Notice
from model_core.table import Dataset, Label, Table
from service.columns import cells, gaps, labelled, names, strays
from service.columns.labels import match_labels
from service.columns.layout import Layout
from service.columns.notation import DATES, NUMBERS
from service.columns.reader import Reader
from service.formats import RawMatrix, RawTable, ReadOptions
from service.formats.grid import UNNAMED
from service.formats.limits import require_mostly_present
from service.formats.raw import pack

Absent: TypeAlias = Literal["error", "impute"]

_BY_POSITION = Notice(
    "columns_by_position",
    "The model was trained without column names, so these columns are taken by position, "
    "whatever their names. Train with feature_names to match them by name.",
)


def parse(
    data: RawTable | RawMatrix, layout: Layout, options: ReadOptions, *, absent: Absent, model: str
) -> Table:
    origin = data.rows_before + np.arange(len(data)) if data.rows_before else None
    if isinstance(data, RawMatrix):
        titles = data.feature_names
        fits = layout.only_numbers and data.X.shape[1] == layout.table_schema.n_numbers
        if fits and (titles is None or titles == layout.names):
            return Table(layout.table_schema, _with_gaps(data.X, layout), origin=origin)
        if fits and titles and _by_position(titles, layout):
            numbers = _with_gaps(data.X, layout)
            return Table(layout.table_schema, numbers, origin=origin, notices=[_BY_POSITION])
        table = labelled.as_table(data.X, titles or _positions(data, layout, model), data.source)
        data = replace(table, rows_before=data.rows_before)
    inputs, _ = Reader(_select(data, layout, absent, model), options).read(layout)
    inputs.origin = origin
    return inputs


def find_notation(
    data: RawTable, layout: Layout, options: ReadOptions, *, absent: Absent, model: str
) -> tuple[dict[str, dict[str, str]], list[Notice]]:
    """For `decimal` and for `date_order`, the choice that `parse` would make in each column."""
    reader, found = Reader(_select(data, layout, absent, model), options), {}
    for notation, kind in ((NUMBERS, "number"), (DATES, "date")):
        inputs = [column.name for column in layout.columns if column.type == kind]
        found[notation.option] = reader.settle(notation, inputs, layout).choices
    return found, reader.overruled(found["date_order"], layout)


def parse_labelled(
    data: RawTable | RawMatrix,
    layout: Layout,
    options: ReadOptions,
    *,
    target: str | None,
    weight: str | None,
    absent: Absent,
    model: str,
    classes: list[Label],
) -> tuple[Dataset, int]:
    """The rows that have a label, and the number that have none."""
    n_rows = len(data)
    if isinstance(data, RawMatrix):
        labelled.refuse_weight_column(weight)
        table, target, weight = labelled.beside(data)
    else:
        table, _ = strays.only_examples(data)
        target = labelled.find_target(table, layout.target if target is None else target)
        if weight is not None:
            weight = names.find(weight, table.columns, "weight")
        elif layout.weight is not None:
            weight = names.match([layout.weight], table.columns).get(layout.weight)
    unlabelled = gaps.blanked(table, {target: layout.gaps.get(layout.target or "", [])})
    found, targets = match_labels(Reader(unlabelled, options), target, classes)
    rows = labelled.labelled_rows(targets, target)
    if len(rows) < len(table):
        table = table.take(rows)
    if isinstance(data, RawMatrix):
        inputs = parse(data, layout, options, absent=absent, model=model)
        inputs = inputs.take(rows) if len(rows) < n_rows else inputs
    else:
        # One version's weight may be an input of the version that it is compared with.
        reserved = (target,) if weight in layout.names else (target, weight)
        rest = {name: c for name, c in table.columns.items() if name not in reserved}
        inputs = parse(replace(table, columns=rest), layout, options, absent=absent, model=model)
    weights = (
        np.ones(len(rows)) if weight is None else Reader(table, options).weights(weight, layout)
    )
    inputs = replace(inputs, origin=table.origin)
    return Dataset(inputs, found, targets[rows], weights), n_rows - len(rows)


def _with_gaps(X: Matrix, layout: Layout) -> Matrix:
    if layout.gaps:
        X, spans = X.copy(), layout.table_schema.spans
        for name in layout.gaps.keys() & spans.keys():
            values = X[:, spans[name]]
            values[gaps.among_numbers(values, layout.gaps[name])] = cells.GAP
    return X


def _positions(matrix: RawMatrix, layout: Layout, model: str) -> list[str]:
    """Names for the columns of an X that is not simply the model's numbers."""
    width = matrix.X.shape[1]
    if width == len(layout.positions):
        return layout.positions
    if not layout.only_numbers and not layout.positions:
        other = next(c for c in layout.columns if c.name not in layout.table_schema.spans)
        raise InvalidData(
            f"X holds only numbers, but {model} has the {other.type} column {quote(other.name)}. "
            'Send named rows, as in {"rows": [{…}]}, or a file.',
            "named_rows_needed",
        )
    expected = layout.table_schema.n_numbers if layout.only_numbers else len(layout.positions)
    titles = layout.names if layout.only_numbers else layout.positions
    order = f" They are {quote_some(titles, len(titles))}." if layout.named else ""
    raise InvalidData(
        f"Row 1 has {width:,} value{'s' * (width != 1)}; {model} takes {expected:,}.{order}",
        "wrong_feature_count",
    )


def _by_position(titles: list[str], layout: Layout) -> bool:
    """A model with no names of its own takes any, as long as none is one that we gave it."""
    return not layout.named and set(titles).isdisjoint(layout.positions or layout.names)


def _select(table: RawTable, layout: Layout, absent: Absent, model: str) -> RawTable:
    """The table with the layout's columns, under the layout's names."""
    if not table.absent and all(map(table.columns.__contains__, layout.names)):
        return gaps.blanked(table, layout.gaps)
    table = _name_by_position(table, layout)
    found = names.match(layout.names, table.columns, taken=layout.positions)
    lacking = {name: 0 for name in layout.names if name not in found}
    if absent == "error" or not found:
        lacking |= {ours: table.absent[key] for ours, key in found.items() if key in table.absent}
        if lacking:
            raise _absence(table, lacking, found, model)
    n_rows = len(table)
    require_mostly_present(n_rows * len(layout.names), n_rows * len(found), "Send more columns.")
    empty = pack([None] * n_rows)
    columns = {
        name: table.columns[found[name]] if name in found else empty for name in layout.names
    }
    return gaps.blanked(replace(table, columns=columns), layout.gaps)


def _name_by_position(table: RawTable, layout: Layout) -> RawTable:
    """A data frame's index, which has no heading, takes no position."""
    columns = {name: c for name, c in table.columns.items() if name != UNNAMED.format(0)}
    titles, ours, notices = list(columns), layout.positions or layout.names, table.notices
    has_order = table.source.get("format") not in ("json", "jsonl", None)
    if len(titles) != len(ours) or not has_order:
        return table
    if table.source.get("header_row") != 0:
        if not _by_position(titles, layout):
            return table
        counted = titles == [str(at) for at in range(len(titles))]  # as pandas writes them
        if not counted and any(np.isfinite(cells.read_number(title)) for title in titles):
            raise InvalidData(
                f"The first row, {quote_some(titles, len(titles), 3)}, holds numbers and not "
                "names. If the file has no header, set header_row=0.",
                "missing_header",
            )
        notices = notices if counted else [*notices, _BY_POSITION]
    return replace(table, columns=dict(zip(ours, columns.values(), strict=True)), notices=notices)


def _absence(
    table: RawTable, lacking: dict[str, int], found: dict[str, str], model: str
) -> InvalidData:
    used = set(found.values())
    spare = [key for key in table.columns if key not in used][:200]
    details = []
    for name, row in islice(lacking.items(), 5):
        place = f"Row {table.rows_before + row + 1}" if name in found else "The data"
        near = get_close_matches(name[:100], spare, n=1)
        hint = f", but has {quote(near[0])}. Did you mean {quote(name)}?" if near else "."
        details.append(f"{place} has no column {quote(name)}{hint}")
    others = f" It lacks {len(lacking):,} inputs in all." if len(lacking) > 1 else ""
    remedy = (
        "send null for a missing value, or set absent=impute"
        if found
        else "check the names, or set header_row or delimiter"
    )
    return InvalidData(
        f"{details[0]}{others} Every input of {model} is needed: {remedy}.",
        "missing_column",
        details,
    )
