"""Peak memory of a dense fit, and the time that a pass of `gd` or `sgd` takes."""

import time
import tracemalloc
import warnings

from sklearn.linear_model import SGDClassifier

from model_core.training import fit

N_EPOCHS = 10


def peak_memory(problem):
    """Bytes at the peak of default training, the caller's own X included, and the bytes allowed."""
    tracemalloc.start()
    model, _ = fit(problem.X, problem.y)
    peak = tracemalloc.get_traced_memory()[1] + problem.X.nbytes
    tracemalloc.stop()
    return peak, 2.5 * problem.X.nbytes + 30 * 4 * model.theta.size + 200e6


def seconds_per_epoch(problem):
    """For `gd`, for `sgd`, and for SGDClassifier, which fits one class against the rest."""
    figures = []
    for solver in ("gd", "sgd"):
        options = {"solver": solver, "max_iter": N_EPOCHS, "tol": 1e-9, "validate": False}
        report = fit(problem.X, problem.y, l2=problem.l2, **options)[1].fit
        figures.append(report.seconds / report.iterations)
    peer = SGDClassifier("log_loss", max_iter=N_EPOCHS, tol=None, n_jobs=-1)
    started = time.perf_counter()
    with warnings.catch_warnings(action="ignore"):
        peer.fit(problem.X, problem.y)
    return *figures, (time.perf_counter() - started) / N_EPOCHS
