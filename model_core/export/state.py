"""A model's parts as JSON and arrays of numbers, so that nothing is ever pickled."""

import json
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from model_core.features.categories import CategoryEncoder
from model_core.features.embedding import Embedder, EmbeddingEncoder
from model_core.features.encoder import Encoder, State
from model_core.features.encoders import Encoders
from model_core.features.numbers import NumberEncoder, TrendEncoder
from model_core.features.products import ProductEncoder
from model_core.features.sparse import SparseEncoder
from model_core.features.terms import TermEncoder
from model_core.features.text import TextEncoder

Arrays: TypeAlias = dict[str, NDArray[Any]]

FORMAT = 2
_KINDS: list[type[Encoder]] = [
    NumberEncoder,
    TrendEncoder,
    CategoryEncoder,
    TextEncoder,
    SparseEncoder,
    EmbeddingEncoder,
    ProductEncoder,
    TermEncoder,
]


def state_of(encoders: Encoders) -> State:
    return {
        "dense": [{"kind": encoder.kind, **encoder.state()} for encoder in encoders.dense],
        "sparse": [{"kind": encoder.kind, **encoder.state()} for encoder in encoders.sparse],
        "intercept": encoders.intercept,
    }


def encoders_of(state: State, embedder: Embedder | None = None) -> Encoders:
    kinds = {kind.kind: kind for kind in _KINDS}
    handed = {"embedder": embedder} if embedder else {}
    dense, sparse = (
        [kinds[each["kind"]].restore(each | handed) for each in state[side]]
        for side in ("dense", "sparse")
    )
    return Encoders(dense, sparse, state["intercept"])


def pack(state: State) -> Arrays:
    """The state's arrays, and one more that holds the rest as JSON: vocabularies are long."""
    arrays: Arrays = {}

    def set_aside(array: NDArray[Any]) -> dict[str, str]:
        arrays[name := str(len(arrays))] = array
        return {"array": name}

    text = json.dumps(state, default=set_aside)
    return arrays | {"state": np.frombuffer(text.encode(), np.uint8)}


def unpack(arrays: Arrays) -> State:
    def take_back(found: State) -> Any:
        return arrays[found["array"]] if found.keys() == {"array"} else found

    state: State = json.loads(arrays["state"].tobytes(), object_hook=take_back)
    return state
