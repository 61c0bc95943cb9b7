"""The file that a command sends."""

import io
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO

from service.cli.failures import Exit, Failure
from service.client.source import Source, type_of


@contextmanager
def opened(path: Path, encoding: str | None) -> Iterator[Source]:
    content_type = type_of(path)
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
