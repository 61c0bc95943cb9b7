"""Callers that stall, vanish or come in crowds cost the others nothing for long."""

import json
import time
from contextlib import ExitStack, closing, contextmanager, suppress

import numpy as np
import psutil
import pytest

from service.caches import remembered
from tests.support.calls import PENGUINS, npy, npz, post, train
from tests.support.server import Server
from tests.support.waiting import eventually
from tests.support.wire import ROW, Wire, request

MIB = 1 << 20
LONG_REPLY = request("/predict_proba?model=wide", npy(np.zeros((6000, 1))))  # of some 12 MB


def running(folder, **settings):
    with Server(folder, max_waiting_bytes=8 * MIB, **settings) as server:
        train(server.client, "penguins", PENGUINS, target="species", l2=1)
        rows = np.arange(200)
        train(server.client, "wide", npz(X=rows[:, None] / 9, y=rows // 2), l2=1, validate=False)
        yield server


@pytest.fixture(scope="module")
def impatient(tmp_path_factory):
    yield from running(tmp_path_factory.mktemp("impatient"), stall_seconds=2)


@pytest.fixture(scope="module")
def patient(tmp_path_factory):
    settings = {"stall_seconds": 600, "max_files": 256, "max_queued_jobs": 1}
    yield from running(tmp_path_factory.mktemp("patient"), **settings)


@pytest.fixture
def connect():
    with ExitStack() as stack:

        def connect(server, sent=b""):
            wire = stack.enter_context(closing(Wire(server.port)))
            wire.send(sent)
            return wire

        yield connect


def code_of(wire):
    status, _, body = wire.reply()
    return status, json.loads(body).get("code")


def is_connected(server, wire):
    ours = wire.socket.getsockname()
    return any(c.raddr == ours for c in psutil.Process(server.process.pid).net_connections())


@contextmanager
def frozen_children(server):
    children = psutil.Process(server.process.pid).children()
    for child in children:
        child.suspend()
    try:
        yield
    finally:
        for child in children:
            with suppress(psutil.NoSuchProcess):
                child.resume()


def padded(size):
    return ROW.ljust(size)


def status_of(server, size):
    return post(server.client, "/predict", padded(size), model="penguins").status_code


def test_every_wait_for_a_caller_ends(impatient, connect):
    cut_short = [request()[:30], request()[:-5], request(body=padded(MIB))[:40_000]]
    cut_short += [request("/train", padded(9 * MIB))[: 3 * MIB]]
    stalled = [connect(impatient, sent) for sent in cut_short]
    refused = connect(impatient, request("/train?l2=wrong", padded(MIB))[:-5])
    deaf, trickling = connect(impatient, LONG_REPLY), connect(impatient, b"GET /")
    with suppress(ConnectionError):
        eventually(lambda: trickling.send(b"a") or not is_connected(impatient, trickling))
    assert [code_of(wire) for wire in stalled] == [(408, "request_stalled")] * 4
    assert code_of(refused) == (422, "invalid_option")
    for wire in *stalled, refused, deaf:
        eventually(lambda wire=wire: not is_connected(impatient, wire))


def test_callers_that_are_slow_but_move_are_served(impatient, connect):
    uploads = [connect(impatient, request(body=padded(size))[:-50]) for size in (999, 3 * MIB)]
    reader, taken = connect(impatient, LONG_REPLY), b""
    for _ in range(50):
        taken += reader.socket.recv(40_000)
        for upload in uploads:
            upload.send(b" ")
        time.sleep(0.1)
    assert [upload.reply()[0] for upload in uploads] == [200, 200]
    while not taken.endswith(b"]]}"):
        taken = taken[-3:] + (more := reader.socket.recv(MIB))
        assert more


def test_stalled_callers_give_way_when_files_run_out(patient, connect):
    for _ in range(300):
        with suppress(ConnectionError):
            connect(patient, request(body=padded(MIB))[:1000])

    def is_served():
        with suppress(ConnectionError, IndexError):
            return connect(patient, request()).reply()[0] == 200

    eventually(is_served)


@pytest.mark.parametrize("head", [{"a": "b" * 80_000}, {f"a{n}": "b" for n in range(2000)}])
def test_a_head_has_a_limit(patient, connect, head):
    assert code_of(connect(patient, request(**head))) == (431, "head_too_large")


@pytest.mark.parametrize(
    "sent",
    [request(body=padded(2 * MIB + 1))[:-1], request(body=padded(5 * MIB))[:-1], LONG_REPLY],
    ids=["bodies", "long bodies", "unread replies"],
)
def test_waiting_bytes_have_one_bound_that_small_predictions_escape(patient, connect, sent):
    eventually(lambda: status_of(patient, 9 * MIB) == 200)  # alone, it may pass the bound
    crowd = [connect(patient, sent) for _ in range(4)]

    def is_refused_before_the_upload():
        with closing(Wire(patient.port)) as wire:
            wire.send(request(body=padded(40_000), expect="100-continue")[:-40_000])
            return wire.reply()[0] == 429

    eventually(is_refused_before_the_upload)
    assert code_of(connect(patient, request(body=padded(MIB)))) == (429, "server_busy")
    assert status_of(patient, 30_000) == 200
    crowd[0].close()
    eventually(lambda: status_of(patient, MIB) == 200)


def test_a_promised_length_takes_no_room(patient, connect):
    for _ in range(10):
        connect(patient, request(body=padded(2 * MIB))[:40_000])
    eventually(lambda: status_of(patient, MIB) == 200)


def test_reading_pauses_for_a_caller_that_pipelines_and_does_not_read(patient, connect):
    wire, burst, n_bursts = connect(patient), request() * 1000, 0
    memory = psutil.Process(patient.process.pid).memory_info
    before = memory().rss
    wire.socket.settimeout(0.5)
    with suppress(TimeoutError):
        for n_bursts in range(200):  # noqa: B007
            wire.send(burst)
    assert n_bursts < 199
    assert memory().rss - before < 20 * MIB
    wire.socket.settimeout(30)
    assert {wire.reply()[0] for _ in range(2000)} == {200}


def test_work_is_dropped_when_its_caller_leaves(patient, connect):
    assert eventually(lambda: status_of(patient, 3 * MIB) == 200)
    with frozen_children(patient):  # so the first call never ends, and the second waits for it
        for name in "first", "second":
            wire = connect(patient, request(body=padded(3 * MIB), x_request_id=f"left-{name}"))
            time.sleep(0.2)  # so as to leave after the body has been read
            wire.close()
        eventually(lambda: patient.log.count("left-") == 2)
    lines = [json.loads(line) for line in patient.log.splitlines() if "left-" in line]
    assert [line["code"] for line in lines] == ["disconnected"] * 2
    assert status_of(patient, 3 * MIB) == 200


def test_a_full_queue_refuses_before_the_upload(patient, connect):
    with frozen_children(patient):
        job = post(patient.client, "/train", PENGUINS, target="species", wait=False).json()
        early = connect(patient, request("/train", padded(MIB), expect="100-continue")[:-MIB])
        assert code_of(early) == (429, "queue_full")
        patient.client.delete(f"/jobs/{job['id']}")


def test_a_cache_keeps_many_short_texts_but_one_long_one():
    length = remembered(len)
    for n in range(10):
        length(b"a" * n)
    assert length.cache_info().currsize == 10
    for n in range(10):
        length(b"a" * (60_000 + n))
    assert length.cache_info().currsize == 1
