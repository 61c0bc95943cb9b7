"""L-BFGS's memory: recent steps, used to correct a preconditioner."""

from collections.abc import Callable

import numpy as np
from scipy.linalg.lapack import dtrtrs

from model_core.arrays import Matrix
from model_core.loss.objective import Point


class Memory:
    """The compact form of Byrd, Nocedal and Schnabel (1994), with preconditioner M.

    It keeps each step s and M y, where y is the change in gradient over that step. An iteration
    then applies M once and reads the history in two matrix products.
    """

    def __init__(self, point: Point, length: int) -> None:
        self._history = np.empty((length, 2, point.theta.size), point.theta.dtype)  # s, M y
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
        history = self._history[: len(slots)].reshape(2 * len(slots), -1)
        s_g, my_g = self._slopes[slots].T
        s_y, my_y = self._products[:, slots[:, None], slots]
        scale = float(s_y[-1, -1] / my_y[-1, -1])
        first, _ = dtrtrs(s_y, s_g)
        second, _ = dtrtrs(s_y, s_y.diagonal() * first + scale * (my_y @ first - my_g), trans=1)
        mix = np.empty((len(slots), 2), history.dtype)
        mix[slots, 0], mix[slots, 1] = -second, scale * first
        step: Matrix = (mix.ravel() @ history).reshape(self._solved.shape)
        step -= scale * self._solved
        return step

    def move_to(self, point: Point) -> None:
        solved = self.preconditioner(point.gradient)
        y = point.gradient - self._point.gradient
        is_full = len(self._slots) == len(self._history)
        slot = self._slots.pop(0) if is_full else len(self._slots)
        self._slots.append(slot)
        s, my = self._history[slot].reshape(2, *y.shape)
        np.subtract(point.theta, self._point.theta, out=s)
        np.subtract(solved, self._solved, out=my)
        n_slots = len(self._slots)
        history = self._history[:n_slots].reshape(2 * n_slots, -1)
        slopes = (history @ point.gradient.ravel()).reshape(-1, 2)
        # For the older steps, the product with y is the change in the product with g.
        products = slopes - self._slopes[:n_slots]
        products[slot] = self._history[slot] @ y.ravel()
        s_y, my_y = products.T
        self._slopes[:n_slots] = slopes
        self._products[0, :n_slots, slot] = s_y
        self._products[1, :n_slots, slot] = self._products[1, slot, :n_slots] = my_y
        if not (s_y[slot] > 0 and my_y[slot] > 0):  # only rounding does this to a convex function
            self._slots.clear()
        self._point, self._solved = point, solved
