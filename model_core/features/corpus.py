"""A column of training texts, cut up once for all the folds."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import reduce
from itertools import chain, count
from typing import Any, Self
from weakref import WeakValueDictionary

import numpy as np
from scipy.sparse import csr_array, eye_array, hstack

from model_core.arrays import Indices, Sparse, Vector
from model_core.cores import available_cores, side_by_side
from model_core.features import grams

_CHUNK_PIECES = 100_000

# By the identity of their texts, and for as long as an encoder holds them.
_in_use: "WeakValueDictionary[int, Corpus]" = WeakValueDictionary()


@dataclass(frozen=True, eq=False)
class Corpus:
    """A piece is a word or a phrase. `pieces @ spellings` counts the terms of each text."""

    texts: list[str]
    rows: dict[str, int]
    terms: list[str]  # the pieces, then the fragments
    pieces: Sparse  # (n_texts, n_pieces) counts
    spellings: Sparse  # (n_pieces, n_terms) counts: the piece itself, and a word's fragments

    @classmethod
    def of(cls, texts: list[str]) -> "Corpus":
        corpus = _in_use.get(id(texts))
        if corpus is None or corpus.texts != texts:
            corpus = _in_use[id(texts)] = cls._cut(texts.copy())
        return corpus

    @classmethod
    def _cut(cls, texts: list[str]) -> Self:
        used, pieces = _tally(chain(*grams.words_and_phrases(text)) for text in texts)
        spelt, fragments = _tally(() if " " in one else grams.fragments(one) for one in pieces)
        itself: Any = eye_array(len(pieces), format="csr")
        spellings = hstack([itself, spelt], "csr")
        return cls(texts, dict(zip(texts, count())), pieces + fragments, used, spellings)

    def find(self, texts: list[str]) -> Indices | None:
        """Their rows, if all of them are here."""
        rows = np.array([self.rows.get(text, -1) for text in texts], np.intp)
        return None if (rows < 0).any() else rows

    def frequencies(self, weights: Vector) -> Vector:
        """The weight of the texts that have each term."""

        def of_rows(rows: Indices) -> Vector:
            counts = self.pieces[rows] @ self.spellings
            counts.data[:] = 1
            totals: Vector = counts.T @ weights[rows]
            return totals

        chunks = np.array_split(np.flatnonzero(weights), 1 + self.pieces.nnz // _CHUNK_PIECES)
        # Each chunk's totals are as long as the terms, so a thread adds them up as it goes.
        n_threads = min(available_cores(), len(chunks))
        shares = [map(of_rows, chunks[first::n_threads]) for first in range(n_threads)]
        return reduce(np.add, side_by_side(lambda share: reduce(np.add, share), shares))


def _tally(rows: Iterable[Iterable[str]]) -> tuple[Sparse, list[str]]:
    """How often each row has each string, and the strings."""
    places: defaultdict[str, int] = defaultdict(count().__next__)
    found, starts = list[int](), [0]
    for row in rows:
        found += map(places.__getitem__, row)
        starts.append(len(found))
    arrays = np.ones(len(found)), np.array(found, np.int32), np.array(starts, np.int32)
    counts = csr_array(arrays, shape=(len(starts) - 1, len(places)))
    counts.sum_duplicates()
    return counts, list(places)
