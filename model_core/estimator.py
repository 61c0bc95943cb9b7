"""`train` and its model, as a scikit-learn classifier. It needs the extra `sklearn`."""

import inspect
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from functools import partial
from typing import Any, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import TypeAdapter
from scipy.sparse import csr_array
from scipy.special import log_softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags, check_array, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted

from model_core import frames
from model_core.arrays import Indices, Matrix, Vector
from model_core.errors import InvalidData
from model_core.explain import explain
from model_core.model import Model
from model_core.notices import Notice
from model_core.options import TrainOptions, unknown_option
from model_core.reports import Explanation
from model_core.table import Dataset, Schema, Table
from model_core.training import train

Answer = TypeVar("Answer")

_DEFAULTS = {  # scikit-learn wants none of them mutable
    name: tuple(default) if isinstance(default, list) else default
    for name, default in asdict(TypeAdapter(TrainOptions).validate_python({})).items()
} | {"types": None, "embedder": None}
_SPARSE_FROM = 256  # columns; a narrower sparse matrix gives the model of the dense one


class InvalidInput(InvalidData, ValueError):
    """scikit-learn's tools expect a `ValueError`."""


class SoftmaxWarning(UserWarning):
    """What the service would say in `warnings`."""


class SoftmaxClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Softmax regression on arrays, sparse matrices and data frames.

    Its parameters are the fields of `TrainOptions`, and `types`, which maps columns of a frame to
    number, category, text, date or vector where their dtypes say otherwise. `embedder` is
    for text columns, and follows the protocol `Embedder`.
    """

    def __init__(self, **options: Any) -> None:
        for name in options.keys() - _DEFAULTS.keys():
            raise TypeError(unknown_option(name, _DEFAULTS).message)
        self.__dict__.update(_DEFAULTS | options)

    # scikit-learn finds the parameters here, and so do editors and help().
    __init__.__signature__ = inspect.Signature(  # type: ignore[attr-defined]
        [inspect.Parameter("self", inspect.Parameter.POSITIONAL_ONLY)]
        + [
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default)
            for name, default in _DEFAULTS.items()
        ]
    )

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        options = self.get_params()
        embedder = options.pop("embedder")
        with _as_value_error():
            types, frame = options.pop("types") or {}, frames.frame_of(X)
            if frame is not None:
                table = frames.table_of(frame, frames.schema_of(frame, types))
            elif types:
                raise InvalidData("`types` is for a data frame, and X is none.", "invalid_option")
            else:
                table = _table_of_matrix(_checked(X), None)
            classes, targets = _classes_of(y)
            labels = [int(c) if isinstance(c, float) else c for c in classes.tolist()]
            dataset = Dataset.of(table, labels, targets, sample_weight)
            self.model_, self.report_ = train(
                dataset, TrainOptions(**options), embedder=embedder, for_drift=False
            )
        kept = set(self.model_.classes)  # a class with no weight is dropped
        self.classes_ = classes[[label in kept for label in labels]]
        self.n_iter_ = self.report_.fit.iterations
        self._schema = table.schema  # the lasso may leave the model with fewer columns
        self._titles = list(getattr(X, "columns", ()))  # even if they are only numbers
        self.n_features_in_ = len(table.schema.columns) or self.report_.n_features
        self.__dict__.pop("feature_names_in_", None)
        if frame is not None:
            self.feature_names_in_ = np.array(frame.columns, object)
        for notice in self.report_.notices:
            kind = ConvergenceWarning if notice.code == "not_converged" else SoftmaxWarning
            warnings.warn(notice.message, kind, stacklevel=2)
        return self

    def predict_proba(self, X: Any) -> Matrix:
        """(n_rows, n_classes), in the order of `classes_`."""
        return self._answer(Model.score, X)

    def predict_log_proba(self, X: Any) -> Matrix:
        return np.asarray(log_softmax(self._answer(Model.logits, X), axis=1))

    def predict(self, X: Any) -> NDArray[Any]:
        winners = self._answer(Model.logits, X).argmax(axis=1)
        return np.asarray(self.classes_[winners])

    def decision_function(self, X: Any) -> Matrix:
        """The logits; with two classes, the log-odds of the second."""
        logits = self._answer(Model.logits, X)
        return logits[:, 1] - logits[:, 0] if len(self.classes_) == 2 else logits

    def explain(self, X: Any, **options: Any) -> list[Explanation]:
        """Each column's exact part in each answer. The options are those of `/explain`."""
        return self._answer(partial(explain, **options), X)

    @property
    def coef_(self) -> Matrix:
        """(n_classes, n_terms) in the units of X; with two classes, one row, as scikit-learn's."""
        places = {term: at for at, term in enumerate(self.terms_)}
        by_class = np.zeros((len(self.classes_), len(places)))
        by_class[:, [places[term] for term in self.model_.feature_names]] = self.model_.theta.T
        return self._linear(by_class)

    @property
    def intercept_(self) -> Vector:
        return self._linear(self.model_.intercept)

    @property
    def terms_(self) -> NDArray[np.object_]:
        """The name of each column of `coef_`. The columns of numbers come first, used or not."""
        numbers = (column.name for column in self._schema.columns if column.type == "number")
        return np.array(list(dict.fromkeys([*numbers, *self.model_.feature_names])), object)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags

    def __getstate__(self) -> dict[str, Any]:
        """The model goes in its stored format, without the look-up tables that scoring builds."""
        state = dict(super().__getstate__())
        return state | {"model_": self.model_.state()} if "model_" in state else state

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "model_" in state:
            meta, arrays = state["model_"]
            state = state | {"model_": Model.restore(meta, arrays, state["embedder"])}
        super().__setstate__(state)

    def _linear(self, by_class: Matrix) -> Matrix:
        if (form := self.report_.fit.form) != "linear":
            raise AttributeError(
                f'This model has {form}, so it has no coefficients. Use explain, or form="linear".'
            )
        return by_class[1:] - by_class[:1] if len(by_class) == 2 else by_class

    def _answer(self, ask: Callable[[Model, Table], tuple[Answer, list[Notice]]], X: Any) -> Answer:
        if "model_" not in self.__dict__:  # the check itself outlasts scoring a row
            check_is_fitted(self)
        with _as_value_error():
            answer, notices = ask(self.model_, self._table(X))
        for notice in notices:
            warnings.warn(notice.message, SoftmaxWarning, stacklevel=3)
        return answer

    def _table(self, X: Any) -> Table:
        schema = self.model_.schema
        if schema.named and (frame := frames.frame_of(X)) is not None:
            return frames.table_of(frame, schema)
        if schema.named and len(self._schema.spans) < len(self._schema.columns):
            message = "The model has columns that are not numbers, so X must be a data frame."
            raise InvalidData(message, "named_rows_needed")
        if hasattr(X, "iloc") and X.ndim == 2 and set(X.columns) == set(self._titles):
            X = X[self._titles]
        X = _checked(X)
        if X.shape[1] != self.n_features_in_:
            raise InvalidData(
                f"X has {X.shape[1]} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input.",
                "wrong_feature_count",
            )
        table = _table_of_matrix(X, self._schema)
        is_whole = len(schema.columns) == len(self._schema.columns)
        return table if is_whole else table.only({column.name for column in schema.columns})


def _checked(X: Any) -> Any:
    if type(X) is np.ndarray and X.ndim == 2 and X.size and X.dtype.char in "fd":
        return X  # the table checks the rest, far more quickly
    return check_array(X, "csr", dtype=[np.float64, np.float32], ensure_all_finite="allow-nan")


def _table_of_matrix(X: Any, schema: Schema | None) -> Table:
    """A model of a sparse matrix has a schema with no columns."""
    is_sparse = not isinstance(X, np.ndarray)
    stays_sparse = not schema.columns if schema else is_sparse and X.shape[1] > _SPARSE_FROM
    if not stays_sparse:
        return Table.of_matrix(X.toarray() if is_sparse else X, schema)
    sparse = csr_array(X)
    if not np.isfinite(sparse.data).all():
        raise InvalidData("A sparse X must hold finite numbers, and no gaps.", "bad_matrix")
    return Table(Schema((), named=False), np.empty((X.shape[0], 0)), sparse=sparse)


def _classes_of(y: ArrayLike) -> tuple[NDArray[Any], Indices]:
    labels = column_or_1d(y, warn=True)
    has_gaps = labels.dtype.kind == "O" and any(map(frames.is_gap, set(labels)))
    if has_gaps or (labels.dtype.kind == "f" and not np.isfinite(labels).all()):
        raise InvalidData("Input y contains NaN or infinity. Drop those rows.", "no_labels")
    if labels.dtype.kind not in "OU" or not all(isinstance(label, str) for label in set(labels)):
        check_classification_targets(labels)
        return np.unique(labels, return_inverse=True)
    # NumPy would sort all the strings, which can outlast the fit.
    codes = {label: code for code, label in enumerate(sorted(set(labels)))}
    return np.array(list(codes), labels.dtype), np.fromiter(map(codes.__getitem__, labels), np.intp)


@contextmanager
def _as_value_error() -> Iterator[None]:
    try:
        yield
    except InvalidData as error:
        raise InvalidInput(error.message, error.code, error.details) from None
