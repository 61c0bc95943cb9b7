"""The far end of a `WorkerProcess`: `python -m service.jobs.child MODULE`."""

import gc
import importlib
import os
import pickle
import queue
import sys
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

from model_core.errors import SoftmaxError, TooLarge
from service.errors import Unavailable
from service.formats import Upload
from service.runtime import keep_returning_memory

Call = Callable[[], object]

NICENESS = 10


class Replies:
    def __init__(self) -> None:
        self._pipe = os.fdopen(os.dup(1), "wb")
        self._lock = threading.Lock()  # progress may come from several threads
        os.dup2(2, 1)  # a stray print must not land in the pipe

    def send(self, kind: str, value: object) -> None:
        with self._lock:
            try:
                pickle.dump((kind, value), self._pipe)
                self._pipe.flush()
            except BrokenPipeError:
                os._exit(0)


def main(preload: str) -> None:
    os.nice(NICENESS)
    with suppress(OSError):  # when memory runs out, Linux takes this process and not the server
        Path("/proc/self/oom_score_adj").write_text("1000")
    replies = Replies()
    keep_returning_memory()
    importlib.import_module(preload)
    gc.freeze()  # the collector need never look again at what the imports made
    calls: queue.SimpleQueue[Call] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(calls, replies), daemon=True).start()
    while True:
        replies.send(*_run(calls.get()))


def _listen(calls: queue.SimpleQueue[Call], replies: Replies) -> None:
    """The pipe closes however the parent ends, and then so does this process, even mid-fit."""
    try:
        while True:
            calls.put(_receive(sys.stdin.buffer, replies))
    except (EOFError, pickle.UnpicklingError):
        os._exit(0)
    finally:
        traceback.print_exc()
        os._exit(1)


def _receive(pipe: BinaryIO, replies: Replies) -> Call:
    (size, content_type, content_encoding), function, args, reports = pickle.load(pipe)
    keywords: dict[str, Any] = {"progress": partial(replies.send, "progress")} if reports else {}
    upload = Upload(pipe.read(size), content_type, content_encoding)
    return partial(function, upload, *args, **keywords)


def _run(call: Call) -> tuple[str, object]:
    try:
        return "result", call()
    except SoftmaxError as error:
        return "refusal", error.with_traceback(None)
    except MemoryError:
        return "refusal", TooLarge(
            "There is not enough memory for this. Send fewer rows or columns.", "out_of_memory"
        )
    except Exception as error:
        # The exception's own text may quote the caller's data, which is never logged.
        kind = type(error).__name__
        print(*traceback.format_tb(error.__traceback__), kind, sep="", file=sys.stderr)
        return "refusal", Unavailable(
            f"The work failed on a fault of ours ({kind}). The server's log has the place.",
            "internal_fault",
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
