"""Unpacking, within a limit on the unpacked size."""

import io
import zlib
from zipfile import ZipFile

from model_core.errors import quote
from service.errors import UnknownFormat
from service.formats.damage import reading
from service.formats.limits import require_within
from service.formats.raw import Upload

GZIP = b"\x1f\x8b"
MAGIC = (GZIP, b"x\x01", b"x\x9c", b"x\xda")  # the rest are zlib's
EITHER_HEADER = 32 + zlib.MAX_WBITS
STEP = 1 << 14


def decompress(upload: Upload, max_bytes: int) -> bytes:
    """The body without its Content-Encoding, and without the gzip of a `.gz` file."""
    body = upload.body
    require_within(len(body), max_bytes)
    if upload.content_encoding:
        coding = upload.content_encoding.strip().lower()
        if coding in ("gzip", "x-gzip", "deflate"):
            body = _inflate(body, max_bytes)
        elif coding not in ("identity", ""):
            raise UnknownFormat(
                f"Content-Encoding {quote(coding)} is not supported. Use gzip, deflate or none.",
                "unknown_encoding",
            )
    return _inflate(body, max_bytes) if body.startswith(MAGIC) else body


def peek(body: bytes) -> bytes:
    """The first bytes, unpacked if they are compressed."""
    if not body.startswith(MAGIC):
        return body[:STEP]
    with reading("gzip or deflate stream"):
        return zlib.decompressobj(EITHER_HEADER).decompress(body[:STEP], STEP)


def open_zip(body: bytes, max_bytes: int) -> ZipFile:
    """An archive whose members fit the limit. `ZipFile` reads none past its declared size."""
    archive = ZipFile(io.BytesIO(body))
    require_within(sum(member.file_size for member in archive.infolist()), max_bytes)
    return archive


def _inflate(body: bytes, max_bytes: int) -> bytes:
    # "deflate" should have zlib's header, but some clients send the bare stream.
    has_header = body.startswith(GZIP) or int.from_bytes(body[:2]) % 31 == 0
    window = EITHER_HEADER if has_header else -zlib.MAX_WBITS
    unpacked, stream = io.BytesIO(), zlib.decompressobj(window)
    with reading("gzip or deflate stream"):
        for start in range(0, len(body), STEP):
            pending = body[start : start + STEP]
            while pending:
                if stream.eof:  # a gzip file may have several members
                    stream = zlib.decompressobj(window)
                unpacked.write(stream.decompress(pending, max_bytes + 1 - unpacked.tell()))
                require_within(unpacked.tell(), max_bytes)
                pending = stream.unused_data
        if not stream.eof:
            raise EOFError("the stream ends early")
    return unpacked.getvalue()
