"""Training with an embedder that is handed over."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LogisticRegression

from model_core.errors import InvalidData, TooLarge
from model_core.explain import explain
from model_core.options import Budget, TrainOptions
from model_core.training import train
from tests.support.embedders import WORDS, tickets, word_vectors
from tests.support.tables import dataset_of, table_of

TEXTS, TOPICS = tickets(8, seed=1)
NEW_TEXTS, NEW_TOPICS = tickets(100, seed=2)
FEW = dataset_of(TOPICS, text=("text", TEXTS))
NEW = table_of(text=("text", NEW_TEXTS))


class MeanOfWords:
    name, width = "words", 16

    def __init__(self):
        self.asked, self._vectors = [], dict(zip(WORDS, word_vectors(), strict=True))

    def embed(self, texts, on_done=lambda n: None):
        self.asked += texts
        on_done(len(texts))
        return np.array([np.mean([self._vectors[w] for w in text.split()], 0) for text in texts])


class Noise(MeanOfWords):
    def embed(self, texts, on_done=None):
        return np.array([np.random.default_rng([*t.encode()]).normal(size=16) for t in texts])


def accuracy(model):
    return np.mean(np.array(model.classes)[model.score(NEW)[0].argmax(axis=1)] == NEW_TOPICS)


def test_an_embedder_that_helps_is_kept():
    model, report = train(FEW, TrainOptions(), embedder=MeanOfWords())
    assert [(step.column, step.kept) for step in report.embeddings] == [("text", True)]
    assert accuracy(model) > 0.95 > 0.7 > accuracy(train(FEW, TrainOptions())[0])


def test_an_embedder_that_does_not_help_changes_nothing():
    texts, topics = tickets(40, seed=1)
    rows = dataset_of(topics, text=("text", texts))
    model, report = train(rows, TrainOptions(), embedder=Noise())
    assert [(step.kept, step.gain < 0) for step in report.embeddings] == [(False, True)]
    assert model.embedder is None
    assert_array_equal(model.weights, train(rows, TrainOptions())[0].weights)
    assert train(rows, TrainOptions(embed=True), embedder=Noise())[0].embedder


def test_each_column_earns_its_own_embedding():
    others = np.random.default_rng(0).permutation(tickets(8, seed=3)[0]).tolist()
    rows = dataset_of(TOPICS, text=("text", TEXTS), other=("text", others))
    report = train(rows, TrainOptions(), embedder=MeanOfWords())[1]
    assert {step.column: step.kept for step in report.embeddings} == {"text": True, "other": False}


def test_each_text_is_embedded_once_with_progress():
    rows = dataset_of([*TOPICS * 2, "login"], text=("text", [*TEXTS * 2, ""]))
    train(rows, TrainOptions(), progress=(seen := []).append, embedder=(embedder := MeanOfWords()))
    assert sorted(embedder.asked) == sorted(TEXTS)
    assert [(p.iteration, p.total) for p in seen if p.stage == "embedding"] == [(32, 32)]


@pytest.mark.parametrize("options", [{"embed": False}, {"l2": 0}, {"l1": 0.1}])
def test_nothing_is_embedded_that_cannot_be_used(options):
    train(FEW, TrainOptions(validate=False, **options), embedder=(embedder := MeanOfWords()))
    assert not embedder.asked


def test_the_fit_is_that_of_scikit_learn_on_the_same_features():
    options = TrainOptions(embed=True, l2=0.5, tol=1e-10, validate=False)
    model, _ = train(FEW, options, embedder=MeanOfWords())
    known, new = (model.encoders.design(t, dtype=float).to_array() for t in (FEW.table, NEW))
    peer = LogisticRegression(C=2, tol=1e-10, max_iter=1000).fit(known[:, 1:], TOPICS)
    assert_allclose(model.score(NEW)[0], peer.predict_proba(new[:, 1:]), atol=1e-4)


def test_explanations_add_up_and_a_gap_adds_nothing():
    model, _ = train(FEW, TrainOptions(), embedder=MeanOfWords())
    explanations, _ = explain(model, table_of(text=("text", [*NEW_TEXTS[:5], ""])))
    for each in explanations:
        (part,) = each.contributions
        assert each.baseline + part.log_odds == pytest.approx(each.log_odds)
    assert part.log_odds == 0


def test_only_a_demanded_embedding_is_refused_for_its_size():
    budget = Budget(max_parameters=train(FEW, TrainOptions())[0].weights.size)
    assert train(FEW, TrainOptions(), budget, embedder=MeanOfWords())[0].embedder is None
    with pytest.raises(TooLarge):
        train(FEW, TrainOptions(embed=True), budget, embedder=MeanOfWords())


@pytest.mark.parametrize(
    ("rows", "options", "embedder", "code"),
    [
        (FEW, {}, None, "no_embedder"),
        (FEW, {"l1": 1}, MeanOfWords(), "invalid_option"),
        (dataset_of("abab", x=("number", [1, 2, 3, 4])), {}, MeanOfWords(), "invalid_option"),
    ],
)
def test_a_demand_that_cannot_be_met_is_refused(rows, options, embedder, code):
    with pytest.raises(InvalidData) as refused:
        train(rows, TrainOptions(embed=True, **options), embedder=embedder)
    assert refused.value.code == code
