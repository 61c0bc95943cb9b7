"""Cutting CSV. The file is surveyed to its end first, and its pieces wait in a temporary file."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain, islice, repeat
from tempfile import TemporaryFile
from typing import IO

import chardet

from service.cli.failures import Failure
from service.cli.pieces import MAX_ROWS, Piece
from service.cli.pieces.witnesses import Witnesses
from service.formats import ReadOptions, grid
from service.formats.delimited import (
    ENCODINGS,
    _find_delimiter,
    _has_row_names,
    _ragged,
    _telling_fields,
    _top,
)

Row = list[str]

TOP_LINES = 5000  # enough for the rows that show the delimiter and the header
TOP_CHARACTERS = 1 << 22


def cut(file: IO[bytes], encoding: str | None, options: ReadOptions, size: int) -> Iterator[Piece]:
    if not (encoding := encoding or _find_encoding(file)):
        return  # the server says what is wrong with it
    with TemporaryFile() as waiting:
        witnesses, extents, n_rows = Witnesses(), [], 0
        warnings: list[str] = []
        try:
            header, delimiter, rows = _read(_lines(file, encoding), options, warnings)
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
                warnings=warnings,
            )


def _find_encoding(file: IO[bytes]) -> str | None:
    """From the same sample as the server takes: the first telling line may be the last."""
    sample = file.read(1024)
    if b"\0" not in sample:
        telling = (line for line in _lines(file, "latin-1") if not line.isascii())
        lines = b"".join(
            _telling_fields(t.encode("latin-1")) + b"\n" for t in islice(telling, 1000)
        )
        sample = _telling_fields(lines) or sample
    return chardet.detect(sample, include_encodings=ENCODINGS)["encoding"]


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
    lines: Iterator[str], options: ReadOptions, warnings: list[str]
) -> tuple[Row | None, str, Iterator[Row]]:
    """The header, if there is one, the delimiter, and the rows of the table."""
    first, length = [], 0
    for line in islice(lines, TOP_LINES):
        first.append(line)
        if (length := length + len(line)) > TOP_CHARACTERS:
            break
    text, lines = "".join(first).encode(), chain(first, lines)
    hint = re.match(rb'"?sep=([\t -/:-@|])"?\n', text)
    delimiter = options.delimiter or (hint[1].decode() if hint else _find_delimiter(text))
    top, header_row = _top(text, delimiter), options.header_row
    if header_row is None:
        header_row = grid.find_header([[], *top[1:]] if hint else top)

    split = partial(csv.reader, lines, delimiter=delimiter, skipinitialspace=True)
    above = list(islice(titles := split(strict=False), header_row))
    header = above[-1] if above else [""] * max(map(len, top), default=0)
    start = len("".join(first[: titles.line_num]).encode())
    if _has_row_names(text, start, delimiter, len(header)):
        header = ["", *header]
    rows = _without_blank_end(_full_rows(split(strict=True), header, delimiter, warnings))
    return header if above else None, delimiter, rows


def _full_rows(
    rows: Iterator[Row], header: Row, delimiter: str, warnings: list[str]
) -> Iterator[Row]:
    """The rows that the server would find, each as wide as the header."""
    width = len(header)
    named = max((at for at, name in enumerate(header, 1) if name.strip()), default=width)
    n_rows, n_short, n_open_ended, first_short = 0, 0, 0, None
    try:
        for row in rows if width else ():
            if len(row) != width:
                if width > 1 and 2 * len(row) <= width and _is_blank(row):
                    continue
                if 0 < 2 * len(row) <= named or not _is_blank(row[width:]):
                    raise _ragged(n_rows + 1, row, named, delimiter)
                if 0 < len(row) < named:
                    first_short = first_short or _ragged(n_rows + 1, row, named, delimiter)
                    n_short += 1
                row = (row + [""] * width)[:width]
            n_rows += 1
            n_open_ended += not row[named - 1]
            yield row
    except csv.Error:
        raise Failure(
            f"Row {n_rows + 1} has a quoted field that is never closed, or has text after its "
            'closing quote. Put the whole field in quotes, and write a quote inside it as "".'
        ) from None
    if first_short and n_open_ended < max(2, n_rows / 10):
        raise first_short
    if n_short:
        warnings.append(f"{n_short:,} of the rows end early; their last fields are read as empty.")


def _without_blank_end(rows: Iterator[Row]) -> Iterator[Row]:
    n_blank = 0
    for row in rows:
        if not row[0].strip() and _is_blank(row):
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


def _is_blank(row: Row) -> bool:
    return not "".join(row).strip()
