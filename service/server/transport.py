"""A connection's socket: short writes go out together, and closing waits for the request's end."""

import asyncio
import fcntl
import sys
import termios
from contextlib import suppress
from typing import Any

SHORT_BYTES = 1 << 16


class Transport:
    def __init__(self, transport: asyncio.Transport) -> None:
        self._transport = transport
        self._unsent: list[bytes] = []
        self._soon = asyncio.get_running_loop().call_soon
        self.is_closing = transport.is_closing
        self._may_close, self._must_close = True, False

    def write(self, data: bytes) -> None:
        """Short writes wait for the end of the turn, so a head and a body cost one system call."""
        self._unsent.append(data)
        if len(data) > SHORT_BYTES:
            self._flush()
        elif len(self._unsent) == 1:
            self._soon(self._flush)

    def write_now(self, data: bytes) -> None:
        if self._unsent:
            self._flush()
        if not (self._must_close or self.is_closing()):
            self._transport.write(data)

    def postpone_close(self) -> None:
        """A caller that is still sending would get a broken pipe in place of an early refusal."""
        self._may_close = False

    def allow_close(self) -> None:
        self._may_close = True
        if self._must_close:
            self.close_now()

    def close(self) -> None:
        self._flush()
        self._must_close = True
        if self._may_close:
            self._transport.close()
        elif not self.is_closing() and self._transport.can_write_eof():
            self._transport.write_eof()

    def close_now(self) -> None:
        self._flush()
        self._transport.close()

    def backlog(self) -> int:
        """The bytes that the caller has yet to take, if they are more than the kernel holds."""
        if waiting := self._transport.get_write_buffer_size():
            # Linux asks for more only when megabytes have gone, which hides a slow reader.
            with suppress(OSError, ValueError):
                descriptor = self._transport.get_extra_info("socket").fileno()
                queued = fcntl.ioctl(descriptor, termios.TIOCOUTQ, bytes(4))
                waiting += int.from_bytes(queued, sys.byteorder)
        return waiting

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)

    def _flush(self) -> None:
        if self._unsent and not (self._must_close or self.is_closing()):
            self._transport.writelines(self._unsent)
        self._unsent = []
