"""Each column's type, from the evidence of all its cells, with the reason in words."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from statistics import fmean
from typing import Any, Literal

import numpy as np

from model_core.arrays import Vector
from model_core.errors import quote, quote_some
from model_core.features import grams
from model_core.fitting.plans import ID_NAME
from model_core.table import ColumnType
from service.columns import bulk, cells, spellings
from service.columns.notation import DATES, NUMBERS
from service.columns.reader import Reader
from service.formats.raw import EXACT_INTEGERS, Cells, Percent, take

FEW = 20  # so few rows prove nothing, and so few distinct values may be a list of choices

_INDEX_NAME = re.compile(r"Unnamed: 0(?:\.\d+)?|__index_level_0__")  # a data frame's own
_POSTCODE_NAME = re.compile(r"(?:^|[\W_])(?:zip|zip.?code|post(?:al)?.?code)$", re.IGNORECASE)
_CODE_NAME = re.compile(r"code|icd|diag|version|release|section|^dx", re.IGNORECASE)
_PADDED_DECIMAL = re.compile(r"0\d{2,}\.\d+")
_SUFFIXED_CODE = re.compile(rf"\d+(?!{cells.CURRENCIES})[A-Z]{{3,}}")  # as in 2012WIN


@dataclass(frozen=True)
class Finding:
    type: ColumnType | Literal["ignored"]
    reason: str
    unit: str = ""
    width: int = 1
    surprising: bool = False  # worth a warning
    rows: tuple[int, ...] = ()  # that are to blame for it


UNKNOWN_FORM = "full of digits, but in no known form of a number, a date or an array"
CONSTANT = Finding("ignored", "the same in every row")


def declare(reader: Reader, name: str, type: ColumnType) -> Finding:
    """What else must be known about a column whose type the caller gave."""
    some = _filled_sample(reader, name)
    unit = _common_unit(some) if type == "number" else ""
    if type == "date" and _are_clock_times(some):
        unit = cells.CLOCK
    width = _common_width(some) if type == "vector" else 1
    return Finding(type, "set by the option types", unit, width or 1)


def infer(reader: Reader, name: str, *, wanted: bool, alone: bool) -> Finding:
    """A `wanted` column is never an id or a stray note. One that is `alone` is the only input."""
    written = bulk.sample(reader.table.columns[name])
    some = [cell for cell in written if not cells.is_gap(cell)]
    if len(some) == len(written) == 1 and len(reader.table) >= FEW and not (wanted or alone):
        return Finding("ignored", "filled in only one row", surprising=True)
    if width := _common_width(some):
        return Finding("vector", f"arrays of {width:,} numbers", width=width)
    if 2 * sum(isinstance(cell, list | dict) for cell in some) > len(some):
        return Finding("ignored", "holds objects, or arrays of other than numbers", surprising=True)
    # The sample only rules types out. A column that passes is then read in full.
    kinds = list(dict.fromkeys(cell for cell in some if not isinstance(cell, list | dict)))
    kinds = kinds[:: len(kinds) // 100 + 1]
    unit = _common_unit(kinds)
    if unit.isalpha() and len(kinds) <= FEW // 2 and not any("." in str(k) for k in kinds):
        unit = ""  # a few choices, such as 3G and 4G
    if _mostly([cells.read_number(cell, mark, unit) for cell in kinds] for mark in ".,"):
        values = next(iter(reader.readings(name, NUMBERS, unit).values()))
        if not unit and _are_decimal_codes(name, some):
            return _codes(reader, name, wanted or alone, "codes whose zeros matter", True)
        if not np.isnan(values).all():
            return _numeric(reader, name, values, unit, wanted or alone)
    if kinds and _mostly([cells.read_date(c, order) for c in kinds] for order in DATES.choices):
        days = next(iter(reader.readings(name, DATES).values()))
        if np.isnan(days).all():
            return Finding("ignored", "empty")
        return _constant(days) or Finding("date", "dates")
    if len(kinds) > FEW // 2 and _are_clock_times(kinds):  # fewer are a list of choices
        days = next(iter(reader.readings(name, DATES, cells.CLOCK).values()))
        if not np.isinf(days).any():
            return Finding("date", "times of day", cells.CLOCK)
    return _worded(reader, name, some, wanted, alone)


def _filled_sample(reader: Reader, name: str) -> list[Any]:
    return [cell for cell in bulk.sample(reader.table.columns[name]) if not cells.is_gap(cell)]


def _mostly(readings: Iterable[list[float]]) -> bool:
    return any(2 * values.count(cells.UNREADABLE) <= len(values) for values in readings)


def _are_clock_times(some: list[Any]) -> bool:
    return bool(some) and all(cells.read_clock(cell) != cells.UNREADABLE for cell in some)


def _are_decimal_codes(name: str, some: list[Any]) -> bool:
    """As 038.11, 250.1 and 250.10 are. A measurement's zeros are steady, or vary by accident."""
    counts = Counter(cell.strip() for cell in some if isinstance(cell, str))
    if twins := spellings.zero_twins(counts):
        recur = len(counts) <= FEW and all(counts[text] > 1 for pair in twins for text in pair)
        if recur or _CODE_NAME.search(name):
            return True
    if not any(map(_PADDED_DECIMAL.fullmatch, counts)):
        return False
    return len({len(text.partition(".")[2]) for text in counts if "." in text}) > 1


def _common_unit(some: list[Any]) -> str:
    if any(type(cell) is Percent for cell in some):
        return cells.FRACTION
    units = Counter(cells.unit_of(cells.tidy(cell)) for cell in some if isinstance(cell, str))
    unit, count = max(units.items(), key=lambda item: item[1], default=("", 0))
    return unit if 2 * count > len(some) else ""


def _common_width(some: list[Any]) -> int:
    """The usual length of the cells, if most are arrays of numbers; otherwise 0."""
    rows = [row for row in map(cells.read_vector, some[:50]) if row]
    widths = Counter(len(row) for row in rows if cells.read_number(row[0]) != cells.UNREADABLE)
    return widths.most_common(1)[0][0] if 2 * widths.total() > len(some[:50]) else 0


def _constant(values: Vector) -> Finding | None:
    same = np.isfinite(values[0]) and (values == values[0]).all()
    return CONSTANT if same else None


def _numeric(reader: Reader, name: str, values: Vector, unit: str, wanted: bool) -> Finding:
    numbers = values[np.isfinite(values)]
    whole = bool((numbers == np.rint(numbers)).all())
    if np.isinf(values).any():
        if _are_codes(reader, name, values, whole):
            return _codes(reader, name, wanted, "numbers mixed with other codes", surprising=True)
        return Finding("number", "numbers", unit)  # reading it will name the cell
    if whole and not unit:
        if not wanted and _counts_rows(numbers, reader.table.source.get("rows", len(numbers))):
            unmarked = not ID_NAME.search(name)
            return Finding("ignored", "an id: it numbers the rows", surprising=unmarked)
        if not wanted and _INDEX_NAME.fullmatch(name):
            return Finding("ignored", "an index: whole numbers with no name", surprising=True)
        if _POSTCODE_NAME.search(name) or (ID_NAME.search(name) and not wanted):
            return _codes(reader, name, wanted, "whole numbers that its name marks as codes")
        if _are_zero_padded(reader.table.columns[name], numbers):
            return _codes(reader, name, wanted, "codes with leading zeros")
        if np.abs(numbers).max() > EXACT_INTEGERS and _are_all_digits(reader, name):
            return _codes(reader, name, wanted, "codes too long to be measurements")
    reason = f"numbers in {quote(unit)}" if unit else "numbers"
    reason = "percentages, as fractions" if unit == cells.FRACTION else reason
    return _constant(values) or Finding("number", reason, unit)


def _are_zero_padded(column: Cells, numbers: Vector) -> bool:
    """As 02134 is, or 01 among a few codes. An age typed as 07 is not."""
    return bulk.matches(column, r"^\s*0[0-9]+\s*$") and (
        len(np.unique(numbers)) <= FEW or bulk.matches(column, r"^\s*0[0-9]{2,}\s*$")
    )


def _are_all_digits(reader: Reader, name: str) -> bool:
    return all(str(cell).strip().isdigit() for cell in _filled_sample(reader, name))


def _counts_rows(numbers: Vector, n_rows: int) -> bool:
    """Whether the numbers are distinct and nearly consecutive, as they never are by chance."""
    long_enough = n_rows >= (FEW if numbers.min() in (0, 1) else 10 * FEW)
    dense = n_rows - 1 <= float(numbers.max()) - float(numbers.min()) < 1.25 * n_rows
    return long_enough and dense and len(np.unique(numbers)) == len(numbers)


def _are_codes(reader: Reader, name: str, values: Vector, whole: bool) -> bool:
    """Whether the cells that are not numbers belong there, as `5more` does, or are slips."""
    rows = np.flatnonzero(np.isinf(values))
    found = bulk.distinct(take(reader.table.columns[name], rows)).cells
    others = {cells.read_text(cell) or "" for cell in found}
    numbers = values[np.isfinite(values)]
    n_distinct, share = len(np.unique(numbers)), len(rows) / (len(rows) + len(numbers))
    if {text.lower().lstrip("+-") for text in others} <= {"", "inf", "infinity", "∞"}:
        return False
    if n_distinct <= 1 or (share >= 0.5 and n_distinct <= len(others)):
        return True
    if len(rows) == 1:
        return False
    if share >= (0.75 if len(numbers) <= FEW else 0.9) and len(others) <= FEW:
        return True  # the numbers are the slips
    if all(map(_SUFFIXED_CODE.fullmatch, others)):
        return True
    if n_distinct <= FEW and len(numbers) >= 2 * n_distinct:  # a short list of choices
        return share >= 0.05 or len(rows) >= 2 * len(others)
    measured = sum(bool(cells.unit_of(text)) or text.startswith(("<", ">", "~")) for text in others)
    return whole and share >= 0.1 and len(others) >= 3 and 2 * measured < len(others)


def _codes(reader: Reader, name: str, wanted: bool, why: str, surprising: bool = False) -> Finding:
    counts = reader.level_counts(name)
    if _is_constant(reader, counts):
        return CONSTANT
    if not wanted and _is_id(name, counts):
        # Under another name it may be dates in a form that we cannot read.
        surprising = surprising or not ID_NAME.search(name)
        return Finding("ignored", "an id: its values hardly repeat", surprising=surprising)
    if strays := _stray_numbers(counts):
        found, codes = reader.distinct(name)
        is_stray = np.array([cells.read_level(cell) in strays for cell in found])[codes]
        rows = tuple(map(reader.table.row_number, np.flatnonzero(is_stray).tolist()))
        reason = f"words, but for the numbers {quote_some(strays, len(strays))}, from row {rows[0]}"
        return Finding("category", reason, surprising=True, rows=rows)
    return Finding("category", f"{why}, {len(counts):,} distinct", surprising=surprising)


def _stray_numbers(counts: Counter[str]) -> list[str]:
    """A few numbers that hardly repeat, in a short list of words."""
    if len(counts) > 10 * FEW:
        return []
    numbers = [level for level in counts if np.isfinite(cells.read_number(level))]
    n_rows = sum(map(counts.__getitem__, numbers))
    is_rare = n_rows <= min(2 * len(numbers), counts.total() / 10)
    return numbers if is_rare and len(counts) - len(numbers) <= FEW else []


def _is_constant(reader: Reader, counts: Counter[str]) -> bool:
    if len(counts) > FEW or counts.total() < len(reader.table):
        return False
    merged = spellings.merge(counts)
    return len({merged.get(level, level) for level in counts}) == 1


def _is_id(name: str, counts: Counter[str]) -> bool:
    share = len(counts) / max(counts.total(), 1)
    return share > 0.5 if ID_NAME.search(name) else share >= 0.95 and len(counts) >= FEW


def _worded(reader: Reader, name: str, some: list[Any], wanted: bool, alone: bool) -> Finding:
    texts = [cells.read_text(cell) or "" for cell in some] or [""]
    n_words = fmean(grams.count_words(text) for text in texts)
    prose = Finding("text", f"free text, about {n_words:.0f} words a row")
    names = Finding("text", "short texts that seldom repeat")
    characters = "".join(text[:200] for text in texts[:50]).replace(" ", "")
    if 3 * sum(map(str.isdigit, characters)) > len(characters):
        prose = names = Finding("text", UNKNOWN_FORM, surprising=True)
    if n_words >= 3 and len(set(texts)) > 2.5 * FEW:
        return prose
    counts = reader.level_counts(name)
    if not counts:
        return Finding("ignored", "empty")
    if _is_constant(reader, counts):
        return CONSTANT
    varied = 2 * len(counts) > counts.total()
    if n_words >= 3 and (varied or alone or (n_words >= 6 and len(counts) > FEW // 2)):
        return prose
    if varied and (len(counts) >= FEW or (alone and n_words > 1.5)):
        with_digits = fmean(any(map(str.isdigit, text)) for text in texts)
        if alone or (with_digits < 0.5 and not ID_NAME.search(name)):
            return names
    why = "codes or names" if varied else "values that repeat"
    return _codes(reader, name, wanted or alone, why)
