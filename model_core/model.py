"""A trained model: encoders, θ and classes."""

import json
from dataclasses import asdict, dataclass, fields
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from model_core.arrays import Matrix, Vector
from model_core.errors import InvalidData
from model_core.features.categories import CategoryEncoder
from model_core.features.encoded import Notes
from model_core.features.encoders import Encoders, Part
from model_core.features.numbers import NumberEncoder
from model_core.features.text import TextEncoder
from model_core.fitting.likelihood import Likelihood
from model_core.notices import Notice
from model_core.reports import CurvePoint
from model_core.softmax import softmax
from model_core.table import Column, Label, Schema, Table

_ENCODERS_BY_SOURCE: dict[str, Any] = {
    "numbers": NumberEncoder,
    "trend": NumberEncoder,
    "category": CategoryEncoder,
    "month": CategoryEncoder,
    "weekday": CategoryEncoder,
    "text": TextEncoder,
}
_BYTES_PER_FEATURE = 300  # of names and look-up tables


@dataclass(frozen=True)
class Model:
    schema: Schema
    classes: list[Label]
    encoders: Encoders
    # One row per feature, the intercept first, in the caller's units but measured from the
    # encoders' origins: x − mean keeps the digits that a timestamp times θ would lose.
    weights: Matrix
    class_shares: Vector
    likelihood: Likelihood
    curve: list[CurvePoint]  # precision against coverage on held-out rows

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
        held = self.weights.nbytes + self.likelihood.covariance.nbytes
        return held + _BYTES_PER_FEATURE * len(self.weights)

    @cached_property
    def weights_by_part(self) -> list[tuple[Part, Matrix]]:
        spans = zip(self.encoders.parts, self.encoders.spans, strict=True)
        return [(part, self.weights[span]) for part, span in spans if span.stop > span.start]

    @np.errstate(over="ignore", invalid="ignore")
    def logits(self, table: Table) -> tuple[Matrix, list[Notice]]:
        """Finite logits, (n_rows, n_classes), and notices about the rows."""
        notes, logits = Notes(), self._origin_as_row
        for part, weights in self.weights_by_part:
            product = part.encode(table, notes).dot(weights)
            logits = np.add(product, logits, product)
        if not self.weights_by_part:
            logits = logits.repeat(len(table), axis=0)
        # A finite sum of squares also means that no difference of two logits overflows.
        if not np.vdot(logits, logits) < np.inf:
            row = int(np.argmax(np.nan_to_num(np.abs(logits), nan=np.inf).max(axis=1)))
            raise InvalidData(
                f"Row {table.row_number(row)} has values too large to score. Check its units.",
                "value_too_large",
            )
        return logits, notes.notices(table)

    def score(self, table: Table) -> tuple[Matrix, list[Notice]]:
        """Probabilities, (n_rows, n_classes), and notices about the rows."""
        logits, notices = self.logits(table)
        return softmax(logits), notices

    def predict_proba(self, X: ArrayLike) -> Matrix:
        """Probabilities for a plain matrix, in the order of `classes`."""
        return self.score(Table.of_matrix(X, self.schema))[0]

    def predict(self, X: ArrayLike) -> list[Label]:
        return [self.classes[best] for best in self.predict_proba(X).argmax(axis=1)]

    def state(self) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
        """The whole model, as a short JSON document and arrays of numbers."""
        arrays = {"weights": self.weights, "class_shares": self.class_shares}

        def split(record: Any, prefix: str) -> dict[str, Any]:
            values = {field.name: getattr(record, field.name) for field in fields(record)}
            held = {name: value for name, value in values.items() if isinstance(value, np.ndarray)}
            arrays.update({f"{prefix}.{name}": value for name, value in held.items()})
            return {name: value for name, value in values.items() if name not in held}

        details = {
            "parts": [
                [part.source, part.column, split(part.encoder, f"part{position}")]
                for position, part in enumerate(self.encoders.parts)
            ],
            "n_dense_parts": self.encoders.n_dense_parts,
            "intercept": self.encoders.intercept,
            "likelihood": split(self.likelihood, "likelihood"),
            "curve": [vars(point) for point in self.curve],
        }
        # Vocabularies are long, so they travel with the arrays.
        arrays["details"] = np.frombuffer(json.dumps(details).encode(), np.uint8)
        columns = [asdict(column) for column in self.schema.columns]
        return {"columns": columns, "named": self.schema.named, "classes": self.classes}, arrays

    @classmethod
    def restore(cls, meta: dict[str, Any], arrays: dict[str, NDArray[Any]]) -> Self:
        def held_by(prefix: str) -> dict[str, Any]:
            names = (name for name in arrays if name.startswith(f"{prefix}."))
            return {name.removeprefix(f"{prefix}."): arrays[name] for name in names}

        details = json.loads(arrays["details"].tobytes())
        parts = [
            Part(
                source, column, _ENCODERS_BY_SOURCE[source](**values, **held_by(f"part{position}"))
            )
            for position, (source, column, values) in enumerate(details["parts"])
        ]
        return cls(
            Schema(tuple(Column(**column) for column in meta["columns"]), meta["named"]),
            meta["classes"],
            Encoders(parts, details["n_dense_parts"], details["intercept"]),
            arrays["weights"],
            arrays["class_shares"],
            Likelihood(**details["likelihood"], **held_by("likelihood")),
            [CurvePoint(**point) for point in details["curve"]],
        )
