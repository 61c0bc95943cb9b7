import numpy as np
import pytest
from numpy.testing import assert_allclose

from model_core.features.text import TextEncoder
from tests.support.tables import table_of

WORDS = ["the", "then", "Card", "cards", "aaaaaa", "İstanbul", "退款失败", "a", "?", "\n"]


@pytest.mark.parametrize("seed", range(3))
def test_training_texts_are_encoded_as_a_stored_encoder_would(seed):
    rng = np.random.default_rng(seed)
    texts = [" ".join(rng.choice(WORDS, rng.integers(6))) for _ in range(40)]
    whole = TextEncoder.fit(texts, np.ones(40), "text")
    weights = rng.integers(3, size=40) * (np.arange(40) < 12.0)
    fold = TextEncoder.fit(texts, weights, "text")
    assert fold.known[0] is whole.known[0]

    alone = TextEncoder.fit(np.repeat(texts, weights).tolist(), np.ones(weights.sum()), "text")
    assert dict(zip(fold.terms, fold.idf, strict=True)) == dict(
        zip(alone.terms, alone.idf, strict=True)
    )
    table, stored = table_of(text=("text", texts)), TextEncoder.restore(fold.state())
    assert_allclose(*(each.encode(table).to_csr().toarray() for each in (fold, stored)))
