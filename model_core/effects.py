"""What a model has learned of one column, or of two together, as points to plot.

An effect is what is added to each class's logit, so it is log-odds against the average class.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from typing import Any, Literal, Protocol, runtime_checkable

import numpy as np

from model_core.arrays import Matrix, Vector
from model_core.errors import InvalidData, did_you_mean, quote
from model_core.features.axes import Point
from model_core.features.sources import TREND, Source, sources_of
from model_core.model import Model

_FEWEST_POINTS = 20  # along a number
_MOST_PAIRED_LEVELS = 50


@runtime_checkable
class Shaped(Protocol):
    """An encoder whose features are not simply a column's value or level."""

    def points(self, source: Source) -> list[Any]:
        """The knots or levels at which its features of this source change."""

    def effect(self, at: dict[Source, list[Point]], weights: Matrix) -> Matrix:
        """At each point, the logits of its features that read exactly these sources."""

    def sizes(self, weights: Matrix) -> dict[tuple[Source, ...], Vector]:
        """Each learned curve's and pair's root mean square, by class."""

    def definitions(self) -> dict[str, Any]:
        """What a caller needs in order to compute its features."""


@dataclass(frozen=True)
class EffectAxis:
    column: str  # or a part of a date, such as `signup.month`
    type: Literal["number", "date", "category"]
    values: list[Point]  # ascending; then None, for a gap. A date is in days since 1970


@dataclass(frozen=True)
class Effect:
    axes: list[EffectAxis]
    effects: Matrix  # (n_classes, *the axes' lengths)


def effect_of(model: Model, names: list[str]) -> Effect:
    """Of one column: its straight part and its curve. Of two: what their pair adds to those."""
    sources = dict(_find(model, name) for name in names)
    if not len(sources) == len(names) <= 2:
        raise InvalidData("Option column names one column, or two that differ.", "invalid_option")
    axes = [_axis(model, *source, is_paired=len(names) > 1) for source in sources.items()]
    grid = zip(*product(*(axis.values for axis in axes)), strict=True)
    at = dict(zip(sources, map(list, grid), strict=True))
    logits = np.zeros((np.prod([len(axis.values) for axis in axes]), len(model.classes)))
    if len(at) == 1:
        logits += _straight_effect(model, *next(iter(at.items())))
    for encoder, weights in _shaped(model):
        logits += encoder.effect(at, weights)
    shape = [len(axis.values) for axis in axes]
    return Effect(axes, np.ascontiguousarray(logits.T).reshape(-1, *shape))


def learned_sizes(model: Model) -> dict[tuple[str, ...], Vector]:
    """How far each curve and pair moves each class's logit, as a root mean square."""
    return {
        tuple(source.name for source in sources): sizes
        for encoder, weights in _shaped(model)
        for sources, sizes in encoder.sizes(weights).items()
    }


def definitions(model: Model) -> dict[str, Any]:
    return {key: v for encoder, _ in _shaped(model) for key, v in encoder.definitions().items()}


def _shaped(model: Model) -> Iterator[tuple[Shaped, Matrix]]:
    return ((e, weights) for e, weights in model.weights_by_encoder if isinstance(e, Shaped))


def _find(model: Model, name: str) -> tuple[Source, bool]:
    groups = {feature.group for feature in model.encoders.features}
    known = {s: is_number for s, is_number in sources_of(model.schema).items() if s.name in groups}
    for source in sorted(known, key=lambda source: bool(source.part)):
        if name == source.name or source == (name, TREND):
            return source, known[source]
    raise InvalidData(
        f"The model has no number, category or date named {quote(name)}."
        f"{did_you_mean(name, (source.name for source in known))}",
        "unknown_column",
    )


def _axis(model: Model, source: Source, is_number: bool, *, is_paired: bool) -> EffectAxis:
    points = [point for encoder, _ in _shaped(model) for point in encoder.points(source)]
    features = [feature for feature in model.encoders.features if feature.column == source.column]
    if not is_number:
        levels: list[Point] = [f.level for f in features if f.group == source.name and f.level]
        if is_paired and len(levels) > _MOST_PAIRED_LEVELS:
            levels = (points or levels)[:_MOST_PAIRED_LEVELS]
        return EffectAxis(source.name, "category", levels)
    low, high = next(filter(None, (e.range_of(source.name) for e, _ in model.encoders.parts)))
    points = [point for point in points if low < point < high]
    even = np.linspace(low, high, 2 if points else _FEWEST_POINTS).tolist()
    gap = [None] * any(feature.kind == "gap" for feature in features)
    return EffectAxis(
        source.name, "date" if source.part else "number", [*sorted({*points, *even}), *gap]
    )


def _straight_effect(model: Model, source: Source, points: list[Point]) -> Matrix:
    logits = np.zeros((len(points), len(model.classes)))
    places = {point: place for place, point in enumerate(points)}
    for row, feature in enumerate(model.encoders.features):
        if feature.column != source.column:
            continue
        if feature.kind == "level" and feature.group == source.name:
            logits[places[feature.level]] += model.weights[row]
        elif feature.kind == "number" and feature.group == source.name:
            offsets = np.nan_to_num(np.array(points, float) - model.encoders.origins[row])
            logits += np.outer(offsets, model.weights[row])
        elif feature.kind == "gap" and None in places:
            logits[places[None]] += model.weights[row]
    return logits
