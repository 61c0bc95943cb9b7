"""A cheap stand-in for the inverse Hessian, as close as the problem's shape can afford.

The dense features get one of three treatments:

    "coupled"    the whole Hessian, from one weighted Gram matrix per pair of classes
    "per_class"  one Gram matrix per class, which ignores how classes compete
    "diagonal"   one number per feature and class

Sparse features always get the last, as do dense ones whose penalty outweighs the rows.
"""

import numpy as np

from model_core.arrays import Matrix
from model_core.loss.objective import Objective
from model_core.loss.penalty import centred
from model_core.solvers.preconditioner.diagonal import Diagonal
from model_core.solvers.preconditioner.grams import solver_of_head
from model_core.solvers.preconditioner.plan import Plan, diagonal_plan, plan_for

__all__ = ["Preconditioner", "diagonal_plan", "plan_for"]


class Preconditioner:
    """Maps a gradient to roughly H⁻¹ times it, for the Hessian at one θ."""

    def __init__(
        self, objective: Objective, theta: Matrix, plan: Plan, rng: np.random.Generator
    ) -> None:
        self._head = plan.head
        if len(plan.head):
            self._solve_head = solver_of_head(objective, theta, plan, rng)
        is_whole = len(plan.head) == len(theta)
        self._diagonal = None if is_whole else Diagonal(objective, theta, plan.head)

    def __call__(self, gradient: Matrix) -> Matrix:
        if self._diagonal is None:
            return centred(np.ascontiguousarray(self._solve_head(gradient), gradient.dtype))
        step = self._diagonal(gradient)
        if len(self._head):
            step[self._head] += centred(self._solve_head(gradient[self._head]))
        return step
