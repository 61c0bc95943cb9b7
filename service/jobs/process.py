"""A warm child process that runs one function at a time on an upload, and can be killed.

Calls and results travel pickled over the child's own pipes. The upload follows as plain bytes.
"""

import os
import pickle
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

from service.errors import Unavailable
from service.jobs.spool import Spool

Result = TypeVar("Result")

# Allocators keep what a big job used. After one this long, a fresh child is cheap by comparison.
REPLACE_AFTER_SECONDS = 10.0


class WorkerProcess:
    def __init__(self, preload: str) -> None:
        """`preload` names a module to import ahead of the first call."""
        self._command = [sys.executable, "-Pm", "service.jobs.child", preload]
        self._process: subprocess.Popen[bytes] | None = None
        self._closed = False
        self._calling = threading.Lock()
        self._spawning = threading.Lock()

    def start(self) -> subprocess.Popen[bytes]:
        """The child, spawned now unless it is alive."""
        with self._spawning:
            if self._closed:
                raise Unavailable("The server is shutting down. Try again.", "shutting_down")
            if self._process is None or self._process.poll() is not None:
                self._reap()
                self._process = subprocess.Popen(
                    self._command,
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
                    process_group=0,  # Ctrl-C is for the server, which lets requests finish
                )
            return self._process

    def call(
        self,
        function: Callable[..., Result],
        upload: Spool,
        *args: object,
        progress: Callable[[Any], None] | None = None,
    ) -> Result:
        """Block for `function(Upload, *args)`, which must be module-level, or raise its refusal.

        With `progress`, the function gets a keyword of that name, whose calls are passed on.
        """
        with self._calling:
            process, started = self.start(), time.monotonic()
            assert process.stdin
            assert process.stdout
            header = (upload.size, upload.content_type, upload.content_encoding)
            try:
                pickle.dump((header, function, args, progress is not None), process.stdin)
                process.stdin.writelines(upload.chunks())
                process.stdin.flush()
                while (message := pickle.load(process.stdout))[0] == "progress" and progress:
                    progress(message[1])
            except (OSError, EOFError, ValueError, pickle.UnpicklingError):
                self._replace()
                raise _died(process.returncode) from None
            if time.monotonic() - started > REPLACE_AFTER_SECONDS:
                self._replace()
        kind, value = message
        if kind == "refusal":
            raise value
        return cast(Result, value)

    @property
    def pid(self) -> int:
        assert self._process
        return self._process.pid

    def kill(self) -> None:
        """End the call in progress, from any thread. The next call gets a new child."""
        if process := self._process:
            process.kill()
            process.wait()

    def close(self) -> None:
        with self._spawning:
            self._closed = True
            self._reap()

    def _replace(self) -> None:
        self.kill()
        with suppress(Unavailable):
            self.start()

    def _reap(self) -> None:
        self.kill()
        for pipe in (self._process.stdin, self._process.stdout) if self._process else ():
            with suppress(OSError):
                assert pipe
                pipe.close()


def _died(status: int) -> Unavailable:
    cause = f"stopped with status {status}"
    if status == -signal.SIGKILL:
        cause = "was killed, most likely for lack of memory"
    return Unavailable(
        f"The process doing this work {cause}. Try again, with less data if it recurs.",
        "worker_died",
    )
