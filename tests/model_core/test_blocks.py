"""Scoring in blocks changes no answer, and keeps memory from growing as rows × classes."""

import tracemalloc
from dataclasses import asdict, replace

import numpy as np
import pytest

from model_core import model as scoring
from model_core.errors import InvalidData
from model_core.evaluation import evaluate
from model_core.table import Dataset, Table
from model_core.training import fit

RANDOM = np.random.default_rng(0)
X = RANDOM.integers(4, size=(20_000, 2)).astype(float)
Y = (10 * X[:, 0] + RANDOM.integers(70, size=len(X))).astype(int)


@pytest.fixture(scope="module")
def whole():
    return fit(X[:3000], Y[:3000], l2=1, validate=False)[0]


@pytest.fixture
def in_blocks(whole, monkeypatch):
    assert whole.block_rows > len(X)
    monkeypatch.setattr(scoring, "_BLOCK_VALUES", 700 * len(whole.classes))
    return replace(whole)


def test_answers_warnings_and_refusals_name_the_same_rows(whole, in_blocks):
    rows = X.copy()
    rows[[3, 699, 700, 19_999], 0], rows[5000, 1] = np.nan, 1e6
    (ours, our_notices), (theirs, notices) = (
        m.score(Table.of_matrix(rows)) for m in (in_blocks, whole)
    )
    np.testing.assert_allclose(ours, theirs, atol=1e-12)
    assert our_notices == notices
    assert [notice.rows for notice in notices] == [(4, 700, 701, 20_000), (5001,)]
    rows[1500] = 1e300
    with pytest.raises(InvalidData, match="Row 1501"):
        in_blocks.predict_proba(rows)


def test_metrics_are_the_same_in_far_less_memory(whole, in_blocks):
    rows = Dataset(Table.of_matrix(X), whole.classes, Y, RANDOM.uniform(1, 2, len(X)))
    theirs, _ = evaluate(whole, rows)
    tracemalloc.start()
    ours, _ = evaluate(in_blocks, rows)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * len(X) * len(whole.classes) / 2
    assert ours.log_loss == pytest.approx(theirs.log_loss)
    for own, other in zip(ours.per_class, theirs.per_class, strict=True):
        assert asdict(own) == pytest.approx(asdict(other))
