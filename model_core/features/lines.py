"""The arithmetic of products of shapes, in the same few operations however many there are."""

from typing import NamedTuple, Self

import numpy as np

from model_core.arrays import Indices, Matrix, Vector


class Lines(NamedTuple):
    """The shapes that are in use, end to end."""

    owners: Indices  # by shape: its axis, …
    firsts: Indices  # … and where it starts
    values: Vector
    rises: Vector  # to the next slot
    factors: Indices

    @classmethod
    def of(cls, shapes: list[Matrix], factors: Indices) -> Self:
        """From the fields of a `ProductEncoder`."""
        used, factors = np.unique(factors, return_inverse=True)
        every = [(0, np.ones(len(shapes[0])))]
        every += [(axis, values) for axis, own in enumerate(shapes) for values in own.T]
        owners, by_shape = zip(*(every[shape] for shape in used), strict=True)
        firsts, values = np.cumsum([0, *map(len, by_shape[:-1])]), np.concatenate(by_shape)
        return cls(np.array(owners), firsts[:, None], values, np.diff(values, append=0), factors)

    def products(self, slots: Indices, onward: Matrix) -> Matrix:
        """(n_features, n_rows), so that every step copies or multiplies whole rows of memory."""
        owners, firsts, values, rises, (first, *others) = self
        cells = slots.take(owners, axis=0)
        cells += firsts
        shapes = rises.take(cells)
        shapes *= onward.take(owners, axis=0)
        shapes += values.take(cells)
        products: Matrix = shapes.take(first, axis=0)
        for factor in others:
            products *= shapes.take(factor, axis=0)
        return products
