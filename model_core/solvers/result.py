"""What every solver is told, and what it hands back."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypeAlias

from model_core.arrays import Matrix
from model_core.loss.objective import Point
from model_core.loss.penalty import centred
from model_core.reports import Stop

OnIteration: TypeAlias = Callable[[int, float], None]  # its number, and the objective after it


@dataclass(frozen=True)
class Fit:
    theta: Matrix
    stop: Stop
    values: list[float]  # the objective at the start and after each iteration

    @property
    def n_iterations(self) -> int:
        return len(self.values) - 1


@dataclass
class Run:
    """When to stop, and the record of the iterations so far."""

    tol: float  # distance from the optimal objective, as a share of it
    max_iter: int
    on_iteration: OnIteration = lambda iteration, value: None
    values: list[float] = field(default_factory=list)

    @property
    def exhausted(self) -> bool:
        return len(self.values) > self.max_iter

    def record(self, point: Point) -> None:
        self.on_iteration(len(self.values), point.value)
        self.values.append(point.value)

    def allowed_gap(self, point: Point) -> float:
        return self.tol * point.value / (1 + self.tol)

    def finish(self, point: Point, stop: Stop) -> Fit:
        # Rounding may have shifted the intercepts together, which no gradient would undo.
        return Fit(centred(point.theta), stop, self.values)
