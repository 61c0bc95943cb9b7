import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

from model_core.estimator import SoftmaxClassifier, SoftmaxWarning
from service.embedding import load_embedder
from service.errors import Unavailable
from tests.support.embedders import REAL, WORDS, needs_real, tickets, word_vectors, write_embedder

TEXT = " ".join(WORDS[1:7])
TOKENS = word_vectors()[1:7]
POOLING, SENTENCES = "1_Pooling/config.json", "sentence_bert_config.json"


def embedder_in(folder, settings=None, **options):
    return load_embedder(write_embedder(folder, settings, **options))


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, TOKENS.mean(axis=0)),
        ({POOLING: {"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False}}, TOKENS[0]),
        ({POOLING: {"pooling_mode_max_tokens": True}}, TOKENS.max(axis=0)),
        ({POOLING: {"pooling_mode": "lasttoken"}}, TOKENS[-1]),
        ({"tokenizer_config.json": {"model_max_length": 3}}, TOKENS[:3].mean(axis=0)),
        ({"tokenizer_config.json": {"model_max_length": 10**30}}, TOKENS.mean(axis=0)),
        (
            {SENTENCES: {"max_seq_length": 2}, "tokenizer_config.json": {"model_max_length": 3}},
            TOKENS[:2].mean(axis=0),
        ),
    ],
)
def test_a_model_has_its_own_pooling_and_length(tmp_path, settings, expected):
    (vector,) = embedder_in(tmp_path, settings).embed([TEXT])
    assert_allclose(vector, expected / np.linalg.norm(expected), atol=1e-6)


def test_a_model_may_ask_for_lower_case(tmp_path):
    embedder = embedder_in(tmp_path, {SENTENCES: {"do_lower_case": True}})
    assert_array_equal(*embedder.embed([TEXT, TEXT.upper()]))


@pytest.mark.parametrize("quantised", [False, True])
def test_a_vector_does_not_depend_on_its_batch(tmp_path, quantised):
    embedder, (texts, _) = embedder_in(tmp_path, quantised=quantised), tickets(1100, 0)
    texts[7], done = " ", []  # it has no tokens
    together = embedder.embed(texts, done.append)
    for row in [*range(20), -1]:
        assert_allclose(together[row], embedder.embed([texts[row]])[0], atol=1e-6)
    assert done == sorted(done)
    assert done[-1] == len(texts) - 1


def test_the_classifier_takes_an_embedder_and_can_go_to_another_process(tmp_path):
    (texts, topics), (new, answers) = tickets(8, seed=1), tickets(50, seed=2)
    classifier = clone(SoftmaxClassifier(embedder=embedder_in(tmp_path), types={"text": "text"}))
    pickled = pickle.dumps(classifier.fit(pd.DataFrame({"text": texts}), topics))
    assert texts[0].encode() not in pickled
    with pytest.warns(SoftmaxWarning):  # some texts share no word with the training rows
        assert pickle.loads(pickled).score(pd.DataFrame({"text": new}), answers) > 0.95


@pytest.mark.parametrize(
    ("file", "data"),
    [
        ("onnx/model.onnx", None),
        ("onnx/model.onnx", b"version https://git-lfs.github.com/spec/v1"),
        ("tokenizer.json", None),
        ("tokenizer.json", b"{}"),
        (POOLING, b'{"pooling_mode_weightedmean_tokens": true}'),
    ],
)
def test_a_folder_that_cannot_embed_is_refused(tmp_path, file, data):
    (write_embedder(tmp_path, {POOLING: {}}) / file).unlink()
    if data:
        (tmp_path / file).write_bytes(data)
    with pytest.raises(Unavailable) as refused:
        load_embedder(tmp_path)
    assert refused.value.code == "embedder_unavailable"


@needs_real
def test_the_real_model_embeds_as_its_library_does():
    """The similarities are those in the documentation of Sentence Transformers."""
    texts = ["The weather is lovely today.", "It's so sunny outside!", "He drove to the stadium."]
    embedder = load_embedder(REAL)
    vectors = embedder.embed([*texts, "and so on " * 5000])
    assert_allclose(
        (vectors @ vectors.T)[[0, 0, 1], [1, 2, 2]], [0.6660, 0.1046, 0.1411], atol=2e-4
    )
    assert_allclose(vectors[:3], [embedder.embed([text])[0] for text in texts], atol=1e-6)
