"""Names and options, as a URL spells them."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, TypeAlias
from urllib.parse import quote

DEFAULT_URL = "http://127.0.0.1:8000"

Query: TypeAlias = dict[str, list[str]]


def query_of(options: Mapping[str, Any]) -> Query:
    """The options that were given. The server checks them, so its rules stand in one place."""
    return {name: words for name, value in options.items() if (words := list(_words(value)))}


def _words(value: Any) -> Iterator[str]:
    if isinstance(value, Mapping):
        yield from (f"{key}:{word}" for key, item in value.items() for word in _words(item))
    elif isinstance(value, Iterable) and not isinstance(value, str):
        yield from (word for item in value for word in _words(item))
    elif value is not None:
        yield str(value).lower() if isinstance(value, bool) else str(value)


def model_path(model: str) -> str:
    return path_of("models", model)


def path_of(folder: str, name: str) -> str:
    return f"/{folder}/" + quote(name, safe="").replace(".", "%2E")  # httpx resolves a bare ".."
