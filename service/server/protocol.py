"""uvicorn's HTTP connection, adapted. Nothing else in the service knows uvicorn's internals.

A short POST is held until it is whole, and offered to `answer`. Whatever is not answered there,
and any request that is not plain HTTP/1.1, goes on to uvicorn as it came.
"""

import asyncio
from typing import cast

import httptools
from uvicorn.middleware.proxy_headers import ProxyHeadersMiddleware
from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol

from service.server.exchange import Reply, request_id
from service.server.gateway import Gateway
from service.server.scheduler import LOOP_BYTES, MEMORY_BYTES, Call
from service.server.services import Services
from service.server.transport import Transport


class Protocol(HttpToolsProtocol):
    def answer(self, url: bytes, fields: dict[bytes, bytes], body: bytes) -> Reply | Call | None:
        """The reply to a short POST; or the call as far as it got, for its route to finish."""
        raise NotImplementedError

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._wire = Transport(transport)
        self.transport = cast(asyncio.Transport, self._wire)
        self.gateway: Gateway = self.app_state["gateway"]
        self.services: Services = self.app_state["services"]
        app = self.app.app if isinstance(self.app, ProxyHeadersMiddleware) else self.app
        self._may_hold = self.gateway.may_be_bypassed(app)
        self._held: dict[bytes, bytes] | None = None  # the fields of a request that is held
        self._chunks: list[bytes] = []
        self._n_bytes = 0
        self._was_used = True
        self._close_if_idle()

    def connection_lost(self, exc: Exception | None) -> None:
        self._idle_timer.cancel()
        self._pass_on()  # so that a request cut short is counted
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        self._unset_keepalive_if_required()
        self._was_used = True
        try:
            self.parser.feed_data(data)
        except httptools.HttpParserUpgrade as upgrade:
            self._decline_upgrade(rest=data[upgrade.args[0] :])
        except httptools.HttpParserError as error:  # which wraps whatever `answer` raises
            self._refuse(fault=error.__context__ if self._held else None)

    def on_headers_complete(self) -> None:
        parser, fields = self.parser, dict(self.headers)
        if parser.should_upgrade():
            return
        if (
            self._may_hold
            and 0 < int(fields.get(b"content-length", 0)) <= LOOP_BYTES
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
        # uvicorn would copy each chunk twice, and stop reading until the route had taken it.
        self._chunks.append(body)
        self._n_bytes += len(body)
        if self._n_bytes > MEMORY_BYTES:
            self._pass_on()

    def on_message_complete(self) -> None:
        if self.parser.should_upgrade():
            return None
        if fields := self._held:
            outcome = self.answer(self.url, fields, b"".join(self._chunks))
            if isinstance(outcome, Reply):
                return self._send(outcome, request_id(fields))
            self.scope["state"]["call"] = outcome
        self._pass_on()
        super().on_message_complete()
        return self._wire.allow_close()

    def on_response_complete(self) -> None:
        self._was_used = True
        super().on_response_complete()

    def shutdown(self) -> None:
        self._pass_on()  # a request in flight must be known as one
        self._wire.allow_close()
        super().shutdown()

    def _decline_upgrade(self, rest: bytes) -> None:
        """Java's HttpClient offers HTTP/2 with each request, and the parser then skips the body.

        So a new parser reads the request again, without the offer.
        """
        kept = [b"%s: %s" % field for field in self.headers if field[0] != b"upgrade"]
        if len(kept) == len(self.headers):  # CONNECT
            return self._refuse()
        method, version = self.parser.get_method(), self.parser.get_http_version().encode()
        start = b"%s %s HTTP/%s" % (method, self.url, version)
        self.parser = httptools.HttpRequestParser(self)
        self.parser.set_dangerous_leniencies(lenient_data_after_close=True)  # as uvicorn does
        return self.data_received(b"\r\n".join([start, *kept, b"", rest]))

    def _refuse(self, fault: BaseException | None = None) -> None:
        id = request_id(self._held or {})
        self._send(self.gateway.refuse(self.services, id, fault), id)
        self._wire.close_now()

    def _has_replied(self) -> bool:
        return self.cycle is None or self.cycle.response_complete

    def _close_if_idle(self) -> None:
        """One slow timer, since uvicorn sets its own only after the replies that it writes."""
        if not self._was_used and self._has_replied():
            self._wire.close_now()
        self._was_used = False
        self._idle_timer = self.loop.call_later(self.timeout_keep_alive, self._close_if_idle)

    def _send(self, reply: Reply, id: bytes) -> None:
        lines = [STATUS_LINE[reply.status]]
        for name, value in self.server_state.default_headers + reply.all_headers:
            lines += name, b": ", value, b"\r\n"
        lines += b"x-request-id: ", id, b"\r\n\r\n", reply.body
        self._wire.write(b"".join(lines))
        self.server_state.total_requests += 1
        self._held, self._chunks, self._n_bytes = None, [], 0

    def _pass_on(self) -> None:
        held, self._held = self._held, None
        if held:
            super().on_headers_complete()
        if self._chunks:
            # uvicorn adds to an empty bytearray, which copies. Adding to empty bytes does not.
            self.cycle.body = self.cycle.body or cast(bytearray, b"")
            super().on_body(b"".join(self._chunks))
        self._chunks, self._n_bytes = [], 0
