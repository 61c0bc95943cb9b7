"""What a caller can ask of training, and the bounds it runs within."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import inf
from typing import Literal, TypeAlias, get_args

from model_core.errors import InvalidData, quote

SolverName: TypeAlias = Literal["auto", "gd", "sgd"]


@dataclass(frozen=True, kw_only=True)
class TrainOptions:
    l2: float | Literal["auto"] = "auto"  # λ; "auto" chooses it by held-out log-loss
    solver: SolverName = "auto"
    learning_rate: float | None = None  # gd and sgd; by default taken from the data
    batch_size: int | None = None  # sgd
    max_iter: int | None = None  # for sgd, passes over the data
    tol: float | None = None  # distance from the optimal objective, as a share of it
    seed: int = 0
    standardize: bool = True
    fit_intercept: bool = True
    validate: bool = True
    class_weight: Literal["balanced"] | Mapping[str, float] | None = None  # keyed by label as text

    def __post_init__(self) -> None:
        sizes = ("learning_rate", "batch_size", "max_iter", "tol")
        is_valid = {
            "l2": self.l2 == "auto" or (not isinstance(self.l2, str) and 0 <= self.l2 < inf),
            "solver": self.solver in get_args(SolverName),
            "class_weight": self.class_weight in (None, "balanced")
            or isinstance(self.class_weight, Mapping),
            **{name: (size := getattr(self, name)) is None or 0 < size < inf for name in sizes},
        }
        for name in (name for name, is_so in is_valid.items() if not is_so):
            raise InvalidData(
                f"Option {name} cannot be {quote(getattr(self, name))}.", "invalid_option"
            )


@dataclass(frozen=True, kw_only=True)
class Budget:
    """Training past any of these is refused before it starts. None is no bound."""

    max_classes: int | None = None
    max_parameters: int | None = None  # features × classes
    max_memory: int | None = None  # estimated bytes
