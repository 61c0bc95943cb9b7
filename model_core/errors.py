"""Errors meant for the caller: each says where, what, and how to mend it."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from itertools import islice


class SoftmaxError(Exception):
    """A refusal with a sentence for people, a stable `code` for programs, and a few details."""

    def __init__(
        self, message: str, code: str, details: Sequence[str] = (), row: int | None = None
    ) -> None:
        super().__init__(message, code, details)
        self.row = row  # the first that the message names, from 1
        self.message = message
        self.code = code
        self.details = list(details)

    def __str__(self) -> str:
        return self.message


class InvalidData(SoftmaxError):
    """The data or the options can be read, but are wrong."""


class TooLarge(SoftmaxError):
    """The work asked for is past a limit."""


def quote(value: object, limit: int = 60) -> str:
    """A caller's value, short enough to go in a message."""
    text = repr(value)
    return text if len(text) <= limit else text[: limit - 1] + "…"


def quote_some(values: Iterable[object], total: int, limit: int = 5) -> str:
    """The first few of `total` values: `'a', 'b' and 3 more`."""
    shown = ", ".join(quote(value) for value in islice(values, limit))
    return shown if total <= limit else f"{shown} and {total - limit:,} more"


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """A sentence, with its leading space, that offers the nearest known name; or nothing."""
    by_lower_case = {candidate.lower(): candidate for candidate in known}
    nearest = get_close_matches(name[:100].lower(), by_lower_case, n=1)
    return f" Did you mean {quote(by_lower_case[nearest[0]])}?" if nearest else ""
