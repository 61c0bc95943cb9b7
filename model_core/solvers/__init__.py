"""Ways to minimise one objective. Each returns a `Fit` that says why it stopped."""

import numpy as np

from model_core.arrays import Matrix
from model_core.loss.block import Block
from model_core.loss.objective import Objective
from model_core.loss.penalty import centred
from model_core.options import TrainOptions
from model_core.solvers import auto, descent, lasso
from model_core.solvers.head_start import head_start
from model_core.solvers.result import Fit, OnIteration, Run

_DEFAULT_TOL = {"auto": 1e-6, "gd": 1e-3, "sgd": 1e-2}
_DEFAULT_MAX_ITER = {"auto": 1000, "gd": 1000, "sgd": 100}
_DEFAULT_BATCH_SIZE = 128
_ROUGH_TOL, _ROUGH_MAX_ITER = 1e-4, 100


def solve(
    objective: Objective,
    options: TrainOptions,
    *,
    start: Matrix | None = None,
    rows: Block | None = None,
    on_iteration: OnIteration = lambda iteration, value: None,
) -> Fit:
    """Run the solver that the options name.

    `rows` are the objective's own, in one piece. `sgd` needs them for its batches and the lasso
    for its screening, and they give `auto` a head start.
    """
    run = Run(
        options.tol or _DEFAULT_TOL[options.solver],
        options.max_iter or _DEFAULT_MAX_ITER[options.solver],
        on_iteration,
    )
    rng, spare = np.random.default_rng(options.seed), auto.Spare(auto.SPARE_VALUES)
    # A trial step may overflow; the solvers see that in its value, and step back.
    with np.errstate(all="ignore"):
        if objective.penalty.lasso:
            assert rows is not None
            start = objective.null_model() if start is None else centred(start.copy())
            return lasso.minimise(objective, rows, start, run, rng)
        if start is None and rows and options.solver == "auto" and options.max_iter is None:
            start = head_start(objective, rows, run.tol, rng, spare)
        start = objective.null_model() if start is None else centred(start.copy())
        if options.solver == "auto":
            return auto.minimise(objective, start, run, rng, spare=spare)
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


def solve_roughly(
    objective: Objective,
    rows: Block | None,
    start: Matrix | None,
    seed: int = 0,
    spare: auto.Spare | None = None,
) -> Fit:
    """Near enough to judge on held-out rows, and with no proof. Only a lasso needs `rows`."""
    start = objective.null_model() if start is None else start
    run, rng = Run(_ROUGH_TOL, _ROUGH_MAX_ITER), np.random.default_rng(seed)
    with np.errstate(all="ignore"):
        if objective.penalty.lasso:
            assert rows is not None
            return lasso.minimise(objective, rows, start, run, rng, prove=False)
        return auto.minimise(objective, start, run, rng, prove=False, spare=spare)
