from dataclasses import fields
from datetime import date

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

from model_core.errors import InvalidData
from service.api import schemas
from service.api.routes import ROUTES
from service.client import Client, queries, results
from service.errors import Conflict, NotFound
from tests.support.calls import PENGUIN, PENGUINS, ok, post, probabilities, train
from tests.support.server import ROOT

FILE = ROOT / "examples" / "penguins.csv"
FRAME = pd.read_csv(FILE)
X, Y = FRAME.dropna()[["bill_length_mm", "bill_depth_mm"]].to_numpy(), FRAME.dropna()["species"]
SPELLINGS = {
    "path": FILE,
    "text of a path": str(FILE),
    "bytes": PENGUINS,
    "pandas": FRAME,
    "nullable pandas": FRAME.convert_dtypes(),
    "pandas objects": FRAME.astype(object),
    "pandas categories": FRAME.astype({"sex": "category", "species": "category"}),
    "polars": pl.read_csv(FILE, null_values="NA"),
    "records": FRAME.to_dict("records"),
    "records with NA": [row.to_dict() for _, row in FRAME.convert_dtypes().iterrows()],
}


@pytest.fixture
def softmax(server):
    with Client(server.url) as connected:
        yield connected


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_kind_of_data_trains_and_predicts_as_its_file(
    softmax, client, penguins, name, spelling
):
    expected = probabilities(client, penguins, PENGUINS)
    assert_allclose(softmax.predict_proba(SPELLINGS[spelling], model=penguins), expected)
    report = softmax.train(SPELLINGS[spelling], target="species", model=name)
    assert (report.version, report.n_rows, report.fit.converged) == (1, 344, True)
    assert_allclose(softmax.predict_proba(FRAME, model=name), expected, atol=1e-9)


@pytest.mark.parametrize("labels", [Y, Y.to_numpy(), (Y == "Adelie").tolist(), Y.factorize()[0]])
def test_an_array_trains_as_the_same_json_does(softmax, client, name, labels):
    weights = np.arange(len(X)) % 3
    body = {"X": X.tolist(), "y": np.asarray(labels).tolist(), "sample_weight": weights.tolist()}
    expected = train(client, name, body, l2=1)
    assert softmax.train(X, labels, weights, model=name, l2=1).classes == expected["classes"]
    answers = softmax.predict_proba(X.tolist(), model=name)
    assert (answers.version, answers.classes) == (2, expected["classes"])
    assert_allclose(answers.probabilities, probabilities(client, name, {"X": body["X"]}, version=1))
    assert softmax.evaluate(X, labels, model=name).metrics.accuracy > 0.9


def test_labels_beside_a_frame_neither_replace_a_column_nor_leak(softmax, name):
    inputs = pd.DataFrame(X, columns=["x", "y"])
    report = softmax.train(inputs, Y.tolist(), model=name, validation=(inputs[:50], Y[:50]))
    assert [column.name for column in report.columns] == ["x", "y"]
    assert report.validation.n_rows == 50
    assert "species" not in {
        c.name for c in softmax.inspect(FRAME, FRAME["species"]).columns if c.type != "target"
    }


def test_a_frames_types_reach_the_server(softmax, name):
    rng, n = np.random.default_rng(0), 60
    frame = pd.DataFrame(
        {
            "code": pd.Categorical(rng.choice([1, 2, None], n)),
            "declared": pd.Categorical(rng.integers(9, size=n)),
            "vector": [None, *rng.normal(size=(n - 1, 3))],
            "when": pd.date_range("2024-01-01", periods=n, freq="7h"),
            "local": pd.date_range("2024-01-01", periods=n, freq="7h", tz="+02:00"),
            "day": [date(2024, 1, 1 + row % 28) for row in range(n)],
            "mixed": pd.Series([1, 2.5, None] * 20, dtype=object),
            "y": rng.choice(["a", "b"], n),
        }
    )
    report = softmax.train(frame, target="y", model=name, types={"declared": "number"}, l2=1)
    types = "category number vector date date date number"
    assert [column.type for column in report.columns] == types.split()
    as_records = softmax.predict_proba(frame.to_dict("records"), model=name)
    assert_allclose(softmax.predict_proba(frame, model=name), as_records)
    few = frame[:5].assign(note="a frame this short goes as records")
    assert_allclose(softmax.predict_proba(few, model=name), as_records[:5])


def test_options_go_as_python_writes_them(softmax, name):
    options = {"class_weight": {"Adelie": 2.0}, "ignore": ["sex", "year"], "validate": False}
    report = softmax.train(FILE, target="species", model=name, seed=None, **options)
    assert options.items() <= report.options.items()
    assert "seed" not in report.options


def test_long_data_gets_the_answer_of_one_request(softmax, client, penguins, monkeypatch):
    frame = FRAME.assign(island=FRAME["island"].where(FRAME.index % 40 != 39, "Mars"))
    body = frame.to_csv(index=False).encode()
    monkeypatch.setattr(queries, "PIECE_ROWS", 114)  # which leaves two rows for the last
    for route in ("predict", "predict_proba"):
        for options in ({}, {"top_k": 2, "keep": "island"}):
            expected = ok(post(client, f"/{route}", body, model=penguins, **options))
            answers = getattr(softmax, route)(frame, model=penguins, **options)
            assert answers.notices[0].rows == tuple(expected.pop("notices")[0]["rows"])
            for field, value in expected.items():
                if isinstance(found := getattr(answers, field), np.ndarray):
                    assert_allclose(found, value)
                else:
                    assert found == value
    as_records = softmax.predict(frame.to_dict("records"), model=penguins)
    assert as_records.warnings == expected["warnings"]
    assert len(softmax.explain(frame, model=penguins).explanations) == 344
    frame.loc[300, "bill_depth_mm"] = np.inf
    with pytest.raises(InvalidData, match="Row 301"):
        softmax.predict(frame, model=penguins)


def test_an_answer_acts_as_its_array(softmax, penguins):
    answers = softmax.predict(PENGUIN, model=penguins)
    assert (list(answers), answers[0], len(answers)) == (["Gentoo"], "Gentoo", 1)
    assert FRAME.assign(guess=softmax.predict(FRAME, model=penguins))["guess"][0] == "Adelie"
    assert softmax.predict_proba(FRAME, model=penguins)[:, 0].shape == (344,)


@pytest.mark.parametrize("shape", ["Predictions", "Probabilities"])
def test_the_results_have_every_field_of_the_api(shape):
    ours = {field.name for field in fields(getattr(results, shape))} | {"warnings"}
    assert ours == getattr(schemas, shape).model_fields.keys(), "see service/client/results.py"


def test_refusals_have_the_servers_kind_and_code(softmax, penguins, name):
    def code(kind, call, *data, **options):
        with pytest.raises(kind) as caught:
            call(*data, **options)
        return caught.value.code

    assert code(NotFound, softmax.predict, PENGUIN, model=name) == "model_not_found"
    assert code(InvalidData, softmax.history, "..") == "bad_model_name"
    assert code(Conflict, softmax.rollback, penguins) == "nothing_to_roll_back"
    assert code(InvalidData, softmax.train, FRAME, target="species", l3=1) == "unknown_option"
    assert code(InvalidData, softmax.train, FRAME, model=name) == "missing_target"  # by the job
    assert code(InvalidData, softmax.train, X, Y[:5]) == "wrong_length"
    assert code(InvalidData, softmax.predict, [["a", 1]]) == "not_a_number"
    assert code(InvalidData, softmax.predict, FRAME[:0], model=penguins) == "no_rows"
    endless = PENGUIN | {"body_mass_g": np.inf}
    assert code(InvalidData, softmax.predict, endless, model=penguins) == "not_a_number"


def test_the_week_after_launch(softmax, name):
    rows = FRAME.dropna().assign(tag=lambda frame: "p" + frame.index.astype(str))
    rows = rows.astype({"island": "category"})
    softmax.train(rows[::2], target="species", model=name, id="tag", store_rows=True, form="linear")
    assert softmax.train(rows[1:], model=name, extend="live").n_rows == len(rows)
    assert not softmax.drift(rows, model=name).drifted
    assert softmax.drift(rows.assign(bill_depth_mm=rows["bill_depth_mm"] + 3), model=name).drifted
    wary = softmax.predict(rows, model=name, cost={"Gentoo": 1e12}, keep="tag")
    assert (set(wary), wary.kept["tag"]) == ({"Gentoo"}, rows["tag"].tolist())


def test_an_analysts_tables(softmax, name):
    softmax.train(FRAME, target="sex", features=["island", "body_mass_g"], model=name, l2=0)
    assert {test.term for test in softmax.tests(model=name).tests} == {"island", "body_mass_g"}
    assert softmax.margins(model=name, baseline={"island": "Dream"}).baselines["island"] == "Dream"


def test_a_models_life(softmax, name):

    softmax.train(FRAME, target="species", model=name, l2=1)
    job = softmax.submit(FRAME, target="species", model=name, l2=9, promote=False)
    assert not softmax.wait(job).live
    assert softmax.job(job.id).state == "succeeded"
    assert job.id in [listed.id for listed in softmax.jobs(limit=50)]
    assert softmax.compare(FRAME, model=name, versions=[1, 2]).differences.log_loss.estimate > 0
    assert softmax.promote(name, 2, expect_live=1).live_version == softmax.report(name).version == 2
    assert softmax.rollback(name).live_version == 1
    assert softmax.report(name, 2).fit.l2 == 9
    assert np.shape(softmax.theta(model=name).theta)[1] == 3
    assert softmax.coefficients(model=name, reference="Gentoo").reference == "Gentoo"
    assert softmax.inputs(model=name, version=2).inputs[0].levels[0] == "Biscoe"
    assert len(softmax.strongest("Gentoo", model=name, limit=2).terms) == 2
    softmax.delete_version(name, 2)
    assert softmax.history(name).versions == [1]
    softmax.delete_model(name)
    assert name not in [model.model for model in softmax.models()]


def test_an_interrupt_cancels_the_job(softmax, name):
    def interrupt(stage):
        if stage.startswith("Fitting"):
            raise KeyboardInterrupt

    endless = {"solver": "sgd", "batch_size": 1, "tol": 1e-300, "l2": 1, "max_iter": 10**9}
    with pytest.raises(KeyboardInterrupt):
        softmax.train(X, Y, model=name, validate=False, progress=interrupt, **endless)
    (job,) = (job for job in softmax.jobs() if job.model == name)
    assert job.state == softmax.cancel(job).state == "cancelled"


def test_every_route_has_a_method():
    others = {  # for probes, other protocols and the command line; or under another name
        *("live", "ready", "metrics", "layout", "v2", "infer"),
        *("{model}", "{version}", "{job}"),
    }
    ends = {route.path.rpartition("/")[2] for route in ROUTES} - others
    assert {end for end in ends if not hasattr(Client, end)} == set(), "see client/queries.py"
