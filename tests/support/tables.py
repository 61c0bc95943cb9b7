"""Typed tables from plain lists, for tests of `model_core` alone."""

import numpy as np
import pandas as pd

from model_core.table import Categories, Column, Dataset, Schema, Table


def table_of(**columns):
    """Each column is `(type, values)`; None is a gap."""
    schema, numbers, categories, dates, texts = [], [], {}, {}, {}
    for name, (kind, values) in columns.items():
        width = 1
        if kind in ("number", "vector"):
            numbers.append(np.array(values, float).reshape(len(values), -1))
            width = numbers[-1].shape[1]
        elif kind == "category":
            codes, levels = pd.factorize(pd.Series(list(values), dtype=object))
            categories[name] = Categories(codes, list(levels))
        elif kind == "date":
            dates[name] = (np.array(values, "M8[D]") - np.datetime64(0, "D")) / np.timedelta64(
                1, "D"
            )
        else:
            texts[name] = list(values)
        schema.append(Column(name, kind, width))
    matrix = np.hstack([np.zeros((len(values), 0)), *numbers])
    return Table(Schema(tuple(schema)), matrix, categories, dates, texts)


def dataset_of(labels, weights=None, **columns):
    classes, targets = np.unique(np.asarray(list(labels)), return_inverse=True)
    weights = np.ones(len(targets)) if weights is None else np.asarray(weights, float)
    return Dataset(table_of(**columns), classes.tolist(), targets, weights)
