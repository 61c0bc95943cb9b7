"""`terms`, against statsmodels' formulas."""

import re

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from statsmodels.tools.numdiff import approx_fprime

from model_core.coefficients import coefficient_table, margin_table, term_tests
from model_core.errors import InvalidData
from model_core.explain import explain
from model_core.model import Model
from model_core.options import TrainOptions
from model_core.training import fit, train
from tests.support.tables import dataset_of

ANES = sm.datasets.anes96.load_pandas().data
VOTES = pd.DataFrame(
    {
        "party": (ANES.PID // 2.5).astype(int),
        "born": 1996 - ANES.age,
        "income": ANES.income,
        "school": pd.cut(ANES.educ, [0, 3, 5, 7], labels=["a", "b", "c"]).astype(str),
        "news": np.where(ANES.TVnews > 3, "yes", "no"),
    }
)
MAIN = "party ~ born + income + school + news"


def rows_of(frame):
    inputs = frame.drop(columns="party").items()
    columns = {n: ("number" if c.dtype.kind in "if" else "category", c) for n, c in inputs}
    return dataset_of(frame.party, **columns)


def model_of(*terms, frame=VOTES, **options):
    return train(rows_of(frame), TrainOptions(terms=list(terms), **{"l2": 0} | options))[0]


def peer_of(formula, frame=VOTES):
    return smf.mnlogit(formula, frame).fit(disp=False)


def as_ours(name):
    name = re.sub(r"I\((\w+) \*\* (\d)\)", r"\1^\2", re.sub(r"\[T\.(\w+)\]", r"=\1", name))
    return frozenset(name.lower().split(":"))


@pytest.mark.parametrize("baseline", ["a", "c"])
@pytest.mark.parametrize(
    ("terms", "formula"),
    [
        (["school:income", "income:school"], "school:income"),
        (["school:news", "income ^ 2", "income^3"], "school:news + I(income**2) + I(income**3)"),
        (["school:news:income"], "school * news * income - school:news"),
    ],
)
def test_coefficients_are_those_of_treatment_contrasts(terms, formula, baseline):
    order = [baseline, *sorted({"a", "b", "c"} - {baseline})]
    peer = peer_of(f"{MAIN} + {formula}", VOTES.assign(school=pd.Categorical(VOTES.school, order)))
    table = coefficient_table(model_of(*terms), baselines={"school": baseline})
    ours = {(as_ours(c.term), c.label): (c.estimate, c.std_error) for c in table.coefficients}
    theirs = {
        (as_ours(name), k + 1): (peer.params.loc[name].iloc[k], peer.bse.loc[name].iloc[k])
        for name in peer.params.index
        for k in range(2)
    }
    assert ours.keys() == theirs.keys()
    assert_allclose([ours[key] for key in theirs], list(theirs.values()), rtol=1e-5)
    assert table.aic == pytest.approx(peer.aic)


def test_margins_go_through_products_and_powers():
    peer = peer_of(f"{MAIN} + school:income + I(income**2)")
    margins = margin_table(model_of("school:income", "income^2")).margins
    flat = peer.params.to_numpy().ravel("F")
    designs = {
        "income": [VOTES.assign(income=VOTES.income + h) for h in (1e-4, -1e-4)],
        "school=c": [VOTES.assign(school=level) for level in "ca"],
    }
    for term, per in [("income", 2e-4), ("school=c", 1)]:
        both = pd.concat([*designs[term], VOTES])
        above, below, _ = np.split(smf.mnlogit(peer.model.formula, both).exog, 3)

        def effect(flat, above=above, below=below, per=per):
            params = flat.reshape(peer.params.shape, order="F")
            change = peer.model.predict(params, above) - peer.model.predict(params, below)
            return change.mean(axis=0) / per

        slopes = approx_fprime(flat, effect, centered=True)
        errors = np.sqrt(np.diag(slopes @ peer.cov_params().to_numpy() @ slopes.T))
        found = [(margin.estimate, margin.std_error) for margin in margins if margin.term == term]
        assert_allclose(found, np.c_[effect(flat), errors], rtol=1e-4)


def test_a_column_is_tested_with_the_products_that_hold_it():
    whole = peer_of(f"{MAIN} + school:income + I(income**2)")
    without = {
        "school:income": f"{MAIN} + I(income**2)",
        "income^2": f"{MAIN} + school:income",
        "school": f"{MAIN} + I(income**2) - school",
        "income": f"{MAIN} - income",
    }
    tests = {test.term: test for test in term_tests(model_of("school:income", "income^2"))}
    assert tests.keys() == {*without, "born", "news"}
    for term, formula in without.items():
        peer = peer_of(formula)
        assert tests[term].statistic == pytest.approx(2 * (whole.llf - peer.llf), abs=1e-5)
        assert tests[term].df == whole.df_model - peer.df_model


def test_the_square_of_a_year_is_not_lost_to_rounding():
    peer = peer_of(f"{MAIN} + I((born - 1950)**2)")
    square = coefficient_table(model_of("born^2")).coefficients[-1]
    expected = peer.params.iloc[-1, -1], peer.bse.iloc[-1, -1]
    assert (square.term, square.estimate, square.std_error) == pytest.approx(("born^2", *expected))


@pytest.mark.parametrize("options", [{"l2": 3}, {"l1": 3}, {"l2": 3, "fit_intercept": False}])
def test_a_term_is_as_good_as_its_column_even_far_beyond_the_data(options):
    X = VOTES[["born", "income"]].to_numpy() - [1950, 0]
    built, _ = fit(X, VOTES.party, terms=["x0:x1", "x0^2"], tol=1e-10, **options)
    given, _ = fit(np.c_[X, X.prod(axis=1), X[:, 0] ** 2], VOTES.party, tol=1e-10, **options)
    restored = Model.restore(*built.state())
    assert restored.feature_names == ["x0", "x1", "x0:x1", "x0^2"]
    assert_allclose(restored.theta, given.theta, rtol=1e-3)
    assert_allclose(
        restored.predict_proba([[-120, -30]]),
        given.predict_proba([[-120, -30, 3600, 14400]]),
        atol=1e-3,
    )


def test_gaps_are_filled_as_in_the_column_itself_and_explanations_add_up():
    frame = VOTES.assign(income=VOTES.income.mask(VOTES.index % 9 == 0))
    frame = frame.assign(school=frame.school.mask(frame.index % 7 == 0))
    model = model_of("school:income", frame=frame)
    filled = frame.assign(gap=frame.income.isna()).fillna(
        {"income": frame.income.mean(), "school": "z"}
    )
    peer = peer_of(f"{MAIN} + gap + school:income", filled)
    assert_allclose(model.score(rows_of(frame).table)[0], peer.predict(), atol=1e-6)
    for row in explain(model, rows_of(frame[:10]).table)[0]:
        parts = sum(part.log_odds for part in row.contributions)
        assert row.baseline + parts == pytest.approx(row.log_odds)


def test_a_combination_that_no_row_has_withholds_inference():
    frame = VOTES[(VOTES.school != "b") | (VOTES.news == "no")]
    assert "'school=b:news=yes'" in coefficient_table(model_of("school:news", frame=frame)).reason


def test_max_columns_keeps_the_terms_of_the_columns_that_it_keeps():
    model = model_of("income^2", "income:news", "born^2", l2=1, max_columns=1)
    assert model.feature_names == ["income", "income^2"]


def test_a_name_may_hold_a_colon():
    frame = VOTES.rename(columns={"born": "income:year"})
    assert model_of("income:year:income", frame=frame).feature_names[-1] == "income:year:income"


@pytest.mark.parametrize("term", ["incom:news", "income", "income^0.5", "news^2", "born^9", ""])
def test_a_term_that_means_nothing_is_refused(term):
    with pytest.raises(InvalidData) as refusal:
        model_of(term)
    assert refusal.value.code == "invalid_option"
