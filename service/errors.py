"""The service's own refusals, and the HTTP status of every kind."""

from model_core.errors import InvalidData, SoftmaxError, TooLarge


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


class Stalled(SoftmaxError):
    """The caller stopped sending in the middle of a request."""


class HeadTooLarge(SoftmaxError):
    """The request's address and headers are past their limit."""


class Busy(SoftmaxError):
    """A queue is full."""


class Unavailable(SoftmaxError):
    """The request is sound, but the store or a worker process failed."""


STATUSES: dict[type[SoftmaxError], int] = {
    Unreadable: 400,
    Unauthenticated: 401,
    Forbidden: 403,
    NotFound: 404,
    Stalled: 408,
    Conflict: 409,
    TooLarge: 413,
    UnknownFormat: 415,
    InvalidData: 422,
    Busy: 429,
    HeadTooLarge: 431,
    Unavailable: 503,
}
