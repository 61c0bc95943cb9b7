"""From a linear model to curves, and then to pairs.

Each fold picks its own curves and pairs from its own training rows, so its held-out rows judge
the picking too. The final model takes the mean of the folds' priors.
"""

from collections.abc import Callable, Iterator

import numpy as np

from model_core.arrays import Matrix
from model_core.cores import in_threads
from model_core.features import Encoders
from model_core.features.products import ProductEncoder
from model_core.features.sources import sources_of
from model_core.fitting.candidates import Candidates
from model_core.fitting.examples import Examples
from model_core.fitting.priors import Prior
from model_core.fitting.search import Fold, Search, Trial
from model_core.options import Budget, Form

_MOST_FEATURES = 2000
_MOST_VALUES = 2.5e8  # rows × new features
_MOST_WORK = 1.2e9  # the same, × classes
_MOST_ROWS = 1_000_000  # more rows than this get as many features


def room_for_features(examples: Examples, linear: Encoders, budget: Budget) -> int:
    """How many features curves and pairs may add."""
    n_rows, n_classes = min(examples.n_rows, _MOST_ROWS), len(examples.class_shares)
    limits = [_MOST_FEATURES, _MOST_VALUES / n_rows, _MOST_WORK / (n_rows * n_classes)]
    if budget.max_parameters is not None:
        limits.append(budget.max_parameters / n_classes - linear.width)
    if budget.max_memory is not None:  # five folds in float32, in half of it
        limits.append(budget.max_memory / (40 * len(examples.dataset) + 1000 * n_classes))
    return int(min(limits))


def try_forms(
    examples: Examples,
    linear: Trial,
    asked: str,
    room: int,
    n_rows: int,
    search: Callable[[list[Fold], list[Matrix]], Search],
) -> Iterator[tuple[Form, Trial, ProductEncoder]]:
    """Each form's best trial, and its features for the final fit, which will have `n_rows` rows.

    They are scaled so that the linear model's λ suits them.
    """
    table = examples.dataset.table
    if room < 2 or not sources_of(table.schema):
        return
    candidates, trial, chosen = Candidates(examples, linear, n_rows), linear, list[Prior]()
    forms: list[Form] = ["curves"] if asked == "curves" else ["curves", "pairs"]
    for form in forms:
        most = (room - sum(map(len, chosen))) // (len(forms) - forms.index(form))
        priors = candidates.priors(form, trial)
        if not all(map(len, priors)):
            continue
        encoders = [candidates.encoder([prior.strongest(most)]) for prior in priors]
        starts = [
            np.insert(theta, [fold.training.encoders.n_dense] * encoder.width, 0, axis=0)
            for theta, fold, encoder in zip(trial.thetas, trial.folds, encoders, strict=True)
        ]
        folds = in_threads(
            lambda fold, encoder, l2=trial.l2: fold.widened(encoder, table, l2),
            trial.folds,
            encoders,
        )
        trial = search(folds, starts).best_from(linear.l2)
        chosen.append(Prior.mean(priors).strongest(most).times(linear.l2 / trial.l2))
        yield form, trial, candidates.encoder(chosen)
