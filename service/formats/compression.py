"""Unpacking, within a limit on the unpacked size."""

import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from zipfile import ZipFile

from polars.exceptions import PanicException

from model_core.errors import SoftmaxError, TooLarge, quote
from service.errors import UnknownFormat, Unreadable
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


def require_within(size: int, max_bytes: int) -> None:
    if size > max_bytes:
        raise TooLarge(
            f"The data is larger than the limit of {max_bytes:,} bytes, counted after "
            "decompression. Send fewer rows at a time, or raise the limit.",
            "body_too_large",
        )


@contextmanager
def reading(what: str) -> Iterator[None]:
    """Libraries meet a damaged file with errors of every type. They all mean one thing."""
    try:
        yield
    except (SoftmaxError, MemoryError):
        raise
    except (Exception, PanicException) as error:
        cause = str(error).strip().partition("\n")[0][:150]
        raise Unreadable(
            f"The body is not a readable {what}. It may be cut short or damaged: save it again, "
            "and send it unchanged (with curl, use --data-binary).",
            "unreadable_file",
            [cause] if cause else [],
        ) from error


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
