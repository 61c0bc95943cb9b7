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

_NEGLIGIBLE_GAIN = 2e-3  # as a share of the held-out log-loss …
_NEARLY_SOLVED = 0.02  # … plus this
_LEAST_GAIN = 1e-5  # likewise, of one feature: each costs time in every prediction
# Features that overlap each promise the same gain. In all, this many times the loss at most.
_MOST_PROMISED = 15
_SIZES = 10 ** np.arange(-1.5, 6, 0.25)  # a variance, over that of the noise in one feature's θ
_BLUR = np.exp(-4 * np.log10(_SIZES / _SIZES[:, None]) ** 2)
_BLUR /= _BLUR.sum(axis=0)
_ROUNDS = 10


@dataclass(frozen=True)
class Prior:
    """Over candidate features, each the product of two shapes."""

    factors: Indices  # (2, n_candidates)
    variances: Vector  # of θ
    gains: Vector  # that each is expected to bring, as a share of the loss

    def __len__(self) -> int:
        return len(self.variances)

    @property
    def is_negligible(self) -> bool:
        return bool(self.gains.sum() <= _NEGLIGIBLE_GAIN)

    def times(self, factor: float) -> Self:
        return replace(self, variances=factor * self.variances)

    def strongest(self, most: int) -> "Prior":
        """One feature or more, without those that would together gain next to nothing."""
        ascending = np.sort(self.gains)
        n_useful = np.count_nonzero(np.cumsum(ascending) > _NEGLIGIBLE_GAIN)
        n_worthwhile = np.count_nonzero(ascending > _LEAST_GAIN)
        n_kept = max(min(int(n_useful), int(n_worthwhile), most), 1)
        near = np.flatnonzero(self.gains >= ascending[-n_kept])  # more only if some are tied
        kept = np.sort(near[np.argsort(-self.gains[near], kind="stable")[:n_kept]])
        return Prior(self.factors[:, kept], self.variances[kept], self.gains[kept])

    @classmethod
    def mean(cls, priors: list[Self]) -> Self:
        factors = np.hstack([prior.factors for prior in priors])
        keys = factors[0] << 32 | factors[1]
        _, firsts, places = np.unique(keys, return_index=True, return_inverse=True)
        variances = np.bincount(places, np.concatenate([prior.variances for prior in priors]))
        gains = np.bincount(places, np.concatenate([prior.gains for prior in priors]))
        return cls(factors[:, firsts], variances / len(priors), gains / len(priors))


class Residuals:
    """What a fit leaves unexplained in its training rows."""

    def __init__(
        self,
        probabilities: Matrix,
        targets: Indices,
        counts: Vector,
        held_out_loss: float,
        growth: float,
    ) -> None:
        """Each row is worth `counts` observations. The final fit has `growth` times the rows."""
        own = targets, np.arange(len(targets))
        residuals = -probabilities.astype(np.float32)
        residuals[own] += 1
        self._weighted = residuals * counts
        squares = self._weighted * residuals
        self._by_class = squares.sum(axis=1) + np.float64(1e-9)
        # A few rows with no mistake among them would seem free of noise. So each row's square is
        # averaged with its share of what the probabilities expect.
        expected = np.einsum("kn,kn,n->n", probabilities, 1 - probabilities, counts) + 1e-30
        expected *= squares.sum() / expected.sum()
        self._by_row = (squares.sum(axis=0) + expected.astype(np.float32)) / 2
        self._loss = 1e-9 - float(counts @ np.log(probabilities[own] + 1e-30))
        self._yardstick = float(counts.sum()) * (held_out_loss + _NEARLY_SOLVED)
        self._growth = growth

    def of_curves(self, shapes: Shapes, bends: Indices, values: Matrix) -> Prior:
        """`values` are those of the shapes `bends`, (n_shapes, n_rows)."""
        scores, factors = values @ self._weighted.T, np.array([bends, np.zeros_like(bends)])
        return self._prior(shapes, factors, np.vecdot(scores, scores), values**2 @ self._by_row)

    def of_pairs(self, shapes: Shapes, plain: Indices, values: Matrix) -> Prior:
        """Every product of two columns' shapes, at one matrix product for each class."""
        # Of two classes, each has the other's residuals, negated.
        distinct = self._weighted[: 1 if len(self._weighted) == 2 else None]
        scores = np.zeros((len(values), len(values)))
        for residuals in distinct:
            scores += ((values * residuals) @ values.T) ** 2 * (len(self._weighted) / len(distinct))
        squares = values**2 * np.sqrt(self._by_row)
        cells = np.nonzero(shapes.owners[plain][:, None] < shapes.owners[plain])
        noises = (squares @ squares.T)[cells]
        return self._prior(shapes, plain[np.array(cells)], scores[cells], noises)

    def _prior(self, shapes: Shapes, factors: Indices, scores: Vector, noises: Vector) -> Prior:
        """`scores` are Σ z² and `noises` are Σ h, both over classes."""
        if not len(scores):
            return Prior(factors, scores, scores)
        usual_noise, n_classes = self._by_class.sum(), len(self._by_class)
        # Of a score. Classes that are rare or easy add few.
        freedoms = usual_noise**2 / (self._by_class @ self._by_class) * (1 - 1 / n_classes)
        owners = shapes.owners[factors]
        _, groups = np.unique(owners[0] * len(shapes.owners) + owners[1], return_inverse=True)
        shares, noises = shapes.shares[factors].prod(axis=0), noises + 1e-6 * usual_noise
        surprises, reaches = scores / noises, shares * noises / usual_noise
        order = np.argsort(groups, kind="stable")
        log_likelihoods = _log_likelihoods(surprises[order], reaches[order], groups[order])
        sizes = _likely_sizes(log_likelihoods * (freedoms / 2))[groups]

        def gains(sizes: Vector) -> Vector:
            signals = sizes * reaches * self._growth
            expected: Vector = freedoms / 2 * signals**2 / (1 + signals) / self._growth
            return expected

        sizes *= min(_MOST_PROMISED * self._loss / (gains(sizes).sum() + 1e-30), 1)
        return Prior(
            factors, sizes * shares * freedoms / usual_noise, gains(sizes) / self._yardstick
        )


def _log_likelihoods(surprises: Vector, reaches: Vector, groups: Indices) -> Matrix:
    """(n_sizes, n_groups), for two degrees of freedom. `groups` is in order."""
    firsts = np.flatnonzero(np.diff(groups, prepend=-1))
    surprises, reaches = surprises.astype(np.float32), reaches.astype(np.float32)

    def of_sizes(sizes: Matrix) -> Matrix:
        signals = sizes * reaches
        each = surprises * signals / (1 + signals) - np.log1p(signals)
        return np.add.reduceat(each, firsts, axis=1)

    n_parts = min(len(_SIZES), 1 + len(groups) // 1000)  # each stays in the cache
    parts = np.array_split(_SIZES.astype(np.float32)[:, None], n_parts)
    return np.concatenate([of_sizes(sizes) for sizes in parts], dtype=float)


def _likely_sizes(log_likelihoods: Matrix) -> Vector:
    """Each group's, given (n_sizes, n_groups). Smoothed EM finds how common each size is."""
    likelihoods = np.exp(log_likelihoods - log_likelihoods.max(axis=0))
    common = np.ones(len(_SIZES))
    for _ in range(_ROUNDS):
        common = _BLUR @ (common * (likelihoods @ (1 / (common @ likelihoods))))
        common = common / common.sum() + 1e-4  # no size is ruled out
    spreads: Vector = (common * np.sqrt(_SIZES)) @ likelihoods / (common @ likelihoods)
    return spreads**2
