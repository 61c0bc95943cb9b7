"""What the server says of a piece, said of the whole file."""

import re
from collections.abc import Iterable

from model_core.errors import SoftmaxError
from model_core.notices import DOUBTS, Notice
from service.cli.pieces import Piece

_PLACE = re.compile(r"(^Row|^Line|, and row) (\d+)")
_COUNT = re.compile(r" \([\d,]+ such cells in all\)")


def renumbered(failure: SoftmaxError, piece: Piece) -> SoftmaxError:
    def place(found: re.Match[str]) -> str:
        number = int(found[2])
        in_file = piece.lines_before + number if found[1] == "Line" else piece.row_in_file(number)
        return f"{found[1]} {in_file}"

    message = _COUNT.sub("", _PLACE.sub(place, failure.message))  # the rest is not counted yet
    details = dict.fromkeys(_PLACE.sub(place, detail) for detail in failure.details)
    return type(failure)(message, failure.code, list(details))


class Warnings:
    """Each warning once, with its first rows and the count of the others."""

    def __init__(self) -> None:
        self._found: dict[object, Notice] = {}

    def add(
        self, notices: Iterable[Notice], piece: Piece | None, of_witnesses: Iterable[Notice]
    ) -> None:
        """`of_witnesses` is what they draw alone. They are counted where they stand in the file."""
        repeats = {(notice.code, notice.column): notice.count for notice in of_witnesses}
        for notice in notices:
            if not (piece and notice.column and notice.code in DOUBTS):
                self._found[notice.message] = notice
            elif rows := [piece.row_in_file(row) for row in notice.rows if row <= piece.n_rows]:
                key = notice.code, notice.column
                count = max(notice.count - repeats.get(key, 0), len(rows))
                if earlier := self._found.get(key):
                    rows, count = [*earlier.rows, *rows], earlier.count + count
                self._found[key] = Notice.of_doubt(*key, rows, count)

    def merged(self) -> list[str]:
        return [notice.message for notice in self._found.values()]
