"""One line that says how a long job is going, in a terminal or a notebook."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeAlias

Progress: TypeAlias = bool | Callable[[str], None]

QUIET_SECONDS = 1  # a shorter job shows nothing


@contextmanager
def showing(progress: Progress) -> Iterator[Callable[[str], None]]:
    started, shown = time.monotonic(), ""
    is_watched = progress and ("ipykernel" in sys.modules or sys.stderr.isatty())

    def write(line: str) -> None:
        nonlocal shown
        if line != shown:
            padded = line.ljust(len(shown))
            print("\r" + padded, end="" if line else "\r", file=sys.stderr, flush=True)
            shown = line

    def show(stage: str) -> None:
        if is_watched and (seconds := time.monotonic() - started) >= QUIET_SECONDS:
            write(f"{seconds:.0f} s  {stage}")

    try:
        yield progress if callable(progress) else show
    finally:
        write("")
