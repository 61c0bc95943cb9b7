"""multipart/form-data: the file, perhaps validation rows, and options as fields."""

from dataclasses import dataclass, field
from typing import Any

from python_multipart.multipart import MultipartParser, parse_options_header

from model_core.errors import InvalidData, TooLarge, quote
from service.formats.damage import reading

FILES = ("file", "validation")
MAX_PARTS = 10_000


@dataclass
class Part:
    headers: list[tuple[bytearray, bytearray]] = field(default_factory=list)
    chunks: list[memoryview] = field(default_factory=list)

    @property
    def body(self) -> bytes:
        return b"".join(self.chunks)

    def header(self, name: bytes) -> str:
        values = (value for key, value in self.headers if key.lower() == name)
        return next(values, b"").decode("latin-1")

    def disposition(self, key: bytes) -> str:
        parameters = parse_options_header(self.header(b"content-disposition"))[1]
        return parameters.get(key, b"").decode(errors="replace")


def read(body: bytes, boundary: str) -> tuple[dict[str, Part], dict[str, Any]]:
    """The files by field name, and the other fields. A repeated field is a list."""
    files: dict[str, Part] = {}
    fields: dict[str, list[str]] = {}
    with reading("multipart form"):
        for part in _split(body, boundary):
            name, filename = part.disposition(b"name"), part.disposition(b"filename")
            if name in FILES and name not in files:
                if filename or any(part.chunks):  # a browser sends an unused file input too
                    files[name] = part
            elif filename or name in FILES:
                raise InvalidData(
                    f"The form has an extra file in the field {quote(name)}. Send one file as "
                    "'file', and at most one more as 'validation'.",
                    "invalid_body",
                )
            else:
                fields.setdefault(name, []).append(part.body.decode())
    if "file" not in files:
        raise InvalidData(
            "The form has no field named 'file'. With curl, use -F file=@data.csv.", "invalid_body"
        )
    return files, {name: texts if len(texts) > 1 else texts[0] for name, texts in fields.items()}


def _split(body: bytes, boundary: str) -> list[Part]:
    parts: list[Part] = []
    ended = []

    def begin_part() -> None:
        if len(parts) == MAX_PARTS:
            raise TooLarge(f"The form has more than {MAX_PARTS:,} fields.", "too_many_fields")
        parts.append(Part())

    MultipartParser(
        boundary,
        {
            "on_part_begin": begin_part,
            "on_header_begin": lambda: parts[-1].headers.append((bytearray(), bytearray())),
            "on_header_field": lambda data, a, b: parts[-1].headers[-1][0].extend(data[a:b]),
            "on_header_value": lambda data, a, b: parts[-1].headers[-1][1].extend(data[a:b]),
            "on_part_data": lambda data, a, b: parts[-1].chunks.append(memoryview(data)[a:b]),
            "on_end": lambda: ended.append(True),
        },
    ).write(body)
    if not ended:
        raise EOFError("the closing boundary is missing")
    return parts
