"""Parquet files, cut into runs of rows that a worker reads at once. All of this runs on workers."""

import glob
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np
import polars as pl
from polars.exceptions import PanicException, PolarsError

from model_core.arrays import Indices
from model_core.errors import InvalidData, quote_some
from service.errors import Conflict, NotFound, Unreadable
from service.formats import RawTable, frames
from service.formats.raw import no_rows

_MOST_ROWS = 250_000
_MOST_BYTES = 2**27  # once read


@dataclass(frozen=True)
class File:
    path: str
    stamp: tuple[int, int]  # its size, and when it last changed
    n_rows: int
    row_bytes: float
    types: dict[str, pl.DataType]


@dataclass(frozen=True)
class Partition:
    path: str
    stamp: tuple[int, int]
    start: int  # in its file
    n_rows: int
    position: int  # of its first row, counting through all the files

    def read(self, columns: list[str]) -> pl.DataFrame:
        with _reading(self.path):
            frame = _scan(self.path).slice(self.start, self.n_rows).select(columns).collect()
            # A lost worker's rows are read again, and must be the rows that were counted.
            if _stamp(self.path) != self.stamp:
                raise Conflict(f"{self.path} changed during training. Train again.", "file_changed")
        return frame

    @contextmanager
    def named_in_errors(self) -> Iterator[None]:
        try:
            yield
        except InvalidData as error:
            message = f"In {self.path}: {error.message}"
            raise InvalidData(message, error.code, error.details) from None


def find_files(pattern: str) -> list[str]:
    """Each file that a glob matches, and the Parquet files anywhere in a folder that it matches.

    As in Spark, a name that starts with `_` or `.` is not data, unless the pattern spells it out.
    """
    spelt, files = Path(pattern).parts, dict[Path, str]()
    for match in [pattern] if Path(pattern).exists() else _glob(pattern):
        is_folder = Path(match).is_dir()
        for name in _glob(f"{glob.escape(match)}/**/*.parquet") if is_folder else [match]:
            path = Path(name)
            if path.is_file() and not any(p[0] in "_." and p not in spelt for p in path.parts):
                files.setdefault(path.resolve(), name)
    if files:
        return sorted(files.values())
    raise NotFound(
        f"No file matches {pattern} on the workers. Each must see the files at that path.",
        "no_files",
    )


def _glob(pattern: str) -> list[str]:
    return sorted(glob.glob(pattern, recursive=True))  # noqa: PTH207 (it is absolute)


def describe(path: str) -> list[File]:
    """From the file's footer and its first rows. Nothing, if it has no rows."""
    with _reading(path):
        stamp, scan = _stamp(path), _scan(path)
        n_rows, head = scan.select(pl.len()).collect().item(), scan.head(1000).collect()
    if not n_rows:
        return []
    return [File(path, stamp, n_rows, head.estimated_size() / len(head), dict(head.schema))]


def require_alike(files: list[File]) -> None:
    if not files:
        raise no_rows("Every file is empty.")
    first, kinds = files[0], dict[str, tuple[pl.DataType, str]]()
    for file in files:
        if odd := sorted(file.types.keys() ^ first.types.keys()):
            raise InvalidData(
                f"Only one of {first.path} and {file.path} has column {quote_some(odd, len(odd))}. "
                "Give every file the same columns.",
                "files_differ",
            )
        for name, dtype in file.types.items():
            if dtype == pl.Null:
                continue
            known, path = kinds.setdefault(name, (dtype, file.path))
            if dtype != known and not (dtype.is_numeric() and known.is_numeric()):
                raise InvalidData(
                    f"Column {quote_some([name], 1)} is {known} in {path}, but {dtype} in "
                    f"{file.path}. Give it one type in every file.",
                    "files_differ",
                )


def cut(files: list[File]) -> list[Partition]:
    """The cuts depend on the files alone, so that the model does not depend on the cluster."""
    partitions, position = [], 0
    for file in files:
        most = int(np.clip(_MOST_BYTES / max(file.row_bytes, 1), 1, _MOST_ROWS))
        edges = np.linspace(0, file.n_rows, -(-file.n_rows // most) + 1).astype(int).tolist()
        partitions += [
            Partition(file.path, file.stamp, start, stop - start, position + start)
            for start, stop in pairwise(edges)
        ]
        position += file.n_rows
    return partitions


def as_table(frame: pl.DataFrame, origin: Indices) -> RawTable:
    """The rows as an upload would give them. Messages number them by `origin`."""
    table = frames.to_table(frame, "parquet", sys.maxsize)
    table.origin = origin
    return table


def _scan(path: str) -> pl.LazyFrame:
    # Each file has its own dictionary for a categorical column; the strings are what they share.
    scan = pl.scan_parquet(path, glob=False)
    return scan.with_columns((pl.selectors.categorical() | pl.selectors.enum()).cast(pl.String))


def _stamp(path: str) -> tuple[int, int]:
    status = Path(path).stat()
    return status.st_size, status.st_mtime_ns


@contextmanager
def _reading(path: str) -> Iterator[None]:
    try:
        yield
    except (OSError, PolarsError, PanicException) as error:
        raise Unreadable(
            f"A worker cannot read {path} as Parquet, the one format that a cluster takes. "
            "Check that the file is whole, and that every worker sees it.",
            "unreadable_file",
            [str(error).strip().partition("\n")[0][:150]],
        ) from None
