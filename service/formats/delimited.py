"""CSV and its relatives. Python's `csv` module is the authority; polars reads regular files."""

import io
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice, pairwise

import numpy as np
import polars as pl
from numpy.typing import NDArray

from model_core.arrays import Mask
from model_core.notices import Notice
from service.formats import encodings, grid
from service.formats.compression import MAGIC
from service.formats.csv_outline import Outline
from service.formats.dialect import ReadOptions
from service.formats.encodings import CodePage
from service.formats.raw import MANY_ROWS, Cells, RawTable, count_byte

BATCH_CELLS = 500_000


def read(
    body: bytes, charset: str | None, options: ReadOptions, trained: Callable[[], CodePage | None]
) -> RawTable:
    encoding, notices = options.encoding or charset, list[Notice]()
    if not encoding and (not body.isascii() or b"\0" in body[:1024]):  # UTF-16 has those
        encoding, notices = encodings.guess(io.BytesIO(body), trained())
    text, encoding = encodings.to_utf8(body, encoding or "utf-8")
    if b"\r" in text:
        text = text.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    outline = Outline.of(text, options)
    columns = _read_regular(text, outline)
    if not columns:
        stream = io.BytesIO(text)
        stream.seek(outline.start)
        rows = outline.rows(map(bytes.decode, stream), notices)
        columns = _transpose(rows, len(outline.header))
    source = outline.source | {"encoding": encoding}
    table = grid.to_table(outline.header, columns, source, options.piece)
    if not encoding.startswith("utf"):
        table.code_page = CodePage.of(io.BytesIO(body), encoding)
    return replace(table, notices=notices)


def _transpose(rows: Iterator[list[str]], width: int) -> list[Cells]:
    batch = list(islice(rows, MANY_ROWS))
    if len(batch) < MANY_ROWS:
        return [list(cells) for cells in zip(*batch, strict=True)]
    columns = [pl.Series(dtype=pl.String) for _ in range(width)]
    while batch:
        for column, cells in zip(columns, zip(*batch, strict=True), strict=True):
            column.append(pl.Series(cells, dtype=pl.String))
        batch = list(islice(rows, max(MANY_ROWS, BATCH_CELLS // width)))
    return list(columns)


def _read_regular(text: bytes, outline: Outline) -> list[Cells] | None:
    """The columns, if the file is long, every row is full and every quote is in its place."""
    start, delimiter, width = outline.start, outline.delimiter, len(outline.header)
    if len(text) - start < MANY_ROWS * width * 8 or delimiter == " " or not width:
        return None
    if text.startswith((*MAGIC, b"x^")):  # polars would take it for zlib, and unpack it
        return None
    if outline.skip_footer:
        text, *footer = text.rstrip(f"\n\t {delimiter}".encode()).rsplit(b"\n", outline.skip_footer)
        if len(text) <= start or any(b'"' in line for line in footer):
            return None
    if text.endswith(delimiter.encode()):  # polars overlooks an empty field at the very end
        text += b"\n"
    data = np.frombuffer(text, np.uint8)[start:]
    has_quotes = outline.splitter.quoting != "none" and text.find(b'"', start) >= 0
    if has_quotes and not _quotes_are_regular(data, delimiter):
        return None
    n_rows_at_most = count_byte(text, b"\n") + 1
    found = count_byte(text, delimiter.encode()) - text.count(delimiter.encode(), 0, start)
    if n_rows_at_most * (width - 1) > 10 * found:  # padding would take far more room than the file
        return None
    try:
        frame = pl.read_csv(
            text,
            separator=delimiter,
            quote_char='"' if has_quotes else None,
            has_header=False,
            skip_lines=outline.lines_above,
            schema={str(at): pl.String for at in range(width)},
        )
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException):
        return None
    if has_quotes:
        inside = pl.all().str.count_matches(delimiter, literal=True).sum()
        found -= sum(frame.select(inside).row(0))
        joins_lines = frame.height + outline.lines_above + text.endswith(b"\n") < n_rows_at_most
        if joins_lines and not outline.splitter.trusts_quotes and _may_hide_rows(frame, delimiter):
            return None
    # polars pads a short row without a word, so every delimiter must be accounted for.
    if found < frame.height * (width - 1):
        frame = _without(frame, _blank_lines(data, has_quotes))
    return list(frame.get_columns()) if found == frame.height * (width - 1) else None


def _may_hide_rows(frame: pl.DataFrame, delimiter: str) -> bool:
    hides = pl.all().str.contains("\n", literal=True)
    if frame.width > 1:
        hides &= pl.all().str.contains(delimiter, literal=True)
    return any(frame.select(hides.any()).row(0))


def _blank_lines(data: NDArray[np.uint8], has_quotes: bool) -> Mask:
    """For each record that ends in a line break, whether it is empty."""
    ends = np.flatnonzero(data == ord("\n"))
    if has_quotes:
        ends = ends[np.flatnonzero(data == ord('"')).searchsorted(ends) % 2 == 0]
    is_blank: Mask = np.diff(ends, prepend=-1) == 1
    return is_blank


def _without(frame: pl.DataFrame, dropped: Mask) -> pl.DataFrame:
    rows = np.flatnonzero(dropped).tolist()
    if len(rows) > 100:
        return frame.filter(np.append(~dropped, True)[: frame.height])
    spans = pairwise([-1, *rows, frame.height])
    return pl.concat([frame[above + 1 : below] for above, below in spans])  # which copies nothing


def _quotes_are_regular(data: NDArray[np.uint8], delimiter: str) -> bool:
    """Whether quotes only open a field, close one, or stand doubled inside one."""
    quotes = np.flatnonzero(data == ord('"'))
    borders = np.zeros(256, dtype=bool)
    borders[list(f'{delimiter}\n"'.encode())] = True
    # At either end of the data, clipping finds the quote itself.
    before = data.take(quotes[::2] - 1, mode="clip")
    after = data.take(quotes[1::2] + 1, mode="clip")
    return len(quotes) % 2 == 0 and bool(borders[before].all() and borders[after].all())
