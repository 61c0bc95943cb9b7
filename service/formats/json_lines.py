"""JSON Lines: one record on each line."""

import re
from dataclasses import replace

from pydantic_core import from_json

from model_core.errors import InvalidData, quote
from service.errors import Unreadable
from service.formats.damage import reading
from service.formats.dialect import PiecePlace
from service.formats.json_body import as_text
from service.formats.raw import RawTable

# An object on one line, and then another. No single JSON document begins so.
_TWO_LINES = re.compile(rb"[^\r\n]*\}[ \t]*[\r\n]\s*\{")


def recognise(body: bytes) -> bool:
    return _TWO_LINES.match(body) is not None


def read(body: bytes, place: PiecePlace) -> RawTable:
    with reading("JSON Lines file"):
        lines = as_text(body).encode().splitlines()  # as bytes, U+2028 in a string ends no line
    records = []
    for number, line in enumerate(lines, place.lines_before + 1):
        if not line.strip():
            continue
        try:
            records.append(from_json(line))
        except ValueError as error:
            cause = str(error).replace("line 1 ", "")
            raise Unreadable(f"Line {number} is not valid JSON: {cause}.", "invalid_json") from None
        if not isinstance(records[-1], dict):
            raise InvalidData(
                f"Line {number} is {quote(records[-1])}, but each line must be an object, "
                'such as {"age": 31}.',
                "invalid_body",
            )
    return replace(RawTable.of_records(records, {"format": "jsonl"}), rows_before=place.rows_before)
