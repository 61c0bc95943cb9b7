import pickle
import subprocess
import sys
from dataclasses import fields
from datetime import date

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import load_iris
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks

from model_core.estimator import SoftmaxClassifier, SoftmaxWarning
from model_core.options import TrainOptions
from tests.support.server import ROOT

FILE = ROOT / "examples" / "penguins.csv"
PENGUINS = pd.read_csv(FILE)
FRAME, SPECIES = PENGUINS.drop(columns="species"), PENGUINS["species"]
X, Y = load_iris(return_X_y=True)

pytestmark = pytest.mark.filterwarnings("ignore::model_core.estimator.SoftmaxWarning")

# Weighted and repeated rows must give one model, to seven digits. They do with `l2` and `tol` set.
EXPECTED_FAILURES = {
    f"check_sample_weight_equivalence_on_{kind}_data": "the folds that choose λ differ"
    for kind in ("dense", "sparse")
}


@estimator_checks.parametrize_with_checks(
    [SoftmaxClassifier()], expected_failed_checks=lambda _: EXPECTED_FAILURES
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("check", EXPECTED_FAILURES)
def test_the_expected_failures_pass_with_a_given_penalty(check):
    getattr(estimator_checks, check)("SoftmaxClassifier", SoftmaxClassifier(l2=1, tol=1e-15))


def test_every_option_is_a_parameter():
    defaults = SoftmaxClassifier().get_params()
    assert defaults.keys() == {"types", "embedder", *(f.name for f in fields(TrainOptions))}
    del defaults["types"], defaults["embedder"]
    assert TrainOptions(**defaults) == TrainOptions()
    assert clone(SoftmaxClassifier(l2=3)).set_params(seed=2).get_params()["l2"] == 3
    with pytest.raises(TypeError, match="max_iter"):
        SoftmaxClassifier(maxiter=3)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("shape", ["dense", "sparse"])
def test_the_coefficients_are_scikit_learns(n_classes, shape):
    rng = np.random.default_rng(0)
    rows = X if shape == "dense" else 3 * sparse.random_array((150, 400), density=0.05, rng=rng)
    labels, weights = Y.clip(0, n_classes - 1), rng.uniform(0.5, 2, 150)
    ours = SoftmaxClassifier(l2=2, standardize=False, tol=1e-12).fit(rows, labels, weights)
    strength = 1 if n_classes == 2 else 1 / 2  # with two classes, it penalises θ₁ − θ₀
    theirs = LogisticRegression(C=strength, solver="newton-cg", tol=1e-10).fit(
        rows, labels, weights
    )
    for name in ("coef_", "intercept_"):
        assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-4)
    assert_allclose(ours.decision_function(rows), theirs.decision_function(rows), atol=1e-4)


def test_columns_that_the_lasso_drops_keep_their_place():
    rows = np.hstack([np.random.default_rng(0).normal(size=(150, 2)), X])
    fitted = SoftmaxClassifier(l1=15, l2=1).fit(rows, Y)
    assert not fitted.coef_[:, :2].any()
    assert_allclose(rows @ fitted.coef_.T + fitted.intercept_, fitted.decision_function(rows))


def test_a_wide_sparse_matrix_stays_sparse_and_is_in_the_callers_units():
    rng = np.random.default_rng(0)
    signal = sparse.csr_array(1000.0 * np.eye(3)[Y])
    rows = sparse.hstack([signal, sparse.random_array((150, 50_000), density=1e-4, rng=rng)], "csr")
    fitted = SoftmaxClassifier().fit(rows, Y)
    assert fitted.score(rows, Y) == 1
    assert fitted.report_.repeated_rows < 5
    assert_allclose(rows @ fitted.coef_.T + fitted.intercept_, fitted.decision_function(rows))
    assert_allclose(fitted.predict_proba(rows[:2].toarray()), fitted.predict_proba(rows)[:2])
    assert fitted.explain(rows[-1:])[0].contributions[0].words[0].word == "x2"


@pytest.mark.parametrize(
    "frame",
    [
        FRAME,
        FRAME.convert_dtypes(),
        FRAME.astype(object),
        FRAME.astype({"island": "category", "sex": "category"}),
        pl.read_csv(FILE, null_values="NA").drop("species"),
    ],
    ids=["pandas", "nullable", "objects", "categories", "polars"],
)
def test_a_frame_gives_the_servers_model(frame, client, penguins):
    fitted = SoftmaxClassifier().fit(frame, SPECIES)
    reply = client.post(f"/predict_proba?model={penguins}", content=FILE.read_bytes()).json()
    assert_allclose(fitted.predict_proba(frame), reply["probabilities"], atol=1e-6)
    assert_array_equal(fitted.predict_proba(PENGUINS.iloc[:, ::-1]), fitted.predict_proba(FRAME))
    assert list(fitted.feature_names_in_) == list(FRAME)
    assert list(fitted.classes_) == reply["classes"]


def test_dtypes_decide_the_types_and_every_type_has_gaps():
    rng, n = np.random.default_rng(0), 90
    words = ["refund my order", "where is the parcel", "reset this password"]
    frame = pd.DataFrame(
        {
            "flag": pd.array(rng.random(n) > 0.5),
            "wait": pd.to_timedelta(rng.random(n), "D"),
            "code": pd.Categorical(rng.integers(3, size=n)),
            "declared": rng.integers(3, size=n),
            "note": [f"{words[row % 3]} number {row}" for row in range(n)],
            "when": pd.date_range("2024-01-01", periods=n, freq="31h", tz="Europe/Oslo"),
            "day": [date(2024, 1, 1 + row % 28) for row in range(n)],
            "vector": list(rng.normal(size=(n, 4))),
        }
    ).reindex(range(n + 1))
    labels = np.arange(n + 1) % 3
    fitted = SoftmaxClassifier(l2=1, types={"declared": "category"}).fit(frame, labels)
    types = "number number category category text date date vector"
    assert [column.type for column in fitted.model_.schema.columns] == types.split()
    assert {"declared=2", "declared=(missing)", "wait is missing", "vector[3]"} < {*fitted.terms_}
    assert fitted.score(frame[:n], labels[:n]) == 1
    copy = pickle.loads(pickle.dumps(fitted))
    assert_allclose(copy.predict_proba(frame[n:]), fitted.predict_proba(frame)[n:])
    as_integers = frame[:n].astype({"declared": int})
    assert_allclose(copy.predict_proba(as_integers), fitted.predict_proba(frame)[:n])


@pytest.mark.parametrize("dtype", ["zoned", "objects", "polars"])
def test_the_hour_of_a_time_is_that_of_its_own_zone(dtype):
    times = pd.Series(pd.date_range("2024-01-01", periods=300, freq="29h", tz="Europe/Oslo"))
    frame = {
        "zoned": pd.DataFrame({"at": times}),
        "objects": pd.DataFrame({"at": times.astype(object)}),
        "polars": pl.DataFrame({"at": [time.to_pydatetime() for time in times]}),
    }[dtype]
    is_noon = times.dt.hour == 12
    assert SoftmaxClassifier(l2=0.01).fit(frame, is_noon).score(frame, is_noon) == 1


def test_a_frame_gets_pairs_and_an_array_does_not():
    rows = np.random.default_rng(0).uniform(-1, 1, (600, 2))
    frame, labels = pd.DataFrame(rows, columns=["a", "b"]), rows.prod(axis=1) > 0
    fitted = SoftmaxClassifier().fit(frame, labels)
    assert fitted.score(frame, labels) > 0.9
    assert not hasattr(fitted, "coef_")
    (why,) = fitted.explain(frame[:1])
    total = why.baseline + sum(part.log_odds for part in why.contributions)
    assert total == pytest.approx(abs(fitted.decision_function(frame[:1])[0]))
    assert fitted.fit(rows, labels).coef_.shape == (1, 2)
    assert not hasattr(fitted, "feature_names_in_")


def test_it_works_in_pipelines_and_searches():
    assert cross_val_score(SoftmaxClassifier(l2=1), FRAME, SPECIES, cv=2).min() > 0.9
    search = GridSearchCV(SoftmaxClassifier(), {"l2": np.array([1, 10_000])}, cv=2).fit(X, Y)
    assert search.best_params_ == {"l2": 1}
    texts = [f"{topic} word{row} thing{row}" for row, topic in enumerate(["cats", "dogs"] * 99)]
    pipeline = make_pipeline(TfidfVectorizer(), SoftmaxClassifier()).fit(texts, ["c", "d"] * 99)
    assert list(pipeline.predict(["dogs", "some cats"])) == ["d", "c"]


def test_doubts_are_warnings_and_faults_are_value_errors_with_codes():
    fitted = SoftmaxClassifier(l2=1).fit(FRAME, SPECIES)
    with pytest.warns(SoftmaxWarning, match="island"):
        fitted.predict(FRAME[:1].assign(island="Mars"))
    with pytest.warns(SoftmaxWarning, match="answer"):
        SoftmaxClassifier(l2=1).fit(FRAME.assign(answer=SPECIES), SPECIES)
    with pytest.warns(ConvergenceWarning):
        SoftmaxClassifier(l2=1, max_iter=1).fit(X, Y)
    for code, fault in {
        "missing_column": lambda: fitted.predict(FRAME.drop(columns="sex")),
        "not_a_number": lambda: fitted.predict(FRAME.assign(year="last")),
        "no_labels": lambda: clone(fitted).fit(FRAME, PENGUINS["sex"]),
        "wrong_length": lambda: clone(fitted).fit(FRAME, SPECIES[:9]),
        "invalid_option": lambda: SoftmaxClassifier(l2=-1).fit(X, Y),
    }.items():
        with pytest.raises(ValueError) as caught:  # noqa: PT011
            fault()
        assert caught.value.code == code


def test_the_service_needs_none_of_its_extra():
    script = "import sys, service.main, service.offline; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert {"sklearn", "narwhals", "pandas"}.isdisjoint(loaded)


def test_numbered_columns_are_also_read_in_any_order():
    frame = pd.DataFrame(X)[[3, 0, 1, 2]]
    classifier = SoftmaxClassifier(l2=1).fit(frame, Y)
    expected = classifier.predict_proba(frame.to_numpy())
    assert_allclose(classifier.predict_proba(frame[[0, 1, 2, 3]]), expected)


@pytest.mark.parametrize("rows", [FRAME.to_numpy(), FRAME.to_dict("records")])
def test_a_model_of_a_mixed_frame_asks_for_a_frame(rows):
    classifier = SoftmaxClassifier(l2=1, form="linear").fit(FRAME, SPECIES)
    with pytest.raises(ValueError, match="data frame") as refusal:
        classifier.predict(rows)
    assert refusal.value.code == "named_rows_needed"
