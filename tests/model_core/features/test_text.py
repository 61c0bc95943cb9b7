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


def test_the_words_of_many_texts_add_up_and_are_as_each_would_get_alone():
    rng, words = np.random.default_rng(0), ["card", "cards", "pay", "payment", "a", "退款", "?"]
    encoder = TextEncoder.fit([" ".join(words)], np.ones(1), "note").for_serving()
    texts = [" ".join(rng.choice([*words, "zzz"], rng.integers(12))) for _ in range(5000)]
    weights, (winners, rivals) = (
        rng.normal(size=(encoder.width, 3)),
        rng.integers(3, size=(2, 5000)),
    )

    def explained(method, rows):
        table = table_of(note=("text", texts[rows]))
        return next(iter(method(table, weights, winners[rows], rivals[rows]).values()))

    together = explained(encoder.words, slice(None))
    totals = [sum(shares.values()) for shares in together]
    assert totals == pytest.approx(explained(encoder.contributions, slice(None)), abs=1e-12)
    for row in range(0, 5000, 250):
        assert together[row] == explained(encoder.words, slice(row, row + 1))[0]
