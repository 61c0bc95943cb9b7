"""What a caller can ask of training, and the bounds it runs within.

A field of `TrainOptions` is an option's only declaration. It checks `fit` and `/train`, and is
what `/docs` shows.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import fields
from typing import Annotated, Any, Literal, TypeAlias

from pydantic import (
    AfterValidator,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)
from pydantic.dataclasses import dataclass

from model_core.errors import InvalidData, did_you_mean, quote
from model_core.table import Schema

SolverName: TypeAlias = Literal["auto", "gd", "sgd"]
Form: TypeAlias = Literal["linear", "curves", "pairs"]
WeightKind: TypeAlias = Literal["count", "survey"]
NonNegative: TypeAlias = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Positive: TypeAlias = Annotated[float, Field(gt=0, allow_inf_nan=False)]

# A query says a list by repeating the option, so a list of one arrives as the value alone.
Repeatable = BeforeValidator(lambda given: [given] if isinstance(given, str | int) else given)


def pairs(example: str, *words: str) -> BeforeValidator:
    """Lets a map be written as one or more of `key:value`. The `words` pass as they are."""

    def as_map(given: Any) -> Any:
        items = [given] if isinstance(given, str) else given
        if not isinstance(items, list):
            return given
        if len(items) == 1 and items[0] in words:
            return items[0]
        if not all(isinstance(item, str) and ":" in item and item[-1] != "}" for item in items):
            raise ValueError(" or ".join([f"write each like {example}", *map(repr, words)]))
        return {key: value.strip() for key, _, value in (item.rpartition(":") for item in items)}

    return BeforeValidator(as_map)


def _check_split(split: str) -> str:
    kind, _, column = split.partition(":")
    if split not in ("auto", "random") and not (kind in ("group", "time") and column):
        raise ValueError("give 'auto', 'random', group:COLUMN or time:COLUMN")
    return split


@dataclass(frozen=True, kw_only=True, config=ConfigDict(extra="forbid"))
class TrainOptions:
    form: Literal["auto", Form] | None = Field(
        None,
        description="`curves` adds a learned curve for each number, and `pairs` also interactions "
        "of two columns. `auto` takes the simplest that held-out rows support. The default is "
        "`auto` for a table, and `linear` for `X` or where other options say which model is meant.",
    )
    l2: NonNegative | Literal["auto"] = Field(
        "auto", description="The weight decay λ, or `auto` to choose it by held-out log-loss."
    )
    l1: NonNegative | Literal["auto"] = Field(
        0,
        description="The grouped lasso, which takes a feature out of every class at once, or "
        "`auto` to choose it by held-out log-loss. `l2` is then 0, unless it is given a number.",
    )
    max_columns: int | None = Field(
        None, ge=1, le=10**9, description="Fit the best model that needs at most this many columns."
    )
    terms: Annotated[list[str], Repeatable] = Field(
        [],
        max_length=1000,
        description="Products of columns and whole powers to add, as `ses:write` or `age^2`.",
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
    validate: bool = Field(True, description="Report held-out metrics.")
    class_weight: Annotated[
        Literal["balanced"] | dict[Any, NonNegative] | None, pairs("fraud:5", "balanced")
    ] = Field(
        None, description="`balanced`, or a weight by label; in a query, repeat `label:weight`."
    )
    split: Annotated[str, AfterValidator(_check_split)] = Field(
        "auto",
        description="How rows are held out: `random`; `group:COLUMN` keeps a group in one fold; "
        "`time:COLUMN` holds out the latest. `auto` is random unless that flatters the model.",
    )
    weight_kind: Literal["auto", "count", "survey"] = Field(
        "auto",
        description="`count`: a weight of 2, or a repeated row, is two observations. `survey`: "
        "each row is one, and standard errors are sandwich estimates.",
    )
    embed: Literal["auto"] | bool = Field(
        "auto",
        description="Give text columns the operator's pretrained embedder. `auto` does if there is "
        "one and held-out rows show that it helps.",
    )

    @property
    def has_only_ridge(self) -> bool:
        return bool(self.l2) and not self.l1 and not self.max_columns

    @property
    def searches(self) -> bool:
        """Whether held-out rows must choose a penalty, or the columns."""
        return (self.l1 or self.l2) == "auto" or self.max_columns is not None

    def form_for(self, schema: Schema) -> Literal["auto", Form]:
        """A caller who fixes the objective or the solver means the model of the textbooks."""
        is_free = self.l2 == self.solver == "auto" and self.standardize and self.fit_intercept
        is_free = is_free and not self.terms
        for name in ("l1", "max_columns"):
            if getattr(self, name) and self.form not in (None, "linear"):
                raise InvalidData(
                    f"{name} fits the linear form. Leave out form, or {name}.", "invalid_option"
                )
            is_free = is_free and not getattr(self, name)
        if self.l2 == 0 and self.form not in (None, "linear"):
            raise InvalidData(
                f"form={self.form} needs a penalty. Leave out l2=0, or form.", "invalid_option"
            )
        return self.form or ("auto" if schema.named and is_free else "linear")

    def __post_init__(self) -> None:
        if self.embed is True and not self.has_only_ridge:
            raise InvalidData(
                "embed=true does not go with l2=0, l1 or max_columns. Leave one of them out.",
                "invalid_option",
            )
        if self.l1 and self.solver != "auto":
            raise InvalidData(
                f"solver={self.solver} cannot reach the exact zeros of l1. Leave solver out.",
                "invalid_option",
            )

    @model_validator(mode="wrap")
    @classmethod
    def _refuse_in_our_words(cls, given: Any, check: Any) -> Any:
        try:
            return check(given)
        except ValidationError as error:
            raise refusal_of(error.errors(), [option.name for option in fields(cls)]) from None


@dataclass(frozen=True, kw_only=True)
class Budget:
    """Training past any of these is refused before it starts. None is no bound."""

    max_classes: int | None = None
    max_parameters: int | None = None  # features × classes
    max_memory: int | None = None  # estimated bytes


def refusal_of(faults: Sequence[Mapping[str, Any]], known: Collection[str]) -> InvalidData:
    name, value = str(faults[0]["loc"][0]), faults[0]["input"]
    if faults[0]["type"] in ("extra_forbidden", "unexpected_keyword_argument"):
        return unknown_option(name, known)
    if faults[0]["type"] == "missing":
        return InvalidData(f"Option {name} is required. Add it.", "invalid_option")
    # A value that fits no side of a union has a fault for each side.
    reasons = [f["msg"].removeprefix("Value error, ") for f in faults[:3] if f["loc"][0] == name]
    wanted = ", or ".join(dict.fromkeys(reason[0].lower() + reason[1:] for reason in reasons))
    return InvalidData(f"Option {name} is {quote(value)}: {wanted}.", "invalid_option")


def unknown_option(name: str, known: Collection[str]) -> InvalidData:
    hint = did_you_mean(name, known) or " Leave it out; /docs lists the options."
    return InvalidData(f"There is no option {quote(name)}.{hint}", "unknown_option")
