import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose

from service.api.routes import ROUTES
from service.formats import Upload
from service.offline import load, read_version
from service.server.scheduler import LOOP_BYTES, LOOP_EFFORT, Call, Place, TooHeavy
from tests.support.calls import ok, post, probabilities, refusal, train
from tests.support.embedders import REAL, needs_real, tickets, write_embedder
from tests.support.server import Server


def csv(texts, labels=None):
    lines = ["text", *texts] if labels is None else ["text,y", *map("{},{}".format, texts, labels)]
    return "\n".join(lines).encode()


FEW = csv(*tickets(8, seed=1))
NEW_TEXTS, NEW_TOPICS = tickets(50, seed=2)
OPTIONS = {"target": "y", "types": "text:text"}


@pytest.fixture(scope="module")
def embedding(tmp_path_factory):
    """A server with an embedder, and a model named `tickets` that uses it."""
    folder = tmp_path_factory.mktemp("embedding")
    with Server(folder, embedder=write_embedder(folder / "tiny")) as server:
        server.report = train(server.client, "tickets", FEW, **OPTIONS)
        server.answers = probabilities(server.client, "tickets", csv(NEW_TEXTS))
        yield server


def test_a_few_examples_make_a_good_model(embedding):
    (step,) = embedding.report["embeddings"]
    assert (step["column"], step["embedder"], step["kept"]) == ("text", "tiny", True)
    reply = ok(post(embedding.client, "/evaluate", csv(NEW_TEXTS, NEW_TOPICS), model="tickets"))
    assert reply["metrics"]["accuracy"] > 0.95
    alone = probabilities(embedding.client, "tickets", csv(NEW_TEXTS[:1]))
    assert_allclose(alone[0], embedding.answers[0], atol=1e-9)


def test_versions_share_the_files_and_can_be_compared(embedding, name):
    train(embedding.client, name, FEW, embed=True, **OPTIONS)
    files = {"file": FEW, "validation": csv(NEW_TEXTS, NEW_TOPICS)}
    options = {"model": name, "embed": False, "promote": "if_better", **OPTIONS}
    report = ok(embedding.client.post("/train", files=files, params=options))
    assert (report["live"], report["embeddings"]) == (False, [])
    assert report["comparison"]["live_metrics"]["accuracy"] > 0.95
    assert len(list(embedding.models_dir.glob("_embedders/*/*"))) == 2


def test_a_version_needs_only_a_backup(embedding, start_server, tmp_path):
    (store := tmp_path / "models").mkdir()
    backup = f"tar cf - */log */[0-9]* | tar xf - -C '{store}'"
    subprocess.run(backup, shell=True, check=True, cwd=embedding.models_dir)
    offline = load(store, "tickets").predict_proba([{"text": text} for text in NEW_TEXTS])
    assert_allclose(offline, embedding.answers, atol=1e-9)
    other = start_server(embedder=write_embedder(tmp_path / "other", seed=1)).client
    assert all(m["model"] != "_embedders" for m in ok(other.get("/models"))["models"])
    assert train(other, "more", FEW, **OPTIONS)["embeddings"][0]["embedder"] == "other"
    assert_allclose(probabilities(other, "tickets", csv(NEW_TEXTS)), embedding.answers, atol=1e-9)


def test_a_damaged_file_is_refused_and_the_next_training_mends_it(embedding, name):
    client = embedding.client
    train(client, name, FEW, promote=False, **OPTIONS)
    next(embedding.models_dir.glob("_embedders/*/*")).write_bytes(b"?")
    promote = f"/models/{name}/promote", {"version": 1}
    assert refusal(post(client, *promote), 409)["code"] == "damaged_version"
    train(client, name, FEW, promote=False, **OPTIONS)
    ok(post(client, *promote))


@pytest.mark.parametrize("path", ["/predict", "/predict_proba", "/explain", "/evaluate", "/drift"])
def test_the_event_loop_never_embeds(embedding, path):
    version = read_version(str(embedding.models_dir), "tickets", None)
    on_loop = Place(lambda name, number: version, 10**6, LOOP_BYTES, LOOP_EFFORT)
    work = next(route.work for route in ROUTES if route.path == path)
    with pytest.raises(TooHeavy):
        work(Upload(csv(NEW_TEXTS[:1], NEW_TOPICS[:1]), ""), Call(b"", {}, {}, 10**6), on_loop)


def test_with_no_embedder_a_small_text_model_mentions_one(client, name):
    def codes(body, **options):
        return {n["code"] for n in train(client, name, body, **OPTIONS, **options)["notices"]}

    assert "no_embedder" in codes(FEW)
    assert "no_embedder" not in codes(FEW, embed=False) | codes(csv(*tickets(60, seed=1)))
    for embed, code in ("true", "no_embedder"), ("some/model", "invalid_option"):
        assert refusal(post(client, "/train", FEW, embed=embed, **OPTIONS), 422)["code"] == code


def test_a_server_does_not_start_with_a_bad_embedder(tmp_path, monkeypatch):
    monkeypatch.setenv("SOFTMAX_EMBEDDER", str(tmp_path))
    command = [sys.executable, "-m", "service.cli", "serve", "--port", "0"]
    ended = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert ended.returncode == 2
    assert ended.stderr.startswith("SOFTMAX_EMBEDDER")


@needs_real
def test_the_real_model_knows_words_that_training_never_saw(start_server):
    known = {
        "animal": ["dog", "cat", "horse", "rabbit", "sheep", "tiger", "wolf", "monkey"],
        "vehicle": ["car", "truck", "bus", "train", "scooter", "van", "tractor", "taxi"],
        "fruit": ["apple", "pear", "mango", "grape", "peach", "cherry", "lemon", "banana"],
    }
    texts = [f"I saw a {word} today" for words in known.values() for word in words]
    client = start_server(embedder=REAL).client
    train(client, "things", csv(texts, np.repeat(list(known), 8)), **OPTIONS)
    new = csv(["two giraffes", "an old motorbike", "ripe apricots"])
    assert ok(post(client, "/predict", new, model="things"))["predictions"] == list(known)
