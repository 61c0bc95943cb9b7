import tracemalloc

import numpy as np

from model_core.features import corpus


def test_frequencies_of_many_chunks_need_only_a_few_totals_at_once(monkeypatch):
    monkeypatch.setattr(corpus, "_CHUNK_PIECES", 60)
    monkeypatch.setattr(corpus, "available_cores", lambda: 2)
    texts = corpus.Corpus.of([f"order order {row}" for row in range(2000)])
    tracemalloc.start()
    try:
        found = texts.frequencies(np.arange(2000.0) % 4)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert [found[texts.terms.index(term)] for term in ("order", "7", "8")] == [3000, 3, 0]
    assert peak < 30 * found.nbytes
