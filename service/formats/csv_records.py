"""Lines of CSV as records, where a quote may be a quote or just a character."""

import csv
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain

from model_core.notices import Notice
from service.errors import Unreadable

ONE_COLUMN = "\x1f"  # stands in for the delimiter of a file that has none

csv.field_size_limit(2**31 - 1)  # the limit on the body is the only one


@dataclass(frozen=True)
class Splitter:
    delimiter: str
    quoting: str | None  # the option; without it, each record that has a quote is judged
    shows_quoting: bool = False  # whether the file has a field that is quoted as it should be

    @classmethod
    def of(cls, text: bytes, delimiter: str, quoting: str | None) -> "Splitter":
        mark = re.escape(delimiter)
        field = rf'(?m)(?<![^\n{mark}])"(?:[^"\n]|"")*+"(?:{mark}|$)'.encode()
        top = text[:200_000]
        return cls(delimiter, quoting, b'"' in top and bool(re.search(field, top)))

    @property
    def trusts_quotes(self) -> bool:
        """Whether line breaks between quotes are surely inside a cell. TSV is seldom quoted."""
        return bool(self.quoting) or (self.shows_quoting and self.delimiter != "\t")

    def split(
        self, lines: Iterable[str], *, strict: bool = False, skip_spaces: bool = True
    ) -> Iterator[list[str]]:
        return csv.reader(
            lines,
            delimiter=self.delimiter,
            quoting=csv.QUOTE_NONE if self.quoting == "none" else csv.QUOTE_MINIMAL,
            skipinitialspace=skip_spaces or self.delimiter == " ",
            strict=strict,
        )

    def records(
        self, lines: Iterator[str], width: int, line_number: int, notices: list[Notice]
    ) -> Iterator[list[str]]:
        """`line_number` is that of the line above `lines`."""
        plain: list[int] = []  # the first line of each stretch whose quotes are characters
        joined: list[int] = []
        for line in lines:
            line_number += 1
            if self.delimiter != " " and ('"' not in line or self.quoting == "none"):
                yield self._plainly(line)
                continue
            record, taken = self._quoted(line, lines)
            if record is not None and (len(taken) == 1 or not self._may_be_rows(taken, width)):
                yield record
            elif record is not None and width == 1:  # then any line may be a row
                joined.append(line_number)
                yield record
            elif self.delimiter in ("\t", ONE_COLUMN) and self._may_be_rows(taken, width):
                plain.append(line_number)
                yield from map(self._plainly, taken)
            else:
                raise _bad_quotes(line_number, len(taken) if record else 0)
            line_number += len(taken) - 1
        if plain:
            message = (
                f"The quotes of {_lines(plain)} do not enclose a field, and are read as plain "
                "characters. If that holds for the whole file, set quoting=none."
            )
            notices.append(Notice("plain_quotes", message, count=len(plain)))
        if joined:
            message = (
                f"Quotes make one row of several lines, from {_lines(joined)}. "
                "If each line is a row, set quoting=none."
            )
            notices.append(Notice("joined_lines", message, count=len(joined)))

    def _plainly(self, line: str) -> list[str]:
        return [] if line == "\n" else line.removesuffix("\n").split(self.delimiter)

    def _quoted(self, first: str, rest: Iterator[str]) -> tuple[list[str] | None, list[str]]:
        """The record, unless its quotes are out of place; and the lines that were read for it."""
        taken = [first]

        def more() -> Iterator[str]:
            for line in rest:
                taken.append(line)
                yield line

        # Spaces are part of a cell, unless they may stand before an opening quote.
        skip_spaces = ' "' in first or first.count('"') % 2 == 1
        try:
            lines = chain([first], more())
            return next(self.split(lines, strict=True, skip_spaces=skip_spaces)), taken
        except csv.Error:
            return None, taken

    def _may_be_rows(self, lines: list[str], width: int) -> bool:
        """As when one text opens with a quote, and a later one ends in 15"."""
        if self.quoting or (self.trusts_quotes and len(lines) > 1):
            return False
        filled = [line for line in lines if line.strip()]
        is_prose = self.delimiter in ",;" and any(f"{self.delimiter} " in line for line in filled)
        return not is_prose and all(line.count(self.delimiter) == width - 1 for line in filled)


def _lines(numbers: list[int]) -> str:
    return f"line {numbers[0]:,}" + f" and {len(numbers) - 1:,} more" * (len(numbers) > 1)


def _bad_quotes(line: int, n_swallowed: int) -> Unreadable:
    plain = "If quotes are plain characters in this file, set quoting=none."
    if n_swallowed:
        return Unreadable(
            f"Line {line} opens a quote that makes one row of {n_swallowed:,} lines, though each "
            f"has all the fields of a row. {plain} If they are one row, set quoting=standard.",
            "bad_quotes",
        )
    return Unreadable(
        f"Line {line} has a quoted field that is never closed, or has text after its closing "
        f'quote. Put the whole field in quotes, and write a quote inside it as "". {plain}',
        "bad_quotes",
    )
