import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.datasets import load_iris
from statsmodels.tools.numdiff import approx_fprime

from model_core.coefficients import coefficient_table, margin_table, term_tests
from model_core.errors import InvalidData
from model_core.options import TrainOptions
from model_core.training import fit, train
from tests.support.tables import dataset_of

UNPENALISED = TrainOptions(l2=0, validate=False)


@pytest.fixture(scope="module")
def votes():
    frame = sm.datasets.anes96.load_pandas().data
    schooling = pd.cut(frame.educ, [0, 3, 5, 7], labels=["low", "mid", "top"]).astype(str)
    return frame.assign(PID=frame.PID.astype(int), schooling=schooling)


def model_of(frame, options=UNPENALISED, weights=None, **more):
    columns = {name: ("number", frame[name]) for name in ("logpopul", "selfLR", "age")}
    rows = dataset_of(
        frame.PID, weights, **columns, schooling=("category", frame.schooling), **more
    )
    return train(rows, options)


def column(table, name):
    return np.array([getattr(coefficient, name) for coefficient in table.coefficients])


@pytest.mark.parametrize(("reference", "baseline"), [(0, "low"), (6, "mid")])
def test_the_table_matches_statsmodels(votes, reference, baseline):
    model, report = model_of(votes)
    table = coefficient_table(model, str(reference), {"schooling": baseline})
    levels = pd.get_dummies(votes.schooling, dtype=float).drop(columns=baseline)
    X = sm.add_constant(votes[["logpopul", "selfLR", "age"]].join(levels))
    peer = sm.MNLogit(votes.PID.replace(reference, -1), X).fit(disp=False)
    assert report.fit.converged
    assert list(column(table, "term")[:6]) == [
        "intercept",
        *X.columns[1:4],
        *("schooling=" + levels.columns),
    ]
    assert_allclose([table.log_likelihood, table.aic, table.bic], [peer.llf, peer.aic, peer.bic])
    for ours, theirs in [
        ("estimate", peer.params),
        ("std_error", peer.bse),
        ("z", peer.tvalues),
        ("p_value", peer.pvalues),
    ]:
        assert_allclose(column(table, ours), theirs.to_numpy().T.ravel(), atol=1e-7)
    assert_allclose(
        np.c_[column(table, "ci_low"), column(table, "ci_high")], peer.conf_int(), atol=1e-7
    )


def test_frequency_weights_give_the_errors_of_repeated_rows(votes):
    counts = np.arange(len(votes)) % 3 + 1
    weighted = coefficient_table(model_of(votes, weights=counts)[0])
    repeated = coefficient_table(model_of(votes.loc[votes.index.repeat(counts)])[0])
    assert_allclose(column(weighted, "std_error"), column(repeated, "std_error"))
    assert weighted.bic == pytest.approx(repeated.bic)


def test_pages_join_up_to_the_whole_table(votes):
    model, _ = model_of(votes)
    pages = [coefficient_table(model, offset=offset, limit=7) for offset in range(0, 50, 7)]
    joined = np.concatenate([column(page, "z") for page in pages])
    assert_allclose(joined, column(coefficient_table(model), "z"))
    assert pages[0].total == len(joined) == 36


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        (TrainOptions(l2=1), "penalised"),
        (TrainOptions(l2=0, class_weight="balanced"), "Class weights"),
        (TrainOptions(l2=0, solver="gd"), "stopped short"),
    ],
)
def test_inference_is_withheld_where_it_would_mislead(votes, options, reason):
    table = coefficient_table(model_of(votes, options)[0])
    assert reason in table.reason
    assert {table.aic, *column(table, "p_value")} == {None}


def test_a_doubled_column_is_named(votes):
    model, report = model_of(votes, months=("number", 12 * votes.age))
    assert report.notices[0].code == "collinear"
    assert "'age', 'months'" in report.warnings[0]
    assert set(column(coefficient_table(model), "p_value")) == {None}
    assert report.fit.objective == pytest.approx(model_of(votes)[1].fit.objective)


def test_columns_that_are_missing_together_are_not_called_collinear(votes):
    gaps = votes.index % 10 == 0
    model, report = model_of(votes.assign(age=votes.age.mask(gaps), selfLR=votes.selfLR.mask(gaps)))
    assert not report.warnings
    assert coefficient_table(model).reason is None


def test_a_level_that_holds_one_class_is_named_as_separation(votes):
    club = np.where((votes.PID == 3) & (votes.index % 2 == 0), "yes", "no")
    model, report = model_of(votes, club=("category", club))
    assert (report.fit.converged, report.fit.stop) == (False, "separated")
    assert "Class 3 can be perfectly separated by column 'club'," in coefficient_table(model).reason


@pytest.mark.parametrize("n_rows", [100, 150], ids=["complete", "one class of three"])
def test_separated_classes_do_not_converge_but_still_predict(n_rows):
    X, y = (values[:n_rows] for values in load_iris(return_X_y=True))
    model, report = fit(X, y, l2=0)
    assert not report.fit.converged
    assert report.notices[0].code == "separated"
    assert np.mean(model.predict(X) == y) > 0.98


def test_an_unknown_reference_or_baseline_is_refused(votes):
    model, _ = model_of(votes)
    with pytest.raises(InvalidData, match="the classes are 0, 1"):
        coefficient_table(model, "9")
    with pytest.raises(InvalidData, match="has the levels 'low', 'mid', 'top'"):
        coefficient_table(model, baselines={"schooling": "none"})


def peer_design(frame, baseline="low"):
    levels = pd.get_dummies(frame.schooling, dtype=float).drop(columns=baseline)
    return sm.add_constant(frame[["logpopul", "selfLR", "age"]].join(levels))


def margins_by_class(model, name, **options):
    values = [getattr(margin, name) for margin in margin_table(model, **options).margins]
    return np.reshape(values, (len(model.classes), -1))


def test_margins_of_numbers_match_statsmodels(votes):
    model, _ = model_of(votes)
    peer = sm.MNLogit(votes.PID, peer_design(votes)).fit(disp=False).get_margeff()
    for ours, theirs in [("estimate", peer.margeff), ("std_error", peer.margeff_se)]:
        assert_allclose(margins_by_class(model, ours)[:, :3], theirs[:3].T, rtol=1e-5)


def test_margins_of_levels_are_differences_from_the_baseline(votes):
    model, _ = model_of(votes)
    X = peer_design(votes)
    peer = sm.MNLogit(votes.PID, X).fit(disp=False)

    def top_less_mid(flat):
        top, mid = (X.assign(mid=1 - top, top=top).to_numpy() for top in (1, 0))
        params = flat.reshape(peer.params.shape, order="F")
        return (peer.model.predict(params, top) - peer.model.predict(params, mid)).mean(axis=0)

    flat = peer.params.to_numpy().ravel("F")
    slopes = approx_fprime(flat, top_less_mid, centered=True)
    errors = np.sqrt(np.diag(slopes @ peer.cov_params().to_numpy() @ slopes.T))
    for name, expected in [("estimate", top_less_mid(flat)), ("std_error", errors)]:
        found = margins_by_class(model, name, baselines={"schooling": "mid"})
        assert_allclose(found[:, -1], expected, rtol=1e-5)


def test_each_column_gets_the_likelihood_ratio_of_a_fit_without_it(votes):
    counts = np.arange(len(votes)) % 3 + 1
    repeated = votes.loc[votes.index.repeat(counts)].reset_index()
    X = peer_design(repeated)
    whole = sm.MNLogit(repeated.PID, X).fit(disp=False)
    tests = term_tests(model_of(votes, weights=counts)[0])
    assert [test.term for test in tests] == ["logpopul", "selfLR", "age", "schooling"]
    for test in tests:
        dropped = ["mid", "top"] if test.term == "schooling" else [test.term]
        without = sm.MNLogit(repeated.PID, X.drop(columns=dropped)).fit(disp=False)
        assert (test.method, test.df) == ("likelihood_ratio", 6 * len(dropped))
        assert test.statistic == pytest.approx(2 * (whole.llf - without.llf), abs=1e-5)
        assert test.p_value == pytest.approx(stats.chi2.sf(test.statistic, test.df))


@pytest.mark.filterwarnings("ignore:cov_type not fully supported")
def test_survey_weights_get_wald_tests(votes):
    votes, n_rows = votes.assign(PID=votes.vote.astype(int)), len(votes)
    weights = np.random.default_rng(0).uniform(0.5, 3, n_rows)
    peer = sm.GLM(votes.PID, peer_design(votes), sm.families.Binomial(), var_weights=weights)
    wald = peer.fit(cov_type="HC0", tol=1e-12).wald_test("mid = 0, top = 0", scalar=True)
    test = term_tests(model_of(votes, weights=weights)[0])[-1]
    assert (test.term, test.method, test.df) == ("schooling", "wald", 2)
    assert test.statistic == pytest.approx(wald.statistic * (n_rows - 1) / n_rows, rel=1e-6)


def test_a_gap_indicator_that_two_columns_share_is_lost_with_neither(votes):
    gaps = votes.index % 10 == 0
    model, _ = model_of(votes.assign(age=votes.age.mask(gaps), selfLR=votes.selfLR.mask(gaps)))
    assert [test.df for test in term_tests(model)] == [6, 6, 6, 12]


@pytest.mark.parametrize("table", [margin_table, term_tests])
def test_a_penalised_fit_has_no_margins_or_tests(votes, table):
    with pytest.raises(InvalidData) as refusal:
        table(model_of(votes, TrainOptions(l2=1))[0])
    assert refusal.value.code == "no_inference"
