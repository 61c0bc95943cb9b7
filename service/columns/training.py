"""From labelled raw data to a dataset, and the layout that reads later rows the same way."""

from collections.abc import Collection, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from model_core.arrays import Indices
from model_core.errors import InvalidData, quote, quote_some
from model_core.notices import MOST_NAMED_ROWS, Notice
from model_core.table import Column, ColumnType, Dataset, Schema, Table
from service.columns import gaps, inference, keys, labelled, labels, names, spellings, strays
from service.columns.aside import read_aside
from service.columns.cells import read_text
from service.columns.inference import Finding
from service.columns.layout import Layout
from service.columns.reader import Reader
from service.columns.roles import ColumnOptions
from service.formats import RawMatrix, RawTable
from service.formats.raw import Cells, as_list

MAX_SPELLINGS = 20_000  # past this, levels that occur once are pooled, however they are spelt


@dataclass(frozen=True)
class TrainingData:
    dataset: Dataset
    layout: Layout
    columns: list[dict[str, Any]]  # each one's name, type (or "ignored") and reason
    notices: list[Notice]
    dropped_rows: int  # with no label, totals, repeated headers, and incomplete if missing=drop
    source: dict[str, Any]  # the format, and how it was read
    ids: Cells | None = None  # the column that the option id names, with no row dropped

    def id_of(self, row_number: int) -> str | None:
        """The id of a row, as the caller counts rows."""
        cells = [None] if self.ids is None else as_list(self.ids[row_number - 1 : row_number])
        return read_text(cells[0]) or None


def read_training(
    data: RawTable | RawMatrix,
    options: ColumnOptions,
    split: str = "auto",
    units: Mapping[str, str] = {},
) -> TrainingData:
    """`units` replace those that the columns show; "" is none."""
    if isinstance(data, RawMatrix):
        labelled.refuse_weight_column(options.weight)
        if options.id is not None:
            raise InvalidData("The option id needs named rows or a file, not X.", "invalid_option")
        (table, target, weight), notices = labelled.beside(data), list[Notice]()
    else:
        keys.refuse_misspelt(data, {*options.ignore, *options.types, *(options.features or ())})
        table, notices = strays.only_examples(data)
        if table.written and options.skip_rows is None:
            strays.refuse_more_headers(table)
        options = _with_gaps_found(options, table.columns)
        table = gaps.blanked(table, options.gaps)
        target = labelled.find_target(table, options.target)
        weight = options.weight and names.find(options.weight, table.columns, "weight")

    classes, targets, notes = labels.read_labels(
        Reader(table, options), target, exact=isinstance(data, RawMatrix)
    )
    rows = labelled.labelled_rows(targets, target)
    labels.require_classes(target, classes, len(rows), written=table.written)
    notices += [*table.notices, *notes]
    if n_unlabelled := len(table) - len(rows):
        notices.append(labelled.unlabelled(target, n_unlabelled))
        table = table.take(rows)

    reader = Reader(table, options, training=True)
    if isinstance(data, RawMatrix):
        inputs, layout, findings = _read_matrix(data, rows, options, notices)
    else:
        inputs, layout, findings = _read_table(
            reader, {target, weight}, options, notices, units=units
        )
        layout.target, layout.weight = target, weight or None
    weights = reader.weights(weight, layout) if weight else np.ones(len(rows))
    inputs.origin, aside = table.origin, None
    if isinstance(data, RawTable):
        ignored = [name for name, finding in findings.items() if finding.type == "ignored"]
        aside = read_aside(table, options, inputs.schema, ignored, split)
    dataset = Dataset(inputs, classes, targets[rows], weights, aside)
    if options.missing == "drop":
        dataset = _complete_rows(dataset, notices)
        labels.require_classes(target, dataset.classes, len(rows), written=False)

    columns = [{"name": name, "type": f.type, "reason": f.reason} for name, f in findings.items()]
    notation = layout.model_dump(include={"decimal", "date_order"}, exclude_none=True)
    n_dropped = len(data) - len(dataset)
    ids = None
    if isinstance(data, RawTable) and options.id is not None:
        ids = data.columns[names.find(options.id, data.columns, "id")]
    return TrainingData(dataset, layout, columns, notices, n_dropped, data.source | notation, ids)


def _with_gaps_found(options: ColumnOptions, present: Collection[str]) -> ColumnOptions:
    """With each column that `gaps` names spelt as the data spells it."""
    found: dict[str, list[str]] = {}
    for name, values in options.gaps.items():
        found.setdefault(names.find(name, present, "gaps"), []).extend(values)
    return options.model_copy(update={"gaps": found})


def _read_matrix(
    data: RawMatrix, rows: Indices, options: ColumnOptions, notices: list[Notice]
) -> tuple[Table, Layout, dict[str, Finding]]:
    matrix = data.X[rows] if len(rows) < len(data) else data.X
    schema = Schema.of_matrix(matrix.shape[1], data.feature_names)
    layout = Layout(columns=list(schema.columns), named=schema.named, target=options.target)
    if options.features is None and not (options.ignore or options.types or options.gaps):
        findings = dict.fromkeys(layout.names, Finding("number", "a column of X"))
        return Table(schema, matrix), layout, findings
    table = replace(labelled.as_table(matrix, layout.names, data.source), origin=rows)
    options = _with_gaps_found(options, table.columns)
    reader = Reader(gaps.blanked(table, options.gaps), options, training=True)
    inputs, chosen, findings = _read_table(reader, set(), options, notices, default="number")
    chosen = Layout(**dict(chosen) | layout.model_dump(include={"named", "target"}))
    chosen.positions = layout.names
    return replace(inputs, schema=chosen.table_schema), chosen, findings


def _read_table(
    reader: Reader,
    reserved: set[str | None],
    options: ColumnOptions,
    notices: list[Notice],
    default: ColumnType | None = None,
    units: Mapping[str, str] = {},
) -> tuple[Table, Layout, dict[str, Finding]]:
    findings = _find_types(reader, reserved, options, default)
    used = {name: f for name, f in findings.items() if f.type != "ignored"}
    if not used:
        reasons = [f"{quote(name)}: {f.reason}" for name, f in findings.items()][:5]
        raise InvalidData(
            "No column is left to learn from. Send one, beside the target, that varies from row "
            "to row.",
            "no_features",
            reasons,
        )
    layout = Layout(
        columns=[Column(n, f.type, f.width) for n, f in used.items() if f.type != "ignored"],
        units={name: unit for name, f in used.items() if (unit := units.get(name, f.unit))},
        delimiter=reader.table.source.get("delimiter"),
        gaps=options.gaps,
        code_page=reader.table.code_page,
    )
    others = {f for f in findings.values() if f.type != "number"}
    if others == {inference.CONSTANT}:  # the caller cannot be expected to leave these out of X
        layout.positions = list(findings)
    for name, finding in findings.items():
        if finding.surprising:
            notices.append(_surprise(name, finding))
        if finding.type == "category":
            layout.aliases[name] = _find_aliases(reader, name, options, notices)
            if reader.has_na_for_gaps(name):
                findings[name] = replace(finding, reason=f"{finding.reason}; 'NA' is a gap")
    inputs, shown = reader.read(layout)
    layout.decimal = options.decimal or shown.get("decimal")
    layout.date_order = options.date_order or shown.get("date_order")
    return inputs, layout, findings


def _surprise(name: str, finding: Finding) -> Notice:
    if finding.type == "ignored":
        code, verdict = "ignored_column", "was ignored"
    else:
        code, verdict = "doubtful_type", f"is read as type {finding.type}"
    message = f"Column {quote(name)} {verdict} ({finding.reason})."
    return Notice(code, message, name, finding.rows[:MOST_NAMED_ROWS], len(finding.rows))


def _find_aliases(
    reader: Reader, name: str, options: ColumnOptions, notices: list[Notice]
) -> dict[str, str]:
    """The level, or "" for a gap, that each other spelling of a category means."""
    counts = reader.level_counts(name)
    merged = spellings.merge(counts)
    notices += spellings.report(name, merged)
    mergeable = {
        new
        for old, new in merged.items()
        if old != new or counts[old] > 1 or len(counts) <= MAX_SPELLINGS
    }
    levels = {merged.get(level, level) for level in counts}
    exact = spellings.exact_codes(reader.distinct(name).cells)
    has_other_gaps = "NA" not in counts and counts.total() < len(reader.table)  # NA, to R
    if has_other_gaps or reader.has_na_for_gaps(name):
        levels.discard("NA")
        exact["NA"] = ""
    elif "NA" in counts and options.missing == "drop":
        text = (
            "'NA' is taken as a value, so its rows are kept. "
            "If it means a gap, leave those cells empty."
        )
        notices.append(Notice.of_column("na_is_a_value", name, text))
    return spellings.aliases(mergeable, levels) | exact


def _find_types(
    reader: Reader, reserved: set[str | None], options: ColumnOptions, default: ColumnType | None
) -> dict[str, Finding]:
    present = reader.table.columns
    wanted = {names.find(name, present, "features") for name in options.features or ()}
    ignored = {names.find(name, present, "ignore") for name in options.ignore}
    types = {names.find(name, present, "types"): kind for name, kind in options.types.items()}
    ids = set() if options.id is None else {names.find(options.id, present, "id")}
    if clash := sorted(wanted & (ignored | reserved | ids) | ids & reserved):
        raise InvalidData(
            f"Column {quote_some(clash, len(clash))} is named by two of the options features, "
            "target, weight, id and ignore. Give each column one role.",
            "invalid_option",
        )
    findings, inputs = {}, []
    for name in (name for name in present if name not in reserved):
        findings[name] = Finding("ignored", "not named by the option features")
        if name in ids or name in ignored:
            option = "id" if name in ids else "ignore"
            findings[name] = Finding("ignored", f"named by the option {option}")
        elif options.features is None or name in wanted:
            inputs.append(name)

    def find(name: str) -> Finding:
        if name in types:
            return inference.declare(reader, name, types[name])
        if default:
            return Finding(default, "a column of X")
        return inference.infer(reader, name, wanted=name in wanted, alone=len(inputs) == 1)

    # polars reads one column on one core, without the interpreter's lock.
    with ThreadPoolExecutor(pl.thread_pool_size() if len(reader.table) > 20_000 else 1) as pool:
        return findings | dict(zip(inputs, pool.map(find, inputs), strict=True))


def _complete_rows(dataset: Dataset, notices: list[Notice]) -> Dataset:
    table = dataset.table
    incomplete = np.isnan(table.numbers).sum(axis=1) > 0
    for categories in table.categories.values():
        incomplete |= categories.codes < 0
    for days in table.dates.values():
        incomplete |= np.isnan(days)
    for texts in table.texts.values():
        incomplete |= np.array([not text for text in texts])
    if not incomplete.any():
        return dataset
    dataset = dataset.take(np.flatnonzero(~incomplete))
    if not dataset.weights.any():
        raise InvalidData(
            "Every row has a gap, so missing=drop leaves none. "
            "Use missing=impute, or ignore the emptiest columns.",
            "no_rows",
        )
    count = int(incomplete.sum())
    message = f"Dropped {count:,} row{'s' * (count != 1)} with a gap, as missing=drop asks."
    notices.append(Notice("incomplete_rows", message, count=count))
    kept, targets = np.unique(dataset.targets, return_inverse=True)
    return replace(dataset, classes=[dataset.classes[at] for at in kept], targets=targets)
