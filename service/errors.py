"""The service's own refusals. `service.api.errors` gives each kind its HTTP status."""

from collections.abc import Iterable
from difflib import get_close_matches

from model_core.errors import SoftmaxError, quote


class Unreadable(SoftmaxError):
    """The body is not what its format requires."""


class UnknownFormat(SoftmaxError):
    """The body is in a format that the service does not read."""


class Unauthenticated(SoftmaxError):
    """The request has no valid key."""


class Forbidden(SoftmaxError):
    """The caller may not do this."""


class NotFound(SoftmaxError):
    """There is no such model, version or job."""


class Conflict(SoftmaxError):
    """The request does not fit the present state of a model or job."""


class Busy(SoftmaxError):
    """The training queue is full."""


class Unavailable(SoftmaxError):
    """The request is sound, but the store or a worker process failed."""


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """A sentence, with its leading space, that offers the nearest known name; or nothing."""
    by_lower_case = {candidate.lower(): candidate for candidate in known}
    nearest = get_close_matches(name[:100].lower(), by_lower_case, n=1)
    return f" Did you mean {quote(by_lower_case[nearest[0]])}?" if nearest else ""
