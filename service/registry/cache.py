"""Loaded versions, within a bound on memory."""

import threading
from collections import OrderedDict
from collections.abc import Callable

from service.registry.manifest import Version

Key = tuple[str, int, str | None]  # name, number and checksum: new weights never meet an old key


class VersionCache:
    """Drops the least recently used first, but keeps the newest even if it is past the bound."""

    def __init__(self, max_bytes: int) -> None:
        self._max_bytes = max_bytes
        self._versions: OrderedDict[Key, Version] = OrderedDict()
        self._lock = threading.Lock()
        self._loading = [threading.Lock() for _ in range(32)]
        self.nbytes = 0

    def get(self, key: Key) -> Version:
        """Raises KeyError. Takes no lock: each step is atomic, and predictions must not wait."""
        self._versions.move_to_end(key)
        return self._versions[key]

    def load(self, key: Key, read: Callable[[], Version]) -> Version:
        # A burst of requests for one cold version reads it once.
        with self._loading[hash(key) % len(self._loading)]:
            try:
                return self.get(key)
            except KeyError:
                version = read()
            with self._lock:
                while self._versions and self.nbytes + version.nbytes > self._max_bytes:
                    self.nbytes -= self._versions.popitem(last=False)[1].nbytes
                self._versions[key] = version
                self.nbytes += version.nbytes
            return version

    def discard(self, keys: set[Key]) -> None:
        with self._lock:
            for key in keys:
                if version := self._versions.pop(key, None):
                    self.nbytes -= version.nbytes

    def __contains__(self, key: Key | None) -> bool:
        return key in self._versions
