"""An upload while it waits its turn."""

import hashlib
from collections.abc import Iterator
from contextlib import suppress
from tempfile import SpooledTemporaryFile

from python_multipart.multipart import parse_options_header

from service.errors import Unavailable
from service.formats import Upload
from service.limits import MIB


class Spool:
    """Past 1 MiB it moves to a temporary file that has no name, so no crash can leave it behind."""

    def __init__(self, content_type: str = "", content_encoding: str = "") -> None:
        self.content_type = content_type
        self.content_encoding = content_encoding
        self.size = 0
        self._file = SpooledTemporaryFile(MIB)  # noqa: SIM115 (it outlives the request)

    def write(self, chunk: bytes) -> None:
        try:
            self.size += self._file.write(chunk)
            self._file.flush()
        except OSError as error:
            raise Unavailable(
                f"The upload cannot be held in the temporary folder: {error.strerror}. "
                "Free some space there, or point TMPDIR elsewhere.",
                "store_unavailable",
            ) from error

    def chunks(self) -> Iterator[bytes]:
        self._file.seek(0)
        while chunk := self._file.read(MIB):
            yield chunk

    def start(self) -> Upload:
        return Upload(next(self.chunks(), b""), self.content_type, self.content_encoding)

    def digest(self) -> str:
        """Of the body, less a form's boundary, which clients draw afresh for each attempt."""
        boundary = parse_options_header(self.content_type)[1].get(b"boundary", b"")
        digest, pending = hashlib.sha256(), b""
        for chunk in self.chunks():
            *parts, rest = (pending + chunk).split(boundary) if boundary else [chunk]
            cut = max(len(rest) - len(boundary), 0)  # what follows may be a boundary's start
            digest.update(b"".join([*parts, rest[:cut]]))
            pending = rest[cut:]
        digest.update(pending)
        return digest.hexdigest()

    def close(self) -> None:
        with suppress(OSError):  # closing flushes, and on a full disk that fails again
            self._file.close()
