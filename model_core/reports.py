"""The records that `model_core` hands back. Each holds plain values, ready for JSON."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from model_core.notices import Notice
from model_core.options import Form, SolverName, WeightKind
from model_core.table import Label

Stop: TypeAlias = Literal["converged", "iteration_limit", "stalled", "separated"]


@dataclass(frozen=True)
class Progress:
    stage: Literal["encoding", "embedding", "searching", "fitting"]
    iteration: int = 0  # while searching, the number of values of λ tried; or texts embedded
    objective: float | None = None  # while searching, the best held-out log-loss so far
    total: int | None = None  # while embedding, the number of distinct texts


@dataclass(frozen=True)
class ClassMetrics:
    label: Label
    support: float
    precision: float | None  # None if the class was never predicted
    recall: float | None  # None if no row has this label
    auc: float | None  # of this class against the rest; None unless the rows have both
    average_precision: float | None
    share: float | None  # of the rows. A calibrated model's mean probability is close to it
    mean_probability: float | None


@dataclass(frozen=True)
class ConfusionCell:
    actual: Label
    predicted: Label
    count: float


@dataclass(frozen=True)
class CalibrationBin:
    low: float
    high: float
    count: float
    confidence: float
    accuracy: float


@dataclass(frozen=True)
class CurvePoint:
    """What happens if only rows with confidence of at least `threshold` are answered."""

    threshold: float
    coverage: float
    precision: float
    precision_low: float  # one-sided 95% lower bound


@dataclass(frozen=True)
class Metrics:
    method: str  # "5-fold" or "holdout", then any split, as in ", time:date"; or "given rows"
    n_rows: int
    accuracy: float
    log_loss: float | None  # over rows whose label the model knows; None if there is none
    baseline_log_loss: float | None  # of always answering with the fit's weighted class shares
    brier: float
    mean_confidence: float
    calibration_error: float
    unknown_labels: int  # rows with a label that the model lacks; they count as wrong
    per_class: list[ClassMetrics]
    confusion: list[ConfusionCell]  # the cells that are not zero
    calibration: list[CalibrationBin]
    precision_coverage: list[CurvePoint]


@dataclass(frozen=True)
class SearchPoint:
    l2: float
    log_loss: float


@dataclass(frozen=True)
class EmbeddingStep:
    column: str
    embedder: str
    gain: float | None  # in held-out log-loss; None if it was not measured
    kept: bool


@dataclass(frozen=True)
class FormStep:
    form: Form
    log_loss: float  # on held-out rows
    gain: float  # over the last form that was kept
    kept: bool


@dataclass(frozen=True)
class PathPoint:
    l1: float
    log_loss: float
    n_features: int  # that are not zero, on average over the folds


@dataclass(frozen=True)
class FitReport:
    form: Form
    solver: SolverName
    l1: float
    l2: float
    converged: bool
    stop: Stop
    iterations: int
    objective: float
    seconds: float  # the whole of training, search included
    loss_curve: list[float]  # the objective as the fit went on, thinned to at most 200 values


@dataclass(frozen=True)
class SuspectRow:
    row: int  # from 1
    id: str | None  # if a column names the rows
    label: Label
    predicted: Label
    confidence: float  # in `predicted`


@dataclass(frozen=True)
class Report:
    classes: list[Label]
    n_rows: int
    repeated_rows: int | None  # copies of an earlier row; None where they were not counted
    weight_kind: WeightKind
    n_features: int
    fit: FitReport
    metrics: Metrics | None  # from held-out rows
    search: list[SearchPoint]
    path: list[PathPoint]  # with l1=auto, from the largest l1 down
    forms: list[FormStep]
    embeddings: list[EmbeddingStep]
    suspect_rows: list[SuspectRow]  # whose labels held-out fits find least likely, worst first
    constant_columns: list[str]  # these have no effect
    notices: list[Notice]

    @property
    def warnings(self) -> list[str]:
        return [notice.message for notice in self.notices]


@dataclass(frozen=True)
class Difference:
    """Second minus first, with its paired 95% interval."""

    estimate: float
    ci_low: float
    ci_high: float


@dataclass(frozen=True)
class Disagreement:
    row: int  # from 1
    label: Label
    predictions: list[Label]  # the first model's, then the second's


@dataclass(frozen=True)
class Comparison:
    metrics: list[Metrics]  # the first model's, then the second's
    accuracy: Difference | None  # None with fewer than two rows
    brier: Difference | None
    log_loss: Difference | None  # None if no fair comparison is possible
    unfair: str | None  # why not
    n_disagreements: int
    disagreements: list[Disagreement]  # the first 1,000
    notices: list[Notice]  # about the rows, as either model reads them


@dataclass(frozen=True)
class WordContribution:
    word: str
    log_odds: float


@dataclass(frozen=True)
class Contribution:
    column: str
    log_odds: float
    words: list[WordContribution] | None = None  # for text, the strongest words


@dataclass(frozen=True)
class PairContribution:
    columns: tuple[str, ...]
    log_odds: float  # already in the columns' contributions, in equal shares


@dataclass(frozen=True)
class Explanation:
    """`baseline` plus the contributions is `log_odds`, of `prediction` over `against`."""

    prediction: Label
    against: Label
    log_odds: float
    baseline: float
    contributions: list[Contribution]  # strongest first
    pairs: list[PairContribution]  # the strongest, first


@dataclass(frozen=True)
class Coefficient:
    label: Label  # the class; "class" on the wire
    term: str
    estimate: float
    odds_ratio: float | None  # None if too large for a float
    std_error: float | None
    z: float | None
    p_value: float | None
    ci_low: float | None
    ci_high: float | None


@dataclass(frozen=True)
class CoefficientTable:
    reference: Label
    baselines: dict[str, str]
    log_likelihood: float
    aic: float | None
    bic: float | None
    reason: str | None  # why standard errors, AIC and BIC are None
    total: int  # coefficients on all pages
    coefficients: list[Coefficient]
