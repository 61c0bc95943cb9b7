"""An upload while it waits its turn."""

from collections.abc import Iterator
from contextlib import suppress
from tempfile import SpooledTemporaryFile

from service.errors import Unavailable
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

    def close(self) -> None:
        with suppress(OSError):  # closing flushes, and on a full disk that fails again
            self._file.close()
