"""What the server says of a piece, said of the whole file."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable

from model_core.errors import MOST_NAMED_ROWS, name_rows
from service.cli.failures import Failure
from service.cli.pieces import Piece

_PLACE = re.compile(r"(^Row|^Line|, and row) (\d+)")
_COUNT = re.compile(r" \([\d,]+ such cells in all\)")
_WARNING = re.compile(r"Rows? (\d+(?:, \d+)*)(?: and ([\d,]+) more)?(, column .*)", re.DOTALL)


def renumbered(failure: Failure, piece: Piece) -> Failure:
    def place(found: re.Match[str]) -> str:
        number = int(found[2])
        in_file = piece.lines_before + number if found[1] == "Line" else piece.row_in_file(number)
        return f"{found[1]} {in_file}"

    message = _COUNT.sub("", _PLACE.sub(place, failure.message))  # the rest is not counted yet
    details = dict.fromkeys(_PLACE.sub(place, detail) for detail in failure.details)
    return Failure(message, failure.exit, list(details))


class Warnings:
    """Each warning once, with its first rows and the count of the others."""

    def __init__(self) -> None:
        self._rows: defaultdict[str, list[int]] = defaultdict(list)
        self._counts = Counter[str]()

    def add(
        self, warnings: Iterable[str], piece: Piece | None, of_witnesses: Iterable[str]
    ) -> None:
        """`of_witnesses` is what they draw alone. They are counted where they stand in the file."""
        repeats = {text: count for text, _, count in map(_parts, of_witnesses)}
        for text, rows, count in map(_parts, warnings):
            if piece:
                rows = [piece.row_in_file(row) for row in rows if row <= piece.n_rows]
            if rows or not count:
                self._rows[text] = (self._rows[text] + rows)[:MOST_NAMED_ROWS]
                self._counts[text] += max(count - repeats.get(text, 0), len(rows))

    def merged(self) -> list[str]:
        return [
            name_rows(rows, self._counts[text]) + text if rows else text
            for text, rows in self._rows.items()
        ]


def _parts(warning: str) -> tuple[str, list[int], int]:
    if not (found := _WARNING.fullmatch(warning)):
        return warning, [], 0
    rows = list(map(int, found[1].split(", ")))
    return found[3], rows, len(rows) + int((found[2] or "0").replace(",", ""))
