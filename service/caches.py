"""Remembering what was made of a caller's text, in bounded memory."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., Any])

ENTRIES, SHORT = 1024, 500


def remembered(function: Function) -> Function:
    """`lru_cache` that keeps one long text at most. Only a miss pays for the check."""

    @lru_cache(ENTRIES)
    def cached(*args: Any) -> Any:
        if any(isinstance(arg, bytes | str) and len(arg) > SHORT for arg in args):
            cached.cache_clear()
        return function(*args)

    return cast(Function, cached)
