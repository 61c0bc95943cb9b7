"""Why a row got its answer: each column's exact part in the log-odds."""

from collections import defaultdict
from heapq import nlargest

import numpy as np

from model_core.arrays import Vector
from model_core.model import Model
from model_core.notices import Notice
from model_core.reports import Contribution, Explanation, WordContribution
from model_core.table import Label, Table, position_of


def explain(
    model: Model, table: Table, against: Label | None = None, top_words: int = 10
) -> tuple[list[Explanation], list[Notice]]:
    """The winner over `against`, or over the runner-up where that is None or itself the winner.

    A number's part is measured from its training mean, so the baseline is an average row.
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
    by_word: dict[str, list[dict[str, float]]] = {}
    for encoder, weights in model.weights_by_encoder:
        for column, part in encoder.contributions(table, weights, winners, rivals).items():
            totals[column] += part
        by_word |= encoder.words(table, weights, winners, rivals)
    parts = {column: total.tolist() for column, total in totals.items()}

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
        )
        for row in range(len(table))
    ], notices
