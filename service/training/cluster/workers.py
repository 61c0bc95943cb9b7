"""A Dask cluster, as rounds of work. Dask redoes, from the files, whatever a lost worker held."""

import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib.metadata import PackageNotFoundError, version
from typing import Any, TypeAlias, TypeVar

import dask.config
from dask.utils import funcname
from distributed import Client, Future, KilledWorker
from distributed.client import FutureCancelledError
from distributed.comm.core import CommClosedError

from service.errors import Unavailable

Result = TypeVar("Result")
Kept: TypeAlias = "Future[Any]"  # a result that stays on the workers

PATIENCE = 60.0  # seconds for a cluster with no workers to find one
_CONNECT_SECONDS = 10
_FAN_IN = 16
_PACKAGE = "softmax-service"


class Workers:
    def __init__(self, client: Client, patience: float = PATIENCE) -> None:
        self.client = client
        self.n_rounds = 0  # times that the driver has waited for an answer
        self._patience = patience

    def keep(self, function: Callable[[Any], Any], items: Sequence[Any]) -> list[Kept]:
        """`function` of each item, left on the workers. An item may be something they keep."""
        # A group of its own. Dask places a large group that has few inputs without regard to them.
        group = f"{funcname(function)}-{uuid.uuid4().hex}"
        keys = [(group, position) for position in range(len(items))]
        futures: list[Kept] = self.client.map(function, items, key=keys)
        return futures

    def one(self, function: Callable[..., Result], *arguments: Any) -> Result:
        result: Result = self._result(self.client.submit(function, *arguments, pure=False))
        return result

    def merged(
        self,
        function: Callable[[Any], Result],
        items: Sequence[Any],
        merge: Callable[[list[Result]], Result],
    ) -> Result:
        """`function` of each item, merged on the workers so that the driver gets one result.

        The order of merging is fixed, so the same items give the same bits on any cluster.
        `merge` must leave its inputs as they are: it may be run again.
        """
        level = self.keep(function, items)
        while len(level) > 1:
            level = self.keep(
                merge, [level[i : i + _FAN_IN] for i in range(0, len(level), _FAN_IN)]
            )
        result: Result = self._result(level[0])
        return result

    def joined(self, function: Callable[[Any], list[Result]], items: Sequence[Any]) -> list[Result]:
        """The lists that `function` gives, end to end."""
        return self.merged(function, items, _end_to_end)

    def _result(self, future: Kept) -> Any:
        self.n_rounds += 1
        last_manned = time.monotonic()
        try:
            while time.monotonic() - last_manned < self._patience:
                with suppress(TimeoutError):
                    return future.result(timeout=min(self._patience, 5))
                if self.client.nthreads():
                    last_manned = time.monotonic()
        except KilledWorker as error:
            raise Unavailable(
                "One piece of work killed several workers in turn, most likely for lack of memory. "
                "Give them more, or add workers.",
                "workers_lost",
            ) from error
        raise Unavailable(
            f"The cluster has had no workers for {self._patience:g} s. Start some with "
            "`dask worker`, and train again.",
            "workers_lost",
        )


@contextmanager
def connect(scheduler: str) -> Iterator[Workers]:
    try:
        client = Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise Unavailable(
            f"No Dask scheduler answers at {scheduler}. Start one with `dask scheduler`, "
            "and give its address as tcp://host:8786.",
            "no_scheduler",
            [str(error)],
        ) from error
    # Each round sends θ, and Dask would warn of a large one every time.
    with client, dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 TB"}):
        _require_same_release(client)
        try:
            yield Workers(client)
        except (FutureCancelledError, CommClosedError) as error:
            raise Unavailable(
                f"The scheduler at {scheduler} went away. Nothing was stored: train again.",
                "no_scheduler",
            ) from error


def _require_same_release(client: Client) -> None:
    """Another release could encode a row differently, and nothing would show it."""
    ours = version(_PACKAGE)
    try:
        theirs = {
            client.run_on_scheduler(version, _PACKAGE),
            *client.run(version, _PACKAGE).values(),
        }
    except PackageNotFoundError:
        theirs = set()
    if theirs != {ours}:
        raise Unavailable(
            "The scheduler and every worker need the release that runs here. "
            f"Install {_PACKAGE}[dask]=={ours} on them.",
            "wrong_release",
        )


def _end_to_end(lists: list[list[Result]]) -> list[Result]:
    return [item for part in lists for item in part]
