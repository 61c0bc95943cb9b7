"""Cutting CSV. The file is surveyed to its end first, and its pieces wait in a temporary file."""

import csv
import io
from collections.abc import Iterable, Iterator
from itertools import chain, islice, repeat
from statistics import mode
from tempfile import TemporaryFile
from typing import IO

import orjson

from model_core.notices import Notice
from service.api.parameters import RowOptions
from service.api.schemas import VersionLayout
from service.cli.failures import Failure
from service.cli.pieces import MAX_ROWS, Piece
from service.cli.pieces.witnesses import Witnesses
from service.columns.parsing import find_notation
from service.formats import ReadOptions, encodings
from service.formats.csv_outline import Outline

Row = list[str]

AS_WRITTEN = {"encoding": "utf-8", "quoting": "standard", "skip_rows": "0", "skip_footer": "0"}
TOP_LINES = 5000  # enough for the rows that show the delimiter and the header
TOP_CHARACTERS = 1 << 22


def cut(
    file: IO[bytes], encoding: str | None, options: RowOptions, version: VersionLayout, size: int
) -> Iterator[Piece]:
    encoding, notices = options.encoding or encoding, list[Notice]()
    if not encoding:
        encoding, notices = encodings.guess(file, version.layout.code_page)
    with TemporaryFile() as waiting:
        witnesses, n_rows = Witnesses(), 0
        try:
            outline, rows = _read(_lines(file, encoding), options, notices)
            for batch in _batches(rows, size):
                witnesses.add(batch, n_rows)
                waiting.write(orjson.dumps(batch, option=orjson.OPT_APPEND_NEWLINE))
                n_rows += len(batch)
        except (UnicodeError, LookupError):
            raise Failure(
                f"The file cannot be read as {encoding!r}. Save it as UTF-8, or set --encoding."
            ) from None
        if not n_rows:
            return
        table, places = witnesses.as_table(outline)
        found, overruled = find_notation(
            table, version.layout, options, absent=options.absent, model=version.title
        )
        reading, exceptions = _as_options(found)
        header = [list(table.columns)] if outline.header_row else []
        reading |= AS_WRITTEN | {
            "delimiter": outline.delimiter,
            "header_row": "2" if header else "0",
        }
        waiting.seek(0)
        n_rows = 0
        for batch in map(orjson.loads, waiting):
            if len(places) < len(outline.header):
                batch = [[row[at] for at in places] for row in batch]
            # Below a blank line, so that no first cell is ever taken for a format's signature.
            body = b"\n" * len(header) + _written(header + batch, outline.delimiter)
            place = {"rows_before": n_rows, "notation": exceptions}
            yield Piece(body, "text/csv", len(batch), place, reading, notices + overruled)
            n_rows += len(batch)


def _as_options(found: dict[str, dict[str, str]]) -> tuple[dict[str, str], dict[str, str]]:
    """The commonest decimal mark and date order, and the columns that have another."""
    usual = {option: mode(choices.values()) for option, choices in found.items() if choices}
    each = (pair for choices in found.values() for pair in choices.items())
    return usual, {name: choice for name, choice in each if choice not in usual.values()}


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
) -> tuple[Outline, Iterator[Row]]:
    first, length = [], 0
    for line in islice(lines, TOP_LINES):
        first.append(line)
        if (length := length + len(line)) > TOP_CHARACTERS:
            break
    text = "".join(first).encode()
    outline = Outline.of(text, options)
    below = chain(map(bytes.decode, io.BytesIO(text[outline.start :])), lines)
    return outline, _without_blank_end(outline.rows(below, notices))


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
