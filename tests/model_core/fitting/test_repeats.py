import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_breast_cancer, load_digits

from model_core.coefficients import coefficient_table
from model_core.evaluation import compare
from model_core.fitting.repeats import Repeats, first_equal_rows
from model_core.options import TrainOptions
from model_core.table import Dataset, Table
from model_core.training import fit, train
from tests.support.tables import dataset_of


def codes(report):
    return {notice.code for notice in report.notices}


def test_copies_of_a_text_do_not_give_its_label_away():
    rng = np.random.default_rng(0)
    texts = [" ".join("".join(rng.choice(list("abcdefgh"), 6)) for _ in "abc") for _ in range(80)]
    rows = dataset_of(list(rng.integers(2, size=80)) * 3, text=("text", texts * 3))
    _, report = train(rows, TrainOptions())
    assert report.metrics.accuracy < 0.65
    assert (report.repeated_rows, "repeated_rows" in codes(report)) == (160, True)
    _, vouched = train(rows, TrainOptions(weight_kind="count", split="random"))
    assert (vouched.metrics.accuracy > 0.9, vouched.repeated_rows) == (True, 0)


@pytest.mark.parametrize("how", ["twice", "small weights", "survey weights"])
def test_copies_are_no_more_evidence_than_their_originals(how):
    X, y = (values[:200] for values in load_digits(return_X_y=True))
    once = fit(X, y)[1].metrics
    weights = {"small weights": 3, "survey weights": 5000}
    arguments = (X, y, np.full(200, weights[how])) if how in weights else (np.r_[X, X], np.r_[y, y])
    spoilt = fit(*arguments)[1].metrics
    assert spoilt.accuracy == pytest.approx(once.accuracy, abs=0.02)
    best = [max(point.precision_low for point in m.precision_coverage) for m in (once, spoilt)]
    assert best[1] == pytest.approx(best[0], abs=0.005)


def test_an_oversampled_class_is_judged_at_its_own_share():
    X, y = load_breast_cancer(return_X_y=True)
    rows = np.r_[np.arange(569), np.random.default_rng(0).choice(np.flatnonzero(y == 0), 900)]
    shares = [entry.share for entry in fit(X[rows], y[rows])[1].metrics.per_class]
    assert_allclose(shares, np.bincount(y) / 569, atol=0.02)


@pytest.mark.parametrize("noise", [0, 0.3])
@pytest.mark.parametrize("levels", [[3], [4, 3, 2], [300]])
def test_rows_of_a_few_categories_are_separate_observations(levels, noise):
    rng = np.random.default_rng(0)
    columns = {f"c{at}": rng.integers(n, size=3000) for at, n in enumerate(levels)}
    labels = (columns["c0"] % 2 == 0) ^ (rng.random(3000) < noise)
    rows = dataset_of(labels, **{n: ("category", v.astype(str)) for n, v in columns.items()})
    _, report = train(rows, TrainOptions(form="linear"))
    assert report.repeated_rows == 0
    assert report.metrics.accuracy > 1 - 1.5 * noise - 0.01


def test_one_very_common_row_is_in_every_fold():
    X = np.random.default_rng(0).normal(size=(1000, 5))
    X[:300] = 0
    assert Repeats.of(dataset_of(X[:, 0] > 0, x=("vector", X)), True).n_copies == 0


def test_rows_are_equal_only_if_every_number_is():
    X = np.zeros((5, 200))
    X[1, 7], X[2, 8], X[3, 7], X[4, 0] = 1, 1, 1, -0.0
    assert_array_equal(first_equal_rows(Table.of_matrix(X)), [0, 1, 2, 1, 0])


@pytest.fixture(scope="module")
def voters():
    data = sm.datasets.anes96.load_pandas().data
    weights = np.random.default_rng(0).integers(200, 5000, len(data))
    return data[["age", "educ"]].to_numpy(), data["vote"].to_numpy(int), weights


@pytest.mark.parametrize("scale", [1, 1e-7, 1000])
def test_survey_weights_get_sandwich_errors_at_any_scale(voters, scale):
    X, y, weights = voters
    model, report = fit(X, y, weights * scale, l2=0)
    table = coefficient_table(model)
    peer = sm.GLM(y, sm.add_constant(X), sm.families.Binomial(), var_weights=weights)
    errors = peer.fit(cov_type="HC0").bse * np.sqrt(len(y) / (len(y) - 1))
    assert_allclose([entry.std_error for entry in table.coefficients], errors, rtol=1e-5)
    assert (report.weight_kind, table.aic) == ("survey", None)


def test_survey_weights_do_not_narrow_a_comparison(voters):
    X, y, weights = voters
    first, second = (fit(X, y, l2=l2)[0] for l2 in (1, 100))
    given = (Dataset(Table.of_matrix(X), [0, 1], y, w) for w in (1.0 * weights, weights / 1e4))
    whole, scaled = (compare(first, rows, second, rows).log_loss for rows in given)
    assert whole.ci_high == pytest.approx(scaled.ci_high)


def test_the_sandwich_has_every_class():
    data = sm.datasets.anes96.load_pandas().data
    X, y = data[["age", "educ"]].to_numpy(), data["PID"].to_numpy(int) // 3
    table = coefficient_table(fit(X, y, l2=0, weight_kind="survey")[0])
    peer = sm.MNLogit(y, sm.add_constant(X)).fit(cov_type="HC0", disp=False)
    errors = peer.bse.T.ravel() * np.sqrt(len(y) / (len(y) - 1))
    assert_allclose([entry.std_error for entry in table.coefficients], errors, rtol=1e-5)


@pytest.mark.parametrize("columns", [[0, 1], [0]])
def test_the_cells_of_a_cross_table_are_counts_however_large(columns):
    cells = np.indices((6, 5, 2)).reshape(3, -1).T
    counts = np.random.default_rng(0).integers(100, 10_000, len(cells))
    assert fit(cells[:, columns], cells[:, 2], counts, l2=0)[1].weight_kind == "count"


def test_respondents_with_coarse_answers_are_not_a_cross_table(voters):
    X, y, weights = voters
    assert fit(X[:, 1:], y, weights, l2=0)[1].weight_kind == "survey"
    assert fit(X[:, 1:], y, weights, l2=0, weight_kind="count")[1].weight_kind == "count"
