"""Sharing the cores: our threads do the dividing, so BLAS runs on one thread under each."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import copy_context
from functools import cache
from threading import Semaphore
from typing import Any, TypeVar

import joblib
from numpy.typing import NDArray
from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")

_CHUNK_VALUES = 2**18  # a few arrays of this size stay in the cache
_CHUNKS_WORTH_THREADS = 3
_FEWEST_ROWS = 32  # in a chunk, so that a result for each column is small beside it


@cache
def available_cores() -> int:
    """The cores this process may use, within its affinity mask and its container's quota."""
    return int(joblib.cpu_count())


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    with _blas().limit(limits=1, user_api="blas"):
        yield


def side_by_side(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """`function` of each item. Idle threads take the last ones, and the calling thread the rest.

    Nothing is queued: calls nest, so every thread of the pool could be waiting on the queue.
    """
    pool, idle = _threads(os.getpid())

    def lent(item: Item) -> Result:
        try:
            return function(item)
        finally:
            idle.release()

    own, others = list(items), list[Future[Result]]()
    while len(own) > 1 and idle.acquire(blocking=False):
        # The context carries NumPy's error state.
        others.append(pool.submit(copy_context().run, lent, own.pop()))
    return [*map(function, own), *(future.result() for future in reversed(others))]


def in_threads(function: Callable[..., Result], *arguments: Sequence[Any]) -> list[Result]:
    """Like `map`. Each core takes the next item when it has finished its last."""
    items = list(zip(*arguments, strict=True))
    waiting, results = iter(enumerate(items)), {}

    def work(_: int) -> None:
        for position, item in waiting:
            results[position] = function(*item)

    side_by_side(work, range(min(len(items), available_cores())))
    return [results[position] for position in range(len(items))]


def in_chunks(function: Callable[..., Result], *arrays: NDArray[Any]) -> list[Result]:
    """`function` of each run of rows of the arrays, so that its steps find them in the cache.

    The runs depend only on the first array's shape.
    """
    n_rows, n_values = len(arrays[0]), arrays[0].size
    if n_values <= _CHUNK_VALUES:
        return [function(*arrays)]
    size = max(_CHUNK_VALUES * n_rows // n_values, _FEWEST_ROWS)
    chunks = [[array[at : at + size] for at in range(0, n_rows, size)] for array in arrays]
    is_long = n_values >= _CHUNKS_WORTH_THREADS * _CHUNK_VALUES
    return in_threads(function, *chunks) if is_long else list(map(function, *chunks))


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController()


@cache
def _threads(process: int) -> tuple[ThreadPoolExecutor, Semaphore]:
    """A pool, and the count of its idle threads. A forked process inherits no threads."""
    # Kept for the life of the process: a solver hands out work thousands of times a second.
    size = available_cores()
    return ThreadPoolExecutor(size, thread_name_prefix="model-core"), Semaphore(size)
