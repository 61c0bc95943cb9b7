"""The labelled rows that training draws on, and the kind that lie in this process."""

from abc import ABC, abstractmethod
from functools import cached_property

from model_core.arrays import Vector
from model_core.cores import available_cores
from model_core.features import Encoders
from model_core.fitting import checks
from model_core.fitting.census import Census
from model_core.fitting.flattery import worst_flattery
from model_core.fitting.plans import Plan
from model_core.fitting.problem import Problem, WeightRange, fit_encoders, needs_float64
from model_core.fitting.repeats import Repeats, are_frequencies
from model_core.fitting.splits import MOST_HELD_OUT, N_FOLDS, Split
from model_core.fitting.stricter import stricter_plans
from model_core.fitting.trials import Fold
from model_core.loss.block import Block
from model_core.options import Budget, TrainOptions, WeightKind
from model_core.table import Dataset

_HOLDOUT_FROM_ROWS = 5000  # and only when the work is large: a fifth of fewer is too noisy
_HOLDOUT_FROM_WORK = 5e7  # entries of X × (classes + 6)
_HOLDOUT_FOR_FORM = 8000  # rows: curves and pairs make any work large
_HOLDOUT_FROM_BYTES = 2e8  # of θ and X over all folds, whatever the number of rows


class Examples(ABC):
    """The rows and classes that have weight, wherever they are kept."""

    def __init__(self, dataset: Dataset, census: Census, options: TrainOptions) -> None:
        """`dataset` is the rows of the census, or a sample of them."""
        self._options = options
        self._factors, self.notices = checks.weigh_classes(dataset.classes, census.totals, options)
        is_kept = self._factors > 0
        self.dataset = checks.with_weight(dataset, self._factors)
        self.n_rows = int(census.counts[is_kept].sum())
        self.class_weights = self._factors[is_kept]  # what class_weight multiplies them by
        weighed = census.totals[is_kept] * self.class_weights
        self.class_shares = weighed / weighed.sum()

        is_counted = options.weight_kind == "count" or (
            options.weight_kind == "auto" and census.are_counts and are_frequencies(self.dataset)
        )
        self.weight_kind: WeightKind = "count" if is_counted else "survey"
        self.weights_are_counts = is_counted and census.are_counts
        self.n_copies: int | None = None  # counted only if rows are held out, all in this process
        is_named = options.split not in ("auto", "random")
        self.plan = Plan.named(options.split, self.dataset) if is_named else Plan()

    @cached_property
    def repeats(self) -> Repeats:
        if self._options.weight_kind == "count":  # the caller vouches for every repeat
            return Repeats.none(self.dataset.weights, self.weights_are_counts)
        return Repeats.of(self.dataset, self.weights_are_counts)

    def at_hand(self) -> "Examples":
        """Those that are in this process: all, or a sample. Curves and pairs are found in them."""
        return self

    @abstractmethod
    def folds(self, encoders: Encoders, *, for_form: bool = False) -> list[Fold]:
        """Several folds, one holdout, or none if no row can be held out."""

    @abstractmethod
    def problem(self, encoders: Encoders, l2: float) -> Problem:
        """All the rows, in the precision that this λ needs."""


class LocalExamples(Examples):
    def __init__(self, dataset: Dataset, options: TrainOptions, budget: Budget) -> None:
        checks.check_classes(dataset.classes, budget)
        checks.check_weights(dataset.weights)
        census = Census.of(dataset.targets, dataset.weights, len(dataset.classes))
        super().__init__(dataset, census, options)
        self._is_settled = False

    def folds(self, encoders: Encoders, *, for_form: bool = False) -> list[Fold]:
        self.settle_plan(encoders, for_form)
        n_folds, n_wanted, n_threads = N_FOLDS, N_FOLDS, 1
        if self._is_large(encoders, for_form):
            n_folds = max(N_FOLDS, self.n_rows // MOST_HELD_OUT)
            n_wanted, n_threads = 1, available_cores()
        splits = self.plan.splits(self.dataset, n_folds, n_wanted, self._options.seed)
        folds = (self._fold(split, n_threads) for split in splits)
        # With no intercept, a fold whose training rows are all blank has nothing to fit.
        return [fold for fold in folds if fold.training.encoders.width]

    def problem(self, encoders: Encoders, l2: float) -> Problem:
        return self._problem(encoders, self.dataset.weights, l2, available_cores())

    def settle_plan(self, encoders: Encoders, for_form: bool) -> None:
        """Once, before any search: take a stricter plan if the random one flatters."""
        if self._is_settled:
            return
        self._is_settled, self.n_copies, dataset = True, self.repeats.n_copies, self.dataset
        if self.plan.kind == "random":
            self.plan = Plan(groups=self.repeats.originals, by_count=self.repeats.are_separate)
        is_auto = self._options.split == "auto"
        plans = stricter_plans(dataset, self.repeats.originals) if is_auto else []
        # Keeping the rows of an id together takes nothing from a model that has no level for it.
        levels = dataset.table.categories
        free = [plan for plan in plans if plan.id_column and plan.id_column not in levels]
        seed = self._options.seed
        if found := worst_flattery(dataset, encoders, self.plan, plans, seed, may_bend=for_form):
            self.plan = found.plan
            self.notices.append(found.notice())
        elif free:
            self.plan = free[0]
        elif self.plan.kind == "random":
            self.notices += self.repeats.notices()

    def _is_large(self, encoders: Encoders, for_form: bool) -> bool:
        n_classes, n_values = len(self.class_shares), encoders.n_values(self.dataset.table)
        if N_FOLDS * 4 * (n_values + 4 * encoders.width * n_classes) > _HOLDOUT_FROM_BYTES:
            return True
        if for_form and self.n_rows >= _HOLDOUT_FOR_FORM:
            return True
        work = n_values * (n_classes + 6)
        return self.n_rows >= _HOLDOUT_FROM_ROWS and work > _HOLDOUT_FROM_WORK

    def _fold(self, split: Split, n_threads: int) -> Fold:
        dataset, rows = self.dataset, split.held_rows
        encoders = fit_encoders(dataset.table, split.training, self._options)
        training = self._problem(encoders, split.training, None, n_threads)
        design = encoders.design(dataset.table, rows, training.rows.shape.dtype)
        targets, held = dataset.targets[rows], split.held_out[rows]
        evidence = self.repeats.evidence[rows] * (held / dataset.weights[rows])
        if self.repeats.copies_by_class is not None:  # new rows will not be oversampled
            held = held / self.repeats.copies_by_class[targets]
        return Fold(training, Block(design, targets, held), evidence, split)

    def _problem(
        self, encoders: Encoders, weights: Vector, l2: float | None, n_threads: int
    ) -> Problem:
        weights = weights * self.class_weights[self.dataset.targets]
        precise = needs_float64(self._options, l2, WeightRange.of(weights), encoders)
        return Problem.of(self.dataset, encoders, weights, precise=precise, n_threads=n_threads)
