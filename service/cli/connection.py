"""The service, for the length of a command."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING

from service.cli.failures import reported

if TYPE_CHECKING:
    from service.client.connection import Service


@contextmanager
def connect(url: str, key: str | None) -> Iterator["Service"]:
    """A failure within it ends the command."""
    from service.client.connection import Connection

    with reported(), closing(Connection(url, key)) as connection:
        yield connection


@contextmanager
def reach(
    url: str, key: str | None, models_dir: str | None, model: str, version: int | None
) -> Iterator["Service"]:
    """One version: in the store if that is named, and otherwise through the server."""
    if models_dir is None:
        with connect(url, key) as service:
            yield service
    else:
        from service.offline import InProcess, read_version

        with reported():
            yield InProcess(read_version(models_dir, model, version))
