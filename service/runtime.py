"""Settings of the process itself that suit serving and training."""

import ctypes
import gc
import multiprocessing
import os
import platform
import resource
import signal
import sys
import threading
import time
from contextlib import suppress

from threadpoolctl import threadpool_limits

from service.limits import MIB

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3
MAX_FILES = 10_240
TRIM_SECONDS = 5
GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def tune_for_serving() -> None:
    # Products are small and workers are many. Unlike a variable, this does not reach the trainer.
    threadpool_limits(1, user_api="blas")
    # The event loop waits this long for the GIL each time that a thread is busy.
    sys.setswitchinterval(0.001)
    # The collector need never look again at what the imports made.
    gc.freeze()
    gc.enable()
    reuse_freed_memory(64 * MIB)


def reuse_freed_memory(n_bytes: int) -> None:
    """Keep the memory of one batch or iteration for the next, which would fault it all in again."""
    if GLIBC:
        GLIBC.mallopt(M_MMAP_THRESHOLD, 32 * MIB)
        GLIBC.mallopt(M_TRIM_THRESHOLD, n_bytes)


def keep_returning_memory() -> None:
    """glibc gives back only the top of its heap, so a process would stay as large as its peak."""

    def trim(libc: ctypes.CDLL) -> None:
        while True:
            time.sleep(TRIM_SECONDS)
            libc.malloc_trim(0)

    if GLIBC:
        threading.Thread(target=trim, args=[GLIBC], daemon=True).start()


def allow_many_connections() -> None:
    """Each is an open file, and the usual soft limit is only 1,024."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, MAX_FILES)), hard))


def stop_with_supervisor() -> None:
    """uvicorn's workers would outlive a supervisor that is killed, and keep its port."""

    def watch(supervisor: multiprocessing.process.BaseProcess) -> None:
        supervisor.join()
        os.kill(os.getpid(), signal.SIGTERM)

    if supervisor := multiprocessing.parent_process():
        threading.Thread(target=watch, args=[supervisor], daemon=True).start()
