"""Text: TF-IDF weights of words and phrases, and of fragments of words, each of length 1."""

from array import array
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from itertools import chain, count
from typing import ClassVar, Self

import numpy as np
from scipy.sparse import csr_array

from model_core.arrays import Indices, Matrix, Sparse, Vector
from model_core.features import grams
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

    @classmethod
    def fit(cls, texts: list[str], weights: Vector, column: str) -> Self:
        rows = np.flatnonzero(weights)
        share = _VOCABULARY_CHARACTERS / (sum(map(len, texts)) + 1)
        if share < 1:
            rows = rows[np.random.default_rng(0).random(len(rows)) < share + 1 / len(rows)]
        counts = np.ceil(weights[rows])
        positions: defaultdict[str, int] = defaultdict(count().__next__)
        counter = _Counter(lambda terms: map(positions.__getitem__, terms))
        frequencies: Vector = np.zeros(0)
        first_row = 0
        for chunk in _chunks([texts[row] for row in rows.tolist()]):
            chunk_rows, features, _ = counter.count(chunk)
            found = np.bincount(features, counts[first_row + chunk_rows], len(positions))
            frequencies = np.pad(frequencies, (0, len(found) - len(frequencies))) + found
            first_row += len(chunk)
        terms = list(positions)
        common = np.argsort(-frequencies, kind="stable")[:_MOST_TERMS]
        if len(terms) > _SINGLES_UP_TO:
            common = common[frequencies[common] > 1]
        # Frequent terms lie together, so their rows of θ share the cache.
        is_fragment = np.array([terms[term][0] == grams.FRAGMENT_MARK for term in common], bool)
        kept = np.concatenate([common[is_fragment], common[~is_fragment]])
        idf = 1 + np.log((1 + counts.sum()) / (1 + frequencies[kept]))
        return cls(column, [terms[term] for term in kept], int(is_fragment.sum()), idf)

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

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {term: position for position, term in enumerate(self.terms)}

    @cached_property
    def _counter(self) -> "_Counter":
        return _Counter(partial(_known, self._positions))

    def encode(self, table: Table, notes: Notes | None = None) -> SparseRows:
        return self._encode(table.texts[self.column], notes)

    def shared_parts(self, table: Table, encoded: Sparse) -> tuple[Sparse, Sparse]:
        """Each text's words, and each word's fragments. They miss where a fragment repeats."""
        places: defaultdict[str, int] = defaultdict(count().__next__)
        words = (grams.words_and_phrases(text)[0] for text in table.texts[self.column])
        used = [[*map(places.__getitem__, dict.fromkeys(row))] for row in words]
        spelt = [_known(self._positions, dict.fromkeys(grams.fragments(word))) for word in places]
        uses, parts = _indicators(used, len(places)), _indicators(spelt, self.width)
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
        rows = zip(table.texts[self.column], winners, rivals, strict=True)
        return {self.column: [self._by_word(text, weights, *rivalry) for text, *rivalry in rows]}

    def _encode(self, texts: list[str], notes: Notes | None = None) -> SparseRows:
        parts = [self._weigh(chunk) for chunk in _chunks(texts)]
        values, features, sizes = (
            parts[0] if len(parts) == 1 else map(np.concatenate, zip(*parts, strict=True))
        )
        if notes is not None:
            notes.add(self.column, "no_words", sizes[:, 1] == 0)
        starts = np.zeros(len(texts) + 1, np.int32)
        np.add.accumulate(sizes[:, 0] + sizes[:, 1], out=starts[1:])
        return SparseRows(values, features, starts, self.width)

    def _by_word(self, text: str, weights: Matrix, winner: int, rival: int) -> dict[str, float]:
        """Each word's and phrase's part in the log-odds of `winner` over `rival`."""
        encoded = self._encode([text])
        totals = encoded.values * (
            weights[encoded.features, winner] - weights[encoded.features, rival]
        )
        _, features, counts = self._counter.count([text])
        each = dict(zip(features.tolist(), (totals / counts).tolist(), strict=True))
        words, phrases = grams.words_and_phrases(text)
        shares: dict[str, float] = {}
        for pieces, spell_out in ((words, grams.fragments), (phrases, lambda phrase: [])):
            for piece, times in Counter(pieces).items():
                if known := _known(self._positions, [piece, *spell_out(piece)]):
                    shares[piece] = times * sum(each[feature] for feature in known)
        return shares

    def _weigh(self, texts: list[str]) -> tuple[Vector, Indices, Indices]:
        """Values, features, and each row's number of fragments and of other terms."""
        rows, features, counts = self._counter.count(texts)
        values = (1 + np.log(counts)) * self.idf.take(features)
        halves = 2 * rows + (features >= self.n_fragments)
        values /= np.sqrt(np.bincount(halves, values * values)).take(halves)
        return values, features, np.bincount(halves, minlength=2 * len(texts)).reshape(-1, 2)


class _Counter:
    """Counts terms. A word's fragments are looked up once, and kept as packed integers."""

    def __init__(self, look_up: Callable[[list[str]], Iterable[int]]) -> None:
        def pack(terms: list[str]) -> bytes:
            return array("i", look_up(terms)).tobytes()

        self._pack = pack
        self._pack_word = lru_cache(_CACHED_WORDS)(
            lambda word: pack([word, *grams.fragments(word)])
        )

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


def _known(positions: dict[str, int], terms: Iterable[str]) -> list[int]:
    return [position for position in map(positions.get, terms) if position is not None]


def _indicators(rows: list[list[int]], width: int) -> Sparse:
    ones = np.fromiter(chain.from_iterable(rows), np.int32)
    starts = np.cumsum([0, *map(len, rows)], dtype=np.int32)
    return csr_array((np.ones(len(ones)), ones, starts), shape=(len(rows), width))


def _chunks(texts: list[str]) -> Iterator[list[str]]:
    start = size = 0
    for end, text in enumerate(texts):
        if size > _CHUNK_CHARACTERS:
            yield texts[start:end]
            start, size = end, 0
        size += len(text) + 1
    yield texts[start:]
