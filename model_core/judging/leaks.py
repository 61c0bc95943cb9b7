"""Spotting a column that gives the label away."""

import numpy as np

from model_core.errors import quote
from model_core.notices import Notice
from model_core.table import Dataset

_FEWEST_ROWS, _MOST_ROWS = 50, 4000
# The share of the label's disorder that may be left. An honest measurement often leaves little,
# so a number must leave almost none.
_LEFT_BY_CATEGORY, _LEFT_BY_NUMBER = 0.2, 0.02


def leak_notices(dataset: Dataset) -> list[Notice]:
    """Sort the rows by one column: if neighbours nearly always share a label, it is suspect."""
    schema = dataset.table.schema
    if len(dataset) < _FEWEST_ROWS or len(schema.columns) < 2 or not schema.named:
        return []
    sample = dataset.take(np.random.default_rng(0).permutation(len(dataset))[:_MOST_ROWS])
    table, targets = sample.table, sample.targets
    disorder = np.count_nonzero(np.diff(targets))
    unavoidable = len(np.unique(targets)) - 1
    if disorder - unavoidable < _FEWEST_ROWS / 2:
        return []
    suspects = []
    for column in schema.columns:
        values: np.ndarray
        if column.type == "category":
            values, bar = table.categories[column.name].codes, _LEFT_BY_CATEGORY
        elif column.type == "number":
            values, bar = table.numbers[:, schema.spans[column.name].start], _LEFT_BY_NUMBER
        elif column.type == "date":
            values, bar = table.dates[column.name], _LEFT_BY_NUMBER
        else:
            continue
        left = np.count_nonzero(np.diff(targets[np.argsort(values, kind="stable")]))
        if left - unavoidable <= bar * (disorder - unavoidable):
            suspects.append(column.name)
    return [
        Notice(
            "leak",
            f"Column {quote(name)} alone all but gives the label away, so it may be a leak. "
            "If it is not known when you predict, train again with it in `ignore`.",
            name,
        )
        for name in suspects[:5]
    ]
