"""From a linear model to curves, and then to pairs, as far as held-out rows gain by it.

Each fold picks its own curves and pairs from its own training rows, so its held-out rows judge
the picking too. The final model takes the mean of the folds' priors.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from model_core.arrays import Matrix
from model_core.cores import in_threads
from model_core.features import Encoders
from model_core.features.products import ProductEncoder
from model_core.features.sources import sources_of
from model_core.fitting.candidates import Candidates
from model_core.fitting.examples import Examples
from model_core.fitting.priors import Prior
from model_core.fitting.search import Search
from model_core.fitting.trials import Fold, Trial, is_clear_gain
from model_core.options import Budget, Form
from model_core.reports import FormStep, SearchPoint

_MOST_FEATURES = 2000
_MOST_VALUES = 1.8e8  # rows × new features
_MOST_WORK = 1.2e9  # the same, × classes
_MOST_ROWS = 1_000_000  # more rows than this get as many features
_STALE_FROM_GAIN = 0.1  # a model that has gained this much is unlike the one that λ was chosen for


@dataclass(frozen=True)
class Formed:
    form: Form
    trial: Trial
    l2: float
    steps: list[FormStep]
    products: ProductEncoder | None = None  # scaled so that `l2` suits them too
    search: list[SearchPoint] | None = None  # if λ was searched for again


@dataclass(frozen=True)
class Forms:
    examples: Examples
    search: Callable[[list[Fold], list[Matrix]], Search]
    room: int  # for this many more features
    n_rows: int  # of the final fit

    def best(self, linear: Trial, asked: str, *, may_change_l2: bool) -> Formed:
        """`asked` is a form, or `auto` for the richest that is clearly better than the last."""
        best = Formed("linear", linear, linear.l2, [FormStep("linear", linear.log_loss, 0, True)])
        if self.room < 2 or not sources_of(self.examples.dataset.table.schema):
            return best
        candidates = Candidates(self.examples, linear, self.n_rows)
        forms: list[Form] = ["curves"] if asked == "curves" else ["curves", "pairs"]
        trial, chosen = linear, list[Prior]()
        for form in forms:
            most = (self.room - sum(map(len, chosen))) // (len(forms) - forms.index(form))
            priors = candidates.priors(form, trial)
            mean = Prior.mean(priors)
            if not all(map(len, priors)) or (asked == "auto" and mean.is_negligible):
                continue
            encoders = [candidates.encoder([prior.strongest(most)]) for prior in priors]
            trial = self._widened(trial, encoders).best_near(linear.l2)
            chosen.append(mean.strongest(most).times(linear.l2 / trial.l2))
            is_kept = asked != "auto" or is_clear_gain(
                best.trial, trial, self.examples.class_weights
            )
            best.steps.append(
                FormStep(form, trial.log_loss, best.trial.log_loss - trial.log_loss, is_kept)
            )
            if is_kept:
                best = replace(best, form=form, trial=trial, products=candidates.encoder(chosen))
        if may_change_l2 and best.trial.log_loss < (1 - _STALE_FROM_GAIN) * linear.log_loss:
            return self._with_fresh_l2(best)
        return best

    def _widened(self, trial: Trial, encoders: list[ProductEncoder]) -> Search:
        """A search for how far to trust the new features' priors, from where the trial ended."""

        def widen(fold: Fold, encoder: ProductEncoder) -> Fold:
            return fold.searching_only(encoder, self.examples.dataset.table, trial.l2)

        starts = [
            np.insert(theta, [fold.training.encoders.n_dense] * encoder.width, 0, axis=0)
            for theta, fold, encoder in zip(trial.thetas, trial.folds, encoders, strict=True)
        ]
        return self.search(in_threads(widen, trial.folds, encoders), starts)

    def _with_fresh_l2(self, best: Formed) -> Formed:
        folds = [fold.in_step(best.trial.l2, best.l2) for fold in best.trial.folds]
        search = self.search(folds, best.trial.thetas)
        trial = search.best_near(best.l2)
        gained = best.trial.log_loss - trial.log_loss
        steps = [
            replace(step, log_loss=trial.log_loss, gain=step.gain + gained)
            if step.form == best.form
            else step
            for step in best.steps
        ]
        return replace(best, trial=trial, l2=trial.l2, steps=steps, search=search.points)


def room_for_features(examples: Examples, linear: Encoders, budget: Budget) -> int:
    """How many features curves and pairs may add."""
    n_rows, n_classes = min(examples.n_rows, _MOST_ROWS), len(examples.class_shares)
    limits = [_MOST_FEATURES, _MOST_VALUES / n_rows, _MOST_WORK / (n_rows * n_classes)]
    if budget.max_parameters is not None:
        limits.append(budget.max_parameters / n_classes - linear.width)
    if budget.max_memory is not None:  # five folds in float32, in half of it
        limits.append(budget.max_memory / (40 * len(examples.dataset) + 1000 * n_classes))
    return int(min(limits))
