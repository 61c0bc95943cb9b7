"""The file that a command sends."""

import io
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from service.cli.failures import Exit, Failure

# The server knows the other formats by their bytes.
TYPES = {".csv": "text/csv", ".tsv": "text/csv", ".jsonl": "application/x-ndjson"}


@dataclass(frozen=True)
class Source:
    file: IO[bytes]  # it can be read more than once
    content_type: str
    encoding: str | None

    @property
    def size(self) -> int:
        return self.file.seek(0, io.SEEK_END)

    def as_body(self) -> dict[str, Any]:
        """httpx's keywords for sending it, a block at a time."""
        self.file.seek(0)
        return {"content": self.file, "headers": {"content-type": self.content_type}}

    def as_part(self) -> tuple[str, IO[bytes], str]:
        return "data", self.file, self.content_type


@contextmanager
def opened(path: Path, encoding: str | None) -> Iterator[Source]:
    content_type = TYPES.get(Path(path.name.lower().removesuffix(".gz")).suffix, "text/plain")
    if encoding:
        content_type += f"; charset={_known(encoding)}"
    with ExitStack() as stack:
        if str(path) == "-" and sys.stdin.isatty():
            raise Failure("Name a file, or pipe one in.", Exit.USAGE)
        file: IO[bytes] = (
            sys.stdin.buffer if str(path) == "-" else stack.enter_context(path.open("rb"))
        )
        if not file.seekable() or file.tell():
            pipe, file = file, stack.enter_context(tempfile.TemporaryFile())
            shutil.copyfileobj(pipe, file)
        yield Source(file, content_type, encoding)


def _known(encoding: str) -> str:
    try:
        io.TextIOWrapper(io.BytesIO(), encoding.encode("ascii").decode())
    except (LookupError, ValueError):
        raise Failure(
            f"There is no encoding {encoding!r}. Try cp1250 or utf-8.", Exit.USAGE
        ) from None
    return encoding
