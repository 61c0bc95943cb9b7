"""A tiny embedder in real files, which knows that the made-up words of one topic are alike."""

import json
import os

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper
from tokenizers import Tokenizer, models, pre_tokenizers

REAL = os.environ.get("TEST_EMBEDDER")
needs_real = pytest.mark.skipif(not REAL, reason="TEST_EMBEDDER names no model to download")

_rng = np.random.default_rng(0)
TOPICS = {
    topic: ["".join(_rng.choice(list("abcdefghijklmnopqrstuvwxyz"), 6)) for _ in range(200)]
    for topic in ("billing", "delivery", "login", "refund")
}
WORDS = ["[UNK]", *(word for words in TOPICS.values() for word in words)]


def word_vectors(seed=0):
    rng = np.random.default_rng(seed)
    topics = np.vstack([np.zeros(16), rng.normal(size=(len(TOPICS), 16)).repeat(200, axis=0)])
    return (topics + rng.normal(size=topics.shape)).astype(np.float32)


def write_embedder(folder, settings=None, *, seed=0, quantised=False):
    """`settings` are more JSON files, by name. The network gives each token its word's vector."""
    nodes = [helper.make_node("Gather", ["table", "input_ids"], ["exact"])]
    if quantised:
        nodes.append(helper.make_node("DynamicQuantizeLinear", ["exact"], ["bytes", "by", "zero"]))
        nodes.append(helper.make_node("DequantizeLinear", ["bytes", "by", "zero"], ["rounded"]))
    inputs = [
        helper.make_tensor_value_info(name, TensorProto.INT64, ["texts", "tokens"])
        for name in ("input_ids", "attention_mask")
    ]
    output = helper.make_tensor_value_info(nodes[-1].output[0], TensorProto.FLOAT, None)
    table = numpy_helper.from_array(word_vectors(seed), "table")
    graph = helper.make_graph(nodes, "tiny", inputs, [output], [table])
    network = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
    tokenizer = Tokenizer(models.WordLevel({word: at for at, word in enumerate(WORDS)}, "[UNK]"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    files = {
        "onnx/model.onnx": network.SerializeToString(),
        "tokenizer.json": tokenizer.to_str().encode(),
        **{name: json.dumps(value).encode() for name, value in (settings or {}).items()},
    }
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
    return folder


def tickets(per_topic, seed):
    """Texts and their topics. Two draws share few words."""
    rng = np.random.default_rng(seed)
    topics = list(TOPICS) * per_topic
    return [" ".join(rng.choice(TOPICS[topic], rng.integers(3, 7))) for topic in topics], topics
