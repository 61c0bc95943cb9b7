"""Which text columns are embedded, before held-out rows judge whether that helps."""

from collections.abc import Callable
from functools import partial, reduce

import numpy as np

from model_core.errors import InvalidData, TooLarge
from model_core.features import Encoders
from model_core.features.embedding import Embedder, EmbeddingEncoder
from model_core.fitting.checks import check_size
from model_core.options import Budget, TrainOptions
from model_core.reports import Progress
from model_core.table import Dataset


def embed_texts(
    dataset: Dataset,
    encoders: Encoders,
    embedder: Embedder | None,
    options: TrainOptions,
    budget: Budget,
    progress: Callable[[Progress], None],
) -> list[EmbeddingEncoder]:
    """An encoder for each text column, if the options and the budget allow it."""
    columns = {name: texts for name, texts in dataset.table.texts.items() if any(texts)}
    if options.embed is True and not columns:
        raise InvalidData(
            "embed=true needs a text column. Declare one in `types`, or leave `embed` out.",
            "invalid_option",
        )
    if options.embed is True and embedder is None:
        raise InvalidData(
            "embed=true needs an embedder. The operator names one in SOFTMAX_EMBEDDER.",
            "no_embedder",
        )
    if embedder is None or not (options.embed and options.has_only_ridge):
        return []
    try:  # before the long wait: all that matters here is their width
        blanks = (EmbeddingEncoder(name, embedder, np.zeros(embedder.width), 1) for name in columns)
        check_size(dataset, reduce(Encoders.with_dense, blanks, encoders), budget)
    except TooLarge:
        if options.embed is True:
            raise
        return []
    sizes = [len(set(texts) - {""}) for texts in columns.values()]
    fitted: list[EmbeddingEncoder] = []

    def show(n_done: int) -> None:
        progress(Progress("embedding", sum(sizes[: len(fitted)]) + n_done, total=sum(sizes)))

    fit = partial(EmbeddingEncoder.fit, centre=options.fit_intercept)
    for name, texts in columns.items():
        fitted.append(fit(texts, dataset.weights, name, embedder, show))
    return fitted
