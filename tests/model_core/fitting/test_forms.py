import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import softmax
from sklearn.datasets import load_digits
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from threadpoolctl import threadpool_limits

from model_core.effects import effect_of, learned_sizes
from model_core.errors import InvalidData
from model_core.evaluation import evaluate
from model_core.explain import explain
from model_core.model import Model
from model_core.options import Budget, TrainOptions
from model_core.training import fit, train
from tests.support.tables import dataset_of, table_of

TRUTHS = {
    "linear": lambda a, b, c, plan: a - b + (plan == "pro"),
    "curves": lambda a, b, c, plan: a + 2 * np.sin(2 * b),
    "pairs": lambda a, b, c, plan: 2 * a * b + np.where(plan == "pro", c, -c),
}


def draw(truth, n_rows=2000, seed=0, weights=None, gaps=0):
    """Rows, and the log-loss of the probabilities that their labels were drawn from."""
    rng = np.random.default_rng(seed)
    a, b, c, noise = rng.normal(size=(4, n_rows))
    plan = rng.choice(["free", "pro", "team"], n_rows)
    chances = softmax(np.outer(TRUTHS[truth](a, b, c, plan), [-1, 0, 1]), axis=1)
    labels = (rng.random((n_rows, 1)) > chances.cumsum(axis=1)).sum(axis=1)
    a = np.where(rng.random(n_rows) < gaps, np.nan, a)
    numbers = {"a": a, "b": b, "c": c, "noise": noise}
    columns = {name: ("number", values) for name, values in numbers.items()}
    rows = dataset_of(labels, weights, **columns, plan=("category", plan))
    return rows, -np.log(chances[np.arange(n_rows), labels]).mean()


def loss_on(model, rows):
    return evaluate(model, rows)[0].log_loss


@pytest.fixture(scope="module")
def paired():
    return train(draw("pairs", gaps=0.05)[0], TrainOptions())


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("truth", TRUTHS)
def test_auto_finds_the_form_that_drew_the_labels(truth, seed):
    model, report = train(draw(truth, seed=seed)[0], TrainOptions())
    fresh, least = draw(truth, 20_000, seed=99)
    assert (report.fit.form, report.fit.converged) == (truth, True)
    assert loss_on(model, fresh) < 1.06 * least
    assert report.metrics.log_loss == pytest.approx(loss_on(model, fresh), rel=0.08)


def test_pairs_picked_from_noise_do_not_flatter_the_report():
    rng = np.random.default_rng(0)
    columns = {f"x{at}": ("number", rng.normal(size=400)) for at in range(30)}
    _, report = train(dataset_of(rng.integers(2, size=400), **columns), TrainOptions(form="pairs"))
    assert report.fit.form == "pairs"
    assert report.metrics.log_loss > 0.99 * np.log(2)


def test_the_true_pairs_are_the_largest(paired):
    sizes = learned_sizes(paired[0])
    assert sorted(sizes, key=lambda pair: -sizes[pair].max())[:2] == [("a", "b"), ("c", "plan")]


def test_it_beats_boosted_trees_on_digits():
    X, y = load_digits(return_X_y=True)
    X, y = X[y >= 7], y[y >= 7]
    rows = dataset_of(y, **{f"p{at}": ("number", column) for at, column in enumerate(X.T)})
    model, _ = train(rows.take(np.arange(0, len(y), 2)), TrainOptions())
    with threadpool_limits(1):
        peer = HistGradientBoostingClassifier(max_iter=30).fit(X[::2], y[::2])
        theirs = log_loss(y[1::2], peer.predict_proba(X[1::2]))
    assert loss_on(model, rows.take(np.arange(1, len(y), 2))) < theirs


def test_it_is_still_one_ridge_fit_of_its_features(paired):
    (model, report), rows = paired, draw("pairs", gaps=0.05)[0]
    X = model.encoders.design(rows.table, dtype=float).to_array()[:, 1:]
    peer = LogisticRegression(C=1 / report.fit.l2, solver="newton-cg", tol=1e-8)
    expected = peer.fit(X, rows.targets).predict_proba(X)
    assert_allclose(model.score(rows.table)[0], expected, atol=2e-3)


def test_the_report_says_what_each_form_gained(paired):
    linear, *_, pairs = paired[1].forms
    assert (linear.form, pairs.form, pairs.kept) == ("linear", "pairs", True)
    assert pairs.log_loss == pytest.approx(paired[1].metrics.log_loss)
    gained = sum(step.gain for step in paired[1].forms if step.kept)
    assert gained == pytest.approx(linear.log_loss - pairs.log_loss)


def test_explanations_add_up_with_each_pair_shared(paired):
    table = draw("pairs", 50, seed=1, gaps=0.2)[0].table
    explanations, _ = explain(paired[0], table)
    for explanation, logits in zip(explanations, paired[0].logits(table)[0], strict=True):
        total = explanation.baseline + sum(part.log_odds for part in explanation.contributions)
        assert total == pytest.approx(logits[explanation.prediction] - logits[explanation.against])
        assert len(explanation.contributions) == 5
        assert ("a", "b") in [tuple(pair.columns) for pair in explanation.pairs]


def test_an_answer_depends_on_neither_its_batch_nor_the_store(paired):
    table = draw("pairs", 300, seed=1, gaps=0.2)[0].table
    restored = Model.restore(*paired[0].state())
    alone = [restored.score(table.take(np.array([row])))[0][0] for row in range(len(table))]
    assert_allclose(alone, paired[0].score(table)[0], atol=1e-12)


def test_beyond_the_data_only_the_average_slope_goes_on():
    model, _ = train(draw("curves")[0], TrainOptions())
    zeros = dict.fromkeys(("a", "c", "noise"), ("number", [0] * 3))
    far = {"a": zeros["a"], "b": ("number", [10, 20, 1000])} | zeros
    logits, _ = model.logits(table_of(**far, plan=("category", ["pro"] * 3)))
    slopes = model.theta[model.feature_names.index("b")]
    assert_allclose(np.diff(logits, axis=0), np.outer([10, 980], slopes))


def test_a_curve_follows_the_truth():
    model, _ = train(draw("curves", 8000)[0], TrainOptions())
    effect = effect_of(model, ["b"])
    b = np.array(effect.axes[0].values)
    assert np.abs(effect.effects[2] - 2 * np.sin(2 * b))[np.abs(b) < 2].max() < 0.45


def test_a_far_repeated_value_does_not_flatten_its_column():
    rng = np.random.default_rng(0)
    age = rng.uniform(18, 80, 200)
    labels, age[:8] = age > 50, -9999
    model, _ = train(dataset_of(labels, age=("number", age)), TrainOptions())
    assert model.predict([[20], [45], [55], [79]]) == [False, False, True, True]


@pytest.mark.parametrize("scale", [1e-6, 1e6 + 0.1])
def test_the_scale_of_survey_weights_changes_nothing(scale):
    weights = np.random.default_rng(0).uniform(0.5, 2, 1000)
    rows, scaled = (draw("pairs", 1000, weights=w)[0] for w in (weights, scale * weights))
    expected, found = (train(r, TrainOptions())[0].score(r.table)[0] for r in (rows, scaled))
    assert_allclose(found, expected, atol=0.01)


@pytest.mark.parametrize("form", ["auto", "curves", "pairs"])
@pytest.mark.parametrize("n_rows", [2, 3, 10, 40])
def test_small_and_odd_tables_train(form, n_rows):
    rng = np.random.default_rng(n_rows)
    rows = dataset_of(
        ["rare", *(["common", "usual"] * n_rows)[: n_rows - 1]],
        constant=("number", [1] * n_rows),
        outlier=("number", [1e200, *rng.normal(size=n_rows - 1)]),
        tiny=("number", rng.normal(size=n_rows) * 1e-200),
        lone=("number", [1, *[None] * (n_rows - 1)]),
        empty=("category", [None] * n_rows),
        day=("date", [None, *(np.datetime64("2024-01-01") + rng.integers(99, size=n_rows - 1))]),
    )
    model, report = train(rows, TrainOptions(form=form))
    assert report.fit.converged
    assert_allclose(model.score(rows.table)[0].sum(axis=1), 1)


@pytest.mark.parametrize(
    "options", [{"l2": 1}, {"solver": "gd"}, {"standardize": False}, {"fit_intercept": False}]
)
def test_a_stated_model_stays_linear(options):
    assert train(draw("pairs", 300)[0], TrainOptions(**options))[1].fit.form == "linear"


def test_a_matrix_stays_linear_unless_asked():
    rows = draw("pairs", 500)[0]
    assert fit(rows.table.numbers, rows.targets)[1].fit.form == "linear"
    report = fit(rows.table.numbers, rows.targets, form="auto", l2=2, validate=False)[1]
    assert (report.fit.form, report.fit.l2, report.metrics) == ("pairs", 2, None)


def test_curves_need_a_penalty():
    with pytest.raises(InvalidData) as refusal:
        train(draw("curves", 50)[0], TrainOptions(form="curves", l2=0))
    assert refusal.value.code == "invalid_option"


def test_new_features_keep_within_the_limit_on_theta():
    model, report = train(draw("pairs")[0], TrainOptions(), Budget(max_parameters=60))
    assert (report.fit.form, model.weights.size) == ("pairs", 60)
