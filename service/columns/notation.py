"""Working out a file's decimal mark and date order, or saying that it leaves them in doubt."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from model_core.arrays import Vector
from model_core.errors import InvalidData, quote
from service.columns import bulk
from service.formats.raw import Cells, RawTable, as_list

# A column's values under each choice that fits it best; under None if no choice matters to it.
Readings: TypeAlias = dict[str | None, Vector]


@dataclass(frozen=True)
class Notation:
    option: str
    choices: Mapping[str, str]  # each value of the option, and what it means
    matters: str  # a pattern that any cell has whose meaning depends on the choice
    read: Callable[[Cells, str | None, str], Vector]  # takes cells, a choice and a unit

    def readings(self, column: Cells, unit: str = "") -> Readings:
        if not bulk.matches(column, self.matters):
            return {None: self.read(column, None, unit)}
        choices: list[str | None] = list(self.choices)
        if len(column) > 100:  # a wrong choice usually fails at once
            some = as_list(column[:: len(column) // 30])
            choices = list(_best({choice: self.read(some, choice, unit) for choice in choices}))
        return _best({choice: self.read(column, choice, unit) for choice in choices})

    def settle(
        self, table: RawTable, columns: Mapping[str, Readings], usual: str | None
    ) -> tuple[dict[str, Vector], str | None]:
        """Each column's values, and the file's choice.

        A column's own cells decide first, then the other columns, and then the `usual` choice.
        """
        evidence = [set(readings) for readings in columns.values() if None not in readings]
        shown = set.intersection(*evidence) if evidence else set()
        settled = {}
        for name, readings in columns.items():
            open_choices = [choice for choice in readings if choice in shown] or list(readings)
            if usual in open_choices:
                open_choices = [usual]
            settled[name] = first = readings[open_choices[0]]
            for other in open_choices[1:] if not np.isinf(first).any() else ():
                differs = (readings[other] != first) & ~np.isnan(first)
                if differs.any():
                    raise self._doubt(table, name, int(differs.argmax()), open_choices)
        return settled, shown.pop() if len(shown) == 1 else usual if usual in shown else None

    def _doubt(
        self, table: RawTable, name: str, row: int, choices: list[str | None]
    ) -> InvalidData:
        remedies = (f"{self.option}={c} for {self.choices[c]}" for c in choices if c)
        return InvalidData(
            f"Row {table.row_number(row)}, column {quote(name)}: {quote(table.columns[name][row])} "
            f"can be read in more than one way, and nothing in the data settles it. "
            f"Set {' or '.join(remedies)}.",
            f"ambiguous_{self.option}",
        )


NUMBERS = Notation(
    "decimal",
    {".": "a decimal point (1,234.5)", ",": "a decimal comma (1.234,5)"},
    r"[.,\uff0e\uff0c]",
    bulk.numbers,
)
DATES = Notation(
    "date_order",
    {"dmy": "day first", "mdy": "month first", "ymd": "year first"},
    r"(?:^|[^\d:./-])\d\d?[-/.] ?\d\d?[-/.]",
    lambda column, order, _: bulk.dates(column, order),
)

GROUPED = {mark: rf"^\W*[1-9]\d?\d?[{mark}]\d\d\d(?:\D|$)" for mark in ".,"}  # as in 1,234
SHORT_WHOLE = r"^\W*[1-9]\d\d?\s*$"


def usual_decimal(
    table: RawTable, names: list[str], trained: str | None, trained_delimiter: str | None
) -> str | None:
    """The mark to assume where every number fits both, as 1.234 and 1,234 do."""
    delimiter = table.source.get("delimiter")
    implied = {",": ".", ";": ","}.get(delimiter or "")
    columns = [table.columns[name] for name in names]

    def grouped_by(mark: str) -> list[Cells]:
        return [column for column in columns if bulk.matches(column, GROUPED[mark])]

    if trained:
        # A file from another locale must not have its decimal mark taken for thousands.
        foreign = implied != trained and delimiter != trained_delimiter
        return None if implied and foreign and grouped_by(implied) else trained
    if implied:
        return "." if implied == "." else None
    # 2.800 alone has a decimal point, but beside 190 it may well be the larger number.
    beside_whole = any(bulk.matches(column, SHORT_WHOLE) for column in grouped_by("."))
    return None if beside_whole or grouped_by(",") else "."


def _best(readings: Readings) -> Readings:
    faults = {choice: np.count_nonzero(np.isinf(values)) for choice, values in readings.items()}
    fewest = min(faults.values())
    return {choice: values for choice, values in readings.items() if faults[choice] == fewest}
