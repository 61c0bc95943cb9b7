"""Three ways to minimise one objective. Each returns a `Fit` that says why it stopped."""

import numpy as np

from model_core.arrays import Matrix
from model_core.block import Block
from model_core.cores import single_threaded_blas
from model_core.objective import Objective
from model_core.options import TrainOptions
from model_core.solvers import auto, descent
from model_core.solvers.result import Fit, OnIteration, Run

_DEFAULT_TOL = {"auto": 1e-6, "gd": 1e-3, "sgd": 1e-2}
_DEFAULT_MAX_ITER = {"auto": 1000, "gd": 1000, "sgd": 100}
_DEFAULT_BATCH_SIZE = 128


def solve(
    objective: Objective,
    options: TrainOptions,
    *,
    start: Matrix | None = None,
    rows: Block | None = None,
    on_iteration: OnIteration = lambda iteration, value: None,
) -> Fit:
    """Run the solver that the options name. Only `sgd` needs `rows`, to draw its batches from."""
    run = Run(
        options.tol or _DEFAULT_TOL[options.solver],
        options.max_iter or _DEFAULT_MAX_ITER[options.solver],
        on_iteration,
    )
    start = objective.null_model() if start is None else start
    rng = np.random.default_rng(options.seed)
    # A trial step may overflow; the solvers see that in its value, and step back.
    with single_threaded_blas(), np.errstate(all="ignore"):
        if options.solver == "auto":
            return auto.minimise(objective, start, run, rng)
        if options.solver == "gd":
            return descent.full_batch(objective, start, run, options.learning_rate)
        assert rows is not None
        batch_size = options.batch_size or _DEFAULT_BATCH_SIZE
        return descent.stochastic(
            objective,
            rows,
            start,
            run,
            rng,
            learning_rate=options.learning_rate,
            batch_size=batch_size,
        )
