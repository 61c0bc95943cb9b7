import numpy as np
import polars as pl
import pytest
from distributed import Client

from service.training.cluster.workers import Workers
from tests.support.clusters import loopback_cluster


@pytest.fixture(scope="package")
def workers():
    with loopback_cluster(2) as cluster, Client(cluster, set_as_default=False) as client:
        yield Workers(client)


@pytest.fixture(scope="package")
def customers():
    """Every kind of column that a cluster covers, sorted by class so that no file is typical."""
    rng, n_rows = np.random.default_rng(0), 6000
    age, region = rng.normal(40, 12, n_rows), rng.integers(0, 4, n_rows)
    shop, day = rng.integers(0, 300, n_rows), rng.integers(19_000, 20_000, n_rows)
    taste = rng.normal(size=(n_rows, 4)).astype(np.float32)
    logits = np.c_[age / 12 - 3, taste[:, 0] + (region == 1), (day - 19_500) / 400 + shop % 2]
    plan = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
    return pl.DataFrame(
        {
            "age": np.where(rng.random(n_rows) < 0.05, np.nan, age),
            "region": np.array(["north", "south", "east", "west"])[region],
            "shop": [f"s{number}" for number in shop],  # too wide to be dense
            "joined": pl.Series(day, dtype=pl.Int32).cast(pl.Date),
            "taste": taste,
            "visits": rng.integers(0, 4, n_rows),
            "plan": np.array(["basic", "plus", "pro"])[plan],
        }
    ).sort("plan", maintain_order=True)


@pytest.fixture
def write(tmp_path):
    """Saves a frame as several files, and gives their pattern."""

    def write(frame, n_files=4):
        for number, part in enumerate(frame.iter_slices(-(-len(frame) // n_files))):
            part.write_parquet(tmp_path / f"part-{number:02}.parquet")
        return str(tmp_path / "*.parquet")

    return write
