"""The options that settle what a file leaves in doubt."""

from typing import Literal

from pydantic import BaseModel, Field, Json, field_validator
from pydantic.json_schema import SkipJsonSchema

DELIMITER_NAMES = {"tab": "\t", "\\t": "\t", "comma": ",", "semicolon": ";", "space": " "}


class PiecePlace(BaseModel, frozen=True):
    """Where a body lies in a file that the command line has settled, and sends in pieces."""

    rows_before: int = Field(default=0, ge=0, lt=2**53)
    lines_before: int = Field(default=0, ge=0, lt=2**53)
    # The columns whose decimal mark or date order is not the one in the options.
    notation: dict[str, Literal[".", ",", "dmy", "mdy", "ymd"]] = {}


class ReadOptions(BaseModel):
    decimal: Literal[".", ","] | None = Field(
        None, description="The decimal mark of numbers written as text. By default, as they show."
    )
    date_order: Literal["dmy", "mdy", "ymd"] | None = Field(
        None, description="How to read a date such as 01/02/2024. By default, as the others show."
    )
    delimiter: str | None = Field(
        None,
        description="What separates the fields of a text file: one punctuation mark, or `tab`, "
        "`comma`, `semicolon` or `space`. By default, what splits the first rows evenly.",
    )
    header_row: int | None = Field(
        None,
        ge=0,
        le=1000,
        description="The row of a text file or sheet that names the columns, counting from 1; "
        "0 if there is none, which names them x0, x1, …. By default, the first below any title.",
    )
    skip_rows: int | None = Field(
        None,
        ge=0,
        le=1000,
        description="The rows just below the header that are not data, such as a row of units.",
    )
    skip_footer: int = Field(
        0, ge=0, le=1000, description="The last rows that are not data, such as notes."
    )
    encoding: str | None = Field(
        None,
        max_length=40,
        description="That of a text file, such as `windows-1250`. By default, the `charset` of "
        "its content type; else UTF-8, or that of the training file, or a guess.",
    )
    quoting: Literal["none", "standard"] | None = Field(
        None,
        description="`none`: quotes in a text file are plain characters. `standard`: they "
        "enclose fields, even where they seem to swallow rows. By default, as the file shows.",
    )
    sheet: str | None = Field(
        None, description="The name of the sheet to read. By default, the one that holds a table."
    )
    piece: SkipJsonSchema[Json[PiecePlace] | None] = Field(None, exclude=True)

    @field_validator("delimiter")
    @classmethod
    def _one_character(cls, given: str | None) -> str | None:
        if given is None:
            return None
        mark = DELIMITER_NAMES.get(given, given)
        if len(mark) != 1 or not mark.isascii() or mark.isalnum() or mark in '"\r\n\0':
            raise ValueError("give one punctuation mark, or tab, comma, semicolon or space")
        return mark
