"""What can be asked of a trained version, whether a server holds it or this process does."""

import io
import json
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any, TypeVar

import httpx
import numpy as np
import orjson
from pydantic import BaseModel

from model_core.notices import joined, notices_in, render
from service.api import analysis, drift, effects, overview, schemas
from service.client import bodies
from service.client.addresses import query_of
from service.client.bodies import Data, Rows
from service.client.connection import Service, version_path
from service.client.results import Predictions, Probabilities
from service.client.source import Source

Shape = TypeVar("Shape", bound=BaseModel)

NPZ = "application/x-npz"
PACKED_FROM = 2000  # bytes of a request; a shorter one's answer is quicker as JSON
PIECE_ROWS, PIECE_BYTES = 20_000, 16 << 20  # within a server's default limits, for 1,000 classes
SAME_IN_EACH_PIECE = "classes", "class_thresholds"


class Queries:
    """Each method is a route of the API, and its keywords are that route's options."""

    def __init__(self, service: Service, **defaults: Any) -> None:
        self._service, self._defaults = service, defaults

    def predict(self, data: Data, **options: Any) -> Predictions:
        """Each row's most probable class, with its probability."""
        return Predictions.of(self._by_row("/predict", data, options))

    def predict_proba(self, data: Data, **options: Any) -> Probabilities:
        """Each row's probability of every class."""
        return Probabilities.of(self._by_row("/predict_proba", data, options))

    def explain(self, data: Data, **options: Any) -> schemas.Explanations:
        """What each column adds to the log-odds of each row's answer."""
        return schemas.Explanations.model_validate(self._by_row("/explain", data, options))

    def evaluate(
        self, data: Data, y: Any = None, sample_weight: Any = None, **options: Any
    ) -> schemas.Evaluation:
        """The metrics on labelled rows."""
        with bodies.labelled(data, options, y=y, sample_weight=sample_weight) as source:
            return schemas.Evaluation.model_validate(self._post("/evaluate", source, options))

    def drift(self, data: Data, **options: Any) -> drift.Drift:
        """Whether the rows differ from those that the version was trained on."""
        with bodies.opened(bodies.rows_of(data)) as source:
            return drift.Drift.model_validate(self._post("/drift", source, options))

    def theta(self, **options: Any) -> schemas.Theta:
        return self._of_version("/theta", schemas.Theta, options)

    def coefficients(self, **options: Any) -> analysis.Coefficients:
        """One page of log-odds against a reference class. `offset=next_offset` gives the next."""
        return self._of_version("/coefficients", analysis.Coefficients, options)

    def margins(self, **options: Any) -> analysis.Margins:
        """Average marginal effects on each class's probability, for a version with `l2=0`."""
        return self._of_version("/margins", analysis.Margins, options)

    def tests(self, **options: Any) -> analysis.Tests:
        """A test of each column or product, for a version with `l2=0`."""
        return self._of_version("/tests", analysis.Tests, options)

    def inputs(self, **options: Any) -> overview.Inputs:
        """The columns that a row needs."""
        return self._of_version("/inputs", overview.Inputs, options)

    def strongest(self, label: Any = None, **options: Any) -> overview.Strongest:
        """The terms that move one class most."""
        return self._of_version("/strongest", overview.Strongest, {"class": label, **options})

    def effects(self, *columns: str, **options: Any) -> effects.Effects:
        """One column's curve, or two columns' pair. With none, the list of what was learned."""
        return self._of_version("/effects", effects.Effects, {"column": [*columns], **options})

    def onnx(self, **options: Any) -> bytes:
        """The version as an ONNX file."""
        return self._get("/onnx", options).content

    def _post(self, route: str, source: Source, options: dict[str, Any]) -> Any:
        is_long, request = source.size >= PACKED_FROM, source.as_body()
        if is_long:
            request["headers"]["accept"] = f"{NPZ}, application/json;q=0.5"
        query = query_of(self._defaults) | query_of(options)
        response = self._service.send("POST", route, params=query, **request)
        if response.headers.get("content-type") != NPZ:
            return self._service.document(response)
        with np.load(io.BytesIO(response.content), allow_pickle=False) as archive:
            arrays = dict(archive)
        return orjson.loads(arrays.pop("reply.json")) | arrays

    def _by_row(self, route: str, data: Data, options: dict[str, Any]) -> Any:
        """Long data goes in pieces, whose answers are joined into those of one request."""
        replies: list[dict[str, Any]] = []
        for rows_before, rows in _pieces(bodies.rows_to_score(data)):
            if replies:  # a promotion must not change models halfway
                place = json.dumps({"rows_before": rows_before})
                options = options | {"version": replies[0]["version"], "piece": place}
            with bodies.opened(rows) as source:
                replies.append(self._post(route, source, options))
        if len(replies) == 1:
            return replies[0]
        notices = joined(chain.from_iterable(map(notices_in, replies)))
        names = replies[0].keys() - {"warnings", "notices", *SAME_IN_EACH_PIECE}
        by_row = {name: _joined([reply[name] for reply in replies]) for name in names}
        return replies[0] | by_row | render(notices)

    def _of_version(self, route: str, shape: type[Shape], options: dict[str, Any]) -> Shape:
        return shape.model_validate(self._service.document(self._get(route, options)))

    def _get(self, route: str, options: dict[str, Any]) -> httpx.Response:
        query = query_of(self._defaults) | query_of(options)
        (model,), (version,) = query.pop("model", ["default"]), query.pop("version", [None])
        path = version_path(self._service, model, version)
        return self._service.send("GET", path + route, params=query)


def _pieces(rows: Rows) -> Iterator[tuple[int, Rows]]:
    if isinstance(rows, Path | bytes) or len(rows) <= bodies.FEW_ROWS:
        yield 0, rows
        return
    step = min(PIECE_ROWS, int(len(rows) * PIECE_BYTES / (bodies.size_of(rows) + 1)) + 1)
    for start in range(0, len(rows), step):
        yield start, rows[start : start + step]


def _joined(parts: list[Any]) -> Any:
    if any(isinstance(part, np.ndarray) for part in parts):
        return np.concatenate(parts)
    if isinstance(parts[0], dict):
        return {name: _joined([part[name] for part in parts]) for name in parts[0]}
    return list(chain.from_iterable(parts)) if isinstance(parts[0], list) else parts[0]
