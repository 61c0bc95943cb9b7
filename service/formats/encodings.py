"""From a text file's bytes to UTF-8."""

import codecs
import json
import re
from typing import NamedTuple

import chardetng_py

from model_core.errors import quote
from model_core.notices import Notice
from service.errors import UnknownFormat, Unreadable

# Where Python has another name than browsers do, or means a smaller code page by theirs.
_PYTHON_NAMES = {"GBK": "gb18030", "Shift_JIS": "cp932", "EUC-KR": "cp949", "windows-874": "cp874"}
_EVIDENCE_BYTES = 250_000  # the detector reads 13 MB a second, and holds the interpreter meanwhile


class CodePage(NamedTuple):
    name: str
    letters: str = ""  # those beyond ASCII that its file had

    @classmethod
    def of(cls, body: bytes, name: str) -> "CodePage":
        found = set(_evidence(body).decode(name, "replace"))
        return cls(name, "".join(sorted(letter for letter in found if not letter.isascii())))

    def covers(self, body: bytes) -> bool:
        letters = self.of(body, self.name).letters
        return bool(letters) and set(letters) <= set(self.letters)


_PRICES = CodePage("cp1252", "£€")  # a detector of languages takes £ for the Polish Ł


def guess(body: bytes, trained: CodePage | None) -> tuple[str, list[Notice]]:
    """The encoding of a file that declares none, and a notice if that is in doubt."""
    if trained and trained.covers(body):  # even if it is valid UTF-8 as well, as GBK's 女 is
        return trained.name, []
    if unicode := _unicode_form(body):
        return unicode, []
    if b"\0" in body:
        raise UnknownFormat(
            "The body is neither text nor a known kind of file. "
            "Send JSON, CSV, JSON Lines, Parquet, Arrow, xlsx, .npy or .npz.",
            "unknown_format",
        )
    known = trained or (_PRICES if _PRICES.covers(body) else None)
    name = known.name if known else chardetng_py.detect(_evidence(body))
    name = codecs.lookup(_PYTHON_NAMES.get(name, name)).name
    words = re.split(r'[\s,;|"]', _evidence(body)[:60].decode(name, "ignore"))
    word = next((word for word in words if not word.isascii()), "")
    message = (
        f"The file is read as {name}, {'as in training' if trained else 'which is a guess'}. "
        f"If {quote(word)} is wrong, set encoding, or save the file as UTF-8."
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


def _unicode_form(body: bytes) -> str | None:
    """UTF-16 shows by its mark or its zeros, as it does in JSON, and UTF-8 by being valid."""
    try:
        body.decode(form := json.detect_encoding(body))
    except UnicodeDecodeError:
        return form if body.startswith((codecs.BOM_UTF8, codecs.BOM_LE, codecs.BOM_BE)) else None
    return form


def _evidence(body: bytes) -> bytes:
    """Whole lines, from just before the first byte that is not ASCII."""
    start = max(found.start() - 20, 0) if (found := re.search(rb"[\x80-\xff]", body)) else 0
    stretch = body[start : start + _EVIDENCE_BYTES]
    return stretch if len(stretch) < _EVIDENCE_BYTES else stretch.rsplit(b"\n", 1)[0]
