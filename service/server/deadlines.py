"""One timer for all of a worker's connections, which drops those that keep it waiting."""

import asyncio
import resource
from operator import attrgetter
from typing import Protocol

SPARE_FILES = 128  # for the store, the children and long uploads
CROWDED_SECONDS = 3  # the patience of a worker that is running out of files


class Watched(Protocol):
    waited: int  # seconds; the connection sets it to 0 whenever its caller makes progress

    def patience(self) -> float | None:
        """The seconds that it may wait now, or None if the caller is waiting for us."""

    def drop(self) -> None: ...


class Deadlines:
    def __init__(self) -> None:
        self.connections: set[Watched] = set()
        self._tick()

    def close(self) -> None:
        self._timer.cancel()

    def _tick(self) -> None:
        self._timer = asyncio.get_running_loop().call_later(1, self._tick)
        max_files = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
        excess = len(self.connections) - max(max_files - SPARE_FILES, max_files // 2)
        for connection in sorted(self.connections, key=attrgetter("waited"), reverse=True):
            patience = connection.patience()
            if patience is None:
                connection.waited = 0
            elif connection.waited >= (min(patience, CROWDED_SECONDS) if excess > 0 else patience):
                connection.drop()
                excess -= 1
            else:
                connection.waited += 1
