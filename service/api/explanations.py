"""The JSON of `Explanation`s, written from arrays. An object for each part is far slower."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np
import orjson
from numpy.typing import NDArray

from model_core.explain import Explained
from model_core.table import Label

Texts: TypeAlias = NDArray[np.object_]  # each item is some JSON, as bytes

ROW = b'{"prediction":%b,"against":%b,"log_odds":%b,"baseline":%b,'
LISTS = b'"contributions":[%b],"pairs":[%b]}'
COLUMN, PAIR = b'{"column":%b,"log_odds":%b,"words":%b}', b'{"columns":%b,"log_odds":%b}'
CHUNK_VALUES = 20_000  # formatted at once, which keeps them in the cache


def write(blocks: Iterable[Explained], classes: list[Label]) -> list[orjson.Fragment]:
    """Each fragment is a run of the list's items."""
    labels = _texts(classes)
    return [orjson.Fragment(chunk) for block in blocks for chunk in _chunks(block, labels)]


def _chunks(block: Explained, labels: Texts) -> Iterator[bytes]:
    columns, pairs = block.columns, block.pairs
    (n_rows, n_columns), n_pairs = columns.order.shape, pairs.order.shape[1]
    row = ROW + LISTS % (b",".join([COLUMN] * n_columns), b",".join([PAIR] * n_pairs))
    names, pair_names = _texts(columns.names), _texts(pairs.names)
    words = _texts([None]).repeat(columns.order.size).reshape(n_rows, n_columns)
    for name, by_row in block.words.items():
        words[columns.order == columns.names.index(name)] = _texts(by_row)

    end = 4 + 3 * n_columns  # of the contributions, among a row's values
    width = end + 2 * n_pairs
    for start in range(0, n_rows, step := CHUNK_VALUES // width + 1):
        at = slice(start, start + step)
        values = np.empty((len(words[at]), width), object)
        values[:, 0], values[:, 1] = labels[block.winners[at]], labels[block.rivals[at]]
        values[:, 2], values[:, 3] = _numbers(block.log_odds[at]), _numbers(block.baselines[at])
        values[:, 4:end:3] = names[columns.order[at]]
        values[:, 5:end:3] = _numbers(columns.log_odds[at])
        values[:, 6:end:3] = words[at]
        values[:, end::2] = pair_names[pairs.order[at]]
        values[:, end + 1 :: 2] = _numbers(pairs.log_odds[at])
        yield b",".join([row] * len(values)) % tuple(values.ravel().tolist())


def _texts(items: Sequence[Any]) -> Texts:
    return np.fromiter(map(orjson.dumps, items), object, len(items))


def _numbers(values: NDArray[Any]) -> Texts:
    text = orjson.dumps(values.astype(float).ravel(), option=orjson.OPT_SERIALIZE_NUMPY)
    return np.fromiter(text[1:-1].split(b","), object, values.size).reshape(values.shape)
