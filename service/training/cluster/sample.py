"""A bounded sample of all the partitions, from which the ordinary code fits schema and encoders.

Rows drawn at random miss whatever is rare, so witnesses join them: a row of every class, and for
each column its extremes, a gap and its first levels. A witness stands for itself alone, and a
drawn row for all those passed over.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl

from model_core.arrays import Indices, Mask, Vector
from model_core.errors import InvalidData
from model_core.fitting.checks import check_classes
from model_core.options import Budget
from service.columns import TrainingData, labelled, labels, names, read_training
from service.columns.reader import Reader
from service.formats import RawTable
from service.training.cluster.partitions import File, Partition, as_table
from service.training.cluster.workers import Workers
from service.training.request import TrainRequest

_MOST_ROWS, _FEWEST_ROWS = 100_000, 2000
_MOST_BYTES = 2**25
_LEVELS = 128  # of one column; an encoder pools the rare ones of a column with more


@dataclass(frozen=True)
class Roles:
    columns: list[str]
    target: str
    weight: str | None

    @classmethod
    def of(cls, columns: list[str], request: TrainRequest) -> "Roles":
        target = labelled.find_target(RawTable({name: [] for name in columns}), request.target)
        weight = request.weight and names.find(request.weight, columns, "weight")
        return cls(columns, target, weight)

    def may_count(self, frame: pl.DataFrame) -> Mask:
        """The rows that do not plainly lack a label or have no weight."""
        counts = frame[self.target].is_not_null()
        if self.weight and frame[self.weight].dtype.is_numeric():
            counts &= frame[self.weight].ne_missing(0)
        return counts.to_numpy()


@dataclass(frozen=True)
class _Rows:
    frame: pl.DataFrame
    positions: Indices  # counting through all the files
    stands_for: Vector

    def take(self, rows: Indices) -> "_Rows":
        return _Rows(self.frame[rows], self.positions[rows], self.stands_for[rows])

    @classmethod
    def join(cls, parts: "list[_Rows]") -> "_Rows":
        return cls(
            pl.concat([part.frame for part in parts], how="vertical_relaxed", rechunk=True),
            np.concatenate([part.positions for part in parts]),
            np.concatenate([part.stands_for for part in parts]),
        )


def read_sample(
    workers: Workers,
    files: list[File],
    partitions: list[Partition],
    roles: Roles,
    request: TrainRequest,
    budget: Budget,
) -> tuple[TrainingData, Vector]:
    """Rows of every class, and how many of all the rows each stands for."""
    n_rows = sum(file.n_rows for file in files)
    size = np.clip(_MOST_BYTES / max(f.row_bytes for f in files), _FEWEST_ROWS, _MOST_ROWS)
    most_labels = (budget.max_classes or n_rows) + 2  # a gap, and one too many
    drawn, witnesses = workers.merged(
        partial(_draw, roles, min(size / n_rows, 1), most_labels, request.seed),
        partitions,
        partial(_merge, roles, most_labels),
    )
    sample = _Rows.join([witnesses, drawn])
    sample = sample.take(np.unique(sample.positions, return_index=True)[1])  # a witness prevails
    try:
        data, stands_for = _read(sample, n_rows, roles, request)
    except InvalidData as error:
        if len(files) == 1 or error.row is None:
            raise
        message = f"{error.message} Rows count through all the files, in order of name."
        raise InvalidData(message, error.code, error.details) from None
    check_classes(data.dataset.classes, budget)
    return data, stands_for


def _read(
    sample: _Rows, n_rows: int, roles: Roles, request: TrainRequest
) -> tuple[TrainingData, Vector]:
    table = as_table(sample.frame, sample.positions)
    _, targets, _ = labels.read_labels(Reader(table, request), roles.target, exact=False)
    rows = labelled.labelled_rows(targets, roles.target)
    # Inference knows a column that numbers the rows by how many rows there are.
    table = replace(table.take(rows), source=table.source | {"rows": n_rows})
    return read_training(table, request, request.split), sample.stands_for[rows]


def _draw(
    roles: Roles, share: float, most_labels: int, seed: int, partition: Partition
) -> tuple[_Rows, _Rows]:
    frame = partition.read(roles.columns)
    rows = _Rows(frame, partition.position + np.arange(len(frame)), np.ones(len(frame)))
    candidates = np.flatnonzero(roles.may_count(frame))
    size = min(int(np.ceil(share * len(frame))), len(candidates))
    rng = np.random.default_rng([seed, partition.position])
    drawn = rows.take(rng.choice(candidates, size, replace=False))
    stands_for = np.full(size, len(candidates) / max(size, 1))
    return replace(drawn, stands_for=stands_for), _witnesses(rows, roles, most_labels)


def _merge(roles: Roles, most_labels: int, parts: list[tuple[_Rows, _Rows]]) -> tuple[_Rows, _Rows]:
    drawn, witnesses = (_Rows.join(list(kind)) for kind in zip(*parts, strict=True))
    return drawn, _witnesses(witnesses, roles, most_labels)


def _witnesses(rows: _Rows, roles: Roles, most_labels: int) -> _Rows:
    candidates = np.flatnonzero(roles.may_count(rows.frame))
    frame = rows.frame if len(candidates) == len(rows.frame) else rows.frame[candidates]
    telling = [row for column in frame.iter_columns() for row in _telling_rows(column)]
    of_classes = rows.frame[roles.target].arg_unique()[:most_labels].to_numpy()
    return rows.take(np.union1d(candidates[telling], of_classes))


def _telling_rows(column: pl.Series) -> list[int]:
    if column.dtype.is_float():
        column = column.fill_nan(None)
    rows: list[int | None] = [
        *column.is_null().arg_true()[:1],
        *column.is_not_null().arg_true()[:1],
    ]
    if column.dtype.is_numeric() or column.dtype.is_temporal():
        rows += column.arg_min(), column.arg_max()
    if column.dtype.is_integer() or column.dtype in (pl.String, pl.Boolean):
        rows += column.arg_unique()[:_LEVELS].to_list()
    return [row for row in rows if row is not None]
