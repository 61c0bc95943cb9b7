"""The answers to `/predict` and `/predict_proba`, with their numbers as arrays."""

from collections.abc import Iterator
from dataclasses import dataclass, field, fields
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray

from model_core.arrays import Matrix, Vector
from model_core.notices import Notice, notices_in
from model_core.table import Label


@dataclass(kw_only=True, eq=False, repr=False)
class _ByRow:
    """It also acts as its main field, so it can go wherever an array can."""

    model: str
    version: int
    kept: dict[str, list[Any]] | None = None
    top_classes: list[list[Label]] | None = None
    top_probabilities: Matrix | None = None
    notices: list[Notice] = field(default_factory=list)

    @classmethod
    def of(cls, reply: dict[str, Any]) -> Self:
        known = {f.name: reply[f.name] for f in fields(cls) if f.name in reply}
        for name in known.keys() & {"confidence", "probabilities", "top_probabilities"}:
            known[name] = np.asarray(known[name], float)
        known["notices"] = notices_in(reply)
        return cls(**known)

    @property
    def warnings(self) -> list[str]:
        return [notice.message for notice in self.notices]

    @property
    def _main(self) -> Any:
        raise NotImplementedError

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self._main, dtype, copy=copy)

    def __len__(self) -> int:
        return len(self._main)

    def __iter__(self) -> Iterator[Any]:
        yield from self._main

    def __getitem__(self, rows: Any) -> Any:
        return self._main[rows]

    def __repr__(self) -> str:
        shown = np.array2string(np.asarray(self), precision=4, threshold=50)
        title = f"{type(self).__name__} of {self.model!r} version {self.version}:"
        return "\n".join([title, shown, *(f"Warning: {warning}" for warning in self.warnings)])


@dataclass(kw_only=True, eq=False, repr=False)
class Predictions(_ByRow):
    predictions: list[Label | None]  # None where the model abstains
    confidence: Vector
    threshold: float | None = None
    class_thresholds: list[dict[str, Any]] = field(default_factory=list)

    @property
    def _main(self) -> list[Label | None]:
        return self.predictions


@dataclass(kw_only=True, eq=False, repr=False)
class Probabilities(_ByRow):
    classes: list[Label] | None = None  # `top_k` replaces both of these
    probabilities: Matrix | None = None

    @property
    def _main(self) -> Matrix | None:
        return self.top_probabilities if self.probabilities is None else self.probabilities
