"""Reported accuracy against that on fresh rows, in spoilt sets: `python -m benchmarks.spoilt DATA`.

DATA holds `boosting/*.csv.gz` and `text/banking77_train.csv`, each with the target `label`. Part of
a set is spoilt and trained on with default options. The fresh rows are those that would come next.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.quality import read_csv
from model_core.evaluation import evaluate
from model_core.options import TrainOptions
from model_core.training import train
from service.columns import ColumnOptions, parse_labelled, read_training

SETS = {
    "covertype": "boosting/covertype.csv.gz",
    "credit": "boosting/credit.csv.gz",
    "student": "boosting/student.csv.gz",
    "banking77": "text/banking77_train.csv",
}
N_TRAINING, N_FRESH = 1000, 2000


def clean(old, new, rng):
    return old, new


def exported_twice(old, new, rng):
    return pd.concat([old, old]), new


def oversampled(old, new, rng):
    most = old.label.value_counts().max()
    extra = [
        rows.sample(most - len(rows), replace=True, random_state=rng)
        for _, rows in old.groupby("label")
    ]
    return pd.concat([old, *extra]), new


def survey_weights(old, new, rng):
    return old.assign(weight=rng.integers(500, 1500, len(old))), new


def four_rows_a_customer(old, new, rng):
    def visits(rows, prefix):
        rows = rows.assign(customer_id=[f"{prefix}{n}" for n in range(len(rows))])
        return pd.concat([rows] * 4).assign(spend=rng.gamma(2, 20, 4 * len(rows)).round(2))

    return visits(old, "old"), visits(new, "new").sample(len(new), random_state=rng)


def the_same_with_no_id(old, new, rng):
    return tuple(rows.drop(columns="customer_id") for rows in four_rows_a_customer(old, new, rng))


def labels_change_late(old, new, rng):
    """From four fifths of the way through, half of each class's rows go by the next one's name."""
    classes = sorted(old.label.unique())
    renamed = dict(zip(classes, np.roll(classes, 1), strict=True))
    rows = pd.concat([old, new], ignore_index=True)
    days = np.r_[np.linspace(0, 730, len(old)), np.linspace(731, 760, len(new))].astype(int)
    is_changed = (days > 0.8 * 730) & (rng.random(len(rows)) < 0.5)
    rows["label"] = rows.label.mask(is_changed, rows.label.map(renamed))
    rows["created"] = np.datetime64("2023-01-01") + days
    return rows[: len(old)], rows[len(old) :]


def birth_date_and_store(old, new, rng):
    """Nothing is spoilt: the 25 stores recur, and each leans to one class."""
    classes, rows = list(old.label.unique()), pd.concat([old, new], ignore_index=True)
    leaning = rows.label.map(lambda label: classes.index(label) if label in classes else 0) % 25
    stores = np.where(rng.random(len(rows)) < 0.3, leaning, rng.integers(25, size=len(rows)))
    rows["store_id"] = [f"S{store}" for store in stores]
    rows["birth_date"] = np.datetime64("1950-01-01") + rng.integers(50 * 365, size=len(rows))
    return rows[: len(old)], rows[len(old) :]


SPOILERS = (
    clean,
    exported_twice,
    oversampled,
    survey_weights,
    four_rows_a_customer,
    the_same_with_no_id,
    labels_change_late,
    birth_date_and_store,
)


def reported_and_fresh(old, new, **options):
    columns = ColumnOptions(target="label", weight="weight" if "weight" in old else None)
    data = read_training(read_csv(old), columns)
    model, report = train(data.dataset, TrainOptions(**options))
    given = {
        "target": None,
        "weight": None,
        "absent": "error",
        "model": "",
        "classes": model.classes,
    }
    fresh = parse_labelled(read_csv(new), data.layout, columns, **given)[0]
    return report.metrics, evaluate(model, fresh)[0]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", choices=SETS)
    arguments = parser.parse_args()
    print("| Set | Spoilt by | Held out | Reported | Fresh | Plain folds: reported | Fresh |")
    print("|---|---|---|--:|--:|--:|--:|")
    for name in [arguments.only] if arguments.only else SETS:
        rows = pd.read_csv(arguments.data / SETS[name])
        rows = rows[rows.label.isin(rows.label.value_counts().index[:20])].sample(
            frac=1, random_state=0
        )
        for spoil in SPOILERS:
            old, new = spoil(
                rows[:N_TRAINING], rows[N_TRAINING:][:N_FRESH], np.random.default_rng(0)
            )
            ours = reported_and_fresh(old, new)
            plain = reported_and_fresh(old, new, split="random", weight_kind="count")
            figures = " | ".join(f"{metrics.accuracy:.3f}" for metrics in (*ours, *plain))
            how = spoil.__name__.replace("_", " ")
            print(f"| {name} | {how} | {ours[0].method} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
