"""The HTTP client. `Client` is its typed face; the command line uses the parts beneath that."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from service.client.client import Client

__all__ = ["Client"]


def __getattr__(name: str) -> Any:
    """`Client` loads polars and the API's schemas, which would slow every command's start."""
    if name != "Client":
        raise AttributeError(name)
    return import_module("service.client.client").Client
