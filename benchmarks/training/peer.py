"""scikit-learn at its best: the quickest solver, precision, threads and tolerance that pass."""

import signal
import time
import warnings
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import product

from sklearn.linear_model import LogisticRegression
from threadpoolctl import threadpool_limits

from model_core.cores import available_cores

TOLERANCES = [float(f"{digit}e-{power}") for power in range(2, 11) for digit in (3, 1)]
LARGEST_CHOLESKY = 4000  # parameters; past this, one newton-cholesky step outlasts a whole fit


@dataclass(frozen=True)
class Setup:
    solver: str
    dtype: str
    threads: int
    tol: float

    def __str__(self):
        return f"{self.solver}, {self.dtype}, {self.threads} thread(s), tol {self.tol:g}"

    def run(self, problem, max_iter=100_000):
        """Seconds taken, and the objective reached. The cast is not timed."""
        X, is_binary = problem.X.astype(self.dtype), problem.y.max() == 1
        model = LogisticRegression(
            C=(1 + is_binary) / problem.l2, solver=self.solver, tol=self.tol, max_iter=max_iter
        )
        with threadpool_limits(self.threads), warnings.catch_warnings(action="ignore"):
            started = time.perf_counter()
            model.fit(X, problem.y)
            seconds = time.perf_counter() - started
        signal.setitimer(signal.ITIMER_REAL, 0)
        theta, intercept = model.coef_.T, model.intercept_
        if is_binary:
            theta, intercept = theta * [-0.5, 0.5], intercept * [-0.5, 0.5]
        return seconds, problem.objective(theta, intercept)


def best_setup(problem, target, patience=300.0):
    """Each candidate tightens its tolerance until it reaches `target` or falls behind."""
    best, best_seconds = None, patience
    solvers = ["newton-cg", "lbfgs"]
    if problem.X.shape[1] * (problem.y.max() + 1) <= LARGEST_CHOLESKY:
        solvers.insert(0, "newton-cholesky")
    for solver, dtype in product([*solvers, "saga"], ("float32", "float64")):
        max_iter = 100_000
        if solver == "saga":  # it cannot be interrupted, so it gets the passes that it has time for
            max_iter = int(best_seconds / Setup(solver, dtype, 1, 0).run(problem, 1)[0]) + 1
        values = []
        for tol in TOLERANCES if solver != "saga" else [1e-4]:
            setup = Setup(solver, dtype, 1, tol)
            try:
                with _deadline(2 * best_seconds + 0.5):
                    seconds, value = setup.run(problem, max_iter)
            except TimeoutError:
                break
            if value <= target:
                seconds = _quickest(setup, problem, max_iter, seconds)
                if seconds < best_seconds:
                    best, best_seconds = setup, seconds
            values.append(value)
            is_stuck = tol < 1e-6 and values[-3:] == [value] * 3
            if value <= target or is_stuck or seconds > 1.5 * best_seconds:
                break
    return best


def with_best_threads(setup, problem, target):
    """The set-up at its quicker thread count, and a function that times it.

    Rounding differs with the thread count, so each count must reach the target by itself.
    """
    candidates = [replace(setup, threads=threads) for threads in (available_cores(), 1)]
    results = {candidate: candidate.run(problem) for candidate in candidates}
    seconds = {
        candidate: _quickest(candidate, problem, 100_000, taken)
        for candidate, (taken, value) in results.items()
        if value <= target
    }
    best = min(seconds, key=seconds.get)
    # A run this long has just been timed well enough.
    return best, lambda: seconds[best] if seconds[best] > 10 else best.run(problem)[0]


def _quickest(setup, problem, max_iter, seconds):
    """A short run is repeated, since one timing of it is mostly noise."""
    repeats = min(int(1 / seconds), 4)
    return min([seconds, *(setup.run(problem, max_iter)[0] for _ in range(repeats))])


@contextmanager
def _deadline(seconds):
    def interrupt(*_):
        raise TimeoutError

    signal.signal(signal.SIGALRM, interrupt)
    signal.setitimer(signal.ITIMER_REAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
