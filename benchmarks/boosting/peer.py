"""LightGBM as a careful user tunes it, and the tables that both sides are given."""

import re

import lightgbm
import numpy as np
import pandas as pd

SETTINGS = {"learning_rate": 0.05, "feature_fraction": 0.8, "lambda_l2": 1, "verbose": -1}
LEAVES, PATIENCE, MOST_TREES = (6, 31), 30, 2000


def tables(folder, names=()):
    """Each set's name, its training rows and its test rows, which are every fourth."""
    for path in sorted(folder.glob("*.csv*")):
        if (name := path.name.partition(".")[0]) in names or not names:
            frame = pd.read_csv(path)
            frame = frame.astype(dict.fromkeys(frame.select_dtypes(exclude="number"), "category"))
            is_test = np.arange(len(frame)) % 4 == 3
            yield name, frame[~is_test], frame[is_test]


def inputs(frame):
    return frame.drop(columns="label").rename(columns=lambda name: re.sub(r"\W", "_", name))


def tune(training):
    """Leaves and trees are chosen on every fifth row. All rows then get a tenth more trees."""
    X, (y, classes) = inputs(training), pd.factorize(training["label"], sort=True)
    many = {"objective": "multiclass", "num_class": len(classes)}
    settings = SETTINGS | ({"objective": "binary"} if len(classes) == 2 else many)
    is_held = np.arange(len(y)) % 5 == 4
    fitted = lightgbm.Dataset(X[~is_held], y[~is_held])
    held = fitted.create_valid(X[is_held], y[is_held])

    def attempt(leaves):
        stop = lightgbm.early_stopping(PATIENCE, verbose=False)
        booster = lightgbm.train(
            settings | {"num_leaves": leaves}, fitted, MOST_TREES, [held], callbacks=[stop]
        )
        return *booster.best_score["valid_0"].values(), leaves, booster.best_iteration

    _, leaves, n_trees = min(map(attempt, LEAVES))
    everything = lightgbm.Dataset(X, y)
    return lightgbm.train(
        settings | {"num_leaves": leaves}, everything, round(1.1 * n_trees)
    ), classes


def probabilities(booster, frame):
    found = booster.predict(inputs(frame))
    return np.column_stack([1 - found, found]) if found.ndim == 1 else found
