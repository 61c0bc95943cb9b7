"""Telling that some rows are a model's training rows, from short hashes of those."""

from dataclasses import dataclass
from typing import Self
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from model_core.table import Dataset, Schema, Table, are_counts

MOST_KEPT = 8192  # the lowest hashes: a sample in which any given row is, or is not, to be expected
_FEWEST_TO_TELL = 50  # training rows, to know how often a row repeats by chance
_MOST_NUMBERS = 128  # of each row
_BLOCK = 2048  # rows
_ODD = np.uint64(0x9E3779B97F4A7C15)
_HASH = np.dtype("<u4")


@dataclass(frozen=True)
class RowPrints:
    hashes: bytes
    ceiling: int  # the hashes above it were not kept
    n_rows: int
    by_chance: float  # the share of fresh rows that would equal a training row

    @classmethod
    def of(cls, trained: Dataset, inputs: Schema, most: int | None = MOST_KEPT) -> Self:
        """`inputs` are the columns that later rows will have."""
        by_row = _hash(trained.table, inputs)
        hashes, copies = np.unique(by_row, return_counts=True)
        # A fresh row repeats a training row about as often as one training row repeats another.
        counted = by_row[(trained.weights > 1) & are_counts(trained.weights)]
        n_single = np.count_nonzero(~np.isin(hashes[copies == 1], counted))
        ceiling = int(hashes[most - 1]) if most and len(hashes) > most else 2**32 - 1
        return cls(hashes[:most].tobytes(), ceiling, len(trained), 1 - int(n_single) / len(trained))

    def share_of(self, rows: Table) -> float:
        """The share of `rows` that are training rows; 0 if chance explains about as many."""
        hashes = _hash(rows, rows.schema)
        sample, chance = hashes[hashes <= self.ceiling], self.by_chance
        if self.n_rows < _FEWEST_TO_TELL or not len(sample):
            return 0
        share = float(np.isin(sample, np.frombuffer(self.hashes, _HASH)).mean())
        noise = 3 * np.sqrt(chance * (1 - chance) * (1 / len(sample) + 2 / self.n_rows))
        return share if share > chance + noise + 0.2 else 0


def _hash(table: Table, inputs: Schema) -> NDArray[np.uint32]:
    """Of each row's inputs. These are stored, so the rule must never change."""
    spans = (table.schema.spans[name] for name in inputs.spans)
    places = [place for span in spans for place in range(span.start, span.stop)]
    places = places[:: len(places) // _MOST_NUMBERS + 1]
    factors = _mixed(np.arange(1, len(places) + 1, dtype=np.uint64)) | 1
    hashes = np.empty(len(table), np.uint64)
    for start in range(0, len(table), _BLOCK):
        with np.errstate(over="ignore"):  # single precision, since a file may come in either
            numbers = table.numbers[start : start + _BLOCK, places].astype(np.float32, copy=False)
        hashes[start : start + _BLOCK] = _bits(numbers) @ factors
    hashes = _mixed(hashes)
    for column in inputs.columns:
        if column.type == "category":
            categories = table.categories[column.name]
            hashes = _mixed(hashes + _of_texts([*categories.levels, ""])[categories.codes])
        elif column.type == "text":
            hashes = _mixed(hashes + _of_texts(table.texts[column.name]))
        elif column.type == "date":
            hashes = _mixed(hashes + _bits(table.dates[column.name]))
    return (hashes >> 32).astype(_HASH)


def _bits(values: NDArray[np.floating]) -> NDArray[np.uint64]:
    """One pattern for every gap, and one for both zeros."""
    plain: NDArray[np.floating] = np.fmin(values, np.inf) + 0
    return plain.view(f"u{values.itemsize}").astype(np.uint64)


def _of_texts(texts: list[str]) -> NDArray[np.uint64]:
    return np.array([crc32(text.encode(errors="replace")) for text in texts], np.uint64)


def _mixed(bits: NDArray[np.uint64]) -> NDArray[np.uint64]:
    bits = (bits ^ bits >> 32) * _ODD
    return (bits ^ bits >> 29) * _ODD
