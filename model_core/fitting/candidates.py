"""The curves and pairs that a fold may pick from, within bounds on columns and rows."""

from dataclasses import dataclass

import numpy as np

from model_core.arrays import Indices, Matrix, Vector
from model_core.cores import in_threads
from model_core.features.axes import Axis
from model_core.features.products import ProductEncoder
from model_core.features.shapes import Shapes
from model_core.features.sources import Source, sources_of
from model_core.fitting.examples import Examples
from model_core.fitting.priors import Prior, Residuals
from model_core.fitting.trials import Fold, Trial
from model_core.loss.block import Block
from model_core.options import Form

_MOST_ROWS = 40_000
_MOST_COLUMNS = 128
_MOST_PAIRED_SHAPES = 256
_NEAR_RANKS = 16  # the column of this rank gets half the attention of the first


@dataclass(frozen=True)
class _Sample:
    """Those of the sampled rows that one fold trains on."""

    places: Indices  # in the sample
    rows: Indices  # in the fold's block
    counts: Vector  # the observations that each is worth
    unit: float  # the caller's weight of one observation
    ranks: dict[Source, int]  # of the columns that it looks at, the most telling first


class Candidates:
    def __init__(self, examples: Examples, linear: Trial, n_rows: int) -> None:
        dataset, sources = examples.dataset, sources_of(examples.dataset.table.schema)
        rows = np.sort(np.random.default_rng(0).permutation(len(dataset))[:_MOST_ROWS])
        self._l2, self._growth = linear.l2, n_rows / len(rows)
        self._samples = [_sample(examples, fold, rows, list(sources)) for fold in linear.folds]
        wanted = {source for sample in self._samples for source in sample.ranks}
        axes = [Axis.fit(dataset.table, s, sources[s], rows) for s in sources if s in wanted]
        axes.sort(key=lambda axis: not axis.knots)
        table = dataset.table.take(rows, list({axis.source.column for axis in axes}))
        self._shapes = Shapes.fit(axes, table, dataset.weights[rows])
        self._values = self._shapes.of_rows(table)

    def priors(self, form: Form, trial: Trial) -> list[Prior]:
        """Each fold's, from what its fit in this trial leaves unexplained."""
        return in_threads(
            lambda *fold: self._prior(form, trial.log_loss, *fold),
            self._samples,
            trial.folds,
            trial.thetas,
        )

    def encoder(self, priors: list[Prior]) -> ProductEncoder:
        variances = np.concatenate([prior.variances for prior in priors])
        factors = np.hstack([prior.factors for prior in priors])
        return self._shapes.encoder(factors, np.sqrt(variances * self._l2))

    def _prior(self, form: Form, loss: float, sample: _Sample, fold: Fold, theta: Matrix) -> Prior:
        assert fold.training.block
        block, shapes = fold.training.block, self._shapes
        probabilities, targets = block.probabilities(theta), block.targets[sample.rows]
        residuals = Residuals(
            probabilities[:, sample.rows], targets, sample.counts, loss, self._growth
        )
        ranks = np.array([*(sample.ranks.get(axis.source, np.inf) for axis in shapes.axes), np.inf])
        priorities = shapes.shares / (ranks[shapes.owners] + _NEAR_RANKS)
        priorities[shapes.is_bend != (form == "curves")] = 0
        order = np.argsort(-priorities)[: np.count_nonzero(priorities)]
        chosen = np.sort(order if form == "curves" else order[:_MOST_PAIRED_SHAPES])
        weigh = residuals.of_curves if form == "curves" else residuals.of_pairs
        prior = weigh(shapes, chosen, self._values[chosen].take(sample.places, axis=1))
        return prior.times(1 / sample.unit)


def _sample(examples: Examples, fold: Fold, rows: Indices, sources: list[Source]) -> _Sample:
    assert fold.split
    assert fold.training.block
    places = np.flatnonzero(fold.split.training[rows])
    rows, block = rows[places], fold.training.block
    in_block = np.searchsorted(fold.split.training_rows, rows)
    block = block if len(rows) == len(block) else block.take(in_block)
    trained = fold.split.training[rows] / examples.dataset.weights[rows]
    per_weight = float(examples.repeats.evidence[rows] @ trained / block.weights.sum())
    telling = dict.fromkeys((source.name for source in sources), 0.0)
    scores = _telling(block, len(examples.class_shares)).tolist()
    for feature, score in zip(fold.training.encoders.features, scores, strict=True):
        if feature.group in telling:
            telling[feature.group] = max(telling[feature.group], score)
    ranked = sorted(sources, key=lambda source: -telling[source.name])[:_MOST_COLUMNS]
    return _Sample(
        places,
        in_block,
        (block.weights * per_weight).astype(np.float32),
        fold.training.unit / per_weight,
        {source: rank for rank, source in enumerate(ranked)},
    )


def _telling(block: Block, n_classes: int) -> Vector:
    """How far the classes differ in each feature's mean, and in the mean of its square."""
    weights = (block.weights / block.weights.sum()).astype(block.design.dense.dtype)
    labels = (block.targets == np.arange(n_classes)[:, None]).astype(weights.dtype)
    labels -= (labels @ weights)[:, None]
    by_row = np.vstack([weights, labels * weights])
    squares = block.design.squared()
    first, second = block.design.pull_back(by_row), squares.pull_back(by_row)
    fourth = squares.squared().pull_back(weights[None])
    scores = np.zeros(len(first))
    for moments, next_moments in ((first, second), (second, fourth)):
        variances = next_moments[:, 0] - 0.999 * moments[:, 0] ** 2  # never 0, but for a constant
        scores += (moments[:, 1:] ** 2).sum(axis=1) / (variances + 1e-30)
    return scores
