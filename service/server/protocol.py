"""uvicorn's HTTP connection, adapted. Nothing else in the service knows uvicorn's internals.

A short POST is held until it is whole, and offered to `answer`. Whatever is not answered there,
and any request that is not plain HTTP/1.1, goes on to uvicorn as it came. All that a caller can
make a connection hold is bounded, in bytes and in time.
"""

import asyncio
from typing import cast

import httptools
from uvicorn.middleware.proxy_headers import ProxyHeadersMiddleware
from uvicorn.protocols.http.flow_control import FlowControl
from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol

from model_core.errors import SoftmaxError
from service.errors import HeadTooLarge, Unreadable
from service.server.exchange import Reply, request_id, stalled
from service.server.gateway import Gateway
from service.server.scheduler import LOOP_BYTES, Call
from service.server.services import Services
from service.server.transport import Transport

MAX_HEAD_BYTES, MAX_FIELDS = 64 << 10, 200
PIECE_BYTES = 8 << 10  # parsed at a time, which bounds the pipelined requests that are queued


class Flow(FlowControl):
    unparsed: bytes | memoryview = b""  # while there is any, nothing more is read

    def resume_reading(self) -> None:
        if not self.unparsed:
            super().resume_reading()


class Protocol(HttpToolsProtocol):
    flow: Flow

    def answer(self, url: bytes, fields: dict[bytes, bytes], body: bytes) -> Reply | Call | None:
        """The reply to a short POST; or the call as far as it got, for its route to finish."""
        raise NotImplementedError

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._wire, self.flow = Transport(transport), Flow(transport)
        self.transport = cast(asyncio.Transport, self._wire)
        self.gateway: Gateway = self.app_state["gateway"]
        self.services: Services = self.app_state["services"]
        app = self.app.app if isinstance(self.app, ProxyHeadersMiddleware) else self.app
        self._may_hold = self.gateway.may_be_bypassed(app)
        self._held: dict[bytes, bytes] | None = None  # the fields of a request that is held
        self._body = b""  # and as much of its body as has come
        self._head_bytes = 0  # parsed since the last request or piece of a body
        self._body_left: int | None = None  # None outside a body; 0 or less in a chunked one
        self._backlog = self.waited = 0
        self.services.deadlines.connections.add(self)

    def connection_lost(self, exc: Exception | None) -> None:
        self.services.deadlines.connections.discard(self)
        self.services.budget.release(self)
        self._pass_on()  # so that a request cut short is counted
        super().connection_lost(exc)

    def shutdown(self) -> None:
        self._pass_on()  # a request in flight must be known as one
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
                if self._head_bytes:
                    self._require_short_head()
            except httptools.HttpParserUpgrade as upgrade:
                data = self._without_upgrade() + piece[upgrade.args[0] :] + data
            except (httptools.HttpParserError, HeadTooLarge) as error:
                return self._refuse(self._reason_for(error))
        if data:
            self.flow.unparsed = data
            self.flow.pause_reading()
        return None

    def on_headers_complete(self) -> None:
        parser, fields = self.parser, dict(self.headers)
        self._body_left = length = int(fields.get(b"content-length", 0))
        if parser.should_upgrade():
            return
        if (
            self._may_hold
            and 0 < length <= LOOP_BYTES
            and parser.get_method() == b"POST"
            and parser.get_http_version() == "1.1"
            and parser.should_keep_alive()
            and not (self.expect_100_continue or self.flow.write_paused)
            and self._has_replied()  # replies keep their order
            and not self._wire.unsent  # and a pipelined burst waits its turn
        ):
            self._held = fields
        else:
            super().on_headers_complete()
            self._wire.postpone_close()

    def on_body(self, body: bytes) -> None:
        self._head_bytes, self._body_left = 0, (self._body_left or 0) - len(body)
        if self._held:
            self._body += body
            self.waited = 0
        elif not self.cycle.response_complete:  # the rest of a refused body is no progress
            # uvicorn adds to an empty bytearray, which copies. Adding to empty bytes does not.
            if self._body_left >= 0 and len(body) > PIECE_BYTES and not self.cycle.body:
                self.cycle.body = cast(bytearray, b"")
            super().on_body(body)
            self.waited = 0

    def on_message_complete(self) -> None:
        self._head_bytes, self._body_left = 0, None
        if fields := self._held:
            outcome = self.answer(self.url, fields, self._body)
            if isinstance(outcome, Reply):
                return self._send(outcome, request_id(fields))
            self.scope["state"]["call"] = outcome
            self._pass_on()
        if not self.parser.should_upgrade():
            super().on_message_complete()
            self._wire.allow_close()
        return None

    def _require_short_head(self) -> None:
        if self._head_bytes > MAX_HEAD_BYTES or len(self.headers or ()) > MAX_FIELDS:
            raise HeadTooLarge(
                f"The address and headers pass {MAX_HEAD_BYTES:,} bytes or {MAX_FIELDS} lines. "
                "Send long options beside the data, in JSON or a form.",
                "head_too_large",
            )

    def _without_upgrade(self) -> bytes:
        """Java's HttpClient offers HTTP/2 with each request, and the parser then skips the body.

        So a new parser reads the head again, without the offer.
        """
        kept = [b"%s: %s" % field for field in self.headers if field[0] != b"upgrade"]
        method, version = self.parser.get_method(), self.parser.get_http_version().encode()
        self.parser = httptools.HttpRequestParser(self)
        self.parser.set_dangerous_leniencies(lenient_data_after_close=True)  # as uvicorn does
        if len(kept) == len(self.headers):  # CONNECT, which the parser is made to refuse
            return b"\0"
        return b"\r\n".join([b"%s %s HTTP/%s" % (method, self.url, version), *kept, b"", b""])

    def _reason_for(self, error: Exception) -> BaseException:
        if isinstance(error, SoftmaxError):
            return error
        if self._held and error.__context__:  # the parser wraps whatever `answer` raises
            return error.__context__
        return Unreadable(
            "The request is not valid HTTP/1.1. If its address has spaces or letters beyond "
            "ASCII, percent-encode them, as curl's --url-query does.",
            "invalid_http",
        )

    def _pass_on(self) -> None:
        held, body, self._held, self._body = self._held, self._body, None, b""
        if held:
            super().on_headers_complete()
            super().on_body(body)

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
        id = request_id(self._held or {})
        self._send(self.gateway.refuse(self.services, id, error), id)
        self._wire.close_now()

    def _send(self, reply: Reply, id: bytes) -> None:
        lines = [STATUS_LINE[reply.status]]
        for name, value in self.server_state.default_headers + reply.all_headers:
            lines += name, b": ", value, b"\r\n"
        lines += b"x-request-id: ", id, b"\r\n\r\n", reply.body
        self._wire.write(b"".join(lines))
        self.server_state.total_requests += 1
        self._held, self._body = None, b""

    # Waiting, as `Deadlines` asks once a second

    def patience(self) -> float | None:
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
        elif self._held or (self._head_bytes and self._body_left is None):
            self._refuse(stalled())
        else:
            self._wire.close_now()
