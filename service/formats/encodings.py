"""From a text file's bytes to UTF-8."""

import codecs
import io
import re
from itertools import islice
from typing import IO, NamedTuple

import chardet

from model_core.errors import quote
from model_core.notices import Notice
from service.errors import UnknownFormat, Unreadable

UNICODE = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be")
CODE_PAGES = (
    *("cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1255", "cp1256", "cp1257"),
    *("cp874", "gb18030", "big5", "cp932", "cp949"),
)


class CodePage(NamedTuple):
    name: str
    letters: str = ""  # those beyond ASCII that its file had

    @classmethod
    def of(cls, words: bytes, name: str) -> "CodePage":
        found = set(words.decode(name, "replace"))
        return cls(name, "".join(sorted(letter for letter in found if not letter.isascii())))

    def covers(self, words: bytes) -> bool:
        letters = self.of(words, self.name).letters
        return bool(letters) and set(letters) <= set(self.letters)


_WESTERN = CodePage("cp1252", "£€ñ")  # alone, these pass for Polish


def words_of(file: IO[bytes]) -> bytes:
    """Each field that is not ASCII, once. Among numbers and repeats, GBK passes for Latin."""
    file.seek(0)
    if b"\0" in (head := file.read(1024)):  # UTF-16, which has no fields until it is decoded
        return head
    file.seek(0)
    text = io.TextIOWrapper(file, "latin-1")
    lines = "".join(islice((line for line in text if not line.isascii()), 1000))
    text.detach()  # or it would close the file
    fields = dict.fromkeys(re.split('[,;"\t\n]', lines))
    return " ".join(field for field in fields if not field.isascii()).encode("latin-1")


def guess(words: bytes, trained: CodePage | None) -> tuple[str, list[Notice]]:
    """The encoding of a file that declares none, and a notice if that is in doubt."""
    is_marked = b"\0" in words or words.startswith(codecs.BOM_UTF8)
    if trained and not is_marked and trained.covers(words):  # GBK's 女 is valid UTF-8 as well
        return trained.name, []
    found = chardet.detect(words, include_encodings=UNICODE + CODE_PAGES, compat_names=False)
    if not (name := found["encoding"]):
        raise UnknownFormat(
            "The body is neither text nor a known kind of file. "
            "Send JSON, CSV, JSON Lines, Parquet, Arrow, xlsx, .npy or .npz.",
            "unknown_format",
        )
    if name in UNICODE:
        return name.replace("ascii", "utf-8"), []
    if known := trained or (_WESTERN.covers(words) and _WESTERN):
        name = known.name
    word = next((word for word in words.decode(name, "ignore").split() if not word.isascii()), "")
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
