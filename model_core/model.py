"""A trained model: encoders, θ and classes."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from model_core.arrays import Matrix, Vector
from model_core.errors import InvalidData
from model_core.export.migrations import from_format_1
from model_core.export.state import FORMAT, Arrays, encoders_of, pack, state_of, unpack
from model_core.features.embedding import Embedder, EmbeddingEncoder
from model_core.features.encoded import Notes
from model_core.features.encoder import Encoder, State
from model_core.features.encoders import Encoders
from model_core.fitting.likelihood import Likelihood
from model_core.judging.summaries import Summaries
from model_core.notices import Notice
from model_core.reports import CurvePoint
from model_core.softmax import softmax
from model_core.table import Column, Label, Schema, Table

_BLOCK_VALUES = 1 << 21
_BYTES_PER_FEATURE = 300  # of names and look-up tables


@dataclass(frozen=True)
class Model:
    schema: Schema
    classes: list[Label]
    encoders: Encoders
    # One row per feature, the intercept first, in the caller's units but measured from the
    # encoders' origins: x − mean keeps the digits that a timestamp times θ would lose.
    weights: Matrix
    class_shares: Vector  # as the fit weighed them
    class_weights: Vector  # by which the probabilities lean away from the true risks
    likelihood: Likelihood
    curve: list[CurvePoint]  # precision against coverage on held-out rows
    class_bounds: Matrix  # on each class's precision along the curve; empty if they are unknown
    summaries: Summaries | None  # of the training rows, to tell drift by

    @property
    def feature_names(self) -> list[str]:
        return [feature.term for feature in self.encoders.features[self.encoders.intercept :]]

    @property
    def theta(self) -> Matrix:
        """(n_features, n_classes), such that the logits are x @ theta + intercept."""
        return self.weights[self.encoders.intercept :]

    @property
    def intercept(self) -> Vector:
        return self.logits_at_origin - self.encoders.origins @ self.weights

    @cached_property
    def logits_at_origin(self) -> Vector:
        return self.weights[0] if self.encoders.intercept else np.zeros(len(self.classes))

    @cached_property
    def _origin_as_row(self) -> Matrix:
        return self.logits_at_origin[None]

    @property
    def nbytes(self) -> int:
        held = self.weights.nbytes + self.likelihood.nbytes + self.class_bounds.nbytes
        return held + _BYTES_PER_FEATURE * len(self.weights)

    @cached_property
    def weights_by_encoder(self) -> list[tuple[Encoder, Matrix]]:
        weights = np.ascontiguousarray(self.weights)
        return [(e, weights[span]) for e, span in self.encoders.parts if e.width]

    @cached_property
    def embedder(self) -> Embedder | None:
        """It is no part of `state`: whoever stores the model keeps it, and hands it back."""
        embeddings = (e for e in self.encoders.dense if isinstance(e, EmbeddingEncoder))
        return next((embedding.embedder for embedding in embeddings), None)

    @cached_property
    def row_cost(self) -> int:
        return self.encoders.row_cost

    @cached_property
    def block_rows(self) -> int:
        """The rows that are scored at once, so that memory never grows as rows × the model."""
        widths = (encoder.row_cost for encoder, _ in self.weights_by_encoder)
        return max(_BLOCK_VALUES // max(len(self.classes), 1, *widths), 1)

    def blocks(self, table: Table, notes: Notes, apart: bool = False) -> Iterable[Matrix]:
        """Finite logits, (n_rows, n_classes), a block of rows at a time.

        With `apart`, dense rows are multiplied one by one, so that each is rounded as if alone.
        """
        if (n_rows := len(table)) <= (step := self.block_rows):
            return (self._logits(table, table, 0, notes, apart),)
        return (
            self._logits(table, table.take(np.arange(at, min(at + step, n_rows))), at, notes, apart)
            for at in range(0, n_rows, step)
        )

    @np.errstate(over="ignore", invalid="ignore")
    def _logits(self, table: Table, block: Table, start: int, notes: Notes, apart: bool) -> Matrix:
        notes.start, logits = start, self._origin_as_row
        for encoder, weights in self.weights_by_encoder:
            encoded = encoder.encode(block, notes)
            if apart and isinstance(encoded, np.ndarray):
                product = np.matmul(np.ascontiguousarray(encoded)[:, None], weights)[:, 0]
            else:
                product = encoded.dot(weights)
            logits = np.add(product, logits, product)
        if not self.weights_by_encoder:
            logits = logits.repeat(len(block), axis=0)
        # A finite sum of squares also means that no difference of two logits overflows.
        if not np.vdot(logits, logits) < np.inf:
            row = start + int(np.argmax(np.nan_to_num(np.abs(logits), nan=np.inf).max(axis=1)))
            raise InvalidData(
                f"Row {table.row_number(row)} has values too large to score. Check its units.",
                "value_too_large",
            )
        return logits

    def logits(self, table: Table) -> tuple[Matrix, list[Notice]]:
        """The logits of all the rows, and notices about them."""
        notes = Notes()
        return _joined(*self.blocks(table, notes)), notes.notices(table)

    def score(self, table: Table) -> tuple[Matrix, list[Notice]]:
        """Probabilities, (n_rows, n_classes), and notices about the rows."""
        notes = Notes()
        return _joined(*map(softmax, self.blocks(table, notes))), notes.notices(table)

    def predict_proba(self, X: ArrayLike) -> Matrix:
        """Probabilities for a plain matrix, in the order of `classes`."""
        return self.score(Table.of_matrix(X, self.schema))[0]

    def predict(self, X: ArrayLike) -> list[Label]:
        blocks = map(softmax, self.blocks(Table.of_matrix(X, self.schema), Notes()))
        return [self.classes[best] for block in blocks for best in block.argmax(axis=1).tolist()]

    def state(self) -> tuple[State, Arrays]:
        """The whole model, as a short JSON document and arrays of numbers."""
        columns = [{"name": c.name, "type": c.type, "width": c.width} for c in self.schema.columns]
        state = {
            "encoders": state_of(self.encoders),
            "weights": self.weights,
            "class_shares": self.class_shares,
            "class_weights": self.class_weights,
            "likelihood": self.likelihood.state(),
            "curve": [[p.threshold, p.coverage, p.precision, p.precision_low] for p in self.curve],
            "class_bounds": self.class_bounds,
            "summaries": self.summaries and self.summaries.state(),
        }
        meta = {"columns": columns, "named": self.schema.named, "classes": self.classes}
        return {"format": FORMAT, **meta}, pack(state)

    @classmethod
    def restore(cls, meta: State, arrays: Arrays, embedder: Embedder | None = None) -> Self:
        state = unpack(arrays) if "format" in meta else from_format_1(arrays)
        columns = (Column(c["name"], c["type"], c["width"]) for c in meta["columns"])
        return cls(
            Schema(tuple(columns), meta["named"]),
            meta["classes"],
            encoders_of(state["encoders"], embedder),
            state["weights"],
            state["class_shares"],
            state["class_weights"],
            Likelihood.restore(state["likelihood"]),
            [CurvePoint(*point) for point in state["curve"]],
            state["class_bounds"],
            state["summaries"] and Summaries.restore(state["summaries"]),
        )


def _joined(first: Matrix, *rest: Matrix) -> Matrix:
    return np.concatenate([first, *rest]) if rest else first
