"""A sparse model asks its callers only for the columns that it uses."""

from dataclasses import replace

from model_core.table import Dataset, Schema
from service.columns import Layout, TrainingData

_UNUSED = {"type": "ignored", "reason": "not used by the sparse model, so callers need not send it"}


def narrow_data(data: TrainingData, schema: Schema) -> TrainingData:
    layout = data.layout
    unused = set(layout.names) - {column.name for column in schema.columns}
    # An X as wide as the training data is still understood.
    is_matrix = all(column.type == "number" for column in layout.columns)
    positions = layout.positions or (layout.names if is_matrix else [])
    return replace(
        data,
        dataset=narrow_rows(data.dataset, schema),
        layout=Layout(**dict(layout) | {"columns": schema.columns, "positions": positions}),
        columns=[
            column | _UNUSED if column["name"] in unused else column for column in data.columns
        ],
    )


def narrow_rows(rows: Dataset, schema: Schema) -> Dataset:
    return replace(rows, table=rows.table.only({column.name for column in schema.columns}))
