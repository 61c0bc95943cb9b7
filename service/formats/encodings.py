"""From a text file's bytes to UTF-8."""

import codecs
import json
import re
from collections.abc import Iterator
from functools import partial
from typing import IO, NamedTuple

from chardetng_py import EncodingDetector

from model_core.errors import quote
from model_core.notices import Notice
from service.errors import UnknownFormat, Unreadable

# Where Python has another name than browsers do, or means a smaller code page by theirs.
_PYTHON_NAMES = {"GBK": "gb18030", "Shift_JIS": "cp932", "EUC-KR": "cp949", "windows-874": "cp874"}
_ASCII = re.compile(r"[\x00-\x7f]+")
_WORD = re.compile(r"\w{0,20}[^\x00-\x7f]\w{0,20}")


class CodePage(NamedTuple):
    name: str
    letters: str = ""  # those beyond ASCII that its file had

    @classmethod
    def of(cls, file: IO[bytes], name: str) -> "CodePage":
        found = set[str]()
        for text in _text(file, name, "replace"):
            found.update(_ASCII.sub("", text))
        return cls(name, "".join(sorted(found)))

    def covers(self, file: IO[bytes]) -> bool:
        letters = self.of(file, self.name).letters
        return bool(letters) and set(letters) <= set(self.letters)


def guess(file: IO[bytes], trained: CodePage | None) -> tuple[str, list[Notice]]:
    """The encoding of a file that declares none, and a notice if that is in doubt."""
    head = next(_chunks(file), b"")
    unicode = json.detect_encoding(head)  # by a byte order mark, or the zeros of UTF-16
    if unicode == "utf-8" and trained and trained.covers(file):  # GBK's 女 is valid UTF-8 as well
        return trained.name, []
    if _is_valid(file, unicode) or head.startswith((codecs.BOM_UTF8, codecs.BOM_LE, codecs.BOM_BE)):
        return unicode, []
    if b"\0" in head:
        raise UnknownFormat(
            "The body is neither text nor a known kind of file. "
            "Send JSON, CSV, JSON Lines, Parquet, Arrow, xlsx, .npy or .npz.",
            "unknown_format",
        )
    name = trained.name if trained else _detect(file)
    texts = (text for text in _text(file, name, "replace") if not text.isascii())
    word = found[0] if (found := _WORD.search(next(texts, ""))) else ""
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


def _detect(file: IO[bytes]) -> str:
    detector = EncodingDetector()
    for chunk in _chunks(file):
        detector.feed(chunk, last=False)
    name = detector.guess(tld=None, allow_utf8=False)
    return codecs.lookup(_PYTHON_NAMES.get(name, name)).name


def _is_valid(file: IO[bytes], name: str) -> bool:
    try:
        return all(_text(file, name, "strict"))
    except UnicodeError:
        return False


def _text(file: IO[bytes], name: str, errors: str) -> Iterator[str]:
    return codecs.iterdecode(_chunks(file), name, errors)


def _chunks(file: IO[bytes]) -> Iterator[bytes]:
    """The command line's files may be larger than memory."""
    file.seek(0)
    return iter(partial(file.read, 1 << 16), b"")
