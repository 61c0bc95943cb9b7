"""Where a request's work runs, so that small ones are quick and large ones hold nobody up.

The same function runs on the event loop, on a thread or in a process. It starts in the cheapest
place that its body fits, and starts again in the next if it proves too heavy once unpacked.
"""

import asyncio
import math
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext, suppress
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any, Literal, TypeAlias, TypeVar

from model_core.errors import SoftmaxError, TooLarge
from service.formats import Upload
from service.jobs import Spool, WorkerProcess
from service.limits import MIB
from service.registry import Registry, Version, WouldBlock
from service.registry.manifest import Parent
from service.server.budget import Budget
from service.settings import Settings

Result = TypeVar("Result")

MEMORY_BYTES = 2 * MIB  # a longer body goes to disk
# Effort is counted in probabilities, each about 50 ns to compute and write.
LOOP_BYTES, LOOP_EFFORT = 32 << 10, 20_000
THREAD_EFFORT = 500_000
EFFORT_PER_REPLY_VALUE = 5  # bounds the memory of work whose reply is small
ABANDONED_SECONDS = 1  # what it takes to replace the child process, so shorter work is let end


class TooHeavy(Exception):
    """The work is within the limits, but belongs in a later place."""


@dataclass(slots=True)
class Call:
    """A request without its body, in a form that can go to another process."""

    query: bytes
    fields: Mapping[bytes, bytes]
    path: Mapping[str, str]
    max_bytes: int
    stopped_by: Exception | None = None  # what the quick path met, which is not sought again
    decoded: Any = None

    def once(self, decode: Callable[..., Result], *args: Any) -> Result:
        """The decoded body, which is kept in case the work moves to a thread."""
        result: Result = self.decoded or decode(*args)
        self.decoded = result
        return result


@dataclass(frozen=True, slots=True)
class Place:
    load: Callable[[str, int | None], Version]
    max_reply_values: int
    max_bytes: float = math.inf
    max_effort: float = math.inf
    unpromoted: Callable[[str], list[int]] = lambda name: []
    parent: Callable[[str, int | Literal["live"]], Parent] | None = None  # in the child alone
    apart: bool = False  # each row is to get the very bits that it would get alone

    def room(self, call: Call) -> int:
        """The most bytes that a body may unpack to here."""
        return int(min(call.max_bytes, self.max_bytes))

    def admit(self, *, reply_values: int, effort: int, width_effort: int = 0) -> None:
        """`width_effort` moves work to a later place, and never has it refused."""
        limit = self.max_reply_values
        if reply_values > limit or effort > EFFORT_PER_REPLY_VALUE * limit:
            raise TooLarge(
                f"The answer needs about {max(reply_values, effort):,} values, and the limit for "
                f"a reply is {limit:,}. Ask for fewer at a time, or raise "
                "SOFTMAX_MAX_REPLY_VALUES.",
                "reply_too_large",
            )
        if effort + width_effort > self.max_effort:
            raise TooHeavy


Work: TypeAlias = Callable[[Upload, Call, Place], Result]


class Scheduler:
    def __init__(
        self, registry: Registry, settings: Settings, budget: Budget, routes_module: str
    ) -> None:
        self._settings, self._budget = settings, budget
        self.on_loop = Place(
            registry.loaded, settings.max_reply_values, LOOP_BYTES, LOOP_EFFORT, registry.unpromoted
        )
        self.numbers_on_loop = replace(
            self.on_loop, max_bytes=MEMORY_BYTES, max_effort=3 * LOOP_EFFORT
        )
        self.last_short = 0.0  # when the quick path last had a short request
        self.together = replace(self.on_loop, max_bytes=MEMORY_BYTES, apart=True)
        self._at_store = replace(self.on_loop, load=registry.load)  # light, but it has to wait
        self._on_thread = replace(self._at_store, max_bytes=MEMORY_BYTES, max_effort=THREAD_EFFORT)
        # Each further busy thread would take its turn at the GIL ahead of the event loop.
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="medium")
        self._thread_turn = asyncio.Semaphore(2)  # one at work, and the next at hand
        self._process = WorkerProcess(routes_module)
        self._process_turn = asyncio.Lock()
        self._process_caller = ThreadPoolExecutor(1, thread_name_prefix="large")

    async def run(
        self,
        work: Work[Result],
        body: Upload | Spool,
        call: Call,
        waiting: Callable[[], AbstractContextManager[None]] = nullcontext,
    ) -> Result:
        """`work` must be a module-level function. A `Spool` is left open.

        Work that leaves the event loop is awaited within `waiting()`, which may cancel it.
        """
        needs_store = False
        if isinstance(body, Upload) and (call.stopped_by or len(body.body) <= LOOP_BYTES):
            try:
                with _unless_too_heavy(call, self.on_loop):
                    if call.stopped_by:
                        raise call.stopped_by
                    return work(body, call, self.on_loop)
            except WouldBlock:
                needs_store = True
            finally:
                call.stopped_by = None  # its traceback would make a cycle
        with waiting():
            if isinstance(body, Spool):
                return await self._in_process(work, body, call)
            if needs_store:
                with _unless_too_heavy(call, self._at_store):
                    return await asyncio.to_thread(work, body, call, self._at_store)
            with _unless_too_heavy(call, self._on_thread):
                async with self._thread_turn:
                    self._budget.require_any_room()  # for the reply
                    working = self._thread.submit(work, body, call, self._on_thread)
                    return await asyncio.wrap_future(working)
            with closing(spooled(body)) as spool:
                return await self._in_process(work, spool, call)

    def close(self) -> None:
        self._process.close()
        self._process_caller.shutdown()
        self._thread.shutdown(cancel_futures=True)

    async def _in_process(self, work: Work[Result], spool: Spool, call: Call) -> Result:
        call.decoded = None  # bytes are quicker to send
        async with self._process_turn:
            self._budget.require_any_room()
            running: asyncio.Future[Result] = asyncio.get_running_loop().run_in_executor(
                self._process_caller,
                partial(self._process.call, _work_here, spool, work, call, self._settings),
            )
            try:
                await asyncio.wait([running])
            except asyncio.CancelledError:
                try:
                    with suppress(SoftmaxError):
                        await asyncio.wait_for(running, ABANDONED_SECONDS)
                except TimeoutError:
                    await asyncio.to_thread(self._process.kill)
                raise
            return running.result()


def spooled(body: Upload | Spool) -> Spool:
    if isinstance(body, Spool):
        return body
    spool = Spool(body.content_type, body.content_encoding)
    spool.write(body.body)
    return spool


@contextmanager
def _unless_too_heavy(call: Call, place: Place) -> Iterator[None]:
    """Go on to the next place if the work, or its body once unpacked, does not fit this one."""
    try:
        yield
    except TooHeavy:
        pass
    except TooLarge as error:
        if error.code != "body_too_large" or place.room(call) == call.max_bytes:
            raise


def _work_here(upload: Upload, work: Work[Result], call: Call, settings: Settings) -> Result:
    registry = _registry(settings.models_dir, settings.model_cache_bytes)
    limit = settings.max_reply_values
    place = Place(registry.load, limit, unpromoted=registry.unpromoted, parent=registry.parent)
    return work(upload, call, place)


@cache
def _registry(models_dir: str, cache_bytes: int) -> Registry:
    return Registry.open(Settings(models_dir=models_dir, model_cache_bytes=cache_bytes))
