"""uvicorn's HTTP connection, with fewer and later writes to the socket."""

import asyncio
from typing import Any, cast

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

HELD_BYTES = 1 << 16


class Connection(HttpToolsProtocol):
    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self.transport = cast(asyncio.Transport, HeldWrites(transport))


class HeldWrites:
    """A transport that sends short writes together, at the end of the event loop's turn.

    A reply's head and body then cost one system call. And as each call chills the processor's
    caches, doing every waiting request's work before any of the calls makes that work quicker.
    """

    def __init__(self, transport: asyncio.Transport) -> None:
        self._transport = transport
        self._held: list[bytes] = []
        self._soon = asyncio.get_running_loop().call_soon
        self.is_closing = transport.is_closing

    def write(self, data: bytes) -> None:
        self._held.append(data)
        if len(data) > HELD_BYTES:
            self._flush()
        elif len(self._held) == 1:
            self._soon(self._flush)

    def close(self) -> None:
        self._flush()
        self._transport.close()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)

    def _flush(self) -> None:
        if self._held and not self.is_closing():
            self._transport.writelines(self._held)
        self._held = []
