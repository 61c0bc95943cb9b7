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
