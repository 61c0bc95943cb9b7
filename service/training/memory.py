"""How much memory training may take, and holding a trainer to that."""

import os
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from model_core.errors import TooLarge
from service.limits import MIB

MEMINFO, CGROUP = Path("/proc/meminfo"), Path("/sys/fs/cgroup")
# For each version of cgroups: the limit, the usage, and the parts of that which cannot be evicted.
CONTAINERS = (
    ("memory.max", "memory.stat", ("anon", "shmem")),
    ("memory/memory.limit_in_bytes", "memory/memory.stat", ("total_rss", "total_shmem")),
)
MOST_RESERVE = 256 * MIB  # left for the server to grow into; a tenth of a smaller total
OVERHEAD = 32 * MIB  # of even the smallest fit, in threads and buffers
# The least memory for each byte of a body. Doubles are copied in single precision; text is decoded,
# split and parsed.
PER_BYTE, PER_BYTE_OF_TEXT = 1.5, 3
WATCH_SECONDS = 0.01


def available_memory() -> int:
    """The bytes that training may plan on now. The smallest fits are always let through."""
    return max(_spare(), OVERHEAD)


def require_room_for_body(n_bytes: int, allowed: int, start: bytes = b"") -> None:
    is_text = start and b"\0" not in start  # every binary format has one in its header
    if (PER_BYTE_OF_TEXT if is_text else PER_BYTE) * n_bytes > allowed:
        raise _too_large(allowed)


class Watch:
    """Stops a process that outgrows its allowance, where an estimate fell short. Linux only."""

    def __init__(self, limit: int | None, stop: Callable[[], None]) -> None:
        """With no `limit`, it may take what is spare, which other trainers may be taking too."""
        self.allowed = limit or available_memory()
        self._is_shared = limit is None
        self._stop = stop
        self._thread: threading.Thread | None = None
        self._ended = threading.Event()
        self._has_stopped = False

    def begin(self, pid: int, n_held: int) -> None:
        """Count from now, when the process holds `n_held` bytes of its work. Once is enough."""
        if self._thread is None:
            self._thread = threading.Thread(target=self._watch, args=(pid, n_held), daemon=True)
            self._thread.start()

    def __enter__(self) -> None:
        pass

    def __exit__(self, *exception: object) -> None:
        self._ended.set()
        if self._thread:
            self._thread.join()
        if self._has_stopped:
            raise _too_large(self.allowed) from None

    def _watch(self, pid: int, n_held: int) -> None:
        with suppress(OSError):
            idle = _private_bytes(pid) - n_held + OVERHEAD
            while not self._ended.wait(WATCH_SECONDS):
                taken = _private_bytes(pid) - idle
                if taken > 0 and (_spare() < 0 if self._is_shared else taken > self.allowed):
                    self._has_stopped = True
                    self._stop()
                    return


def _spare() -> int:
    """What the machine and the container have left, less a reserve."""
    total = free = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    with suppress(OSError, KeyError):
        free = 1024 * _counters(MEMINFO)["MemAvailable:"]
    for limit_file, usage_file, parts in CONTAINERS:
        with suppress(OSError, ValueError):  # "max" is no limit
            limit, usage = int((CGROUP / limit_file).read_text()), _counters(CGROUP / usage_file)
            used = sum(usage.get(part, 0) for part in parts)
            total, free = min(total, limit), min(free, limit - used)
    return free - min(total // 10, MOST_RESERVE)


def _counters(file: Path) -> dict[str, int]:
    return {words[0]: int(words[1]) for words in map(str.split, file.read_text().splitlines())}


def _private_bytes(pid: int) -> int:
    _, resident, shared, *_ = map(int, Path(f"/proc/{pid}/statm").read_text().split())
    return (resident - shared) * os.sysconf("SC_PAGE_SIZE")


def _too_large(allowed: int) -> TooLarge:
    return TooLarge(
        f"Training on this data needs more than the {allowed / MIB:,.0f} MiB of memory that it "
        "may take. Send fewer rows or columns, or raise SOFTMAX_MAX_TRAIN_MEMORY.",
        "training_too_large",
    )
