"""Raw columns to typed tables: the one place that reads a cell. Every function is pure.

    read_training(data, options: ColumnOptions) -> TrainingData
    parse(data, layout, options: ReadOptions, *, absent, model) -> Table
    parse_labelled(data, layout, options: ReadOptions, *, target, weight, absent, model, classes)
        -> (Dataset, the number of rows dropped for having no label)

`data` is a `RawTable` or a `RawMatrix`. `model` is a phrase for messages, such as "model 'iris'
version 2". `target` and `weight` default to the layout's; its weight column may be left out.
"""

from service.columns.layout import Layout
from service.columns.parsing import parse, parse_labelled
from service.columns.roles import ColumnOptions
from service.columns.training import TrainingData, read_training

__all__ = ["ColumnOptions", "Layout", "TrainingData", "parse", "parse_labelled", "read_training"]
