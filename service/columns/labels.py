"""The target column: its classes, and which rows have one."""

import re
from collections import Counter
from datetime import date, time
from typing import Any

import numpy as np

from model_core.arrays import Indices
from model_core.errors import InvalidData, quote, quote_some
from model_core.notices import Notice
from model_core.table import Label
from service.columns import cells, spellings
from service.columns.reader import Reader
from service.formats.raw import Percent

FEW = 20
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")
_NO_LABEL = cells.NEVER_VALUES - {"?", "null", "nan"}  # those three may well name a class
_TYPE_NAMES = {str: "a string", int: "an integer", bool: "a boolean"}


def read_labels(
    reader: Reader, name: str, *, exact: bool
) -> tuple[list[Label], Indices, list[Notice]]:
    """The classes, each row's place among them (-1 for none), and notices.

    Unless they are `exact`, spellings of one label are merged.
    """
    found, codes = reader.distinct(name)
    labels = _labels(reader, name, found)
    notices = []
    if reader.table.written and reader.has_na_for_gaps(name):
        labels = [None if label == "NA" else label for label in labels]
    if reader.table.written and len(set(labels) - _NO_LABEL - {None}) > 1:
        nulls = sorted(_NO_LABEL.intersection(labels))
        notices += [
            Notice.of_column("read_as_no_label", name, f"{quote(null)} is read as no label.")
            for null in nulls
        ]
        labels = [None if label in nulls else label for label in labels]
    if reader.table.written and _are_numbers(labels):
        labels = [None if cells.is_gap(label) else label for label in labels]
    if not exact and str in set(map(type, labels)):
        counts = Counter[Any]()
        for label, count in zip(labels, np.bincount(codes).tolist(), strict=True):
            counts[label] += count
        del counts[None]
        merged = spellings.merge(counts)
        if reader.table.written:  # "1.0" beside "1"
            plain = {label: cells.without_zero_fraction(label) for label in counts}
            merged |= {old: new for old, new in plain.items() if new != old and new in counts}
        labels = [merged.get(label, label) for label in labels]
        notices += spellings.report(name, merged)
    classes, targets = _index(_as_integers(labels) if reader.table.written else labels, codes)
    if doubtful := [label for label in classes if str(label) in cells.NEVER_VALUES | {"NA"}]:
        notices.append(
            Notice.of_column(
                "doubtful_class",
                name,
                f"{quote(doubtful[0])} is taken as a class. "
                "If it means no label, leave those cells empty.",
            )
        )
    keys = {c: meaning_of(c) if exact else c.casefold() for c in classes if isinstance(c, str)}
    repeats = Counter(keys.values())
    if alike := [label for label, key in keys.items() if repeats[key] > 1]:
        notices.append(
            Notice.of_column(
                "similar_classes",
                name,
                f"{quote_some(alike, len(alike))} are kept apart, though some "
                "differ only in case or spacing. If they are one class, spell it one way.",
            )
        )
    return classes, targets, notices


def match_labels(reader: Reader, name: str, known: list[Label]) -> tuple[list[Label], Indices]:
    """As `read_labels`, but a label that denotes a `known` class becomes that class."""
    found, codes = reader.distinct(name)
    meanings: dict[str, Label | None] = {}
    if _are_numbers(known) or bool in set(map(type, known)):
        meanings = dict.fromkeys(cells.GAP_WORDS | cells.NEVER_VALUES | {"NA", "N/A", "None"})
    elif reader.table.written:
        gaps = _NO_LABEL | ({"NA"} if reader.has_na_for_gaps(name) else set())
        meanings = dict.fromkeys(map(meaning_of, gaps))
    flags = spellings.flag_words(known)
    meanings |= flags | {word.upper(): label for word, label in flags.items()}
    keys = Counter(map(meaning_of, known))
    meanings |= {meaning_of(label): label for label in known if keys[meaning_of(label)] == 1}
    exact = {label for label in known if isinstance(label, str)}
    labels = [
        label if label is None or label in exact else meanings.get(meaning_of(label), label)
        for label in _labels(reader, name, found, mixed=True)
    ]
    if known and type(known[0]) is int:
        labels = [_as_integers([label])[0] for label in labels]
    return _index(labels, codes)


def require_classes(name: str, classes: list[Label], n_rows: int, *, written: bool) -> None:
    """Refuse a target that is not a set of classes."""
    shown = quote_some(classes, len(classes), 3)
    if len(classes) < 2:
        raise InvalidData(
            f"The target {quote(name)} has only one class, {shown}. "
            "Send rows of at least two classes.",
            "one_class",
        )
    varied = 2 * len(classes) > n_rows
    measured = written and (varied or len(classes) > FEW) and _are_numbers(classes)
    if measured and any(_number(label) % 1 for label in classes):
        raise _continuous(name, f"it has {len(classes):,} distinct numbers ({shown})")
    if varied and n_rows >= FEW:
        raise InvalidData(
            f"The target {quote(name)} has {len(classes):,} distinct values in {n_rows:,} rows "
            f"({shown}), so it looks like an id or a continuous measurement. "
            "Name a column of classes, or group the values into a few.",
            "too_many_classes",
        )


def _labels(reader: Reader, name: str, found: list[Any], *, mixed: bool = False) -> list[Any]:
    """Each cell as a label of its own type, or None."""
    labels = list(map(_label, found))
    types = set(map(type, labels)) - {type(None)}
    if reader.table.written and types <= {str, int, bool, float} and types - {bool}:
        texts = (
            cells.tidy(label, keep_forms=True) if isinstance(label, str) else cells.read_text(label)
            for label in labels
        )
        return [None if text in ("", "NaN") else text for text in texts]
    codes = reader.distinct(name).codes

    def row_of(kind: type) -> int:
        return int(np.array([type(label) is kind for label in labels])[codes].argmax())

    def first(kind: type) -> str:
        row = row_of(kind)
        return f"row {reader.table.row_number(row)} has {quote(found[codes[row]])}"

    if float in types:
        raise _continuous(name, first(float), reader.table.row_number(row_of(float)))
    for other in types - _TYPE_NAMES.keys():
        raise InvalidData(
            f"In the target {quote(name)}, {first(other)}. "
            "A label is one string, 64-bit integer or boolean.",
            "invalid_label",
            row=reader.table.row_number(row_of(other)),
        )
    if len(types) > 1 and not mixed:
        examples = (f"{first(kind)}, {word}" for kind, word in _TYPE_NAMES.items() if kind in types)
        raise InvalidData(
            f"The target {quote(name)} mixes types: {'; '.join(examples)}. Use one type for all.",
            "mixed_labels",
            row=reader.table.row_number(min(map(row_of, types))),
        )
    return labels


def _label(cell: Any) -> Any:
    if type(cell) is Percent:
        cell = float(cell)
    if isinstance(cell, date | time):
        return cell.isoformat()
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < 2**63:
        return int(cell)
    if isinstance(cell, int) and cell.bit_length() > 63:
        return [cell]  # no reply could hold it, so it is refused as an array is
    return None if cell != cell or (isinstance(cell, str) and not cell.strip()) else cell


def meaning_of(label: Label) -> str:
    text = cells.without_zero_fraction(cells.read_text(label) or "")
    return spellings.fold(text) or text


def _number(label: Any) -> float:
    return min(cells.read_number(label, mark) for mark in ".,")


def _are_numbers(labels: list[Any]) -> bool:
    """Whether there are numbers, and nothing else but words for a gap."""
    filled = [label for label in set(labels) if not cells.is_gap(label)]
    return len(filled) > 1 and all(_number(label) != cells.UNREADABLE for label in filled)


def _as_integers(labels: list[Any]) -> list[Any]:
    if all(label is None or _INTEGER.fullmatch(str(label)) for label in labels):
        return [None if label is None else int(label) for label in labels]
    return labels


def _index(labels: list[Any], codes: Indices) -> tuple[list[Label], Indices]:
    keys = [(type(label).__name__, label) for label in labels]  # True and 1 are equal in Python
    classes = sorted({key for key in keys if key[1] is not None})
    places = {key: place for place, key in enumerate(classes)}
    targets = np.array([places.get(key, -1) for key in keys], np.intp)[codes]
    return [label for _, label in classes], targets


def _continuous(name: str, evidence: str, row: int | None = None) -> InvalidData:
    return InvalidData(
        f"The target {quote(name)} is continuous: {evidence}. A classifier needs classes, as "
        "strings, integers or booleans: name another column, or group the values into ranges.",
        "continuous_target",
        row=row,
    )
