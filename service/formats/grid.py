"""Finding the table in a text file or a sheet, below its title and between empty margins."""

import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from datetime import date
from typing import Any, TypeVar

import polars as pl

from model_core.errors import InvalidData, quote_some
from service.formats.dialect import PiecePlace
from service.formats.raw import Cells, RawTable, no_rows, require_distinct

Row = TypeVar("Row", bound=Sequence[Any])

TOP_ROWS = 60  # as many as it takes to see past a title
UNNAMED = "Unnamed: {}"  # as pandas names them, so that a file and its re-export agree

_NUMBER = re.compile(r"[-+]?[\d.,]+")


def is_blank(cell: Any) -> bool:
    return cell is None or (isinstance(cell, str) and not cell.strip())


def find_header(top: Sequence[Sequence[Any]]) -> int:
    """The number, from 1, of the row that names the columns."""
    filled = [{at for at, cell in enumerate(row) if not is_blank(cell)} for row in top]
    used = set().union(*filled)
    if not used:
        raise no_rows()
    # An index column has no name, so the first column never counts against a row.
    wide = [row for row, at in enumerate(filled) if at and 2 * len(at | {min(used)}) > len(used)]
    first = wide[0] if wide else max(range(len(top)), key=lambda row: len(filled[row]))
    for row in wide:
        if filled[row] >= used - {min(used)}:
            # A full row of names, under rows that were only export details or group headings.
            if row != first and _looks_like_names(top[row], top[row + 1 :]):
                first = row
            break
    if _looks_like_data(top[first], top[first + 1 :]):
        shown = quote_some(top[first], len(top[first]), 3)
        raise InvalidData(
            f"The first row, {shown}, looks like data and not like names. If the file has no "
            f"header, set header_row=0, which names the columns x0, x1, …. "
            f"If these are the names, set header_row={first + 1}.",
            "missing_header",
        )
    return 1 + first


def without_footer(rows: Iterable[Row], n_rows: int) -> Iterable[Row]:
    """All but the last `n_rows`, counted up from the last that holds something."""
    return _held_back(rows, n_rows) if n_rows else rows


def _held_back(rows: Iterable[Row], n_rows: int) -> Iterator[Row]:
    waiting = deque[Row]()
    for row in rows:
        waiting.append(row)
        while len(waiting) > n_rows and not all(map(is_blank, row)):
            yield waiting.popleft()


def to_table(
    header: Sequence[Any],
    columns: Sequence[Cells],
    source: dict[str, Any],
    piece: PiecePlace | None = None,
) -> RawTable:
    """Columns under their names, without the empty rows below them or unnamed empty columns.

    What is empty in one piece of a file need not be a margin, so a piece keeps it all.
    """
    heights = list(map(len if piece else _height, columns))
    n_rows = max(heights, default=0)
    if not n_rows:
        raise no_rows(
            "There is only a header. With curl, use --data-binary: -d removes the line breaks."
        )
    names = name_columns(header, heights, source["header_row"])
    table = {name: columns[at][:n_rows] for name, at in names.items()}
    return RawTable(table, source, written=True, rows_before=piece.rows_before if piece else 0)


def name_columns(header: Sequence[Any], heights: Sequence[int], header_row: int) -> dict[str, int]:
    """The place of each column that has a title or holds something, by its name."""
    titles = list(map(_title, header))
    kept = [at for at, height in enumerate(heights) if height or titles[at]]
    if not header_row:
        return {f"x{at}": at for at in range(kept[-1] + 1)}
    names = [titles[at] or UNNAMED.format(position) for position, at in enumerate(kept)]
    require_distinct(names, "Rename one; or if the file has no header, set header_row=0.")
    return dict(zip(names, kept, strict=True))


def _looks_like_names(row: Sequence[Any], below: Sequence[Sequence[Any]]) -> bool:
    return bool(below) and all(
        isinstance(cell, str)
        and not _NUMBER.fullmatch(cell.strip())
        and not any(cell in other[at : at + 1] for other in below)
        for at, cell in enumerate(row)
        if not is_blank(cell)
    )


def _looks_like_data(row: Sequence[Any], below: Sequence[Sequence[Any]]) -> bool:
    """Whether it has words, and each of them is also a value of its column."""
    if list(row[:2]) == ["0", "1"]:  # as pandas names columns
        return False
    others = [other for other in below if other[1:] != row[1:]]  # a repeated header is no evidence
    recurs = (any(cell in other[at : at + 1] for other in others) for at, cell in _words(row))
    return next(recurs, False) and all(recurs)


def _words(row: Sequence[Any]) -> Iterator[tuple[int, str]]:
    texts = ((at, cell) for at, cell in enumerate(row) if isinstance(cell, str) and cell.strip())
    return ((at, text) for at, text in texts if not _NUMBER.fullmatch(text.strip()))


def _title(cell: Any) -> str:
    if isinstance(cell, date):
        return cell.isoformat()
    title = "" if cell is None else " ".join(str(cell).split())
    return title[1:-1] if len(title) > 2 and title[0] == title[-1] == "'" else title


def _height(cells: Cells) -> int:
    """The number of rows down to the last one that holds something."""
    if len(cells) and not is_blank(cells[-1]):
        return len(cells)
    if isinstance(cells, list):
        return next((row for row in range(len(cells), 0, -1) if not is_blank(cells[row - 1])), 0)
    filled = cells.cast(pl.String).str.strip_chars() != ""
    return int(filled.arg_true()[-1]) + 1 if filled.any() else 0
