"""`l1=auto` against cv.glmnet, adelie and saga. Each tunes on five folds and then fits all rows.

Times are CPU seconds, since the peers use one core. Log-loss is on every fourth row.
"""

import subprocess
import tempfile
import time
import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np
from sklearn.linear_model import LogisticRegressionCV
from sklearn.metrics import log_loss
from sklearn.preprocessing import StandardScaler

from benchmarks.training.single_fit import SCRIPTS
from model_core.training import fit


class Result(NamedTuple):
    seconds: float
    log_loss: float


def wide(n_classes):
    """200 training rows of 20,000 correlated features, ten of which matter; and many test rows."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1200, 20_000)) + rng.normal(size=(1200, 1)) / 2
    logits = X[:, :10] @ rng.normal(size=(10, n_classes))
    y = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
    return {"X": X, "y": y, "is_test": np.arange(1200) >= 200}


def race(data, adelie_python, patience):
    """Each one's result, None if it is not run or outlasts `patience`; and our gap from glmnet.

    The gap is the largest difference in a test probability, at the penalty that we chose.
    """
    y = np.unique(data["y"], return_inverse=True)[1]
    is_test = data.get("is_test", np.arange(len(y)) % 4 == 3)
    X = StandardScaler().fit(data["X"][~is_test].astype(float)).transform(data["X"].astype(float))
    X, y, X_test, y_test = X[~is_test], y[~is_test], X[is_test], y[is_test]

    def result(seconds, probabilities):
        return Result(seconds, log_loss(y_test, probabilities, labels=np.unique(y)))

    fit(X[:, :2], y, l1="auto")  # the peers' start-up is not timed either
    started = time.process_time()
    model, report = fit(X, y, l1="auto")
    seconds, answers = time.process_time() - started, model.predict_proba(X_test)
    assert report.fit.converged
    results, gap = {"ours": result(seconds, answers)}, None
    path = np.array([point.l1 for point in report.path])

    with tempfile.TemporaryDirectory() as name:
        for file, values in {"X": X, "y": y, "X_test": X_test}.items():
            values.astype(float).tofile(Path(name, file))

        def run(program, script, *arguments):
            command = [program, SCRIPTS / script, name, *map(str, arguments)]
            try:
                subprocess.run(command, check=True, capture_output=True, timeout=patience)
            except subprocess.TimeoutExpired:
                return None
            seconds, rest = np.split(np.fromfile(Path(name, "result")), [1])
            return seconds[0], *rest.reshape(-1, *answers.shape)

        if found := run("Rscript", "cv_glmnet.R", report.fit.l1):
            results["glmnet"], gap = result(*found[:2]), np.abs(found[2] - answers).max()
        depth = path[-1] / path[0]
        if adelie_python and (found := run(adelie_python, "cv_adelie.py", len(path), depth)):
            results["adelie"] = result(*found)
    if y.max() == 1:  # with more classes, its lasso is not grouped
        results["saga"] = result(*_saga(X, y, X_test, path))
    return results, gap


def _saga(X, y, X_test, path):
    """Its one coefficient is √2 times as long as our row of θ."""
    peer = LogisticRegressionCV(
        Cs=2**0.5 / path, l1_ratios=[1], cv=5, solver="saga", scoring="neg_log_loss"
    )
    started = time.process_time()
    with warnings.catch_warnings(action="ignore"):
        peer.fit(X, y)
    return time.process_time() - started, peer.predict_proba(X_test)
