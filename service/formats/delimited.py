"""CSV and its relatives. Python's `csv` module is the authority; polars reads regular files."""

import codecs
import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

import chardet
import numpy as np
import polars as pl

from model_core.errors import quote
from service.errors import UnknownFormat, Unreadable
from service.formats import grid
from service.formats.compression import MAGIC
from service.formats.options import ReadOptions
from service.formats.raw import MANY_ROWS, Cells, RawTable, count_byte, require_few_columns

ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"),
    *("cp1252", "cp1251", "gb18030", "big5", "cp932", "cp949"),
)
DELIMITERS = "\t;,|"  # in a tie the earlier wins: commas also stand in numbers and in prose
ONE_COLUMN = "\x1f"  # stands in for the delimiter of a file that has none
BATCH_CELLS = 500_000

_SPACED_NAMES = re.compile(rb'"[^"\n]*"(?: "[^"\n]*")+\n')  # as R's write.table begins

csv.field_size_limit(2**31 - 1)  # the limit on the body is the only one


def read(body: bytes, charset: str | None, options: ReadOptions) -> RawTable:
    text, encoding = _to_utf8(body, charset)
    if b"\r" in text:
        text = text.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    hint = re.match(rb'"?sep=([\t -/:-@|])"?\n', text)  # Excel's way to name the delimiter
    delimiter = options.delimiter or (hint[1].decode() if hint else _find_delimiter(text))
    header_row = options.header_row
    if header_row is None:
        top = _top(text, delimiter)
        header_row = grid.find_header([[], *top[1:]] if hint else top)

    stream = io.BytesIO(text)
    above = list(islice(_split(stream, delimiter, strict=False), header_row))
    header = above[-1] if above else [""] * max(map(len, _top(text, delimiter)), default=0)
    if _has_row_names(text, stream.tell(), delimiter, len(header)):
        header = ["", *header]
    require_few_columns(len(header))
    columns = _read_regular(text, stream.tell(), delimiter, len(header))
    columns, warnings = (columns, []) if columns else _read_any(stream, delimiter, header)
    source = {
        "format": "csv",
        "encoding": encoding,
        "delimiter": None if delimiter == ONE_COLUMN else delimiter,
        "header_row": header_row,
    }
    return replace(grid.to_table(header, columns, source), warnings=warnings)


def _to_utf8(body: bytes, charset: str | None) -> tuple[bytes, str]:
    is_ascii = body.isascii()
    head = body[:1024]  # zero bytes in it mean UTF-16, or no text at all
    sample = head if is_ascii or b"\0" in head else _telling_fields(body)
    encoding = charset or chardet.detect(sample, include_encodings=ENCODINGS)["encoding"]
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


def _telling_fields(body: bytes) -> bytes:
    """Only fields that are not ASCII tell encodings apart, and the first may be in the last row."""
    lines = islice((line for line in io.BytesIO(body) if not line.isascii()), 1000)
    fields = re.split(rb'[,;"\t\r\n]', b"".join(lines))
    return b" ".join(dict.fromkeys(field for field in fields if not field.isascii()))


def _split(stream: io.BytesIO, delimiter: str, *, strict: bool) -> Iterator[list[str]]:
    lines = map(bytes.decode, stream)
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)


def _top(text: bytes, delimiter: str) -> list[list[str]]:
    stream, rows = io.BytesIO(text), []
    for row in islice(_split(stream, delimiter, strict=False), grid.TOP_ROWS):
        require_few_columns(len(row))
        rows.append(row)
    return rows


def _find_delimiter(text: bytes) -> str:
    """The mark that splits most of the first rows into the same number of fields."""
    if _SPACED_NAMES.match(text):
        return " "
    best, best_share = ONE_COLUMN, 0.0
    for mark in DELIMITERS:
        if text.find(mark.encode(), 0, 1 << 20) < 0:
            continue
        widths = [len(row) for row in _top(text, mark) if len(row) > 1 or "".join(row).strip()]
        counts = Counter(width for width in widths if width > 1)
        share = max(counts.values(), default=0) / (len(widths) + 1)  # more rows weigh more
        # Under a first line that it does not split, a mark must split a table of its own.
        if share > best_share and (widths[0] > 1 or (share >= 0.4 and counts.total() > 1)):
            best, best_share = mark, share
    return best


def _has_row_names(text: bytes, start: int, delimiter: str, width: int) -> bool:
    """R's write.table begins each row with its quoted name, and gives that column no heading."""
    # With commas, one field too many is more likely a decimal comma that lacks its quotes.
    if delimiter == "," or not (text.startswith(b'"') and text.startswith(b'"', start)):
        return False
    rows = [row for row in _top(text, delimiter)[1:] if row]
    is_wider = all(len(row) == width + 1 and row[-1] for row in rows)
    return is_wider and len({row[0] for row in rows}) == len(rows) > 0


def _read_any(
    stream: io.BytesIO, delimiter: str, header: list[str]
) -> tuple[list[Cells], list[str]]:
    """The columns, and warnings. Only empty fields at a row's end may be added or left out."""
    width = len(header)
    named = max((at for at, name in enumerate(header, 1) if name.strip()), default=width)
    n_rows = n_short = n_open_ended = 0
    first_short = None

    def rows() -> Iterator[list[str]]:
        nonlocal n_rows, n_short, n_open_ended, first_short
        for row in _split(stream, delimiter, strict=True):
            if len(row) != width:
                if width > 1 and 2 * len(row) <= width and not "".join(row).strip():
                    continue
                if 0 < 2 * len(row) <= named or "".join(row[width:]).strip():
                    raise _ragged(n_rows + 1, row, named, delimiter)
                if 0 < len(row) < named:
                    first_short = first_short or _ragged(n_rows + 1, row, named, delimiter)
                    n_short += 1
                row = (row + [""] * width)[:width]
            n_rows += 1
            n_open_ended += not row[named - 1]
            yield row

    try:
        columns = _transpose(rows(), width) if width else []
    except csv.Error:
        raise Unreadable(
            f"Row {n_rows + 1} has a quoted field that is never closed, or has text after its "
            'closing quote. Put the whole field in quotes, and write a quote inside it as "".',
            "bad_quotes",
        ) from None
    if first_short is None:
        return columns, []
    # Unless the last column is often empty, a short row has more likely lost a field elsewhere.
    if n_open_ended < max(2, n_rows / 10):
        raise first_short
    return columns, [f"{n_short:,} of the rows end early; their last fields are read as empty."]


def _ragged(number: int, row: list[str], width: int, delimiter: str) -> Unreadable:
    return Unreadable(
        f"Row {number} has {len(row):,} fields, but the header has {width:,}: "
        f"{quote(delimiter.join(row))}. Put quotes around a value that holds {delimiter!r}, and "
        "leave a missing one empty. If the file was split wrongly, set delimiter or header_row.",
        "ragged_row",
    )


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
