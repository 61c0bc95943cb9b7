"""Bytes to raw columns, and back. No cell is interpreted here: that is `service.columns`.

    decode(upload, max_bytes, options=None) -> Payload    options: a ReadOptions or a mapping
    body_options(upload, max_bytes) -> dict               the options inside a JSON or form body
    decompress(upload, max_bytes) -> bytes
    write_csv(header, columns) -> bytes

`RawTable({"age": [31, None]})` and `RawMatrix(array)` can also be built directly. A matrix may be
a read-only view of the request's bytes.
"""

from service.formats.compression import decompress
from service.formats.csv_reply import write_csv
from service.formats.dialect import ReadOptions
from service.formats.json_shapes import MatrixData, RowsData
from service.formats.raw import Payload, RawMatrix, RawTable, Upload
from service.formats.uploads import MEDIA_TYPES, body_options, decode, shows_no_options

__all__ = [
    "MEDIA_TYPES",
    "MatrixData",
    "Payload",
    "RawMatrix",
    "RawTable",
    "ReadOptions",
    "RowsData",
    "Upload",
    "body_options",
    "decode",
    "decompress",
    "shows_no_options",
    "write_csv",
]
