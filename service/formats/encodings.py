"""From a text file's bytes to UTF-8."""

import codecs
import re
from typing import NamedTuple

import chardet

from model_core.errors import quote
from model_core.notices import Notice
from service.errors import UnknownFormat, Unreadable

UNICODE = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be")
CODE_PAGES = (
    *("cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1255", "cp1256", "cp1257"),
    *("cp874", "gb18030", "big5", "cp932", "cp949"),
)
_BEYOND_ASCII = re.compile(rb"[\x80-\xff]")
_LETTER_BYTES = 100_000  # of a file, to learn its letters from


class CodePage(NamedTuple):
    """That of a training file."""

    name: str
    letters: str = ""  # those beyond ASCII that the file had

    @classmethod
    def of(cls, body: bytes, name: str) -> "CodePage":
        whole_lines = body[(at := _n_ascii(body)) : at + _LETTER_BYTES].rsplit(b"\n", 1)[0]
        found = set(whole_lines.decode(name, "replace"))
        return cls(name, "".join(sorted(letter for letter in found if not letter.isascii())))


def guess(body: bytes, trained: CodePage | None) -> tuple[str, list[Notice]]:
    """The encoding of a file that declares none, and a notice if that is in doubt."""
    # Letters that training had settle it even if the bytes are valid UTF-8, as GBK's 女 is.
    letters = CodePage.of(body, trained.name).letters if trained else ""
    if trained and letters and set(letters) <= set(trained.letters):
        return trained.name, []
    name = chardet.detect(
        body, max_bytes=len(body), include_encodings=UNICODE + CODE_PAGES, compat_names=False
    )["encoding"]
    if name is None:
        raise UnknownFormat(
            "The body is neither text nor a known kind of file. "
            "Send JSON, CSV, JSON Lines, Parquet, Arrow, xlsx, .npy or .npz.",
            "unknown_format",
        )
    if name in UNICODE:
        return name.replace("ascii", "utf-8"), []
    name, why = (trained.name, "as in training") if trained else (name, "which is a guess")
    message = (
        f"The file is read as {name}, {why}. If {quote(_first_word(body, name))} is wrong, "
        "set encoding, or save the file as UTF-8."
    )
    return name, [Notice("guessed_encoding", message)]


def to_utf8(body: bytes, encoding: str) -> tuple[bytes, str]:
    """The text, and the encoding's usual name."""
    try:
        name = codecs.lookup(encoding).name.replace("ascii", "utf-8")
        if name != "utf-8":
            body = body.decode(name).encode()
        elif not body.isascii():
            body.decode()
    except (LookupError, ValueError) as error:
        place = f" at byte {error.start + 1:,}" if isinstance(error, UnicodeDecodeError) else ""
        raise Unreadable(
            f"The file cannot be read as {quote(encoding)}{place}. Save it as UTF-8, or name its "
            "encoding, as in encoding=windows-1252.",
            "wrong_encoding",
        ) from None
    return body.removeprefix(codecs.BOM_UTF8), name


def _n_ascii(body: bytes) -> int:
    """At its start."""
    return found.start() if (found := _BEYOND_ASCII.search(body)) else len(body)


def _first_word(body: bytes, encoding: str) -> str:
    """The first that is not plain ASCII."""
    at = _n_ascii(body)
    words = re.split(r'[\s,;|"]', body[max(at - 20, 0) : at + 40].decode(encoding, "ignore"))
    return next((word for word in words if not word.isascii()), "")
