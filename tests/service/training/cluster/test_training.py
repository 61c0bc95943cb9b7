import io
import os
import pickle
import signal

import cloudpickle
import numpy as np
import polars as pl
import pytest
from distributed import Client
from numpy.testing import assert_allclose
from scipy.special import log_softmax

from model_core.errors import SoftmaxError
from model_core.evaluation import evaluate
from model_core.fitting.problem import Problem
from model_core.options import TrainOptions
from model_core.solvers import solve
from service.columns import parse_labelled
from service.formats import Upload, frames
from service.limits import Limits
from service.registry.manifest import Files
from service.training import pipeline as one_machine
from service.training.cluster import examples, pipeline, sample
from service.training.cluster.partitions import cut, describe
from service.training.cluster.workers import Workers
from service.training.request import TrainRequest
from tests.support.clusters import loopback_cluster


def on_cluster(workers, pattern, progress=lambda progress: None, limits=None, **options):
    request = TrainRequest(**{"target": "plan"} | options)
    return opened(pipeline.run(workers, pattern, request, limits or Limits(), progress))


def on_one_machine(frame, **options):
    request, body = TrainRequest(target="plan", **options), io.BytesIO()
    frame.write_parquet(body)
    return opened(one_machine.run(Upload(body.getvalue()), request, Limits()))


def opened(draft):
    return Files("model", 1, draft.manifest, draft.arrays).load()


def dataset_of(frame, version):
    table, classes = frames.to_table(frame, "parquet", 2**40), version.model.classes
    given = {"target": None, "weight": None, "absent": "error", "model": "", "classes": classes}
    return parse_labelled(table, version.layout, TrainRequest(), **given)[0]


def assert_optimal(version, frame):
    """Against a float64 fit in this process, of all the rows with the same encoders."""
    model, fit, dataset = version.model, version.report.fit, dataset_of(frame, version)
    problem = Problem.of(dataset, model.encoders, dataset.weights, precise=True, n_threads=1)
    optimum = problem.unit * solve(problem.objective(fit.l2), TrainOptions(tol=1e-9)).values[-1]
    # The stored θ's own objective, by way of the code that serves it.
    own = log_softmax(model.logits(dataset.table)[0], axis=1)[range(len(dataset)), dataset.targets]
    slopes = model.theta / model.encoders.scales[1:, None]
    stored = fit.l2 * (slopes**2).sum() / 2 - dataset.weights @ own
    assert fit.converged
    assert_allclose([fit.objective, stored], optimum, rtol=1e-6)


@pytest.fixture
def small_sample(monkeypatch):
    """As if the data were far larger than the sample and the holdout."""
    monkeypatch.setattr(sample, "_MOST_ROWS", 500)
    monkeypatch.setattr(examples, "MOST_HELD_OUT", 400)


def test_the_default_fit_reaches_the_optimum_of_all_rows(workers, customers, write, small_sample):
    version = on_cluster(workers, write(customers))
    assert_optimal(version, customers)
    report = version.report
    types = [column.type for column in report.columns]
    assert types == ["number", "category", "category", "date", "vector", "number"]
    assert (report.n_rows, report.metrics.method) == (6000, "holdout")
    assert report.source["sample_rows"] < 1000
    assert 330 < report.metrics.n_rows < 470
    assert report.fit.l2 == min(report.search, key=lambda point: point.log_loss).l2
    assert report.metrics.log_loss < report.metrics.baseline_log_loss
    counts = customers["plan"].value_counts().sort("plan")["count"].to_numpy()
    assert version.model.class_shares.tolist() == (counts / 6000).tolist()


@pytest.mark.parametrize("options", [{}, {"weight": "w", "class_weight": "balanced"}])
def test_the_default_fit_finds_curves_and_pairs(workers, write, monkeypatch, options):
    monkeypatch.setattr(sample, "_MOST_ROWS", 2000)
    rng, n_rows = np.random.default_rng(0), 12_000
    a, b, c = rng.normal(size=(3, n_rows))
    plan = 2 * np.cos(2 * a) + 3 * b * c + rng.logistic(size=n_rows) > 0
    frame = pl.DataFrame({"a": a, "b": b, "c": c, "w": rng.uniform(1, 3, n_rows), "plan": plan})
    version = on_cluster(workers, write(frame[:8000]), features=["a", "b", "c"], **options)
    assert (version.report.fit.form, version.report.n_rows) == ("pairs", 8000)
    assert {"a", "b × c"} <= {f.group for f in version.model.encoders.dense[-1].features}
    fresh = evaluate(version.model, dataset_of(frame[8000:], version))[0]
    assert fresh.log_loss == pytest.approx(version.report.metrics.log_loss, abs=0.05)
    assert fresh.log_loss < 0.45
    if not options:
        assert_optimal(version, frame[:8000])


def test_a_worker_killed_in_mid_fit_changes_nothing(workers, customers, write, small_sample):
    pattern, killed = write(customers), []

    def kill_one(progress):
        if (progress.stage, progress.iteration) == ("fitting", 2):
            holdings = workers.client.has_what().items()
            holder = next(name for name, keys in holdings if "shard" in str(keys))
            killed.append(workers.client.run(os.getpid)[holder])
            os.kill(killed[0], signal.SIGKILL)

    version = on_cluster(workers, pattern, kill_one, l2=30, validate=False)
    assert killed[0] not in workers.client.run(os.getpid).values()
    assert_optimal(version, customers)
    workers.client.wait_for_workers(2, timeout=60)
    undisturbed = on_cluster(workers, pattern, l2=30, validate=False)
    assert np.array_equal(version.model.weights, undisturbed.model.weights)


@pytest.mark.parametrize(
    "options",
    [
        {"weight": "visits", "class_weight": "balanced"},
        {"terms": ["age^2", "region:age"]},
        {"class_weight": {"basic": 0, "pro": 3}, "standardize": False, "ignore": ["joined"]},
    ],
)
def test_data_that_fits_the_sample_gives_one_machines_model(workers, customers, write, options):
    # The first file is left with no label, and the second with no weight.
    row = pl.int_range(pl.len())
    frame = customers.drop("shop").with_columns(
        plan=pl.when(row >= 1000).then("plan"),
        visits=pl.when(row // 1000 != 1).then("visits").otherwise(0),
    )
    options = options | {"l2": 2, "validate": False}
    ours = on_cluster(workers, write(frame, 6), **options)
    theirs = on_one_machine(frame, **options)
    assert_allclose(ours.report.fit.objective, theirs.report.fit.objective, rtol=1e-6)
    assert ours.model.feature_names == theirs.model.feature_names
    assert ours.layout.model_dump() == theirs.layout.model_dump()
    for field in ("classes", "n_rows", "dropped_rows", "warnings"):
        assert getattr(ours.report, field) == getattr(theirs.report, field)


def test_the_search_never_fits_the_rows_that_judge_it(workers, write):
    rng = np.random.default_rng(0)
    noise = pl.DataFrame({"x": rng.normal(size=(300, 150)), "plan": rng.integers(0, 2, 300)})
    metrics = on_cluster(workers, write(noise, 2), l2=1).report.metrics
    assert metrics.accuracy < 0.7  # rows that it had seen would all be right


@pytest.mark.parametrize(
    ("options", "method"),
    [
        ({"form": "linear"}, "5-fold, group:user_id"),
        ({"form": "linear", "split": "group:user_id"}, "5-fold, group:user_id"),
        ({"form": "auto", "class_weight": {"2": 0}}, "5-fold, group:user_id"),
        ({"form": "linear", "ignore": ["user_id"]}, "5-fold, group:user_id"),
        ({"form": "linear", "ignore": ["user_id", "spend"]}, "5-fold"),  # which leaves copies
        ({"form": "linear", "features": ["x"], "split": "random"}, "5-fold"),
    ],
)
def test_groups_and_copies_in_several_files_are_held_out_whole(workers, write, options, method):
    rng = np.random.default_rng(0)
    users = {"user_id": [f"u{n}" for n in range(90)], "x": rng.normal(size=(90, 60))}
    frame = pl.concat([pl.DataFrame(users | {"plan": np.arange(90) % 3})] * 4)
    frame = frame.with_columns(spend=rng.normal(size=360))
    metrics = on_cluster(workers, write(frame), **options).report.metrics
    assert (metrics.method, metrics.accuracy < 0.7) == (method, True)


def test_what_is_rare_is_not_missed_by_the_sample(workers, customers, write, small_sample):
    row = pl.int_range(pl.len())
    frame = customers.select(
        "age",
        line=row + 1,
        flag=(row == 777).cast(pl.Float64),
        visits=pl.when(row != 2222).then("visits"),
        region=pl.when(row == 3333).then(pl.lit("abroad")).otherwise("region"),
        plan=pl.when(row == 4444).then(pl.lit("vip")).otherwise("plan"),
    )
    version = on_cluster(workers, write(frame, 20), l2=1, validate=False)
    model = version.model
    assert model.classes == ["basic", "plus", "pro", "vip"]
    assert model.class_shares[-1] == 1 / 6000
    assert {"flag", "visits is missing", "region=abroad"} <= {*model.feature_names}
    assert "line" not in model.feature_names  # it would give the class away
    spread = 1 / model.encoders.scales[1 + model.feature_names.index("flag")]
    assert spread == pytest.approx(frame["flag"].std(), rel=0.1)


def test_a_round_moves_about_as_much_as_theta(workers, write, monkeypatch):
    rng, sizes, total = np.random.default_rng(0), [], examples.ClusterRows.total

    def weighed(rows, terms_of):
        terms = total(rows, terms_of)
        is_sample = isinstance(terms[0], list)
        sizes.append(
            (len(cloudpickle.dumps(terms_of)), 0 if is_sample else len(pickle.dumps(terms)))
        )
        return terms

    monkeypatch.setattr(examples.ClusterRows, "total", weighed)
    x = rng.normal(size=(20_000, 20))
    frame = pl.DataFrame({"x": x, "plan": (x[:, :3] + rng.gumbel(size=(20_000, 3))).argmax(axis=1)})
    theta = on_cluster(workers, write(frame), l2=1, validate=False).model.weights
    assert np.max(sizes) < theta.nbytes + 4000


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"solver": "sgd"}, "not cover solver=sgd"),
        ({"l2": 0}, "not cover l2=0"),
        ({"l1": "auto"}, "not cover l1"),
        ({"missing": "drop"}, "not cover missing=drop"),
        ({"promote": "if_better"}, "not cover promote=if_better"),
        ({"types": ["region:text"]}, "not cover text, as in column 'region'"),
        ({"target": "plam"}, "Did you mean 'plan'"),
        ({"target": "age"}, "is continuous"),
        ({"target": "shop", "limits": Limits(max_classes=10)}, "the limit is 10"),
    ],
)
def test_what_is_not_covered_is_refused(workers, customers, write, options, words):
    with pytest.raises(SoftmaxError, match=words):
        on_cluster(workers, write(customers), **options)


def test_a_bad_cell_outside_the_sample_is_named(workers, customers, write, small_sample):
    row = pl.int_range(pl.len())
    spend = pl.when(row == 4000).then(pl.lit("lots")).otherwise((row % 997).cast(pl.String))
    with pytest.raises(SoftmaxError, match=r"part-02.parquet: Row 1001, column 'spend': 'lots'"):
        on_cluster(workers, write(customers.select("plan", spend=spend)))


def test_files_that_cannot_be_one_table_are_named(workers, customers, write, tmp_path):
    with pytest.raises(SoftmaxError, match="No file matches"):
        on_cluster(workers, str(tmp_path))
    pattern, odd = write(customers), tmp_path / "part-99.parquet"
    for save, words in [
        (customers.drop("age").write_parquet, "part-99.parquet has column 'age'"),
        (customers.cast({"age": pl.String}).write_parquet, "but String in .*part-99"),
        (customers.drop("taste").write_csv, "cannot read .*part-99.parquet as Parquet"),
    ]:
        save(odd)
        with pytest.raises(SoftmaxError, match=words):
            on_cluster(workers, pattern)


def test_a_long_file_is_cut_into_partitions_that_miss_no_row(workers, write):
    rng = np.random.default_rng(0)
    frame = pl.DataFrame({"x": rng.normal(size=250_001), "plan": rng.random(250_001) < 0.3})
    version = on_cluster(workers, write(frame, 1), l2=1, validate=False)
    assert (version.report.source["partitions"], version.report.n_rows) == (2, 250_001)
    assert_optimal(version, frame)


def test_a_file_that_changes_is_not_read_again(tmp_path, customers):
    customers.write_parquet(path := tmp_path / "all.parquet")
    (partition,) = cut(describe(str(path)))
    customers.head(5000).write_parquet(path)
    with pytest.raises(SoftmaxError, match="changed during training"):
        partition.read(["plan"])


def test_a_cluster_with_no_workers_is_given_up():
    with (
        loopback_cluster(0) as empty,
        Client(empty, set_as_default=False) as client,
        pytest.raises(SoftmaxError, match="has had no workers"),
    ):
        on_cluster(Workers(client, patience=0.2), "anything")
