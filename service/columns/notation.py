"""Working out a file's decimal mark and date order, or saying that it leaves them in doubt.

A cell that fits only one choice is a witness for it. A cell that fits two, with two values, is in
doubt. Many witnesses settle a column. A few may be slips, so they only count if nothing is
against them.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cache, partial
from typing import NamedTuple, TypeAlias

import numpy as np

from model_core.arrays import Mask, Matrix, Vector
from model_core.errors import InvalidData, quote
from model_core.notices import Notice
from service.columns import bulk
from service.formats.raw import Cells, RawTable, as_list, pack, take

# A column's values under each choice that is left open, best first; under None if none matters.
Readings: TypeAlias = dict[str | None, Vector]

# Both count distinct cells, and no further than this, so a few rows can stand for a whole file.
ENOUGH_WITNESSES, DOUBTS_PER_WITNESS = 10, 5
GROUPED = {mark: rf"^\W*[1-9]\d?\d?[{mark}]\d\d\d(?:\D|$)" for mark in ".,"}  # as in 1,234
_ANY_GROUPED = r"[.,]\d\d\d(?:\D|$)"
SHORT_WHOLE = r"^\W*[1-9]\d\d?\s*$"
DOTTED_DATE = r"^\s*\d\d?\. ?\d\d?\."


class Expected(NamedTuple):
    """The choice that a file's delimiter or the training file suggests."""

    choice: str | None
    is_enough: bool  # to go by, where no cell bears it out


class Settled(NamedTuple):
    values: dict[str, Vector]
    choices: dict[str, str]  # of each column to which the choice matters
    choice: str | None = None  # of the whole file, if it shows one
    notices: Sequence[Notice] = ()


@dataclass(frozen=True)
class Notation:
    option: str
    choices: Mapping[str, str]  # each value of the option, and what it means
    matters: str  # a pattern that any cell has whose meaning depends on the choice
    read: Callable[[Cells, str | None, str], Vector]  # takes cells, a choice and a unit
    is_odd: Callable[[Cells, str | None], bool]  # whether people seldom write such cells so
    expect: Callable[[RawTable, list[str], str | None, str | None], Expected]
    doubts_per_lone_witness: int

    def readings(self, column: Cells, unit: str = "") -> Readings:
        if not bulk.matches(column, self.matters):
            return {None: self.read(column, None, unit)}
        choices: list[str | None] = list(self.choices)
        for size in (50, 1000):  # a wrong choice usually fails at once
            if len(column) <= 2 * size or len(choices) == 1:
                break
            some = list({str(cell): cell for cell in column[:: len(column) // size]}.values())
            faults = {choice: _n_faults(self.read(some, choice, unit)) for choice in choices}
            choices = [c for c in choices if faults[c] < min(faults.values()) + ENOUGH_WITNESSES]
        found = {choice: self.read(column, choice, unit) for choice in choices}
        best, *others = sorted(found, key=lambda choice: _n_faults(found[choice]))

        def is_open(other: str | None) -> bool:
            if _n_faults(found[other]) == _n_faults(found[best]):
                return True
            n_witnesses = _n_distinct(column, np.isinf(found[other]) & ~np.isinf(found[best]))
            n_doubts = _n_distinct(column, in_doubt(found[best], found[other]))
            if n_witnesses == 1:
                is_few = n_doubts <= self.doubts_per_lone_witness
                return bool(n_doubts) and (not is_few or self.is_odd(column, best))
            return n_witnesses < ENOUGH_WITNESSES and n_doubts > DOUBTS_PER_WITNESS * n_witnesses

        return {choice: found[choice] for choice in (best, *filter(is_open, others))}

    def settle(
        self, table: RawTable, columns: Mapping[str, Readings], expected: Expected
    ) -> Settled:
        evidence = [set(readings) for readings in columns.values() if None not in readings]
        shown = set.intersection(*evidence) if evidence else set()
        settled, choices, decided = {}, {}, set()
        for name, readings in columns.items():
            first, *others = self._narrow(table.columns[name], readings, shown, expected)
            settled[name] = readings[first]
            for other in others if not _n_faults(readings[first]) else ():
                if (doubts := in_doubt(readings[first], readings[other])).any():
                    raise self._doubt(table, name, readings, int(doubts.argmax()), [first, *others])
            if first:
                choices[name] = first
                decided |= set() if others else {first} & shown
        return Settled(settled, choices, decided.pop() if len(decided) == 1 else None)

    def settle_at_once(
        self,
        table: RawTable,
        names: list[str],
        units: Mapping[str, str],
        given: str | None,
        expected: Expected,
    ) -> Settled | None:
        """The values that `settle` would give short columns, or None if it has to weigh them."""
        columns = [table.columns[name] for name in names]
        read = cache(partial(self._read_joined, columns, [units.get(name, "") for name in names]))
        choices = [given] if given else sorted(self.choices, key=lambda c: c != expected.choice)
        if not (choice := next((c for c in choices if not np.isinf(read(c)).any()), None)):
            return None
        is_certain = given or expected == (choice, True)
        for other in () if is_certain else set(choices) - {choice}:
            doubted = np.flatnonzero(in_doubt(read(choice), read(other)).any(axis=1))
            is_ruled_out = np.delete(np.isinf(read(other)), doubted, axis=0).any()
            if choice == expected.choice:
                is_clear = is_ruled_out or not len(doubted)
            else:
                is_odd = any(self.is_odd(columns[at], choice) for at in doubted)
                is_clear = is_ruled_out and not is_odd
            if not is_clear:
                return None
        shown = (n for n in names if is_certain or bulk.matches(table.columns[n], self.matters))
        return Settled(dict(zip(names, read(choice), strict=True)), dict.fromkeys(shown, choice))

    def _read_joined(self, columns: list[Cells], units: list[str], choice: str) -> Matrix:
        """(n_columns, n_rows). Columns of one unit are read end to end, as a long one."""
        values, by_unit = np.empty((len(columns), len(columns[0]))), defaultdict(list)
        for at, unit in enumerate(units):
            by_unit[unit].append(at)
        for unit, alike in by_unit.items():
            joined = [cell for at in alike for cell in as_list(columns[at])]
            values[alike] = self.read(pack(joined), choice, unit).reshape(len(alike), -1)
        return values

    def _narrow(
        self, column: Cells, readings: Readings, shown: set[str | None], expected: Expected
    ) -> list[str | None]:
        """The choices that remain, given what the other columns show and what is expected."""
        if len(readings) == 1:
            return list(readings)
        fewest = min(map(_n_faults, readings.values()))
        fitting = [choice for choice, values in readings.items() if _n_faults(values) == fewest]
        backed = [choice for choice in readings if choice in shown] or list(readings)
        left = [choice for choice in fitting if choice in backed]
        if expected.choice in left and (expected.is_enough or len(left) == 1):
            return [expected.choice]
        is_contested = len(backed) > 1 and expected.choice in backed
        if len(left) == 1 and not is_contested and not self.is_odd(column, left[0]):
            return left
        return left if len(left) > 1 else list(readings)

    def _doubt(
        self, table: RawTable, name: str, readings: Readings, row: int, choices: list[str | None]
    ) -> InvalidData:
        def cell(row: int) -> str:
            return f"{table.row_number(row)}, column {quote(name)}: {quote(column[row])}"

        column, evidence = table.columns[name], "nothing in the data settles it"
        if (witnesses := np.isinf(readings[choices[-1]])).any():
            evidence = f"row {cell(int(witnesses.argmax()))}, which would settle it, may be a slip"
        remedies = (f"{self.option}={c} for {self.choices[c]}" for c in choices if c)
        return InvalidData(
            f"Row {cell(row)} can be read in more than one way, and {evidence}. "
            f"Set {' or '.join(remedies)}.",
            f"ambiguous_{self.option}",
            row=table.row_number(row),
        )


def _looks_grouped(column: Cells, mark: str | None) -> bool:
    """2.800 alone has a decimal point, but beside 190 it may well be the larger number."""
    return bulk.matches(column, GROUPED[mark or "."]) and bulk.matches(column, SHORT_WHOLE)


def _is_odd_order(column: Cells, order: str | None) -> bool:
    return order == "ymd" or (order == "mdy" and bulk.matches(column, DOTTED_DATE))


def _expected_decimal(
    table: RawTable, names: list[str], trained: str | None, trained_delimiter: str | None
) -> Expected:
    delimiter = table.source.get("delimiter")
    implied = {",": ".", ";": ","}.get(delimiter or "")
    if trained:
        is_foreign = implied not in (None, trained) and delimiter != trained_delimiter
        return Expected(implied, False) if is_foreign else Expected(trained, True)
    if implied:
        return Expected(implied, implied == ".")
    columns = (c for name in names if bulk.matches(c := table.columns[name], _ANY_GROUPED))
    is_doubtful = any(_looks_grouped(c, ".") or bulk.matches(c, GROUPED[","]) for c in columns)
    return Expected(None if is_doubtful else ".", True)


def _expected_order(table: RawTable, names: list[str], trained: str | None, _: object) -> Expected:
    is_foreign = trained == "mdy" and any(_is_odd_order(table.columns[n], trained) for n in names)
    return Expected(trained, not is_foreign)


NUMBERS = Notation(
    "decimal",
    {".": "a decimal point (1,234.5)", ",": "a decimal comma (1.234,5)"},
    r"[.,\uff0e\uff0c]",
    bulk.numbers,
    _looks_grouped,
    _expected_decimal,
    doubts_per_lone_witness=0,  # one dropped digit makes a witness, as in 2,50 for 2,500
)
DATES = Notation(
    "date_order",
    {"dmy": "day first", "mdy": "month first", "ymd": "year first"},
    r"(?:^|[^\d:./-])\d\d?[-/.] ?\d\d?[-/.]",
    bulk.dates,
    _is_odd_order,
    _expected_order,
    doubts_per_lone_witness=4,
)


def refuse_half_converted(table: RawTable, name: str) -> None:
    """A spreadsheet that expects the other order swaps what it can, and leaves the rest as text."""
    if not isinstance(column := table.columns[name], list):
        return
    typed = {cell for cell in column if isinstance(cell, date) and cell.day != cell.month}
    if len(typed) < 3 or any(cell.day > 12 for cell in typed):
        return
    texts = [cell for cell in column if isinstance(cell, str) and re.search(DATES.matters, cell)]
    if texts and not in_doubt(bulk.dates(texts, "dmy"), bulk.dates(texts, "mdy")).any():
        row = column.index(texts[0])
        raise InvalidData(
            f"Row {table.row_number(row)}, column {quote(name)}: {quote(texts[0])} is text, and "
            "only dates with a day up to 12 are typed. A spreadsheet has probably swapped day and "
            "month in those. Send the file that it opened, or import that with the right order.",
            "swapped_dates",
            row=table.row_number(row),
        )


def _n_faults(values: Vector) -> int:
    return int(np.count_nonzero(np.isinf(values)))


def _n_distinct(column: Cells, rows: Mask) -> int:
    cells = take(column, np.flatnonzero(rows))
    return len(set(cells)) if isinstance(cells, list) else cells.n_unique()


def in_doubt(one: Vector, other: Vector) -> Mask:
    doubts: Mask = (one != other) & np.isfinite(one) & np.isfinite(other)
    return doubts
