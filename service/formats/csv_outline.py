"""Where a CSV file's header and rows are. The command line, which streams, asks here too."""

import io
import re
from collections import Counter, deque
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any, Self

from model_core.errors import quote
from model_core.notices import Notice
from service.errors import Unreadable
from service.formats import grid
from service.formats.csv_records import ONE_COLUMN, Splitter
from service.formats.dialect import ReadOptions
from service.formats.limits import require_few_columns

DELIMITERS = "\t;,|"  # in a tie the earlier wins: commas also stand in numbers and in prose

_SPACED_NAMES = re.compile(rb'"[^"\n]*"(?: "[^"\n]*")+\n')  # as R's write.table begins


@dataclass(frozen=True)
class Outline:
    splitter: Splitter
    header_row: int  # from 1; 0 if there is none
    header: list[str]
    start: int  # the first byte of the first row
    lines_above: int
    skip_footer: int

    @classmethod
    def of(cls, text: bytes, options: ReadOptions) -> Self:
        """`text` is the file or its first lines, in UTF-8 with plain line ends."""
        hint = re.match(rb'"?sep=([\t -/:-@|])"?\n', text)  # Excel's way to name the delimiter
        delimiter = options.delimiter or (hint and hint[1].decode())
        delimiter = delimiter or _find_delimiter(text, options.quoting)
        splitter = Splitter.of(text, delimiter, options.quoting)
        top, header_row = _top(text, splitter), options.header_row
        if header_row is None:
            header_row = grid.find_header([[], *top[1:]] if hint else top)
        stream = io.BytesIO(text)
        rows = splitter.split(map(bytes.decode, stream))
        above = list(islice(rows, header_row))
        header = above[-1] if above else [""] * max(map(len, top), default=0)
        if _has_row_names(text, stream.tell(), splitter, len(header)):
            header = ["", *header]
        require_few_columns(len(header))
        deque(islice(rows, options.skip_rows or 0), maxlen=0)
        start = stream.tell()
        n_above = text.count(b"\n", 0, start)
        return cls(splitter, header_row, header, start, n_above, options.skip_footer)

    @property
    def delimiter(self) -> str:
        return self.splitter.delimiter

    @property
    def source(self) -> dict[str, Any]:
        delimiter = None if self.delimiter == ONE_COLUMN else self.delimiter
        return {"format": "csv", "delimiter": delimiter, "header_row": self.header_row}

    def rows(self, lines: Iterator[str], notices: list[Notice]) -> Iterator[list[str]]:
        """The lines from `start` on, as rows of the header's width.

        Only empty fields at a row's end may be added or left out.
        """
        width = len(self.header)
        named = max((at for at, name in enumerate(self.header, 1) if name.strip()), default=width)
        n_rows, n_short, n_open_ended, first_short = 0, 0, 0, None
        records = self.splitter.records(lines, width, self.lines_above, notices)
        for row in grid.without_footer(records, self.skip_footer) if width else ():
            if len(row) != width:
                if width > 1 and 2 * len(row) <= width and not "".join(row).strip():
                    continue
                if 0 < 2 * len(row) <= named or "".join(row[width:]).strip():
                    raise _ragged(n_rows + 1, row, named, self.delimiter)
                if 0 < len(row) < named:
                    first_short = first_short or _ragged(n_rows + 1, row, named, self.delimiter)
                    n_short += 1
                row = (row + [""] * width)[:width]
            n_rows += 1
            n_open_ended += not row[named - 1].strip()
            yield row
        if first_short:
            # Unless the last column is often empty, a short row more likely lost a field elsewhere.
            if n_open_ended < max(2, n_rows / 10):
                raise first_short
            message = f"{n_short:,} of the rows end early; their last fields are read as empty."
            notices.append(Notice("short_rows", message, count=n_short))


def _top(text: bytes, splitter: Splitter) -> list[list[str]]:
    rows = []
    for row in islice(splitter.split(map(bytes.decode, io.BytesIO(text))), grid.TOP_ROWS):
        require_few_columns(len(row))
        rows.append(row)
    return rows


def _find_delimiter(text: bytes, quoting: str | None) -> str:
    """The mark that splits most of the first rows into the same number of fields."""
    if _SPACED_NAMES.match(text):
        return " "
    best, best_share = ONE_COLUMN, 0.0
    for mark in DELIMITERS:
        if text.find(mark.encode(), 0, 1 << 20) < 0:
            continue
        top = _top(text, Splitter(mark, quoting))
        rows = [row for row in top if len(row) > 1 or "".join(row).strip()]
        widths = [len(row) for row in rows]
        counts = Counter(width for width in widths if width > 1)
        share = max(counts.values(), default=0) / (len(widths) + 1)  # more rows weigh more
        # Under a first line that it does not split, a mark must split a table of its own.
        is_table = share >= 0.4 and counts.total() > 1 and not _are_fractions(rows[1:], mark)
        if share > best_share and (widths[0] > 1 or is_table):
            best, best_share = mark, share
    return best


def _are_fractions(rows: list[list[str]], mark: str) -> bool:
    """Whether the rows are one column of numbers such as 1,5, with no header among them."""
    return all(re.fullmatch(r"-?[\d.]+(,\d+)?", mark.join(row)) for row in rows)


def _has_row_names(text: bytes, start: int, splitter: Splitter, width: int) -> bool:
    """R's write.table begins each row with its quoted name, and gives that column no heading."""
    # With commas, one field too many is more likely a decimal comma that lacks its quotes.
    if splitter.delimiter == "," or not (text.startswith(b'"') and text.startswith(b'"', start)):
        return False
    rows = [row for row in _top(text, splitter)[1:] if row]
    is_wider = all(len(row) == width + 1 and row[-1] for row in rows)
    return is_wider and len({row[0] for row in rows}) == len(rows) > 0


def _ragged(number: int, row: list[str], width: int, delimiter: str) -> Unreadable:
    return Unreadable(
        f"Row {number} has {len(row):,} fields, but the header has {width:,}: "
        f"{quote(delimiter.join(row))}. Put quotes around a value that holds {delimiter!r}, and "
        "leave a missing one empty. If the file was split wrongly, set delimiter or header_row. "
        "If the row is not data, set skip_rows or skip_footer.",
        "ragged_row",
    )
