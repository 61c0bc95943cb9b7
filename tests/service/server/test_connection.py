"""Predictions that are answered at once behave on the wire as those that uvicorn answers."""

import json
import socket
import subprocess
import sys
import time
from contextlib import closing

import pytest

from tests.support.calls import PENGUIN, PENGUINS, train
from tests.support.server import ROOT
from tests.support.waiting import eventually
from tests.support.wire import ROW, Wire, request


@pytest.fixture
def wire(server, penguins):
    with closing(Wire(server.port)) as wire:
        yield wire


@pytest.mark.parametrize("accept", ["application/json", "text/csv", "application/x-npy"])
def test_the_reply_is_the_one_that_uvicorn_writes(wire, accept):
    replies = []
    for connection in ("keep-alive", "keep-alive", "close"):  # the first may load the model
        wire.send(request(accept=accept, x_request_id="same", connection=connection))
        status, headers, body = wire.reply()
        del headers["date"]
        replies.append((status, headers, body))
    assert replies[2][1].pop("connection") == "close"
    assert replies[1] == replies[2]
    assert wire.file.read() == b""


def test_pipelined_replies_keep_their_order(wire):
    slow = request("/evaluate?model=penguins", PENGUINS, x_request_id="slow")
    wrong = request(body=b"{}", x_request_id="wrong")
    first, second, last = (request(x_request_id=name) for name in ("first", "second", "last"))
    wire.send(first + wrong + slow + second + last)
    replies = [wire.reply() for _ in range(5)]
    assert [(status, headers["x-request-id"]) for status, headers, _ in replies] == [
        (200, "first"),
        (422, "wrong"),
        (200, "slow"),
        (200, "second"),
        (200, "last"),
    ]


def test_a_request_may_arrive_a_byte_at_a_time(wire):
    for byte in request() * 2:
        wire.send(bytes([byte]))
    assert [json.loads(wire.reply()[2])["predictions"] for _ in range(2)] == [["Gentoo"]] * 2


def test_a_caller_that_expects_100_continue_gets_it(wire):
    wire.send(request(expect="100-continue").removesuffix(ROW))
    assert wire.reply()[0] == 100
    wire.send(ROW)
    assert wire.reply()[0] == 200


@pytest.mark.parametrize("n_rows", [1, 50_000])
def test_an_offer_of_http_2_is_passed_over(wire, n_rows):
    offer = {"connection": "Upgrade, HTTP2-Settings", "upgrade": "h2c", "http2_settings": "AAEA"}
    body = json.dumps({"rows": [PENGUIN] * n_rows}).encode()
    for _ in range(2):
        wire.send(request(body=body, **offer))
        assert json.loads(wire.reply()[2])["predictions"] == ["Gentoo"] * n_rows


@pytest.mark.parametrize("head", ["CONNECT localhost:1 HTTP/1.1", "GET /?Größe HTTP/1.1", "hello"])
def test_what_is_no_call_of_the_api_is_refused(wire, head):
    wire.send(f"{head}\r\n\r\n".encode())
    status, _, body = wire.reply()
    assert (status, json.loads(body)["code"], wire.file.read()) == (400, "invalid_http", b"")


def test_an_address_that_is_just_too_long_is_refused(wire):
    wire.send(request(f"/predict?model={'a' * 65_600}"))
    assert wire.reply()[0] in (400, 431)  # by where the packets end


def test_an_early_refusal_reaches_a_caller_that_sends_its_whole_body_first(wire):
    wire.send(request("/train?l2=wrong", bytes(20 << 20), connection="close"))
    assert (wire.reply()[0], wire.file.read()) == (422, b"")


def test_a_refusal_in_place_of_100_continue_ends_the_connection(wire):
    wire.send(request("/train?l2=wrong", expect="100-continue").removesuffix(ROW))
    status, headers, _ = wire.reply()
    assert (status, headers["connection"], wire.file.read()) == (422, "close", b"")


def test_http_1_0_closes(wire):
    wire.send(request(version="1.0"))
    assert (wire.reply()[0], wire.file.read()) == (200, b"")


@pytest.mark.parametrize("header", [{"origin": "http://elsewhere.example"}, {"via": "1.1 proxy"}])
def test_access_is_checked_on_every_request_of_a_connection(wire, header):
    for headers, status in ({}, 200), ({}, 200), (header, 403), ({}, 200):
        wire.send(request(**headers))
        assert wire.reply()[0] == status


def test_sigterm_waits_for_the_rest_of_a_short_body(start_server):
    server = start_server()
    train(server.client, "penguins", PENGUINS, target="species")
    with closing(Wire(server.port)) as wire:
        wire.send(request() + request()[:-9])
        wire.reply()
        server.process.terminate()
        eventually(lambda: "Waiting for connections" in server.log)
        wire.send(ROW[-9:])
        assert wire.reply()[0] == 200


OWN_SERVER = """
import sys, uvicorn
from service.main import app
from service.server.exchange import Exchange

def marking(app):
    async def marked(scope, receive, send):
        async def mark(message):
            await send(message | {"headers": [*message.get("headers", ()), (b"via", b"asgi")]})
        await app(scope, receive, mark)
    return marked

%s
uvicorn.run(app, fd=int(sys.argv[1]), http="service.connection:Connection", timeout_keep_alive=1)
"""
MARK_THE_SLOW_PATH = """
answer = Exchange.answer
def marked_answer(exchange, reply):
    reply.headers = [(b"via", b"asgi")]
    return answer(exchange, reply)
Exchange.answer = marked_answer
"""
COUNT_DECODING = """
from service.formats import json_body
read, bodies = json_body.read, set()
def read_once(body, *args):
    assert body not in bodies
    bodies.add(body)
    return read(body, *args)
json_body.read = read_once
"""


@pytest.fixture
def own_wire(request, server, penguins, tmp_path):
    """To a server that runs the test's code first, and is idle after a second."""
    program = OWN_SERVER % getattr(request, "param", "")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        process = subprocess.Popen(
            [sys.executable, "-c", program, str(listener.fileno())],
            cwd=ROOT,
            env={"SOFTMAX_MODELS_DIR": str(server.models_dir), "TMPDIR": str(tmp_path)},
            pass_fds=[listener.fileno()],
        )
        with process, closing(Wire(listener.getsockname()[1])) as wire:
            yield wire
            process.terminate()


@pytest.mark.parametrize(
    ("own_wire", "later"),
    [
        (MARK_THE_SLOW_PATH, None),
        ("app.add_middleware(marking)", "asgi"),
        ("app = marking(app)", "asgi"),
    ],
    ids=["bare", "added", "wrapped"],
    indirect=["own_wire"],
)
def test_a_loaded_model_answers_at_once_unless_there_is_middleware(own_wire, later):
    for via in ("asgi", later, later):
        own_wire.send(request())
        status, headers, _ = own_wire.reply()
        assert (status, headers.get("via")) == (200, via)
    assert own_wire.file.read() == b""


@pytest.mark.parametrize("own_wire", [COUNT_DECODING], ids=[""], indirect=True)
def test_a_body_is_decoded_once_and_a_fault_of_ours_is_a_500(own_wire):
    unloaded, refused, loaded = ROW, b'{"rows": [{}]}', ROW + b" "
    for body, status in (unloaded, 200), (refused, 422), (loaded, 200), (loaded, 500):
        own_wire.send(request(body=body))
        assert own_wire.reply()[0] == status


def test_a_slow_caller_is_not_idle(own_wire):
    own_wire.send(request() + request()[:-10])
    own_wire.reply()
    for byte in ROW[-10:]:
        time.sleep(0.25)
        own_wire.send(bytes([byte]))
    assert own_wire.reply()[0] == 200
