"""Which format a body is in, and the way to its reader."""

import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import lru_cache
from pathlib import PurePosixPath
from typing import Any, NamedTuple

from pydantic import ValidationError
from python_multipart.multipart import parse_options_header

from model_core.errors import InvalidData, quote
from service.errors import UnknownFormat, Unreadable
from service.formats import (
    arrow,
    delimited,
    json_body,
    json_lines,
    multipart,
    numpy_files,
    parquet,
    workbook,
)
from service.formats.compression import decompress, open_zip, peek
from service.formats.damage import reading
from service.formats.dialect import PiecePlace, ReadOptions
from service.formats.encodings import CodePage
from service.formats.raw import Payload, RawTable, Upload

MEDIA_TYPES = {
    "application/json": "json",
    "text/csv": "csv",
    "text/tab-separated-values": "csv",
    "application/x-ndjson": "jsonl",
    "application/vnd.apache.parquet": "parquet",
    "application/vnd.apache.arrow.file": "arrow",
    "application/vnd.apache.arrow.stream": "arrow",
    "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet": "zip",
    "application/x-npy": "npy",
    "application/x-npz": "zip",
    "multipart/form-data": "form",
}
_OTHER_SUBTYPES = {
    **dict.fromkeys(["csv", "tsv", "comma-separated-values"], "csv"),
    **dict.fromkeys(["jsonl", "ndjson", "jsonlines", "json-lines"], "jsonl"),
    "json": "json",
    "parquet": "parquet",
    "arrow": "arrow",
    "feather": "arrow",
    # These say nothing: they are clients' defaults. Windows calls every .csv file ms-excel.
    **dict.fromkeys(["", "octet-stream", "www-form-urlencoded", "plain", "vnd.ms-excel"], ""),
    **dict.fromkeys(["gzip", "zip"], ""),
}
_SIGNATURES = re.compile(
    rb"(?P<npy>\x93NUMPY)|(?P<zip>PK\x03\x04)|(?P<parquet>PAR1[\x00-\x1f])"
    rb"|(?P<arrow>ARROW1\0|\xff{4})|(?P<xls>\xd0\xcf\x11\xe0)"
)
_BRACKET = re.compile(rb"(\xef\xbb\xbf|\xff\xfe|\xfe\xff)?[\s\0]*[{\[]")
_OTHER_TEXT = re.compile(
    rb"(?P<ARFF>(?:\xef\xbb\xbf)?(?:\s|%[^\n]*+)*+(?i:@relation)\s)"
    rb"|(?P<LIBSVM>(?:#[^\n]*\n)*+[-+]?[\d.]+(?:[ \t]+(?:\d+|qid):[-+.\deE]+)++[ \t]*(?:[\r\n#]|$))"
)
_WRAPPED_JSON = re.compile(rb"(?:```|//)[^\n]*\n\s*[{\[]")  # in a code fence, or under a comment
_WHOLE = PiecePlace()


class _Declared(NamedTuple):
    format: str
    charset: str | None
    boundary: str


def decode(
    upload: Upload,
    max_bytes: int,
    options: ReadOptions | Mapping[str, Any] | None = None,
    trained: Callable[[dict[str, Any]], CodePage | None] = lambda fields: None,
) -> Payload:
    """The data in a request. Reading options in a form replace those in `options`.

    `trained` takes a form's fields, and gives the code page of the version that the data is for.
    """
    body, declared = decompress(upload, max_bytes), declared_type(upload.content_type)
    if declared.format != "form":
        return _read(body, declared, max_bytes, options, lambda: trained({}))
    files, fields = multipart.read(body, declared.boundary)
    options = dict(options or {}) | fields

    def read(part: multipart.Part, trained: Callable[[], CodePage | None]) -> Payload:
        body = decompress(Upload(part.body), max_bytes)
        return _read(body, _declared_by(part), max_bytes, options, trained)

    main, held_out = read(files["file"], lambda: trained(fields)), None
    if "validation" in files:
        code_page = main.data.code_page if isinstance(main.data, RawTable) else None
        held_out = read(files["validation"], lambda: code_page)
    return Payload(main.data, held_out.data if held_out else main.validation, main.options | fields)


def body_options(upload: Upload, max_bytes: int) -> dict[str, Any]:
    """What `decode(...).options` would be, without reading the data."""
    declared = declared_type(upload.content_type)
    if declared.format == "form":
        files, fields = multipart.read(decompress(upload, max_bytes), declared.boundary)
        part = files["file"]
        return _json_options(Upload(part.body), _declared_by(part), max_bytes) | fields
    return _json_options(upload, declared, max_bytes)


def shows_no_options(start: Upload) -> bool:
    """Whether the first bytes of a body are enough to tell that it holds data alone."""
    declared = declared_type(start.content_type)
    is_plain = not (declared.format or start.content_encoding)
    return is_plain and format_of(peek(start.body), declared) != "json"


def _json_options(upload: Upload, declared: _Declared, max_bytes: int) -> dict[str, Any]:
    if declared.format not in ("json", ""):
        return {}
    if not upload.content_encoding and format_of(peek(upload.body), declared) != "json":
        return {}
    body = decompress(upload, max_bytes)
    try:
        return json_body.read_options(body) if format_of(body, declared) == "json" else {}
    except Unreadable:
        if json_lines.recognise(body):
            return {}
        raise


def _read(
    body: bytes,
    declared: _Declared,
    max_bytes: int,
    options: ReadOptions | Mapping[str, Any] | None,
    trained: Callable[[], CodePage | None],
) -> Payload:
    place = (options.piece if isinstance(options, ReadOptions) else None) or _WHOLE
    match format_of(body, declared):
        case "json":
            try:
                payload = json_body.read(body)
                payload.data.rows_before = place.rows_before
                return payload
            except Unreadable:
                if not json_lines.recognise(body):
                    raise
                return Payload(json_lines.read(body, place))
        case "npy":
            return Payload(numpy_files.read_npy(body, place.rows_before))
        case "csv":
            return Payload(delimited.read(body, declared.charset, _read_options(options), trained))
        case "jsonl":
            return Payload(json_lines.read(body, place))
        case "parquet":
            return Payload(replace(parquet.read(body, max_bytes), rows_before=place.rows_before))
        case "arrow":
            return Payload(replace(arrow.read(body, max_bytes), rows_before=place.rows_before))
        case "zip":
            with reading(".xlsx or .npz file"), open_zip(body, max_bytes) as archive:
                if any(name.endswith(".npy") for name in archive.namelist()):
                    return Payload(numpy_files.read_npz(archive))
                if "xl/workbook.xml" in archive.namelist():
                    return Payload(workbook.read(body, archive, max_bytes, _read_options(options)))
    raise UnknownFormat(
        "The body is an archive, or a workbook that is not .xlsx or has a password. "
        "Send the table itself, as .xlsx or CSV; gzip may compress it.",
        "unknown_format",
    )


def format_of(body: bytes, declared: _Declared) -> str:
    if not body:
        raise Unreadable(
            "The body is empty. Send the data as JSON or as a file "
            "(with curl, --data-binary @data.csv).",
            "empty_body",
        )
    if signature := _SIGNATURES.match(body):
        return str(signature.lastgroup)
    if other := _OTHER_TEXT.match(body, 0, 1 << 16):
        raise UnknownFormat(
            f"The body is in the {other.lastgroup} format, which is not supported. "
            "Convert it to CSV, Parquet or .npz.",
            "unknown_format",
        )
    if not declared.format and _WRAPPED_JSON.match(body):
        raise Unreadable(
            "The first line is a code fence or a comment, and JSON has neither. Remove it.",
            "invalid_json",
        )
    return declared.format or ("json" if _BRACKET.match(body) else "csv")


@lru_cache(maxsize=64)
def declared_type(content_type: str) -> _Declared:
    with reading("Content-Type"):
        raw_type, parameters = parse_options_header(content_type)
    media_type = raw_type.decode("latin-1").lower()
    subtype = re.split(r"/(?:x-)?|\+", media_type)[-1]
    format = MEDIA_TYPES.get(media_type, _OTHER_SUBTYPES.get(subtype))
    if format is None:
        raise UnknownFormat(
            f"Content-Type {quote(media_type)} is not supported. Send JSON, CSV, JSON Lines, "
            "Parquet, Arrow, xlsx, .npy or .npz.",
            "unknown_format",
            list(MEDIA_TYPES),
        )
    charset, boundary = (parameters.get(key, b"") for key in (b"charset", b"boundary"))
    return _Declared(format, charset.decode("latin-1") or None, boundary.decode("latin-1"))


def _declared_by(part: multipart.Part) -> _Declared:
    declared = declared_type(part.header(b"content-type"))
    if declared.format not in ("", "form"):
        return declared
    name = PurePosixPath(part.disposition(b"filename").lower().removesuffix(".gz"))
    return declared._replace(format=_OTHER_SUBTYPES.get(name.suffix[1:], ""))


def _read_options(options: ReadOptions | Mapping[str, Any] | None) -> ReadOptions:
    try:
        return ReadOptions.model_validate(options or {})
    except ValidationError as error:
        fault = error.errors()[0]
        raise InvalidData(
            f"Option {fault['loc'][0]} is {quote(fault['input'])}: {fault['msg']}.",
            "invalid_option",
        ) from None
