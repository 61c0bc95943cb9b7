"""A file as the body of a request."""

import io
from dataclasses import dataclass
from pathlib import PurePath
from typing import IO, Any

# The server knows the other formats by their bytes.
TYPES = {".csv": "text/csv", ".tsv": "text/csv", ".jsonl": "application/x-ndjson"}


@dataclass(frozen=True)
class Source:
    file: IO[bytes]  # it can be read more than once
    content_type: str
    encoding: str | None = None

    @property
    def size(self) -> int:
        return self.file.seek(0, io.SEEK_END)

    def as_body(self) -> dict[str, Any]:
        """httpx's keywords for sending it. A file on disk goes a block at a time."""
        self.file.seek(0)
        content = self.file.getvalue() if isinstance(self.file, io.BytesIO) else self.file
        return {"content": content, "headers": {"content-type": self.content_type}}

    def as_part(self) -> tuple[str, IO[bytes], str]:
        return "data", self.file, self.content_type


def type_of(path: PurePath) -> str:
    return TYPES.get(PurePath(path.name.lower().removesuffix(".gz")).suffix, "text/plain")
