"""Which files are cut, and by what."""

import codecs
import gzip
import io
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import IO, Any, cast

import polars as pl
from pydantic_core import from_json

from service.api.parameters import PredictOptions
from service.api.schemas import VersionLayout
from service.cli.arguments import Query
from service.cli.failures import Failure
from service.cli.pieces import MAX_ROWS, Piece, binary, delimited
from service.client.source import Source
from service.columns import names
from service.formats import json_lines
from service.formats.compression import GZIP
from service.formats.uploads import declared_type, format_of
from service.server.query import validate


def cut(source: Source, query: Query, size: int, ask_layout: Callable[[], Any]) -> Iterator[Piece]:
    """Pieces of about `size` bytes; or none, if the file is short or its format cannot be cut."""
    try:
        file = _unpacked(source.file)
        head = file.read(max(size, 1 << 16) + 1)
        file.seek(0)
        if len(head) <= size:
            return
        match format_of(head, declared_type(source.content_type)):
            case "csv":
                given = {name: v if len(v) > 1 else v[0] for name, v in query.items()}
                options = validate(PredictOptions, given)
                version = VersionLayout(**ask_layout())
                yield from delimited.cut(file, source.encoding, options, version, size)
            case "json" if json_lines.recognise(head):
                yield from _cut_lines(file, query.get("keep", []), size)
            case "jsonl" if b"\0" not in head:  # UTF-16 has no lines until it is decoded
                yield from _cut_lines(file, query.get("keep", []), size)
            case "npy":
                yield from binary.cut_npy(file, size)
            case "parquet" if file is source.file:
                yield from binary.cut_parquet(file, size)
    except (EOFError, zlib.error, gzip.BadGzipFile, pl.exceptions.PolarsError) as error:
        cause = str(error).partition("\n")[0]
        raise Failure(f"The file is damaged or cut short ({cause}). Save it again.") from None


def _unpacked(file: IO[bytes]) -> IO[bytes]:
    file.seek(0)
    packed = file.read(len(GZIP)) == GZIP
    file.seek(0)
    return cast(IO[bytes], gzip.GzipFile(fileobj=file, mode="rb")) if packed else file


def _kept_keys(file: IO[bytes], wanted: list[str]) -> list[str]:
    """A piece may lack a key that others have, and all must answer with the same columns."""
    keys: dict[str, None] = {}
    for line in file:
        with suppress(ValueError, TypeError):  # the server says what is wrong with the line
            keys |= dict.fromkeys({**from_json(line.removeprefix(codecs.BOM_UTF8))})
    file.seek(0)
    return names.expand(wanted, keys, "keep")


def _cut_lines(file: IO[bytes], keep: list[str], size: int) -> Iterator[Piece]:
    """A record's meaning never depends on its neighbours, so JSON Lines can be cut anywhere."""
    body, n_rows, rows_before, lines_before = io.BytesIO(), 0, 0, 0
    reading = {"keep": _kept_keys(file, keep)} if keep else {}

    def piece() -> Piece:
        place = {"rows_before": rows_before, "lines_before": lines_before}
        return Piece(body.getvalue(), "application/x-ndjson", n_rows, place, reading)

    for number, line in enumerate(file, 1):
        body.write(line)
        n_rows += not line.isspace()
        if n_rows == MAX_ROWS or (n_rows and body.tell() >= size):
            yield piece()
            body, n_rows, rows_before, lines_before = io.BytesIO(), 0, rows_before + n_rows, number
    if n_rows:
        yield piece()
