"""Why a row got its answer: each column's exact part in the log-odds."""

from collections import defaultdict
from heapq import nlargest

import numpy as np

from model_core.arrays import Vector
from model_core.model import Model
from model_core.notices import Notice
from model_core.reports import Contribution, Explanation, PairContribution, WordContribution
from model_core.table import Label, Table, position_of


def explain(
    model: Model,
    table: Table,
    against: Label | None = None,
    top_words: int = 10,
    top_pairs: int = 10,
) -> tuple[list[Explanation], list[Notice]]:
    """The winner over `against`, or over the runner-up where that is None or itself the winner.

    A number's part is measured from its training mean, so the baseline is an average row. A
    pair's part is shared equally between its columns.
    """
    logits, notices = model.logits(table)
    rows = np.arange(len(table))
    winners = logits.argmax(axis=1)
    rivals = np.where(np.arange(logits.shape[1]) == winners[:, None], -np.inf, logits).argmax(
        axis=1
    )
    if against is not None:
        named = position_of(against, model.classes, "against")
        rivals = np.where(winners == named, rivals, named)
    totals: dict[str, Vector] = defaultdict(lambda: np.zeros(len(table)))
    joint: dict[tuple[str, ...], Vector] = {}
    by_word: dict[str, list[dict[str, float]]] = {}
    for encoder, weights in model.weights_by_encoder:
        for columns, part in encoder.contributions(table, weights, winners, rivals).items():
            for column in columns:
                totals[column] += part / len(columns)
            if len(columns) > 1:
                joint[columns] = joint.get(columns, 0) + part
        by_word |= encoder.words(table, weights, winners, rivals)
    parts = {column: total.tolist() for column, total in totals.items()}

    names, by_pair = list(joint), np.array(list(joint.values())).reshape(-1, len(table)).T
    strongest_pairs = np.argsort(-np.abs(by_pair), axis=1)[:, :top_pairs].tolist()

    def words(column: str, row: int) -> list[WordContribution] | None:
        if column not in by_word:
            return None
        shares = by_word[column][row].items()
        strongest = nlargest(top_words, shares, key=lambda share: abs(share[1]))
        return [WordContribution(*share) for share in strongest]

    log_odds = (logits[rows, winners] - logits[rows, rivals]).tolist()
    baselines = (model.logits_at_origin[winners] - model.logits_at_origin[rivals]).tolist()
    return [
        Explanation(
            model.classes[winners[row]],
            model.classes[rivals[row]],
            log_odds[row],
            baselines[row],
            sorted(
                (
                    Contribution(column, values[row], words(column, row))
                    for column, values in parts.items()
                ),
                key=lambda contribution: -abs(contribution.log_odds),
            ),
            [PairContribution(names[at], by_pair.item(row, at)) for at in strongest_pairs[row]],
        )
        for row in range(len(table))
    ], notices
