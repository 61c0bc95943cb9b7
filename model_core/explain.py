"""Why a row got its answer: each column's exact part in the log-odds."""

from collections import defaultdict
from heapq import nlargest

import numpy as np

from model_core.arrays import Indices, Vector
from model_core.features.numbers import NumberEncoder
from model_core.features.text import TextEncoder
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
    parts = {
        name: values.tolist() for name, values in _by_column(model, table, winners, rivals).items()
    }
    texts = {
        part.column: (part.encoder, weights)
        for part, weights in model.weights_by_part
        if isinstance(part.encoder, TextEncoder)
    }

    def words(column: str, row: int) -> list[WordContribution] | None:
        if column not in texts:
            return None
        encoder, weights = texts[column]
        shares = encoder.by_word(table.texts[column][row], weights, winners[row], rivals[row])
        strongest = nlargest(top_words, shares.items(), key=lambda share: abs(share[1]))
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


def _by_column(model: Model, table: Table, winners: Indices, rivals: Indices) -> dict[str, Vector]:
    rows = np.arange(len(table))
    totals: dict[str, Vector] = defaultdict(lambda: np.zeros(len(table)))
    for part, weights in model.weights_by_part:
        encoded = part.encode(table)
        if isinstance(part.encoder, NumberEncoder):
            effects = encoded.T * (weights[:, winners] - weights[:, rivals])  # type: ignore[union-attr]
            for feature, effect in zip(part.encoder.features, effects, strict=True):
                totals[feature.column] += effect
        else:
            logits = encoded.dot(weights)
            totals[part.column] += logits[rows, winners] - logits[rows, rivals]
    return totals
