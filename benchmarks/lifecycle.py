"""Finding wrong labels and drift in real sets: `python -m benchmarks.lifecycle DATA`.

DATA holds `boosting/*.csv.gz` and `text/*.csv`, each with the target `label`. A set trains on
three rows in four, and its batches are drawn from the others.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.quality import read_csv
from model_core.judging.drift import drift
from model_core.judging.summaries import Answers
from model_core.options import TrainOptions
from model_core.training import train
from service.columns import ColumnOptions, parse, read_training

TABLES = "adult car churn digits dry_bean letter nursery penguins segment".split()  # noqa: SIM905
TEXTS = ["banking77", "clinc150"]
COLUMNS = ColumnOptions(target="label")
N_BATCHES, BATCH = 50, 300


def trained(rows):
    data = read_training(read_csv(rows), COLUMNS)
    return data.layout, *train(data.dataset, TrainOptions())


def share_planted(rows, rng):
    """Of the first suspects, as many as there are flipped labels."""
    planted = rng.choice(len(rows), round(0.02 * len(rows)), replace=False)
    labels, classes = rows.label.to_numpy(copy=True), rows.label.unique()
    labels[planted] = [rng.choice(classes[classes != label]) for label in labels[planted]]
    suspects = trained(rows.assign(label=labels))[2].suspect_rows[: len(planted)]
    return np.isin([suspect.row - 1 for suspect in suspects], planted).sum() / len(planted)


def alarms(layout, model, fresh, strangers, rng):
    """The share of like batches that raise an alarm, at the worst size; and of changed ones."""

    def table_of(rows):
        return parse(read_csv(rows), layout, COLUMNS, absent="error", model="the model")

    def has_drifted(table):
        scores = model.score(table)[0]
        answers = Answers.of(scores.argmax(axis=1), scores.max(axis=1), len(model.classes))
        return drift(model.summaries, table, answers, model.classes).drifted

    def draw(size):
        return like.take(rng.permutation(len(like))[:size])

    def shifted():
        batch = like.take(rng.integers(len(like), size=BATCH))
        spreads = np.nanstd(like.numbers, axis=0)
        column = rng.choice(np.flatnonzero(spreads))
        batch.numbers[:, column] += rng.choice([-0.5, 0.5]) * spreads[column]
        return batch

    def mixed():
        parts = (fresh, BATCH * 4 // 5), (strangers, BATCH // 5)
        return table_of(pd.concat(rows.sample(n, random_state=rng) for rows, n in parts))

    like = table_of(fresh)
    sizes = (size for size in (1, 30, BATCH, 2000) if size <= len(like))
    false = max(np.mean([has_drifted(draw(size)) for _ in range(N_BATCHES)]) for size in sizes)
    changed = mixed if strangers is not None else shifted if like.numbers.size else None
    return false, changed and np.mean([has_drifted(changed()) for _ in range(N_BATCHES)])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", choices=TABLES + TEXTS, nargs="+")
    arguments = parser.parse_args()
    print("| Set | Accuracy | Planted among the first suspects | False alarms | Changes caught |")
    print("|---|--:|--:|--:|--:|")
    for name in arguments.only or TABLES + TEXTS:
        rng, strangers = np.random.default_rng(0), None
        path = f"boosting/{name}.csv.gz" if name in TABLES else f"text/{name}_train.csv"
        rows = pd.read_csv(arguments.data / path)
        rows, fresh = rows[rows.index % 4 != 3], rows[rows.index % 4 == 3]
        if name == "clinc150":
            strangers = pd.read_csv(arguments.data / "text" / "clinc150_oos_test.csv")
        layout, model, report = trained(rows)
        shares = (
            report.metrics.accuracy,
            share_planted(rows, rng),
            *alarms(layout, model, fresh, strangers, rng),
        )
        figures = " | ".join("" if share is None else f"{share:.0%}" for share in shares)
        print(f"| {name} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
