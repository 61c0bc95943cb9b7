"""What one cell means. These readers are the authority; `bulk` only saves calls to them.

A number or a date is read as a float: NaN for a gap, and infinity for a cell that is neither.
"""

import math
import re
import unicodedata
from collections.abc import Container
from datetime import date, datetime, time, timedelta
from typing import Any

import orjson

from service.formats.raw import Percent

GAP, UNREADABLE = math.nan, math.inf

# No one names a category so. "NA" (Namibia), "None" and "-" can be real.
NEVER_VALUES = frozenset(
    {"", "?", "NaN", "nan", "NULL", "null", "\\N", "<NA>", "NaT"}
    | {"#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!"}
)
# Among numbers or dates, these mean nothing else either.
GAP_WORDS = frozenset(
    {word.lower() for word in NEVER_VALUES}
    | {"na", "n/a", "n.a.", "none", "nil", "missing", "unknown", "-", "--", "."}
)

# Both Python and polars compile these. Only ASCII digits count.
_EXPONENT = "(?:[eE][-+]?[0-9]+)?"
DIGITS = {
    ".": rf"(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+){_EXPONENT}"
    + r"|[1-9][0-9]{0,2}(?:(?:,[0-9]{3})+|(?:,[0-9]{2})+,[0-9]{3}|(?:[ '’][0-9]{3})+)(?:\.[0-9]*)?",
    ",": rf"(?:[0-9]+(?:,[0-9]*)?|,[0-9]+){_EXPONENT}"
    + r"|[1-9][0-9]{0,2}(?:(?:\.[0-9]{3})+|(?:[ '’][0-9]{3})+)(?:,[0-9]*)?",
}
GROUP_MARKS = {".": ", '’", ",": ". '’"}

_SIGNED = {
    mark: re.compile(rf"([-+−]?) ?({digits})|\(({digits})\)|({digits})[-−]")
    for mark, digits in DIGITS.items()
}
_TO_PLAIN = {mark: str.maketrans(mark, ".", groups) for mark, groups in GROUP_MARKS.items()}
CURRENCIES = "USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|SEK|NOK|DKK|PLN|kr"
# Ł is how £ comes out of a file whose code page was guessed from that sign alone.
_UNIT = re.compile(
    rf"[-+−(]?(?:((?:[A-Z]{{1,2}})?[$€£Ł¥₹₩₽]|{CURRENCIES}) ?[-−(]?[\d.,][\d.,' ]*"
    r"|[\d.,][\d.,' ]*((?:[^\W\d]|[%‰°$€£¥₹₩₽])[^\d\s()]{0,7}(?:(?<=[mt])[23])?))\)?"
)
# Is a bare 12 in a column of percentages 12% or 1,200%? With these, a number must carry its unit.
SCALES = frozenset(
    {"%", "‰", "k", "K", "m", "M", "mn", "MM", "Mio", "b", "B", "bn", "Mrd", "tn"}
    | {"千", "万", "萬", "亿", "億", "CR", "Cr", "DR", "Dr"}
)
# Two units that no cell spells: of a sheet's percentages, and of times with no day.
FRACTION, CLOCK = "1 = 100%", "time of day"
_RAISED_DIGIT = re.compile(r"\d[²³¹\u2070-\u2089]")  # which `tidy` would make an ordinary one
_WHOLE = re.compile(r"(-?(?:0|[1-9][0-9]*))\.0+")
# What phones and word processors put in place of the mark that was typed.
_TYPESET = dict(zip("\u2018’“”\u2010–—", "''\"\"---", strict=True))
_ANY_TYPESET = re.compile(f"[{''.join(_TYPESET)}]")
_INVISIBLE = re.compile(r"\x1b\[[0-9;]*m|[\x00-\x08\x0e-\x1b\x7f\u200b\ufeff]")

_NUMPY_SCALAR = re.compile(r"np\.\w{1,10}\(([^()]*)\)")
_PRINTED_ARRAY = re.compile(
    r"(?:array\(|tensor\()?\[\[?([^\[\]]+)\]\]?(?:(?:,\s*\w+=[^=]*)*\))?"
    r"|\(([^(),]+, [^()]+)\)|\{([^{},:]+,[^{}:]+)\}"
)
_JOINED = re.compile(r"(?=.*\.)[-+.,eE\d\s]+", re.ASCII | re.DOTALL)

_MONTH_NAMES = (
    "january february march april may june july august september october november december"
)
_MONTHS = {
    name[:length]: number
    for number, name in enumerate(_MONTH_NAMES.split(), 1)
    for length in (3, 4, None)
}
_DATE = re.compile(
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?(?P<day>.{5,24}?)"
    r"(?:(?:t|,? |(?<=[a-z]\d{4}):)(?P<hour>\d\d?(?=:)|(?<=\d{8}t)\d\d):?(?P<minute>\d\d)"
    r"(?::?(?P<second>\d\d)(?:[.,](?P<part>\d+))?)? ?(?P<half>[ap]m)? ?(?:z|utc|gmt)?"
    r"(?:(?P<sign>[-+])(?P<hours>\d\d):?(?P<minutes>\d\d)?(?:\[[\w/+-]+\])?)?)?",
    re.ASCII,
)
_ZERO_DATE = re.compile(r"(?:0000[-/.]?00[-/.]?00|00?[-/.]00?[-/.]0000)[ t0:.z]*")  # MySQL, SAP
# In a cell that is known to be a date, any sign that follows the hour begins the offset.
OFFSET = r"(?::[0-9]{2}|[0-9][tT][0-9]{4})[^-+]*([-+])([0-9]{2}):?([0-9]{2})?"
_OFFSET = re.compile(OFFSET)
_YEAR_FIRST = re.compile(
    r"(\d{4})(?:[-/.年] ?(\d\d?)[-/.月] ?(\d\d?)日?|[-/年](\d\d)月?|(\d\d)(\d\d))", re.ASCII
)
_YEAR_UNSURE = re.compile(r"(\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{4}|\d\d)", re.ASCII)
_MONTH_NAMED = re.compile(
    r"(?:(\d\d?)(?:st|nd|rd|th|\.)?[- /]?([a-z]+)\.?|([a-z]+)\.? (\d\d?)(?:st|nd|rd|th)?)"
    r",?[- /]?(\d{4}|(?<!\d)\d\d)",
    re.ASCII,
)
_EPOCH, _MICROSECOND = datetime(1970, 1, 1), timedelta(microseconds=1)
MICROSECONDS_A_DAY = 86_400e6


def tidy(text: str, *, keep_forms: bool = False) -> str:
    """Text without what a reader cannot see: odd spaces, control codes, look-alike forms."""
    if not text.isprintable():
        text = _INVISIBLE.sub("", text)
    if not text.isascii():
        text = unicodedata.normalize("NFC" if keep_forms else "NFKC", text)
        if not keep_forms:
            text = _ANY_TYPESET.sub(lambda mark: _TYPESET[mark[0]], text)
    return " ".join(text.split())


def read_text(cell: Any) -> str | None:
    """A cell's one spelling, so that 3, 3.0 and "3" agree: "" for a gap, None if it has none."""
    if isinstance(cell, str):
        return tidy(cell)
    if cell is None or cell != cell:
        return ""
    if isinstance(cell, bool):
        return "true" if cell else "false"
    if isinstance(cell, float):
        return None if math.isinf(cell) else str(int(cell) if cell.is_integer() else cell)
    if isinstance(cell, date | time):
        return cell.isoformat()
    return str(cell) if isinstance(cell, int) else None


def read_level(cell: Any, exact: Container[str] = ()) -> str | None:
    """An `exact` code, such as 250.00 beside 250.0, keeps its zeros."""
    text = read_text(cell)
    if text is None:
        return None
    return "" if text in NEVER_VALUES else text if text in exact else without_zero_fraction(text)


def without_zero_fraction(text: str) -> str:
    whole = text.endswith("0") and _WHOLE.fullmatch(text)
    return whole[1] if whole else text


def is_gap(cell: Any) -> bool:
    """Whether a cell is missing, in a column of numbers, dates or vectors."""
    if isinstance(cell, str):
        return len(cell.strip()) < 20 and tidy(cell).lower() in GAP_WORDS
    return cell is None or cell != cell


def read_number(cell: Any, decimal: str | None = ".", unit: str = "") -> float:
    if type(cell) is Percent:
        return round(100 * cell, 12) if unit == "%" else read_number(float(cell), decimal)
    if unit == FRACTION:
        is_percentage = isinstance(cell, str) and "%" in tidy(cell)
        return (
            read_number(cell, decimal, "%") / 100 if is_percentage else read_number(cell, decimal)
        )
    if unit in SCALES and not (isinstance(cell, str) and unit_of(tidy(cell)) == unit):
        return UNREADABLE if abs(bare := read_number(cell, decimal)) > 0 else bare
    if type(cell) is float:
        return UNREADABLE if cell == -math.inf else cell
    if type(cell) is int:
        return float(cell) if cell.bit_length() < 1024 else UNREADABLE
    if not isinstance(cell, str):
        return GAP if cell is None else UNREADABLE
    if not cell.isascii() and _RAISED_DIGIT.search(cell):
        return UNREADABLE
    text = tidy(cell)
    if unit and text.replace(" ", "") in (f"{unit}-", f"-{unit}"):
        return 0.0  # as a spreadsheet's accounting format shows it
    if unit and unit_of(text) == unit:
        text = "".join(part.strip() for part in text.rsplit(unit, 1))
    mark = decimal or "."
    if not (found := _SIGNED[mark].fullmatch(text)):
        return GAP if text.lower() in GAP_WORDS else UNREADABLE
    sign, digits, bracketed, trailed = found.groups()
    size = float((digits or bracketed or trailed).translate(_TO_PLAIN[mark]))
    return size if sign in ("", "+") or size == UNREADABLE else -size


def unit_of(text: str) -> str:
    """The "kg" of "12 kg" or the "$" of "$5"; "" if the text is no number with a unit."""
    found = _UNIT.fullmatch(text) if len(text) < 40 else None
    return (found[1] or found[2]) if found else ""


def read_date(cell: Any, order: str | None = None) -> float:
    """Days since 1970 in UTC. With no `order`, a date is read only if it has one meaning."""
    text = read_text(cell)
    if text is None:
        return UNREADABLE
    if (text := text.lower()) in GAP_WORDS or _ZERO_DATE.fullmatch(text):
        return GAP
    if not (found := _DATE.fullmatch(text)):
        return UNREADABLE
    moments = set()
    for year, month, day in _calendar_days(found["day"], order):
        try:
            moments.add(datetime(year, month, day) - _EPOCH + _time_of_day(found))
        except ValueError:
            continue
    return moments.pop() // _MICROSECOND / MICROSECONDS_A_DAY if len(moments) == 1 else UNREADABLE


def read_clock(cell: Any) -> float:
    """A time with no day, as a time on the first day of 1970."""
    return GAP if is_gap(cell) else read_date(f"1970-01-01 {read_text(cell)}")


def read_offset(cell: Any) -> float:
    """The days by which a date, as it is written, is ahead of UTC."""
    if not (found := isinstance(cell, str) and _OFFSET.search(cell)):
        return 0.0
    return int(f"{found[1]}1") * (60 * int(found[2]) + int(found[3] or 0)) / 1440


def read_vector(cell: Any) -> list[Any] | None:
    """The items of an array, or of its text as in "[0.1, 0.2]"; None if the cell is neither."""
    if isinstance(cell, str):
        try:
            cell = orjson.loads(cell)
        except ValueError:
            cell = _printed_items(cell.strip())
    if not isinstance(cell, list):
        return None
    return cell[0] if len(cell) == 1 and isinstance(cell[0], list) else cell  # a batch of one


def _printed_items(text: str) -> list[str] | None:
    """As Python, NumPy, PyTorch and PostgreSQL print an array, or as a program joins a long one."""
    text = _NUMPY_SCALAR.sub(r"\1", text)
    if found := _PRINTED_ARRAY.fullmatch(text):
        text = found[1] or found[2] or found[3]
    items = text.split("," if "," in text else None)
    return items if found or (len(items) >= 8 and _JOINED.fullmatch(text)) else None


def _calendar_days(text: str, order: str | None) -> list[tuple[int, int, int]]:
    """Each year, month and day that the text may mean."""
    if found := _YEAR_FIRST.fullmatch(text):
        year, month, day, *_ = [int(part) for part in found.groups() if part] + [1]
        return [(year, month, day)]
    if found := _MONTH_NAMED.fullmatch(text):
        month = _MONTHS.get(found[2] or found[3], 0)
        return [(_year(found[5]), month, int(found[1] or found[4]))]
    if not (found := _YEAR_UNSURE.fullmatch(text)):
        return []
    first, mark, second, last = found.groups()
    if mark == "." and len(text) < 8:  # a version number
        return []
    days = {
        "dmy": (_year(last), int(second), int(first)),
        "mdy": (_year(last), int(first), int(second)),
    }
    if len(first) == len(last) == 2 and (order == "ymd" or mark == "-"):
        days["ymd"] = (_year(first), int(second), int(last))
    return [day for its_order, day in days.items() if order in (None, its_order)]


def _year(digits: str) -> int:
    """Two digits mean 1969 to 2039. One between may be a birth or a due date, so it is no year."""
    if len(digits) == 4:
        return int(digits)
    year = 1969 + (int(digits) - 69) % 100
    return year if year < 2040 else 0


def _time_of_day(found: re.Match[str]) -> timedelta:
    if not found["hour"]:
        return timedelta()
    hour, minute, second, hours, minutes = (
        int(part or 0) for part in found.group("hour", "minute", "second", "hours", "minutes")
    )
    last_hour = 12 if found["half"] else 23 if minute or second else 24  # 24:00 ends a day
    if hour > last_hour or minute > 59 or second > 60:
        raise ValueError("no such time")
    if found["half"]:
        hour = hour % 12 + 12 * (found["half"] == "pm")
    offset = (60 * hours + minutes) * (-1 if found["sign"] == "-" else 1)
    microseconds = int((found["part"] or "")[:6].ljust(6, "0"))
    return timedelta(0, 60 * (60 * hour + minute - offset) + second, microseconds)
