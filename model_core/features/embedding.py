"""Text: the vector that a pretrained embedder gives it. It stands beside the text's n-grams."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import ClassVar, Protocol, Self

import numpy as np

from model_core.arrays import Matrix, Vector
from model_core.features.encoded import Notes
from model_core.features.encoder import Encoder, Feature, State
from model_core.table import Table

# A row's mean squared length, where its n-grams have 2. From 4 to 9, accuracy hardly moves.
_SQUARED_LENGTH = 6.0


class Embedder(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def width(self) -> int: ...

    def embed(self, texts: list[str], on_done: Callable[[int], None] = ...) -> Matrix:
        """A vector for each text, whatever its neighbours. `on_done` hears how many are done."""


@dataclass(frozen=True)
class EmbeddingEncoder(Encoder):
    kind: ClassVar = "embedding"
    column: str
    embedder: Embedder
    centre: Vector  # which a gap stands at
    scale: float
    # Of the training texts, which every fold reads again. They are not stored.
    known: dict[str, Vector] = field(default_factory=dict, repr=False)

    @classmethod
    def fit(
        cls,
        texts: list[str],
        weights: Vector,
        column: str,
        embedder: Embedder,
        on_done: Callable[[int], None],
        *,
        centre: bool,
    ) -> Self:
        """Some text must have weight."""
        totals = dict.fromkeys(texts, 0.0)
        for text, weight in zip(texts, weights.tolist(), strict=True):
            totals[text] += weight
        totals.pop("", None)
        vectors = embedder.embed(list(totals), on_done)
        shares = np.array(list(totals.values())) / sum(totals.values())
        mean = np.einsum("i,ij->j", shares, vectors) * centre
        spread = float(np.einsum("i,ij,ij->", shares, vectors, vectors) - mean @ mean)
        scale = (_SQUARED_LENGTH / spread) ** 0.5 if spread > 1e-9 else 0.0
        return cls(column, embedder, mean, scale, dict(zip(totals, vectors, strict=True)))

    def for_serving(self) -> Self:
        return replace(self, known={})

    def state(self) -> State:
        return {"column": self.column, "centre": self.centre, "scale": self.scale}

    @classmethod
    def restore(cls, state: State) -> Self:
        """The embedder is kept apart from the model, and put into `state` by whoever keeps it."""
        return cls(state["column"], state["embedder"], state["centre"], state["scale"])

    @property
    def columns(self) -> list[str]:
        return [self.column]

    @property
    def width(self) -> int:
        return len(self.centre)

    @cached_property
    def features(self) -> list[Feature]:
        names = (f"{self.column}:embedding[{position}]" for position in range(self.width))
        return [Feature(self.column, name, "embedding", self.column) for name in names]

    @property
    def origins(self) -> Vector:
        return self.centre

    @property
    def scales(self) -> Vector:
        return np.full(self.width, self.scale)

    def encode(self, table: Table, notes: Notes | None = None) -> Matrix:
        texts, known = table.texts[self.column], self.known
        found = {"": self.centre}
        if new := [text for text in dict.fromkeys(texts) if text and text not in known]:
            found.update(zip(new, self.embedder.embed(new), strict=True))
        vectors = np.empty((len(texts), self.width))
        for row, text in enumerate(texts):
            vectors[row] = known[text] if text in known else found[text]
        vectors -= self.centre
        return vectors
