import numpy as np
import pytest
from sklearn.datasets import load_digits

from model_core.judging.drift import drift
from model_core.judging.summaries import Answers
from model_core.model import Model
from model_core.options import TrainOptions
from model_core.table import Dataset, Table
from model_core.training import train
from tests.support.tables import dataset_of

WORDS = np.array([f"w{number}" for number in range(400)])


def check(model, table):
    scores = model.score(table)[0]
    answers = Answers.of(scores.argmax(axis=1), scores.max(axis=1), len(model.classes))
    return drift(model.summaries, table, answers, model.classes)


def columns_of(n_rows, rng):
    age, common = rng.normal(40, 10, n_rows), 1 / np.arange(1, 401)
    words = rng.choice(WORDS, (n_rows, 6), p=common / common.sum())
    return age + rng.logistic(0, 5, n_rows) > 40, {
        "age": ("number", age),
        "refunds": ("number", rng.poisson(0.05, n_rows) / 10),
        "taste": ("vector", rng.normal(size=(n_rows, 3))),
        "city": ("category", rng.integers(30, size=n_rows).astype(str)),
        "joined": ("date", np.datetime64("2024-01-01") + rng.integers(365, size=n_rows)),
        "note": ("text", [" ".join(row) for row in words]),
    }


def batch(n_rows, seed=1, **changes):
    labels, columns = columns_of(n_rows, np.random.default_rng(seed))
    for name, change in changes.items():
        columns[name] = columns[name][0], change(columns[name][1])
    return dataset_of(labels, **columns).table


@pytest.fixture(scope="module")
def model():
    labels, columns = columns_of(2000, np.random.default_rng(0))
    return Model.restore(*train(dataset_of(labels, **columns), TrainOptions())[0].state())


@pytest.mark.parametrize(("n_rows", "n_batches"), [(1, 60), (20, 60), (300, 40), (10_000, 1)])
def test_like_rows_seldom_raise_an_alarm(model, n_rows, n_batches):
    alarms = [check(model, batch(n_rows, seed + 1)).drifted for seed in range(n_batches)]
    assert np.mean(alarms) <= 0.05


@pytest.mark.parametrize(
    ("column", "change"),
    [
        ("age", lambda ages: ages + 5),
        ("age", lambda ages: np.where(np.arange(300) % 5, ages, np.nan)),
        ("refunds", lambda refunds: refunds - 0.01),
        ("taste", lambda taste: np.add(taste, [0, 0.6, 0])),
        ("city", lambda cities: np.where(np.arange(300) % 5, cities, "elsewhere")),
        ("city", lambda cities: (cities.astype(int) % 15).astype(str)),
        ("joined", lambda days: days - 200),
        (
            "note",
            lambda notes: [n if at % 4 else n.replace("w", "v") for at, n in enumerate(notes)],
        ),
    ],
)
def test_the_column_that_changed_is_named(model, column, change):
    found = check(model, batch(300, **{column: change}))
    assert found.drifted
    assert [entry.column for entry in found.columns if entry.drifted] == [column]


def test_a_change_that_is_certain_but_slight_is_no_drift(model):
    found = check(model, batch(10_000, age=lambda ages: ages + 1))
    assert (found.drifted, found.columns[0].distance > 0.02) == (False, True)


def test_days_after_the_last_are_no_drift(model):
    assert not check(model, batch(300, joined=lambda days: days + 365)).columns[4].drifted


def model_of_matrix(X, y, **options):
    classes, targets = np.unique(y, return_inverse=True)
    rows = Dataset.of(Table.of_matrix(X), classes.tolist(), targets, None)
    return train(rows, TrainOptions(**options))[0]


def test_the_answers_drift_where_no_column_does():
    X, y = load_digits(return_X_y=True)
    rng = np.random.default_rng(0)
    rows = rng.permutation(len(y))
    model = model_of_matrix(X[rows[:1300]], y[rows[:1300]])
    assert not check(model, Table.of_matrix(X[rows[1300:]])).drifted
    scrambled = check(model, Table.of_matrix(rng.permuted(X[rows[1300:]], axis=0)))
    assert not any(column.drifted for column in scrambled.columns)
    assert scrambled.confidence.drifted
    assert check(model, Table.of_matrix(X[y < 5])).classes.drifted


def test_the_summaries_do_not_grow_with_the_rows():
    X = np.random.default_rng(0).normal(size=(20_000, 3))
    models = (model_of_matrix(X[:n], X[:n, 0] > 0, l2=1) for n in (100, 20_000))
    assert len({model.summaries.cuts.size + model.summaries.counts.size for model in models}) == 1


def test_many_rows_of_few_customers_do_not_make_new_customers_drift():
    def customers(n_customers, n_visits, seed):
        rng = np.random.default_rng(seed)
        ids = rng.permutation(np.arange(n_customers).repeat(n_visits))
        traits = rng.normal(size=(5, n_customers))[:, ids]
        return dataset_of(
            traits[0] + rng.logistic(size=len(ids)) > 0,
            customer=("category", [f"{seed}-{number}" for number in ids]),
            spend=("number", rng.normal(size=len(ids))),
            **{f"trait{at}": ("number", values) for at, values in enumerate(traits)},
        )

    model, _ = train(customers(80, 25, 0), TrainOptions(form="linear", split="group:customer"))
    assert not check(model, customers(2000, 1, 1).table).drifted
