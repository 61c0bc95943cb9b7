import numpy as np
import pytest

from model_core.judging.overlap import RowPrints
from tests.support.tables import dataset_of


def rows(seed, n=400, kind="number"):
    random = np.random.default_rng(seed)
    values = {
        "number": random.normal(size=n),
        "date": random.uniform(0, 9000, n),
        "text": [f"ticket {value}" for value in random.normal(size=n)],
        "category": [f"shop {value}" for value in random.integers(5, size=n)],
    }
    return dataset_of(random.integers(2, size=n), x=(kind, values[kind]))


def share(trained, given, **options):
    schema = trained.table.schema
    return RowPrints.of(trained, schema, **options).share_of(given.table)


@pytest.mark.parametrize("kind", ["number", "date", "text"])
def test_training_rows_are_told_from_fresh_ones(kind):
    trained = rows(0, kind=kind)
    assert share(trained, trained.take(np.arange(99, 0, -1))) == 1
    assert share(trained, rows(1, kind=kind)) == 0


def test_rows_that_repeat_by_nature_are_not_taken_for_training_rows():
    assert share(rows(0, kind="category"), rows(1, kind="category")) == 0


def test_a_sample_of_the_hashes_estimates_the_share():
    both = rows(0, 20_000)
    trained, given = both.take(np.arange(10_000)), both.take(np.arange(5000, 15_000))
    assert share(trained, given, most=500) == pytest.approx(0.5, abs=0.07)
