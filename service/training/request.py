"""Every option of `/train`, whether it came in the query or beside the data."""

from dataclasses import fields
from typing import Annotated, Any, Literal

from pydantic import ConfigDict, Field, field_validator

from model_core.options import SolverName, TrainOptions
from service.columns import ColumnOptions
from service.registry.promotion import Promote

NonNegative = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]


class TrainRequest(ColumnOptions):
    model_config = ConfigDict(extra="forbid", serialize_by_alias=True)

    model: str = Field("default", description="The model that gets a new version.")
    l2: NonNegative | Literal["auto"] = Field(
        "auto", description="The weight decay λ, or `auto` to choose it by held-out log-loss."
    )
    solver: SolverName = Field(
        "auto", description="The tuned solver, full-batch gradient descent, or stochastic."
    )
    learning_rate: Positive | None = Field(
        None, description="The step of `gd` and `sgd`. By default, taken from the data."
    )
    batch_size: int | None = Field(None, ge=1, le=10**9, description="Rows in a step of `sgd`.")
    max_iter: int | None = Field(
        None, ge=1, le=10**9, description="Iterations at most; for `sgd`, passes over the data."
    )
    tol: Positive | None = Field(
        None, description="Stop this close to the optimal objective, as a share of it."
    )
    seed: int = Field(0, ge=0, lt=2**63, description="Seeds the folds and `sgd`'s shuffling.")
    standardize: bool = Field(True, description="Centre and scale numbers before the penalty.")
    fit_intercept: bool = Field(True, description="Give each class an unpenalised intercept.")
    validate_: bool = Field(True, alias="validate", description="Report held-out metrics.")
    class_weight: Literal["balanced"] | dict[str, NonNegative] | None = Field(
        None, description="`balanced`, or a weight by label; in a query, repeat `label:weight`."
    )
    promote: Promote = Field(
        "auto", description="Whether the version goes live. `if_better` needs `validation` rows."
    )
    wait: bool = Field(True, description="If false, answer 202 at once, with the job to follow.")

    @field_validator("promote", mode="before")
    @classmethod
    def _booleans_as_words(cls, given: Any) -> Any:
        return str(given).lower() if isinstance(given, bool | str) else given

    @field_validator("class_weight", mode="before")
    @classmethod
    def _pairs_as_map(cls, given: Any) -> Any:
        pairs = [given] if isinstance(given, str) else given
        if not isinstance(pairs, list):
            return given
        if pairs == ["balanced"]:
            return "balanced"
        if not all(isinstance(pair, str) and ":" in pair and pair[0] != "{" for pair in pairs):
            raise ValueError("give `balanced`, or `label:weight` for each class")
        return dict(pair.rsplit(":", 1) for pair in pairs)

    def train_options(self) -> TrainOptions:
        values = self.model_dump()
        return TrainOptions(**{option.name: values[option.name] for option in fields(TrainOptions)})
