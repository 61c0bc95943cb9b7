"""What a caller can ask of training, and the bounds it runs within."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, TypeAlias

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


@dataclass(frozen=True, kw_only=True)
class Budget:
    """Training past any of these is refused before it starts. None is no bound."""

    max_classes: int | None = None
    max_parameters: int | None = None  # features × classes
    max_memory: int | None = None  # estimated bytes
