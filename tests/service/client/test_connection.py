"""What is tried again, seen through a proxy that fails as real ones do."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from service.client import Client, connection
from service.errors import Unavailable
from tests.support.calls import PENGUIN, ok, train
from tests.support.server import ROOT


@pytest.fixture
def faults():
    """For each coming POST: a status to answer with, or "lost" to pass it on and drop the reply."""
    return []


@pytest.fixture
def softmax(client, faults, monkeypatch):
    class Proxy(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers.get("content-length", 0)))
            fault = faults.pop(0) if faults and self.command == "POST" else None
            status, content = fault, b"Try later."
            if fault in (None, "lost"):
                passed = {k: v for k, v in self.headers.items() if k.lower() != "host"}
                reply = client.request(self.command, self.path, content=body, headers=passed)
                status, content = reply.status_code, reply.content
            if fault != "lost":
                self.send_response(status)
                self.end_headers()
                self.wfile.write(content)

        do_GET = do_POST

    monkeypatch.setattr(connection, "FIRST_PAUSE", 0)
    with ThreadingHTTPServer(("127.0.0.1", 0), Proxy) as proxy:
        threading.Thread(target=proxy.serve_forever, args=[0.01]).start()
        with Client(f"127.0.0.1:{proxy.server_port}") as connected:
            yield connected
        proxy.shutdown()


def test_a_prediction_is_tried_again_but_not_for_ever(softmax, faults, penguins):
    faults += [503, "lost"]
    assert softmax.predict(PENGUIN, model=penguins).predictions == ["Gentoo"]
    faults += [502] * 4
    with pytest.raises(Unavailable):
        softmax.predict(PENGUIN, model=penguins)
    assert faults == [502]


@pytest.mark.parametrize("with_validation", [False, True])
def test_a_training_whose_reply_is_lost_trains_once(softmax, faults, name, with_validation):
    file = ROOT / "examples" / "penguins.csv"
    faults += [429, "lost"]
    validation = file if with_validation else None
    assert softmax.train(file, target="species", model=name, validation=validation).n_rows == 344
    assert len([job for job in softmax.jobs() if job.model == name]) == 1


def test_a_rollback_is_repeated_only_if_it_was_turned_away(softmax, faults, client, name):
    for l2 in (1, 2, 3):
        train(client, name, l2=l2, promote=True)
    faults += [429, "lost"]
    with pytest.raises(Unavailable) as caught:
        softmax.rollback(name)
    assert caught.value.code == "no_answer"
    assert ok(client.get(f"/models/{name}"))["live_version"] == 2
