"""How a command ends when it cannot do its work: a sentence and an exit code."""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from enum import IntEnum

import typer

from model_core.errors import SoftmaxError
from service.cli.terminal import complain
from service.errors import Busy, Unauthenticated, Unavailable


class Exit(IntEnum):
    REFUSED = 1
    USAGE = 2
    UNAVAILABLE = 3  # trying again may help
    NOT_LIVE = 4
    DRIFTED = 5
    INTERRUPTED = 130
    PIPE_CLOSED = 141


class Failure(Exception):
    def __init__(
        self, message: str, exit: Exit = Exit.REFUSED, details: Sequence[str] = ()
    ) -> None:
        super().__init__(message)
        self.message, self.exit, self.details = message, exit, details


@contextmanager
def reported() -> Iterator[None]:
    try:
        yield
        sys.stdout.flush()
    except (Failure, SoftmaxError) as error:
        failure = error if isinstance(error, Failure) else _failure_of(error)
        complain(failure.message, [d for d in failure.details if d not in failure.message])
        raise typer.Exit(failure.exit) from None
    except BrokenPipeError:  # as after `| head`; Python would flush again, and complain, at exit
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise typer.Exit(Exit.PIPE_CLOSED) from None
    except OSError as error:
        complain(f"{error.filename or 'A file'} cannot be used: {error.strerror or error}.")
        raise typer.Exit(Exit.REFUSED) from None
    except UnicodeEncodeError as error:
        complain(f"An argument is not UTF-8: {error.object[:60]!a}.")
        raise typer.Exit(Exit.USAGE) from None
    except KeyboardInterrupt as interrupt:
        if interrupt.args:
            complain(str(interrupt))
        raise typer.Exit(Exit.INTERRUPTED) from None


def _failure_of(error: SoftmaxError) -> Failure:
    if isinstance(error, Unauthenticated):
        return Failure("The key is missing or wrong. Set SOFTMAX_API_KEY, or --key.")
    if error.code == "bad_connection":
        return Failure(error.message, Exit.USAGE)
    passing = isinstance(error, Busy | Unavailable)
    return Failure(error.message, Exit.UNAVAILABLE if passing else Exit.REFUSED, error.details)
