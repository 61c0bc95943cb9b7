"""One bound on the bytes that wait in a worker: bodies for their turn, replies for their reader."""

from service.errors import Busy

SHARES = 4


class Budget:
    """Nothing counts for more than a share, so one huge upload is let in, and shuts nobody out."""

    def __init__(self, max_bytes: int) -> None:
        self._max_bytes = max_bytes
        self._held: dict[object, int] = {}
        self._total = 0

    def require(self, holder: object, n_bytes: int) -> None:
        if self._total + self._growth(holder, n_bytes) > self._max_bytes:
            raise Busy(
                f"Other requests and replies fill the {self._max_bytes:,} bytes that may wait "
                "here. Try again shortly, or raise SOFTMAX_MAX_WAITING_BYTES.",
                "server_busy",
            )

    def require_any_room(self) -> None:
        self.require(None, 0)

    def hold(self, holder: object, n_bytes: int) -> None:
        growth = self._growth(holder, n_bytes)
        self._held[holder] = self._held.get(holder, 0) + growth
        self._total += growth

    def release(self, holder: object) -> None:
        self._total -= self._held.pop(holder, 0)

    def _growth(self, holder: object, n_bytes: int) -> int:
        return min(n_bytes, self._max_bytes // SHARES) - self._held.get(holder, 0)
