"""Bytes under keys such as `iris/1/theta.npz`: all that the registry and the jobs ask of a disk."""

import fcntl
import os
import shutil
import time
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from operator import attrgetter
from pathlib import Path
from typing import Protocol

from service.errors import Unavailable

ABANDONED_AFTER = 3600.0  # seconds; a write that is unfinished for this long belongs to a crash
_STAMP = attrgetter("st_ino", "st_size", "st_mtime_ns")


class Store(Protocol):
    """A value appears whole or not at all. Any method may raise `Unavailable`."""

    def create(self, key: str, data: bytes, *, durable: bool = True) -> bool:
        """Write unless the key exists. Of all the processes that try, exactly one gets True."""

    def put(self, key: str, data: bytes) -> None:
        """Write or replace. The value outlives this process, and after `sync` a power cut too."""

    def sync(self, *keys: str) -> None: ...

    def read(self, key: str) -> bytes | None: ...

    def list(self, folder: str) -> list[str]:
        """The names directly in a folder, in any order; "" is the root."""

    def stamps(self, folder: str) -> dict[str, object]:
        """For each file directly in a folder, something that changes whenever the file does."""

    def delete(self, key: str) -> None:
        """Remove a key, or a folder with all that it holds, if it is there."""

    def probe(self, key: str) -> Callable[[], bool] | None:
        """A test for the key that takes about a microsecond, if this store has one."""


def open_store(location: str) -> Store:
    if "://" not in location:
        return DiskStore(Path(location))
    from service.registry.s3 import BucketStore

    return BucketStore(location)


class DiskStore:
    def __init__(self, root: Path) -> None:
        self._root = root.absolute()
        self._drafts = self._root / ".drafts"
        self._syncers = ThreadPoolExecutor(6, thread_name_prefix="fsync")
        self._is_swept = False

    def create(self, key: str, data: bytes, *, durable: bool = True) -> bool:
        path = self._root / key
        with _disk_errors("written"), self._draft(path, data) as draft:
            if durable:
                _fsync(draft)
            try:
                path.hardlink_to(draft)  # unlike a rename, this never replaces
            except FileExistsError:
                return False
            if durable:
                _fsync(path.parent)
        return True

    def put(self, key: str, data: bytes) -> None:
        path = self._root / key
        with _disk_errors("written"), self._draft(path, data) as draft:
            draft.replace(path)

    def sync(self, *keys: str) -> None:
        paths = {self._root / part for key in map(Path, keys) for part in (key, *key.parents)}
        with _disk_errors("written"):
            # Side by side, the file system commits them as one.
            list(self._syncers.map(_fsync, paths))

    def read(self, key: str) -> bytes | None:
        with _disk_errors("read"), suppress(FileNotFoundError, NotADirectoryError):
            return (self._root / key).read_bytes()
        return None

    def list(self, folder: str) -> list[str]:
        with _disk_errors("read"), suppress(FileNotFoundError, NotADirectoryError):
            return os.listdir(self._root / folder)  # noqa: PTH208 (five times as fast)
        return []

    def stamps(self, folder: str) -> dict[str, object]:
        with _disk_errors("read"), suppress(FileNotFoundError, NotADirectoryError):
            return {
                file.name: _STAMP(file.stat()) for file in list(os.scandir(self._root / folder))
            }
        return {}

    def delete(self, key: str) -> None:
        path = self._root / key
        with _disk_errors("written"), suppress(FileNotFoundError):
            if path.is_dir():
                shutil.rmtree(path)
            else:
                path.unlink()

    def probe(self, key: str) -> Callable[[], bool]:
        return partial(os.access, bytes(self._root / key), os.F_OK)

    @contextmanager
    def _draft(self, destination: Path, data: bytes) -> Iterator[Path]:
        for folder in self._drafts, destination.parent:
            folder.mkdir(parents=True, exist_ok=True)
        if not self._is_swept:  # at the first write, so that a reader changes nothing
            self._is_swept = True
            with suppress(OSError):
                for old in self._drafts.iterdir():
                    if old.stat().st_mtime < time.time() - ABANDONED_AFTER:
                        old.unlink()
        draft = self._drafts / uuid.uuid4().hex
        try:
            draft.write_bytes(data)
            yield draft
        finally:
            draft.unlink(missing_ok=True)


def _fsync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
        if full_sync := getattr(fcntl, "F_FULLFSYNC", None):  # macOS leaves it in the drive's cache
            with suppress(OSError):  # which not every file system can flush
                fcntl.fcntl(descriptor, full_sync)
    finally:
        os.close(descriptor)


@contextmanager
def _disk_errors(verb: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise Unavailable(
            f"The models folder cannot be {verb}: {error.strerror}. "
            "Check its free space and permissions, then try again.",
            "store_unavailable",
        ) from error
