"""What must hold of the labels and the size of the work before any training starts."""

from dataclasses import replace
from itertools import compress

import numpy as np

from model_core.arrays import Vector
from model_core.errors import InvalidData, TooLarge, quote, quote_some
from model_core.features import Encoders
from model_core.notices import Notice
from model_core.options import Budget, TrainOptions
from model_core.table import Dataset, Label, position_of


def check_classes(classes: list[Label], budget: Budget) -> None:
    if budget.max_classes is not None and len(classes) > budget.max_classes:
        raise TooLarge(
            f"The labels have {len(classes):,} classes; the limit is {budget.max_classes:,}. "
            "Check the target, or raise SOFTMAX_MAX_CLASSES.",
            "too_many_classes",
        )


def check_weights(weights: Vector) -> None:
    if not (np.all((weights == 0) | ((weights > 1e-100) & (weights < 1e100))) and weights.any()):
        raise InvalidData(
            "Each weight must be 0 or between 1e-100 and 1e100, and not all zero.", "bad_weights"
        )


def weigh_classes(
    classes: list[Label], totals: Vector, options: TrainOptions
) -> tuple[Vector, list[Notice]]:
    """Each class's own weight, given its rows' total: 0 for one to drop. And notices."""
    factors = np.ones(len(classes))
    if options.class_weight is not None and not isinstance(options.class_weight, str):
        for label, factor in options.class_weight.items():
            if not (factor == 0 or 1e-50 < factor < 1e50):
                raise InvalidData(
                    f"The class weight of {quote(label)} is out of range.", "bad_weights"
                )
            factors[position_of(label, classes, "class_weight")] = factor
    has_weight = totals * factors > 0
    kept = [label for label, has in zip(classes, has_weight, strict=True) if has]
    if len(kept) < 2:
        found = f"only one class, {quote(kept[0])}" if kept else "no class with any weight"
        raise InvalidData(f"The labels have {found}. Training needs at least two.", "one_class")
    if options.class_weight == "balanced":
        factors[has_weight] = totals.sum() / (len(kept) * totals[has_weight])
    dropped = [label for label, has in zip(classes, has_weight, strict=True) if not has]
    warning = f"Class {quote_some(dropped, len(dropped))} has no weight, and was dropped."
    return factors * has_weight, [Notice("weightless_class", warning)] if dropped else []


def with_weight(dataset: Dataset, class_weights: Vector) -> Dataset:
    """The rows and classes that have weight."""
    is_kept = class_weights > 0
    rows = (dataset.weights > 0) & is_kept[dataset.targets]
    dataset = dataset if rows.all() else dataset.take(np.flatnonzero(rows))
    classes = list(compress(dataset.classes, is_kept))
    return replace(dataset, classes=classes, targets=(np.cumsum(is_kept) - 1)[dataset.targets])


def check_size(dataset: Dataset, encoders: Encoders, budget: Budget) -> None:
    n_parameters = encoders.width * len(dataset.classes)
    if not n_parameters:
        raise InvalidData("No column has anything to learn from.", "no_features")
    if budget.max_parameters is not None and n_parameters > budget.max_parameters:
        widest = max((encoder for encoder, _ in encoders.parts), key=lambda encoder: encoder.width)
        raise TooLarge(
            f"θ would have {encoders.width:,} features × {len(dataset.classes):,} classes; "
            f"the limit is {budget.max_parameters:,} numbers. "
            f"{widest.width:,} of the features come from column "
            f"{quote_some(widest.columns, len(widest.columns))}. "
            "Use fewer features or classes, or raise SOFTMAX_MAX_PARAMETERS.",
            "model_too_large",
        )
    n_values = encoders.n_values(dataset.table)
    n_sparse_values = n_values - len(dataset) * encoders.n_dense
    needed = dataset.table.numbers.nbytes + 6 * n_values + 24 * n_sparse_values + 120 * n_parameters
    if budget.max_memory is not None and needed > budget.max_memory:
        raise TooLarge(
            f"Training would need about {needed / 2**20:,.0f} MiB of memory; the limit is "
            f"{budget.max_memory / 2**20:,.0f} MiB. "
            "Send fewer rows or columns, or raise SOFTMAX_MAX_TRAIN_MEMORY.",
            "training_too_large",
        )
