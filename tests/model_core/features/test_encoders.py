import io
import json

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.feature_extraction.text import TfidfVectorizer

from model_core.features import Encoders, grams
from model_core.model import Model
from model_core.options import TrainOptions
from model_core.training import train
from tests.support.tables import dataset_of, table_of

TICKETS = [
    "refund my order please",
    "my card was lost",
    "a refund, a refund now",
    "lost card again",
]


def design_of(**columns):
    table = table_of(**columns)
    encoders = Encoders.fit(table, np.ones(len(table)))
    terms = [feature.term for feature in encoders.features]
    return dict(zip(terms, encoders.design(table, dtype=float).to_array().T, strict=True))


def mixed_columns(n_rows=80):
    rng = np.random.default_rng(0)
    return {
        "age": ("number", rng.normal(40, 5, n_rows)),
        "plan": ("category", rng.choice(["free", "pro"], n_rows)),
        "joined": ("date", np.datetime64("2024-01-01") + rng.integers(700, size=n_rows)),
        "embedding": ("vector", rng.normal(size=(n_rows, 3))),
        "note": ("text", (TICKETS * n_rows)[:n_rows]),
    }


@pytest.fixture(scope="module")
def mixed():
    return train(dataset_of(["refund", "card"] * 40, **mixed_columns()), TrainOptions())[0]


def row_with(**changes):
    columns = mixed_columns(1)
    return table_of(
        **{name: (kind, [changes.get(name, values[0])]) for name, (kind, values) in columns.items()}
    )


def test_a_gap_becomes_the_mean_and_an_indicator():
    design = design_of(x=("number", [1, None, 3]))
    assert_allclose(design["x"], [-1, 0, 1])
    assert_allclose(design["x is missing"], [0, 1, 0])


def test_a_vector_shares_one_scale_and_one_indicator():
    design = design_of(v=("vector", [[1, 2, 4], [-1, -2, -4], [None] * 3]))
    assert_allclose([design[f"v[{i}]"][0] for i in range(3)], [0.5, 1, 2])
    assert [term for term in design if "missing" in term] == ["v is missing"]


def test_a_gap_anywhere_in_a_vector_sets_its_indicator():
    design = design_of(v=("vector", [[1, 2], [2, None], [None, 3], [4, 1]]))
    assert_array_equal(design["v is missing"], [0, 1, 1, 0])


def test_a_date_gives_a_trend_a_month_and_a_weekday():
    design = design_of(day=("date", ["1969-12-31", "2024-02-29", None]))
    assert_allclose(design["day.days"], [-1, 1, 0])
    assert_array_equal(design["day.month=12"], [1, 0, 0])
    assert_array_equal(design["day.month=02"], [0, 1, 0])
    assert_array_equal(design["day.weekday=Wed"], [1, 0, 0])
    assert_array_equal(design["day.weekday=Thu"], [0, 1, 0])


def test_many_levels_stay_sparse_and_rare_ones_are_pooled():
    levels = [f"common{i % 500}" for i in range(1500)] + [f"once{i}" for i in range(50_000)]
    table = table_of(shop=("category", levels))
    encoders = Encoders.fit(table, np.ones(len(table)))
    design = encoders.design(table)
    assert (design.n_dense, design.sparse.shape[1], design.sparse.nnz) == (1, 501, len(levels))
    assert encoders.features[-1].term == "shop=(rare)"


def test_rows_with_no_weight_leave_no_trace_in_the_encoders():
    table = table_of(x=("number", [1, 3, 1e9]), c=("category", "abz"), t=("text", ["a", "b", "z"]))
    encoders = Encoders.fit(table, np.array([1.0, 1, 0]))
    assert [feature.term for feature in encoders.features] == [
        "intercept",
        "x",
        "c=a",
        "c=b",
        "t:a",
        "t:b",
    ]
    assert_allclose(encoders.design(table).dense[:2, 1], [-1, 1])


def test_text_weights_match_scikit_learns_tf_idf():
    texts = [text.replace(",", "").replace("a ", "") for text in TICKETS]
    design = design_of(t=("text", texts))
    words = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True)
    expected = words.fit_transform(texts).toarray().T
    assert_allclose([design[f"t:{term}"] for term in words.get_feature_names_out()], expected)
    pieces = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), sublinear_tf=True)
    expected = pieces.fit_transform(texts).toarray().T
    names = [grams.display(grams.FRAGMENT_MARK + term) for term in pieces.get_feature_names_out()]
    assert_allclose([design[f"t:{name}"] for name in names], expected)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("我要退款 OK", ["我", "要", "退", "款", "ok"]),
        ("Cafe\u0301 \uff26\uff35\uff2c\uff2c", ["café", "full"]),
        ("पैसे वापस", ["पैसे", "वापस"]),
    ],
)
def test_words_are_found_in_any_script(text, words):
    assert grams.words_and_phrases(text)[0] == words


def test_text_without_spaces_is_learnt():
    texts = ["我想申请退款", "请给我退款", "退款还没到", "我的卡丢了", "银行卡丢了", "卡丢了怎么办"]
    model, _ = train(dataset_of("rrrccc", t=("text", texts)), TrainOptions())
    probabilities, _ = model.score(table_of(t=("text", ["怎么退款", "卡丢失"])))
    assert [model.classes[best] for best in probabilities.argmax(axis=1)] == ["r", "c"]


@pytest.mark.parametrize(
    ("changes", "code"),
    [
        ({"age": None}, "gap"),
        ({"age": 400}, "far"),
        ({"plan": None}, "gap"),
        ({"plan": "gold"}, "unseen"),
        ({"joined": None}, "gap"),
        ({"embedding": [0, 90, 0]}, "far"),
        ({"note": ""}, "no_words"),
        ({"note": "refunds"}, "no_words"),
        ({"note": "zzz ?"}, "no_words"),
    ],
    ids=str,
)
def test_a_doubtful_row_is_answered_with_one_warning(mixed, changes, code):
    probabilities, (notice,) = mixed.score(row_with(**changes))
    assert (notice.code, notice.column, notice.rows, notice.count) == (code, *changes, (1,), 1)
    assert probabilities.sum() == pytest.approx(1)


def test_a_rows_answer_does_not_depend_on_its_batch(mixed):
    table = table_of(**mixed_columns())
    together, warnings = mixed.score(table)
    alone = [mixed.score(table.take(np.array([row])))[0][0] for row in range(len(table))]
    assert_allclose(alone, together, atol=1e-12)
    assert not warnings


def test_a_model_survives_json_and_npz(mixed):
    meta, arrays = mixed.state()
    np.savez(file := io.BytesIO(), **arrays)
    file.seek(0)
    restored = Model.restore(json.loads(json.dumps(meta)), dict(np.load(file, allow_pickle=False)))
    table = table_of(**mixed_columns())
    assert_array_equal(restored.score(table)[0], mixed.score(table)[0])
    assert (restored.curve, restored.feature_names) == (mixed.curve, mixed.feature_names)


def test_a_column_that_gives_the_label_away_gets_a_warning():
    rng = np.random.default_rng(0)
    survived = rng.random(400) < 0.4
    boat = np.where(survived ^ (rng.random(400) < 0.02), rng.choice(list("ABCD"), 400), None)
    rows = dataset_of(
        survived, boat=("category", boat), fare=("number", survived + rng.normal(size=400))
    )
    (notice,) = train(rows, TrainOptions())[1].notices
    assert (notice.code, notice.column) == ("leak", "boat")
