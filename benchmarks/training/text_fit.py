"""One fit on raw text, features included, against TfidfVectorizer + LogisticRegression."""

import time

import numpy as np
import pandas as pd

from benchmarks.quality import text_features
from benchmarks.training.peer import with_best_threads
from benchmarks.training.problems import Problem
from benchmarks.training.single_fit import interleave, peer_setup
from model_core.features import Encoders
from model_core.options import TrainOptions
from model_core.table import Column, Dataset, Schema, Table
from model_core.training import train

L2 = 1 / 30


def read(path):
    frame = pd.read_csv(path)
    classes, targets = np.unique(frame.label, return_inverse=True)
    schema = Schema((Column("text", "text"),))
    table = Table(schema, np.zeros((len(frame), 0)), texts={"text": frame.text.tolist()})
    return Dataset(table, classes.tolist(), targets, np.ones(len(frame)))


def race(path, cache):
    """The peer's vectorisers are timed, but it then fits our matrix, so the objective is equal."""
    dataset = read(path)
    design = Encoders.fit(dataset.table, dataset.weights).design(dataset.table, dtype=float)
    problem = Problem(path.stem, design.sparse, dataset.targets, L2)
    texts = pd.Series(dataset.table.texts["text"])

    def ours(**options):
        started = time.perf_counter()
        model, _ = train(dataset, TrainOptions(l2=L2, validate=False, **options))
        return time.perf_counter() - started, problem.objective(model.theta, model.intercept)

    setup, target = peer_setup(problem, lambda _: ours(tol=1e-8)[1], cache)
    setup, fit_peer = with_best_threads(setup, problem, target)

    def run_ours():
        seconds, value = ours()
        assert value <= target
        return seconds

    def run_peer():
        started = time.perf_counter()
        text_features(texts).fit_transform(texts)
        return time.perf_counter() - started + fit_peer()

    return *interleave(run_ours, run_peer), setup
