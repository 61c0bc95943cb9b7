"""Text: TF-IDF weights of words and phrases, and of fragments of words, each of length 1."""

from array import array
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from itertools import chain
from typing import Any, ClassVar, Self

import numpy as np
from scipy.sparse import csr_array

from model_core.arrays import Indices, Matrix, Sparse, Vector
from model_core.cores import in_threads
from model_core.features import grams
from model_core.features.corpus import Corpus
from model_core.features.encoded import Notes, SparseRows
from model_core.features.encoder import Encoder, Feature, State
from model_core.table import Table

_MOST_TERMS = 100_000
_SINGLES_UP_TO = 30_000  # terms; a larger vocabulary keeps only those seen twice
_VOCABULARY_CHARACTERS = 20_000_000  # more text than this is sampled to choose the terms
_CHUNK_CHARACTERS = 50_000
_CACHED_WORDS = 20_000
_VALUES_PER_CHARACTER = 4


@dataclass(frozen=True)
class TextEncoder(Encoder):
    kind: ClassVar = "text"
    column: str
    terms: list[str]  # fragments first
    n_fragments: int
    idf: Vector
    # Only while it is fresh from `fit`: the training texts, and their pieces' spellings in `terms`.
    known: tuple[Corpus, Sparse] | None = field(default=None, compare=False, repr=False)

    @classmethod
    def fit(cls, texts: list[str], weights: Vector, column: str) -> Self:
        share = _VOCABULARY_CHARACTERS / (sum(map(len, texts)) + 1)
        if share < 1:
            rows = np.flatnonzero(weights)
            rows = rows[np.random.default_rng(0).random(len(rows)) < share + 1 / len(rows)]
            texts, weights = [texts[row] for row in rows.tolist()], weights[rows]
        corpus, counts = Corpus.of(texts), np.ceil(weights)
        terms, frequencies = corpus.terms, corpus.frequencies(counts)
        common = np.argsort(-frequencies, kind="stable")[:_MOST_TERMS]
        common = common[frequencies[common] > (np.count_nonzero(frequencies) > _SINGLES_UP_TO)]
        # Frequent terms lie together, so their rows of θ share the cache.
        is_fragment = common >= corpus.pieces.shape[1]
        kept = np.concatenate([common[is_fragment], common[~is_fragment]])
        idf = 1 + np.log((1 + counts.sum()) / (1 + frequencies[kept]))
        known = (corpus, csr_array(corpus.spellings[:, kept])) if share >= 1 else None
        names = [terms[term] for term in kept.tolist()]
        return cls(column, names, int(is_fragment.sum()), idf, known)

    def state(self) -> State:
        return {
            "column": self.column,
            "terms": self.terms,
            "n_fragments": self.n_fragments,
            "idf": self.idf,
        }

    @classmethod
    def restore(cls, state: State) -> Self:
        return cls(state["column"], state["terms"], state["n_fragments"], state["idf"])

    @property
    def columns(self) -> list[str]:
        return [self.column]

    @property
    def row_cost(self) -> int:
        return 1

    def n_values(self, table: Table) -> int:
        return _VALUES_PER_CHARACTER * sum(map(len, table.texts[self.column]))

    @property
    def width(self) -> int:
        return len(self.terms)

    @cached_property
    def features(self) -> list[Feature]:
        column = self.column
        names = [f"{column}:{grams.display(term)}" for term in self.terms]
        fragments = [
            Feature(column, name, "fragment", column) for name in names[: self.n_fragments]
        ]
        return fragments + [
            Feature(column, name, "word", column) for name in names[len(fragments) :]
        ]

    @property
    def keys(self) -> list[str]:
        return [f"{self.column}\n{term}" for term in self.terms]

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {term: position for position, term in enumerate(self.terms)}

    @cached_property
    def _counter(self) -> "_Counter":
        return _Counter(self._positions)

    def encode(self, table: Table, notes: Notes | None = None) -> SparseRows:
        return self._encode(table.texts[self.column], notes)

    def for_serving(self) -> Self:
        return replace(self, known=None)

    def shared_parts(self, table: Table, encoded: Sparse) -> tuple[Sparse, Sparse]:
        """Each text's words, and each word's fragments. They miss where a fragment repeats."""
        if not (known := self._find(table.texts[self.column])):
            return super().shared_parts(table, encoded)
        pieces, spellings = known
        words = np.flatnonzero(np.bincount(pieces.indices))
        fragments: Any = spellings[words][:, : self.n_fragments]
        is_spelt = np.diff(fragments.indptr) > 0
        uses, parts = pieces[:, words[is_spelt]].sign(), fragments[is_spelt]
        parts.resize(parts.shape[0], self.width)
        parts.data = self.idf[parts.indices]
        # A row's fragments were divided by their length. One that occurs once shows by how much.
        idf = np.where(np.arange(self.width) < self.n_fragments, self.idf, 0)
        divisors = np.pad(idf.astype(encoded.dtype)[encoded.indices] / encoded.data, (0, 1))
        lengths = np.maximum.reduceat(divisors, encoded.indptr[:-1])
        uses.data /= np.maximum(lengths, 1).repeat(np.diff(uses.indptr))
        return uses, parts

    def words(
        self, table: Table, weights: Matrix, winners: Indices, rivals: Indices
    ) -> dict[str, list[dict[str, float]]]:
        shares: list[dict[str, float]] = []
        for texts in _chunks(table.texts[self.column]):
            at = slice(len(shares), len(shares) + len(texts))
            shares += self._by_word(texts, weights, winners[at], rivals[at])
        return {self.column: shares}

    def _encode(self, texts: list[str], notes: Notes | None = None) -> SparseRows:
        chunks = list(_chunks(texts))
        parts = in_threads(self._weigh, chunks) if self.known else list(map(self._weigh, chunks))
        values, features, sizes = (
            parts[0] if len(parts) == 1 else map(np.concatenate, zip(*parts, strict=True))
        )
        if notes is not None:
            notes.add(self.column, "no_words", sizes[:, 1] == 0)
        starts = np.zeros(len(texts) + 1, np.int32)
        np.add.accumulate(sizes[:, 0] + sizes[:, 1], out=starts[1:])
        return SparseRows(values, features, starts, self.width)

    def _by_word(
        self, texts: list[str], weights: Matrix, winners: Indices, rivals: Indices
    ) -> list[dict[str, float]]:
        """Each word's and phrase's part in the log-odds of its row's winner over its rival."""
        tallies = [Counter(chain(*grams.words_and_phrases(text))) for text in texts]
        packed = list(map(self._counter.spell, chain(*tallies)))
        times = np.fromiter(chain(*(tally.values() for tally in tallies)), float)
        sizes = [len(terms) // 4 for terms in packed]
        # From here on, there is an entry for each term of each piece.
        pieces = np.arange(len(packed)).repeat(sizes)
        rows = np.arange(len(texts)).repeat(list(map(len, tallies)))[pieces]
        occurrences = rows << 32 | np.frombuffer(b"".join(packed), np.int32)
        keys, places = np.unique(occurrences, return_inverse=True)
        rows, features = keys >> 32, keys.astype(np.int32)
        counts = np.bincount(places, times[pieces])
        # A term's part is shared equally among its occurrences.
        each = self._values(self._halves(rows, features), features, counts) / counts
        each *= weights[features, winners[rows]] - weights[features, rivals[rows]]
        by_piece = times * np.bincount(pieces, each[places], len(times))
        shares = zip(sizes, by_piece.tolist(), strict=True)  # each row takes its own from the front
        return [
            {piece: share for piece, (size, share) in zip(tally, shares, strict=False) if size}
            for tally in tallies
        ]

    def _weigh(self, texts: list[str]) -> tuple[Vector, Indices, Indices]:
        """Values, features, and each row's number of fragments and of other terms."""
        rows, features, counts = self._count(texts)
        halves = self._halves(rows, features)
        sizes = np.bincount(halves, minlength=2 * len(texts)).reshape(-1, 2)
        return self._values(halves, features, counts), features, sizes

    def _halves(self, rows: Indices, features: Indices) -> Indices:
        """A row's fragments are one half of it, and its other terms the other."""
        return 2 * rows + (features >= self.n_fragments)

    def _values(self, halves: Indices, features: Indices, counts: Any) -> Vector:
        values: Vector = (1 + np.log(counts)) * self.idf.take(features)
        values /= np.sqrt(np.bincount(halves, values * values)).take(halves)
        return values

    def _count(self, texts: list[str]) -> tuple[Indices, Indices, Indices]:
        if not (known := self._find(texts)):
            return self._counter.count(texts)
        counts = (known[0] @ known[1]).tocoo()
        return counts.row, counts.col, counts.data

    def _find(self, texts: list[str]) -> tuple[Any, Any] | None:
        """The pieces of these texts and their spellings, if all of them are known."""
        if self.known is None or (rows := self.known[0].find(texts)) is None:
            return None
        return self.known[0].pieces[rows], self.known[1]


class _Counter:
    """Counts terms. A word's fragments are looked up once, and kept as packed integers."""

    def __init__(self, positions: dict[str, int]) -> None:
        def pack(terms: list[str]) -> bytes:
            return array("i", [at for at in map(positions.get, terms) if at is not None]).tobytes()

        self._pack = pack
        self._pack_word = lru_cache(_CACHED_WORDS)(
            lambda word: pack([word, *grams.fragments(word)])
        )

    def spell(self, piece: str) -> bytes:
        return self._pack([piece]) if " " in piece else self._pack_word(piece)

    def count(self, texts: list[str]) -> tuple[Indices, Indices, Indices]:
        """The row, feature and count of each distinct term, in that order of sorting."""
        packed = [
            b"".join(map(self._pack_word, words)) + self._pack(phrases)
            for words, phrases in map(grams.words_and_phrases, texts)
        ]
        keys = np.arange(0, len(texts) << 32, 1 << 32).repeat([len(row) // 4 for row in packed])
        keys += np.frombuffer(b"".join(packed), np.int32)
        keys.sort()
        is_edge = np.ones(len(keys) + 1, bool)
        np.not_equal(keys[1:], keys[:-1], out=is_edge[1:-1])
        (edges,) = is_edge.nonzero()
        keys = keys.take(edges[:-1])
        return keys >> 32, keys.astype(np.int32), edges[1:] - edges[:-1]


def _chunks(texts: list[str]) -> Iterator[list[str]]:
    start = size = 0
    for end, text in enumerate(texts):
        if size > _CHUNK_CHARACTERS:
            yield texts[start:end]
            start, size = end, 0
        size += len(text) + 1
    yield texts[start:]
