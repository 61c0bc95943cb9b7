"""One refusal for any file that its library cannot read."""

from collections.abc import Iterator
from contextlib import contextmanager

from polars.exceptions import PanicException

from model_core.errors import SoftmaxError
from service.errors import Unreadable


@contextmanager
def reading(what: str) -> Iterator[None]:
    """Libraries meet a damaged file with errors of every type. They all mean one thing."""
    try:
        yield
    except (SoftmaxError, MemoryError):
        raise
    except (Exception, PanicException) as error:
        cause = str(error).strip().partition("\n")[0][:150]
        raise Unreadable(
            f"The body is not a readable {what}. It may be cut short or damaged: save it again, "
            "and send it unchanged (with curl, use --data-binary).",
            "unreadable_file",
            [cause] if cause else [],
        ) from error
