"""uvicorn's HTTP connection, adapted. Nothing else in the service knows uvicorn's internals.

A short prediction is held until it is whole, and offered to `answer` at the end of the event loop's
turn. Whatever is not answered there, and any request that is not plain HTTP/1.1, goes on to uvicorn
as it came. All that a caller can make a connection hold is bounded, in bytes and in time.
"""

import asyncio
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Self, cast

import httptools
from uvicorn.middleware.proxy_headers import ProxyHeadersMiddleware
from uvicorn.protocols.http.flow_control import FlowControl
from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol

from service.errors import HeadTooLarge, Unreadable
from service.server.exchange import Reply, request_id, stalled
from service.server.gateway import Gateway
from service.server.scheduler import LOOP_BYTES, MEMORY_BYTES, Call
from service.server.services import Services
from service.server.transport import Transport

MAX_HEAD_BYTES, MAX_FIELDS = 64 << 10, 200
FEW_CONNECTIONS = 32
PIECE_BYTES = 8 << 10  # parsed at a time, which bounds the pipelined requests that are queued
REPLY = b"%bcontent-type: %b\r\ncontent-length: %d\r\nx-request-id: %b\r\n\r\n%b"


class Flow(FlowControl):
    unparsed: bytes | memoryview = b""  # while there is any, nothing more is read

    def resume_reading(self) -> None:
        if not self.unparsed:
            super().resume_reading()


@dataclass
class Turn:
    """The connections that have a whole request to answer when the event loop's turn ends."""

    waiting: dict[Any, None] = field(default_factory=dict)
    last: object = None  # to have come


class Protocol(HttpToolsProtocol):
    flow: Flow
    _chunks: list[bytes]  # of a body that is held, or read ahead of its route

    def groups(self, waiting: list[Self]) -> Iterable[list[Self]]:
        """Which of the held requests to answer together. Each is in `url`, `fields` and `body`."""
        raise NotImplementedError

    def answer(self, group: list[Self]) -> None:
        """Call `reply` or `pass_on` on each of a group, of which this is the first."""
        raise NotImplementedError

    def reply(self, reply: Reply, id: bytes = b"") -> None:
        lines = STATUS_LINE[reply.status]
        for header in (*self.server_state.default_headers, *reply.headers):
            lines += b"%b: %b\r\n" % header
        id, body = id or request_id(self.fields), reply.body
        self._wire.write_now(REPLY % (lines, reply.media_type, len(body), id, body))
        self.server_state.total_requests += 1
        self._is_held, self.body, self._chunks, self._n_ahead = False, b"", [], 0

    def pass_on(self, call: Call | None = None) -> None:
        """Leave a held request to its route, with the call as far as it got."""
        if self._is_held:
            self._is_held, self.body = False, b""
            self._start_cycle()
            self.scope["state"]["call"] = call
            self._hand_over()
            if self._body_left is None:
                super().on_message_complete()
            else:
                self._wire.postpone_close()

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._wire, self.flow = Transport(transport), Flow(transport)
        self.transport = cast(asyncio.Transport, self._wire)
        self.gateway: Gateway = self.app_state["gateway"]
        self.services: Services = self.app_state["services"]
        app = self.app.app if isinstance(self.app, ProxyHeadersMiddleware) else self.app
        self._may_hold = self.gateway.may_be_bypassed(app)
        self._turn: Turn = self.app_state.setdefault("turn", Turn())  # one for the server
        self._is_held, self.body = False, b""
        self.fields: dict[bytes, bytes] = {}
        self._chunks, self._n_ahead = [], 0
        self._head_bytes = 0  # parsed since the last request or piece of a body
        self._body_left: int | None = None  # None outside a body; 0 or less in a chunked one
        self._backlog = self.waited = 0
        self.services.deadlines.connections.add(self)

    def connection_lost(self, exc: Exception | None) -> None:
        self.services.deadlines.connections.discard(self)
        self.services.budget.release(self)
        self.pass_on()  # so that a request cut short is counted
        super().connection_lost(exc)

    def shutdown(self) -> None:
        self.pass_on()  # a request in flight must be known as one
        self._wire.allow_close()
        super().shutdown()

    # Reading

    def data_received(self, data: bytes | memoryview) -> None:
        if self.timeout_keep_alive_task:
            self._unset_keepalive_if_required()
        while data and not self.pipeline:
            size = max(self._body_left or 0, PIECE_BYTES)
            if len(data) <= size:
                piece, data = data, b""
            else:
                piece, data = memoryview(data)[:size], memoryview(data)[size:]
            if not self._head_bytes and self._body_left is None:
                self.waited = 0  # a head has one deadline, however it trickles in
            self._head_bytes += len(piece)
            try:
                self.parser.feed_data(piece)
            except httptools.HttpParserUpgrade as upgrade:
                data = self._without_upgrade() + piece[upgrade.args[0] :] + data
            except httptools.HttpParserError:
                return self._refuse(_not_http())
            if self._head_bytes and (
                self._head_bytes > MAX_HEAD_BYTES or len(self.headers or ()) > MAX_FIELDS
            ):
                return self._refuse(_head_too_large())
        if data:
            self.flow.unparsed = data
            self.flow.pause_reading()
        elif self._is_held and self._body_left is None:
            self._offer()
        return None

    def on_message_begin(self) -> None:
        if self._is_held:
            self.pass_on()  # uvicorn keeps pipelined requests in order
        self.url, self.headers, self.expect_100_continue = b"", [], False

    def on_headers_complete(self) -> None:
        parser, self.fields = self.parser, dict(self.headers)
        self._body_left = length = int(self.fields.get(b"content-length", 0))
        if parser.should_upgrade():
            return
        if (
            self._may_hold
            and 0 < length <= MEMORY_BYTES
            and self.gateway.find_prediction(self.url)
            and parser.get_method() == b"POST"
            and parser.get_http_version() == "1.1"
            and parser.should_keep_alive()
            and not (self.expect_100_continue or self.flow.write_paused)
            and self._has_replied()  # replies keep their order
        ):
            self._is_held = True
        else:
            self._start_cycle()
            self._wire.postpone_close()

    def on_body(self, body: bytes) -> None:
        self._head_bytes, self._body_left = 0, (self._body_left or 0) - len(body)
        if self._is_held or not self.cycle.response_complete:  # a refused body makes no progress
            self._chunks.append(body)
            self._n_ahead, self.waited = self._n_ahead + len(body), 0
            # uvicorn stops reading until the route has taken each chunk, which only a crowd needs.
            room = MEMORY_BYTES if len(self.connections) <= FEW_CONNECTIONS else LOOP_BYTES
            if self._n_ahead > room or len(self._chunks) > 100:
                self.pass_on()
                self._hand_over()

    def on_message_complete(self) -> None:
        self._head_bytes, self._body_left = 0, None
        if not (self._is_held or self.parser.should_upgrade()):
            self._hand_over()
            super().on_message_complete()
            self._wire.allow_close()

    def _hand_over(self) -> None:
        if self._chunks:
            # uvicorn adds to an empty bytearray, which copies. Adding to empty bytes does not.
            if self._n_ahead > PIECE_BYTES and not self.cycle.body:
                self.cycle.body = cast(bytearray, b"")
            super().on_body(b"".join(self._chunks))
            self._chunks, self._n_ahead = [], 0

    def _offer(self) -> None:
        turn, self.body = self._turn, b"".join(self._chunks)
        self._chunks = [self.body]
        if turn.last is self:  # nobody else has called since, so there is no company to wait for
            self._answer([self])
        else:
            turn.last = self
            self._wait_for_turn()

    def _wait_for_turn(self) -> None:
        if not self._turn.waiting:
            self.loop.call_soon(self._end_turn)
        self._turn.waiting[self] = None

    def _end_turn(self) -> None:
        waiting, self._turn.waiting = self._turn.waiting, {}
        whole = [each for each in waiting if each._is_held and each._body_left is None]
        for each in [each for each in whole if each._n_ahead > LOOP_BYTES][1:]:
            whole.remove(each)  # one long request a turn, so short ones wait for no more
            each._wait_for_turn()
        for group in self.groups(whole):
            group[0]._answer(group)

    def _answer(self, group: list[Self]) -> None:
        try:
            self.answer(group)
        except Exception as fault:  # of ours: a 500, as in the gateway. Nothing is run again.
            for each in group:
                if each._is_held:
                    each._refuse(fault)

    def _start_cycle(self) -> None:
        url, headers, expects = self.url, self.headers, self.expect_100_continue
        super().on_message_begin()
        self.url, self.expect_100_continue = url, expects
        self.headers += headers
        super().on_headers_complete()

    def _without_upgrade(self) -> bytes:
        """Java's HttpClient offers HTTP/2 with each request, and the parser then skips the body.

        So a new parser reads the head again, without the offer.
        """
        kept = [b"%s: %s" % line for line in self.headers if line[0] != b"upgrade"]
        method, version = self.parser.get_method(), self.parser.get_http_version().encode()
        self.parser = httptools.HttpRequestParser(self)
        self.parser.set_dangerous_leniencies(lenient_data_after_close=True)  # as uvicorn does
        if len(kept) == len(self.headers):  # CONNECT, which the parser is made to refuse
            return b"\0"
        return b"\r\n".join([b"%s %s HTTP/%s" % (method, self.url, version), *kept, b"", b""])

    # Writing

    def on_response_complete(self) -> None:
        super().on_response_complete()
        if self.flow.unparsed and not (self.pipeline or self._wire.is_closing()):
            data, self.flow.unparsed = self.flow.unparsed, b""
            self.data_received(data)
            self.flow.resume_reading()
        if self._body_left is None:
            self.waited = 0

    def pause_writing(self) -> None:
        self.services.budget.hold(self, self.transport.get_write_buffer_size())
        super().pause_writing()

    def resume_writing(self) -> None:
        self.services.budget.release(self)
        super().resume_writing()

    def _has_replied(self) -> bool:
        return self.cycle is None or self.cycle.response_complete

    def _refuse(self, error: BaseException) -> None:
        id = request_id(self.fields if self._is_held else {})
        self.reply(self.gateway.refuse(self.services, id, error), id)
        self._wire.close_now()

    # Waiting, as `Deadlines` asks once a second

    def patience(self) -> float | None:
        if self._body_left is not None:
            self.pass_on()
            self._hand_over()  # so that its route sees a slow upload move, and counts it
        stall = self.services.settings.stall_seconds
        before, self._backlog = self._backlog, self._wire.backlog()
        if self._backlog != before:
            self.waited = 0
        if self._backlog:
            return stall
        if self._has_replied():
            is_idle = not self._head_bytes and self._body_left is None
            return self.timeout_keep_alive if is_idle else stall
        # The route that reads a body keeps its own deadline, and has the first word.
        return None if self._body_left is None or self.flow.read_paused else stall + 1

    def drop(self) -> None:
        if self._backlog:
            self.transport.abort()
        elif self._head_bytes and self._body_left is None:
            self._refuse(stalled())
        else:
            self._wire.close_now()


def _not_http() -> Unreadable:
    return Unreadable(
        "The request is not valid HTTP/1.1. If its address has spaces or letters beyond ASCII, "
        "percent-encode them, as curl's --url-query does.",
        "invalid_http",
    )


def _head_too_large() -> HeadTooLarge:
    return HeadTooLarge(
        f"The address and headers pass {MAX_HEAD_BYTES:,} bytes or {MAX_FIELDS} lines. "
        "Send long options beside the data, in JSON or a form.",
        "head_too_large",
    )
