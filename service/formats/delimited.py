"""CSV and its relatives. Python's `csv` module is the authority; polars reads regular files."""

import codecs
import io
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import IO

import chardet
import numpy as np
import polars as pl

from model_core.errors import quote
from model_core.notices import Notice
from service.errors import UnknownFormat, Unreadable
from service.formats import grid
from service.formats.compression import MAGIC
from service.formats.csv_outline import Outline
from service.formats.dialect import ReadOptions
from service.formats.raw import MANY_ROWS, Cells, RawTable, count_byte

ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"),
    *("cp1252", "cp1251", "gb18030", "big5", "cp932", "cp949"),
)
HEAD_BYTES = 1024
BATCH_CELLS = 500_000


def read(body: bytes, charset: str | None, options: ReadOptions) -> RawTable:
    text, encoding = _to_utf8(body, charset)
    if b"\r" in text:
        text = text.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    outline = Outline.of(text, options)
    notices: list[Notice] = []
    columns = _read_regular(text, outline.start, outline.delimiter, len(outline.header))
    if not columns:
        stream = io.BytesIO(text)
        stream.seek(outline.start)
        rows = outline.rows(map(bytes.decode, stream), notices)
        columns = _transpose(rows, len(outline.header))
    source = outline.source | {"encoding": encoding}
    return replace(grid.to_table(outline.header, columns, source, options.piece), notices=notices)


def _to_utf8(body: bytes, charset: str | None) -> tuple[bytes, str]:
    is_ascii = body.isascii()
    encoding = charset or find_encoding(io.BytesIO(body[:HEAD_BYTES] if is_ascii else body))
    if encoding is None:
        raise UnknownFormat(
            "The body is neither text nor a known kind of file. "
            "Send JSON, CSV, JSON Lines, Parquet, Arrow, xlsx, .npy or .npz.",
            "unknown_format",
        )
    try:
        name = codecs.lookup(encoding).name.replace("ascii", "utf-8")
        if is_ascii and name == "utf-8":
            return body, name
        return body.decode(name).encode().removeprefix(codecs.BOM_UTF8), name
    except (LookupError, ValueError) as error:
        place = f" at byte {error.start + 1:,}" if isinstance(error, UnicodeDecodeError) else ""
        raise Unreadable(
            f"The file cannot be read as {quote(encoding)}{place}. Save it as UTF-8, or name its "
            "encoding, as in Content-Type: text/csv; charset=windows-1252.",
            "wrong_encoding",
        ) from None


def find_encoding(file: IO[bytes]) -> str | None:
    """chardet sees only the fields that are not ASCII: among numbers, it takes GBK for Latin."""
    sample = file.read(HEAD_BYTES)
    if b"\0" not in sample:  # as UTF-16 has
        file.seek(0)
        text = io.TextIOWrapper(file, "latin-1")
        lines = islice((line for line in text if not line.isascii()), 1000)
        fields = (field for line in lines for field in re.split('[,;"\t\n]', line))
        sample = " ".join(dict.fromkeys(f for f in fields if not f.isascii())).encode("latin-1")
        text.detach()  # or it would close the file
    return chardet.detect(sample, include_encodings=ENCODINGS)["encoding"]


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


def _read_regular(text: bytes, start: int, delimiter: str, width: int) -> list[Cells] | None:
    """The columns, if the file is long, every row is full and every quote is in its place."""
    if len(text) - start < MANY_ROWS * width * 8 or delimiter == " " or not width:
        return None
    if text.startswith((*MAGIC, b"x^")):  # polars would take it for zlib, and unpack it
        return None
    if text.endswith(delimiter.encode()):  # polars overlooks an empty field at the very end
        text += b"\n"
    data = np.frombuffer(text, np.uint8)[start:]
    has_quotes = text.find(b'"', start) >= 0
    if has_quotes and not _quotes_are_regular(data, delimiter):
        return None
    n_blank_below = max(len(text[-100:]) - len(text[-100:].rstrip(b"\n")) - 1, 0)
    n_rows_at_most = count_byte(text, b"\n") + 1
    found = count_byte(text, delimiter.encode()) - text.count(delimiter.encode(), 0, start)
    if n_rows_at_most * (width - 1) > 10 * found:  # padding would take far more room than the file
        return None
    try:
        frame = pl.read_csv(
            text,
            separator=delimiter,
            has_header=False,
            skip_lines=text.count(b"\n", 0, start),
            schema={str(at): pl.String for at in range(width)},
        )
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException):
        return None
    frame = frame.head(frame.height - n_blank_below)
    # polars pads a short row without a word, so every delimiter must be accounted for.
    expected = frame.height * (width - 1)
    if has_quotes:
        inside = pl.all().str.count_matches(delimiter, literal=True).sum()
        expected += sum(frame.select(inside).row(0))
    return list(frame.get_columns()) if found == expected else None


def _quotes_are_regular(data: np.typing.NDArray[np.uint8], delimiter: str) -> bool:
    """Whether quotes only open a field, close one, or stand doubled inside one."""
    quotes = np.flatnonzero(data == ord('"'))
    borders = np.zeros(256, dtype=bool)
    borders[list(f'{delimiter}\n"'.encode())] = True
    # At either end of the data, clipping finds the quote itself.
    before = data.take(quotes[::2] - 1, mode="clip")
    after = data.take(quotes[1::2] + 1, mode="clip")
    return len(quotes) % 2 == 0 and bool(borders[before].all() and borders[after].all())
