"""From a name to a loaded version in a microsecond or two, without missing a change to the log."""

import logging
import math
import threading
import time
from collections.abc import Callable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import dataclass, field
from weakref import WeakValueDictionary

from model_core.errors import SoftmaxError
from service.errors import Conflict
from service.registry.cache import Key, VersionCache
from service.registry.log import Log, ModelState
from service.registry.manifest import Version, read_files
from service.registry.store import Store

logger = logging.getLogger(__name__)

IDLE_REFRESHES = 60  # a remote log is no longer followed once its model is unused for this many
WAKE_SECONDS = 1.0  # how long its next caller waits for it, before taking the last good view


class WouldBlock(Exception):
    """The answer needs the store: ask `load`, off the event loop."""


@dataclass(slots=True)
class _View:
    keys: Mapping[int | None, Key]  # by version number; None is the live one
    changed: Callable[[], bool]
    expires: float
    used: float = field(default_factory=time.monotonic)


class Serving:
    """On a disk, each lookup tests for the log's next entry, so it sees every finished change;
    a view also expires, in case the folder was replaced by hand. A remote store is too slow for
    that: threads read the logs of the models in use, and until they succeed the last good view
    keeps serving.
    """

    def __init__(self, store: Store, log: Log, cache_bytes: int, refresh_seconds: float) -> None:
        self._store = store
        self._log = log
        self._refresh_seconds = refresh_seconds
        self._views: dict[str, _View] = {}
        self._locks: WeakValueDictionary[str, threading.Lock] = WeakValueDictionary()
        self._pending: dict[str, Future[None]] = {}
        self._lock = threading.Lock()  # for those two
        self._threads = ThreadPoolExecutor(32, thread_name_prefix="follow-logs")
        self._closed = threading.Event()
        self.cache = VersionCache(cache_bytes)
        self._is_remote = store.probe("") is None
        if self._is_remote:
            threading.Thread(target=self._follow, name="follow-logs", daemon=True).start()

    def loaded(self, name: str, number: int | None = None) -> Version:
        """A version that is in memory, the live one by default. Raises `WouldBlock` otherwise."""
        try:
            view = self._views[name]
            view.used = now = time.monotonic()
            if not view.changed() and now < view.expires:
                return self.cache.get(view.keys[number])
        except KeyError:
            pass
        raise WouldBlock

    def unpromoted(self, name: str) -> list[int]:
        """The versions after the live one, newest first, of a model that this process serves."""
        keys = view.keys if (view := self._views.get(name)) else {}
        live = keys[None][1] if None in keys else 0
        return sorted((number for number in keys if number and number > live), reverse=True)

    def load(self, state: ModelState, number: int) -> Version:
        return self.cache.load(
            _key(state, number), lambda: read_files(self._store, state, number).load()
        )

    def wake(self, name: str) -> None:
        """Follow again a remote model that was left idle."""
        if self._is_remote and (view := self._views.get(name)) and not view.expires:
            view.used = time.monotonic()
            wait([self._refresh_soon(name)], WAKE_SECONDS)
            view.expires = math.inf

    def refresh(self, name: str) -> ModelState:
        with self._lock:
            lock = self._locks.setdefault(name, threading.Lock())
        # One at a time, or a slow read could put an older view over a newer one.
        with lock:
            state = self._log.read(name)
            keys: dict[int | None, Key] = {number: _key(state, number) for number in state.versions}
            view, now = self._views.get(name), time.monotonic()
            old = view.keys if view else {}
            if state.live:
                keys[None] = keys[state.live]
                if old.get(None) in self.cache:
                    with suppress(Conflict):  # a damaged version is reported to its callers
                        self.load(state, state.live)
            if not keys:
                self._views.pop(name, None)
            elif changed := self._store.probe(state.next_key):
                self._views[name] = _View(keys, changed, now + self._refresh_seconds)
            elif view:
                view.keys = keys
            else:
                self._views[name] = _View(keys, lambda: False, math.inf)
            self.cache.discard({*old.values()} - {*keys.values()})
            return state

    def try_refresh(self, name: str) -> None:
        """Bring a model up to date if this process serves it and the store answers."""
        try:
            if name in self._views:
                self.refresh(name)
        except SoftmaxError as error:
            logger.warning("Model %s is served as it was last seen: %s", name, error)

    def close(self) -> None:
        self._closed.set()

    def _follow(self) -> None:
        while not self._closed.wait(self._refresh_seconds):
            idle_since = time.monotonic() - IDLE_REFRESHES * self._refresh_seconds
            for name, view in list(self._views.items()):
                if view.used < idle_since:
                    view.expires = 0
                else:
                    self._refresh_soon(name)

    def _refresh_soon(self, name: str) -> Future[None]:
        """A model whose read stalls holds one thread, and no other model."""
        with self._lock:
            if name not in self._pending or self._pending[name].done():
                self._pending[name] = self._threads.submit(self.try_refresh, name)
            return self._pending[name]


def _key(state: ModelState, number: int) -> Key:
    return state.name, number, state.versions[number].checksum
