"""Why a row got its answer: each column's exact part in the log-odds."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np

from model_core.arrays import Indices, Matrix, Vector
from model_core.features.encoded import Notes
from model_core.model import Model
from model_core.notices import Notice
from model_core.reports import Contribution, Explanation, PairContribution, WordContribution
from model_core.table import Label, Table, position_of

Name = TypeVar("Name")

TOP_PAIRS = 10


@dataclass(frozen=True)
class Ranking(Generic[Name]):
    """Each row's parts, the strongest first."""

    names: list[Name]
    order: Indices  # (n_rows, n_kept) positions in `names`
    log_odds: Matrix  # (n_rows, n_kept)

    @classmethod
    def of(
        cls, parts: dict[Name, Vector | float], n_rows: int, most: int | None
    ) -> "Ranking[Name]":
        values = np.ascontiguousarray(np.array(list(parts.values())).reshape(-1, n_rows).T)
        order = np.argsort(-np.abs(values), axis=1, kind="stable")[:, :most]
        return cls(list(parts), order, np.take_along_axis(values, order, axis=1))

    def of_row(self, row: int) -> Iterator[tuple[Name, float]]:
        names = map(self.names.__getitem__, self.order[row].tolist())
        return zip(names, self.log_odds[row].tolist(), strict=True)


@dataclass(frozen=True)
class Explained:
    """The explanations of a block of rows, as arrays."""

    winners: Indices
    rivals: Indices
    log_odds: Vector
    baselines: Vector
    columns: Ranking[str]
    pairs: Ranking[tuple[str, ...]]
    words: dict[str, list[list[WordContribution]]]  # by text column and row


def explain(
    model: Model,
    table: Table,
    against: Label | None = None,
    top_words: int = 10,
    top_pairs: int = TOP_PAIRS,
) -> tuple[list[Explanation], list[Notice]]:
    """The winner over `against`, or over the runner-up where that is None or itself the winner.

    A number's part is measured from its training mean, so the baseline is an average row. A
    pair's part is shared equally between its columns.
    """
    notes = Notes()
    explanations = [
        Explanation(
            model.classes[block.winners[row]],
            model.classes[block.rivals[row]],
            block.log_odds.item(row),
            block.baselines.item(row),
            [
                Contribution(name, part, block.words[name][row] if name in block.words else None)
                for name, part in block.columns.of_row(row)
            ],
            [PairContribution(*pair) for pair in block.pairs.of_row(row)],
        )
        for block in explain_blocks(model, table, notes, against, top_words, top_pairs)
        for row in range(len(block.winners))
    ]
    return explanations, notes.notices(table)


def explain_blocks(
    model: Model,
    table: Table,
    notes: Notes,
    against: Label | None,
    top_words: int,
    top_pairs: int = TOP_PAIRS,
) -> Iterator[Explained]:
    named = None if against is None else position_of(against, model.classes, "against")
    for logits in model.blocks(table, notes):
        n_rows, rows = len(logits), np.arange(len(logits))
        block = table if n_rows == len(table) else table.take(notes.start + rows)
        winners = logits.argmax(axis=1)
        best, logits[rows, winners] = logits[rows, winners], -np.inf
        rivals = logits.argmax(axis=1)
        if named is not None:
            rivals = np.where(winners == named, rivals, named)

        totals: dict[str, Vector | float] = defaultdict(float)
        joint: dict[tuple[str, ...], Vector | float] = defaultdict(float)
        words = {}
        for encoder, weights in model.weights_by_encoder:
            for columns, part in encoder.contributions(block, weights, winners, rivals).items():
                for column in columns:
                    totals[column] += part / len(columns)
                if len(columns) > 1:
                    joint[columns] += part
            for column, shares in encoder.words(block, weights, winners, rivals).items():
                words[column] = [_strongest(of_row, top_words) for of_row in shares]
        yield Explained(
            winners,
            rivals,
            best - logits[rows, rivals],
            model.logits_at_origin[winners] - model.logits_at_origin[rivals],
            Ranking.of(totals, n_rows, None),
            Ranking.of(joint, n_rows, top_pairs),
            words,
        )


def _strongest(shares: dict[str, float], most: int) -> list[WordContribution]:
    strongest = sorted(shares.items(), key=lambda share: -abs(share[1]))[:most]
    return [WordContribution(*share) for share in strongest]
