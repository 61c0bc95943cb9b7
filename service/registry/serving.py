"""From a name to a loaded version in a microsecond or two, without missing a change to the log."""

import logging
import math
import threading
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass

from model_core.errors import SoftmaxError
from service.errors import Conflict
from service.registry.cache import Key, VersionCache
from service.registry.log import Log, ModelState
from service.registry.manifest import Version, read_files
from service.registry.store import Store

logger = logging.getLogger(__name__)


class WouldBlock(Exception):
    """The answer needs the store: ask `load`, off the event loop."""


@dataclass(frozen=True, slots=True)
class _View:
    keys: Mapping[int | None, Key]  # by version number; None is the live one
    changed: Callable[[], bool]
    expires: float


class Serving:
    """On a disk, each lookup tests for the log's next entry, so it sees every finished change;
    a view also expires, in case the folder was replaced by hand. A remote store is too slow for
    that: a thread reads its logs, and until it succeeds the last good view keeps serving.
    """

    def __init__(self, store: Store, log: Log, cache_bytes: int, refresh_seconds: float) -> None:
        self._store = store
        self._log = log
        self._refresh_seconds = refresh_seconds
        self._views: dict[str, _View] = {}
        self._refreshing = [threading.Lock() for _ in range(32)]
        self._closed = threading.Event()
        self.cache = VersionCache(cache_bytes)
        if store.probe("") is None:
            threading.Thread(target=self._follow, name="follow-logs", daemon=True).start()

    def loaded(self, name: str, number: int | None = None) -> Version:
        """A version that is in memory, the live one by default. Raises `WouldBlock` otherwise."""
        try:
            view = self._views[name]
            if not view.changed() and time.monotonic() < view.expires:
                return self.cache.get(view.keys[number])
        except KeyError:
            pass
        raise WouldBlock

    def load(self, state: ModelState, number: int) -> Version:
        return self.cache.load(
            _key(state, number), lambda: read_files(self._store, state, number).load()
        )

    def refresh(self, name: str) -> ModelState:
        # One at a time, or a slow read could put an older view over a newer one.
        with self._refreshing[hash(name) % len(self._refreshing)]:
            state = self._log.read(name)
            keys: dict[int | None, Key] = {number: _key(state, number) for number in state.versions}
            old = self._views[name].keys if name in self._views else {}
            if state.live:
                keys[None] = keys[state.live]
                if old.get(None) in self.cache:
                    with suppress(Conflict):  # a damaged version is reported to its callers
                        self.load(state, state.live)
            if not keys:
                self._views.pop(name, None)
            elif changed := self._store.probe(state.next_key):
                self._views[name] = _View(keys, changed, time.monotonic() + self._refresh_seconds)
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
        with ThreadPoolExecutor(16, thread_name_prefix="follow-logs") as threads:
            while not self._closed.wait(self._refresh_seconds):
                list(threads.map(self.try_refresh, list(self._views)))


def _key(state: ModelState, number: int) -> Key:
    return state.name, number, state.versions[number].checksum
