"""L-BFGS's memory: recent steps, used to correct a preconditioner."""

from collections.abc import Callable
from functools import reduce

import numpy as np
from scipy.linalg.lapack import dtrtrs

from model_core.arrays import Matrix
from model_core.cores import in_chunks
from model_core.loss.objective import Point


class Memory:
    """The compact form of Byrd, Nocedal and Schnabel (1994), with preconditioner M.

    It keeps each step s and M y, where y is the change in gradient over that step. An iteration
    then applies M once and reads the history in two matrix products.
    """

    def __init__(self, point: Point, length: int) -> None:
        self._length = length
        # Only room, with as many rows as θ so that `in_chunks` cuts both alike. Each chunk lays
        # out its share as one matrix, whose rows are its parts of s, M y, s, M y, …
        n_features, n_classes = point.theta.shape
        self._history = np.empty((n_features, 2 * length * n_classes), point.theta.dtype)
        self._products = np.zeros((2, length, length))  # sᵢ·yⱼ and (M yᵢ)·yⱼ
        self._slopes = np.zeros((length, 2))  # sᵢ·g and (M yᵢ)·g

    def restart(self, preconditioner: Callable[[Matrix], Matrix], point: Point) -> None:
        """Begin with no steps. Their room is kept, since fresh memory is slow to touch."""
        self.preconditioner = preconditioner
        self._point = point
        self._solved = preconditioner(point.gradient)
        self._slots: list[int] = []  # oldest first

    def step(self) -> Matrix:
        if not self._slots:
            return -self._solved
        slots = np.array(self._slots)
        s_g, my_g = self._slopes.take(slots, axis=0).T
        s_y, my_y = self._products.take(slots, axis=1).take(slots, axis=2)
        scale = float(s_y[-1, -1] / my_y[-1, -1])
        first, _ = dtrtrs(s_y, s_g)
        second, _ = dtrtrs(s_y, s_y.diagonal() * first + scale * (my_y.dot(first) - my_g), trans=1)
        mix = np.empty((len(slots), 2), self._history.dtype)
        mix[slots, 0], mix[slots, 1] = -second, scale * first

        def combine(step: Matrix, solved: Matrix, history: Matrix) -> None:
            np.dot(mix.ravel(), history.reshape(-1, step.size)[: mix.size], out=step.ravel())
            step -= scale * solved

        step = np.empty(self._solved.shape, mix.dtype)
        in_chunks(combine, step, self._solved, self._history)
        return step

    def move_to(self, point: Point) -> None:
        slot = self._slots.pop(0) if len(self._slots) == self._length else len(self._slots)
        self._slots.append(slot)
        n_slots = len(self._slots)

        def record(*chunks: Matrix) -> Matrix:
            """The history's products with the gradient; then the new pair's with the old one."""
            theta, gradient, solved, old_theta, old_gradient, old_solved, history = chunks
            pair = history.reshape(-1, 2, *theta.shape)[slot]
            np.subtract(theta, old_theta, out=pair[0])
            np.subtract(solved, old_solved, out=pair[1])
            slopes = history.reshape(-1, theta.size)[: 2 * n_slots].dot(gradient.ravel())
            return np.concatenate([slopes, pair.reshape(2, -1).dot(old_gradient.ravel())])

        solved, old = self.preconditioner(point.gradient), self._point
        now, before = (point.theta, point.gradient, solved), (old.theta, old.gradient, self._solved)
        sums = reduce(np.add, in_chunks(record, *now, *before, self._history)).reshape(-1, 2)
        slopes, self._slopes[slot] = sums[:-1], sums[-1]
        # A product with y is the change in the product with g.
        s_y, my_y = (slopes - self._slopes[:n_slots]).T
        self._slopes[:n_slots] = slopes
        self._products[0, :n_slots, slot] = s_y
        self._products[1, :n_slots, slot] = self._products[1, slot, :n_slots] = my_y
        if not (s_y[slot] > 0 and my_y[slot] > 0):  # only rounding does this to a convex function
            self._slots.clear()
        self._point, self._solved = point, solved
