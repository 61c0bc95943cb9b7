"""How large each curve and pair is likely to be, from the residuals of a model that lacks it.

With residuals r, a feature φ that is not in the model has the score z = Σ r φ. If its θ is drawn
with variance v, then z has variance h + h²v, where h = Σ r²φ². That gives a likelihood for the
size of each curve or pair. How common each size is, is learned from all of them together, so a
table with a few strong pairs and one with many weak pairs each get the prior that suits them.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from model_core.arrays import Indices, Matrix, Vector
from model_core.features.shapes import Shapes

# In units of the noise in one feature's θ.
_SIZES = 10 ** np.arange(-1.5, 6, 0.25)
_BLUR = np.exp(-0.5 * (np.log10(_SIZES / _SIZES[:, None]) / 0.35) ** 2)
_BLUR /= _BLUR.sum(axis=0)


@dataclass(frozen=True)
class Prior:
    """Over candidate features, each the product of two shapes."""

    factors: Indices  # (2, n_candidates)
    variances: Vector  # of θ
    signals: Vector  # the same, over the variance of the noise in θ

    def __len__(self) -> int:
        return len(self.variances)

    def times(self, factor: float) -> Self:
        return replace(self, variances=factor * self.variances)

    @classmethod
    def mean(cls, priors: list[Self]) -> Self:
        factors = np.hstack([prior.factors for prior in priors])
        keys = factors[0] << 32 | factors[1]
        _, firsts, places = np.unique(keys, return_index=True, return_inverse=True)
        variances = np.bincount(places, np.concatenate([prior.variances for prior in priors]))
        signals = np.bincount(places, np.concatenate([prior.signals for prior in priors]))
        return cls(factors[:, firsts], variances / len(priors), signals / len(priors))

    def strongest(self, most: int) -> "Prior":
        """The features that rows could teach anything about."""
        order = np.argsort(-self.signals)[:most]
        kept = order[self.signals[order] > min(0.03, 1e-3 * self.signals.max())]
        kept.sort()
        return Prior(self.factors[:, kept], self.variances[kept], self.signals[kept])


@dataclass(frozen=True)
class Residuals:
    values: Matrix  # (n_classes, n_rows): t − p
    counts: Vector  # the observations that each row is worth

    def curves(self, shapes: Shapes, bends: Indices, values: Matrix) -> Prior:
        """`values` are those of the shapes `bends`, (n_shapes, n_rows)."""
        scores = values @ (self.values * self.counts).T
        factors = np.array([bends, np.zeros_like(bends)])
        return self._prior(shapes, factors, np.vecdot(scores, scores), values**2 @ self._squares)

    def pairs(self, shapes: Shapes, plain: Indices, values: Matrix) -> Prior:
        """Every product of two columns' shapes, at one matrix product for each class."""
        by_class = self.values[: 1 if len(self.values) == 2 else None] * self.counts
        scores = np.zeros((len(values), len(values)))
        for residuals in by_class:
            scores += ((values * residuals) @ values.T) ** 2 * (len(self.values) / len(by_class))
        squares = values**2 * np.sqrt(self._squares)
        owners = shapes.owners[plain]
        cells = np.nonzero(owners[:, None] < owners)
        return self._prior(
            shapes, plain[np.array(cells)], scores[cells], (squares @ squares.T)[cells]
        )

    @property
    def _squares(self) -> Vector:
        squares: Vector = self.counts * np.einsum("kn,kn->n", self.values, self.values)
        return squares

    def _prior(self, shapes: Shapes, factors: Indices, scores: Vector, noises: Vector) -> Prior:
        """`scores` are Σ z² and `noises` are Σ h, both over classes."""
        if not len(scores):
            return Prior(factors, scores, scores)
        by_class = self.values**2 @ self.counts
        n_classes = len(by_class)
        # Classes that are rare or easy add little.
        freedom = by_class.sum() ** 2 / (by_class @ by_class) * (n_classes - 1) / n_classes
        noises = noises + 1e-6 * by_class.sum()
        owners = shapes.owners[factors]
        _, groups = np.unique(owners[0] * len(shapes.owners) + owners[1], return_inverse=True)
        shares = shapes.shares[factors].prod(axis=0)
        signals = (shares * noises / by_class.sum()).astype(np.float32)
        surprises = scores / noises
        fits = [
            np.bincount(
                groups, surprises * (u := np.float32(size) * signals) / (1 + u) - np.log1p(u)
            )
            for size in _SIZES
        ]
        sizes = _likely_sizes(freedom / 2 * np.array(fits))[groups]
        return Prior(factors, sizes * shares * freedom / by_class.sum(), sizes * signals)


def _likely_sizes(log_likelihoods: Matrix) -> Vector:
    """Each group's, given (n_sizes, n_groups). Smoothed EM finds how common each size is."""
    likelihoods = np.exp(log_likelihoods - log_likelihoods.max(axis=0))
    common = np.ones(len(_SIZES))
    for _ in range(10):
        common = _BLUR @ (common * (likelihoods @ (1 / (common @ likelihoods))))
        common = common / common.sum() + 1e-4
    sizes: Vector = ((common * np.sqrt(_SIZES)) @ likelihoods / (common @ likelihoods)) ** 2
    return sizes
