"""Cutting CSV. The file is surveyed to its end first, and its pieces wait in a temporary file."""

import csv
import io
from collections.abc import Iterable, Iterator
from itertools import chain, islice, repeat
from tempfile import TemporaryFile
from typing import IO

from model_core.notices import Notice
from service.cli.failures import Failure
from service.cli.pieces import MAX_ROWS, Piece
from service.cli.pieces.witnesses import Witnesses
from service.formats import ReadOptions
from service.formats.csv_outline import Outline
from service.formats.delimited import find_encoding

Row = list[str]

TOP_LINES = 5000  # enough for the rows that show the delimiter and the header
TOP_CHARACTERS = 1 << 22


def cut(file: IO[bytes], encoding: str | None, options: ReadOptions, size: int) -> Iterator[Piece]:
    if not (encoding := encoding or find_encoding(file)):
        return  # the server says what is wrong with it
    with TemporaryFile() as waiting:
        witnesses, extents, n_rows = Witnesses(), [], 0
        notices: list[Notice] = []
        try:
            header, delimiter, rows = _read(_lines(file, encoding), options, notices)
            for batch in _batches(rows, size):
                witnesses.add(batch, n_rows)
                extents.append((waiting.write(_written(batch, delimiter)), len(batch), n_rows))
                n_rows += len(batch)
        except UnicodeError:
            raise Failure(
                f"The file cannot be read as {encoding!r}. Save it as UTF-8, or set --encoding."
            ) from None
        numbers = tuple(sorted(witnesses.rows))
        # Below a blank line, so that no first cell is ever taken for a format's signature.
        above = b"\n" + _written([header], delimiter) if header else b""
        below = _written(map(witnesses.rows.__getitem__, numbers), delimiter)
        reading = {"delimiter": delimiter, "header_row": "2" if header else "0"}
        waiting.seek(0)
        for length, count, before in extents:
            yield Piece(
                b"".join((above, waiting.read(length), below)),
                "text/csv; charset=utf-8",
                count,
                before,
                witnesses=numbers,
                witnesses_alone=above + below,
                options=reading,
                notices=notices,
            )


def _lines(file: IO[bytes], encoding: str) -> Iterator[str]:
    file.seek(0)
    text = io.TextIOWrapper(file, encoding)
    try:
        yield text.readline().removeprefix("\ufeff")
        yield from iter(text.readline, "")
    finally:
        if not file.closed:
            text.detach()  # or it would close the file


def _read(
    lines: Iterator[str], options: ReadOptions, notices: list[Notice]
) -> tuple[Row | None, str, Iterator[Row]]:
    """The header, if there is one, the delimiter, and the rows of the table."""
    first, length = [], 0
    for line in islice(lines, TOP_LINES):
        first.append(line)
        if (length := length + len(line)) > TOP_CHARACTERS:
            break
    text = "".join(first).encode()
    outline = Outline.of(text, options)
    below = chain(map(bytes.decode, io.BytesIO(text[outline.start :])), lines)
    rows = _without_blank_end(outline.rows(below, notices))
    return outline.header if outline.header_row else None, outline.delimiter, rows


def _without_blank_end(rows: Iterator[Row]) -> Iterator[Row]:
    n_blank = 0
    for row in rows:
        if not row[0].strip() and not "".join(row).strip():
            n_blank += 1
            continue
        if n_blank:
            yield from repeat([""] * len(row), n_blank)
            n_blank = 0
        yield row


def _batches(rows: Iterator[Row], size: int) -> Iterator[list[Row]]:
    batch, length = [], 0
    for row in rows:
        batch.append(row)
        length += len("".join(row)) + len(row)
        if length >= size or len(batch) == MAX_ROWS:
            yield batch
            batch, length = [], 0
    if batch:
        yield batch


def _written(rows: Iterable[Row], delimiter: str) -> bytes:
    # Between spaces, an empty field shows only by its quotes.
    text, quote_all = io.StringIO(), delimiter == " "
    csv.writer(
        text,
        delimiter=delimiter,
        lineterminator="\n",
        quoting=csv.QUOTE_ALL if quote_all else csv.QUOTE_MINIMAL,
    ).writerows(rows)
    return text.getvalue().encode()
