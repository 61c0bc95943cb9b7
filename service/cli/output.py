"""The file that a command writes."""

import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO


@contextmanager
def written(path: Path | None) -> Iterator[IO[bytes]]:
    """A failure leaves no half of a file, and keeps the one that was there."""
    if path is None:
        yield sys.stdout.buffer
    elif path.exists() and not path.is_file():  # a device or a pipe
        with path.open("wb") as stream:
            yield stream
    else:
        path = path.parent.resolve(strict=True).joinpath(path.name).resolve()
        partial = path.with_name(f"{path.name}.{os.getpid()}.partial")
        try:
            with partial.open("wb") as stream:
                if path.exists():
                    shutil.copymode(path, partial)
                yield stream
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
