from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from model_core.features import Encoders
from tests.support.tables import table_of

WORDS = "the then there card cards my payment pay failed refund İstanbul 退款 a ?".split()  # noqa: SIM905


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 2e-5), (np.float64, 1e-13)])
@pytest.mark.parametrize("rows", [slice(None), slice(0, 1), slice(100, 250)])
def test_a_shortcut_gives_the_products_of_the_whole_matrix(dtype, tolerance, rows):
    rng = np.random.default_rng(0)
    texts = [" ".join(rng.choice(WORDS, rng.integers(8))) for _ in range(1200)]
    texts[:4], texts[-1] = ["", "a ?", "pay " * 5000, "aaaaaaaaaaaa"], ""
    table = table_of(
        subject=("text", texts[:600]),
        shop=("category", [str(row % 300) for row in range(600)]),
        body=("text", texts[600:]),
        age=("number", rng.normal(size=600)),
    )
    encoders, kept = Encoders.fit(table, np.ones(600)), np.r_[:300, 400:600]
    design = encoders.design(table, kept, dtype)
    design = replace(design, shortcut=encoders.shortcut(table, kept, design))
    assert design.shortcut.n_values < design.sparse.nnz / 2

    design = design.take(rows)
    X = design.to_array().astype(float)
    theta, by_class = (rng.normal(size=shape) for shape in [(X.shape[1], 3), (3, len(X))])
    assert_allclose(design.logits(theta.astype(dtype)), (X @ theta).T, atol=tolerance)
    assert_allclose(design.pull_back(by_class.astype(dtype)), (by_class @ X).T, atol=tolerance)
