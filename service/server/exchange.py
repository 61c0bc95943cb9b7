"""One request on its way through the service, and the reply to it."""

import asyncio
import itertools
import re
import secrets
from collections.abc import Awaitable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeAlias, cast

from starlette.requests import ClientDisconnect, Request
from starlette.types import Message, Receive, Scope, Send

from model_core.errors import TooLarge
from service.errors import Stalled
from service.formats import Upload
from service.jobs import Spool
from service.monitoring.metrics import Served
from service.server.scheduler import LOOP_BYTES, MEMORY_BYTES, Call
from service.server.services import Services

Header: TypeAlias = tuple[bytes, bytes]

JSON = b"application/json"

_PLAIN_ID = re.compile(rb"[\w.:=-]{1,100}")
_OWN_ID = secrets.token_hex(6).encode() + b"-%x"
_serials = itertools.count(1)


@dataclass(slots=True)
class Reply(Served):
    body: bytes
    media_type: bytes = JSON
    headers: Sequence[Header] = ()
    status: int = 200

    @property
    def all_headers(self) -> list[Header]:
        length = b"%d" % len(self.body)
        return [(b"content-type", self.media_type), (b"content-length", length), *self.headers]


class Exchange(Request):
    status = 0  # until the reply starts
    reply: Reply | None = None

    def __init__(self, scope: Scope, receive: Receive, send: Send) -> None:
        super().__init__(scope, receive, send)
        self.services: Services = scope["state"]["services"]
        root = scope.get("root_path", "")
        self.path = below(root, scope["path"])
        scope["path"] = root + self.path  # as ASGI has it, whether or not a proxy took the root off
        self.fields: dict[bytes, bytes] = dict(scope["headers"])
        self.id = request_id(self.fields)
        self.declared_bytes = int(self.fields.get(b"content-length", 0))

    def field(self, name: bytes) -> str:
        return self.fields.get(name, b"").decode("latin-1")

    def call(self, max_bytes: int) -> Call:
        begun: Call | None = self.scope["state"].get("call")  # on the quick path
        return begun or Call(self.scope["query_string"], self.fields, self.path_params, max_bytes)

    async def read(self, max_bytes: int) -> Upload | Spool:
        """The body, in memory if it is short. The caller closes a `Spool`."""
        declared, budget = self.declared_bytes, self.services.budget
        if declared > max_bytes:
            raise _too_large(max_bytes)
        on_disk = declared > MEMORY_BYTES
        if declared > LOOP_BYTES:
            budget.require(self, declared if on_disk else 2 * declared)
        kind = kind_of_body(self.fields)
        chunks: list[bytes] = []
        size, more, spool = 0, True, None
        try:
            while more:
                more = await self._receive_into(chunks)
                size += len(chunks[-1])
                if size > max_bytes:
                    raise _too_large(max_bytes)
                on_disk = on_disk or size > MEMORY_BYTES
                if size > LOOP_BYTES:  # only what has come counts, so a promise takes no room
                    weight = size if on_disk else 2 * size  # memory is the dearer
                    budget.require(self, weight)
                    budget.hold(self, weight)
                if on_disk:
                    spool = spool or Spool(*kind)
                    spool.write(b"".join(chunks))
                    chunks.clear()
                elif len(chunks) > 1000:  # each costs more than the few bytes that it may hold
                    chunks = [b"".join(chunks)]
        except BaseException:
            if spool:
                spool.close()
            raise
        return spool or Upload(b"".join(chunks), *kind)

    async def _receive_into(self, chunks: list[bytes]) -> bool:
        """Whether more is to come."""
        try:
            async with asyncio.timeout(self.services.settings.stall_seconds):
                message = await self._receive()
        except TimeoutError:
            raise stalled() from None
        if message["type"] == "http.disconnect":
            raise ClientDisconnect
        chunks.append(message.get("body", b""))
        return bool(message.get("more_body"))

    @contextmanager
    def while_connected(self) -> Iterator[None]:
        """Once the body is read: stop what is awaited within if the caller leaves."""

        async def watch() -> bool:
            return (await self._receive())["type"] == "http.disconnect" and task.cancel()

        task = cast(asyncio.Task[None], asyncio.current_task())
        watcher = asyncio.create_task(watch())
        try:
            yield
        except asyncio.CancelledError:
            if watcher.done() and not watcher.cancelled() and watcher.result():
                task.uncancel()
                raise ClientDisconnect from None
            raise
        finally:
            watcher.cancel()

    def send(self, message: Message) -> Awaitable[None]:
        """ASGI's `send`, which notes the status and adds the request's id."""
        if not self.status:
            self.status = message["status"]
            message["headers"] = [*message.get("headers", ()), (b"x-request-id", self.id)]
        return self._send(message)

    async def answer(self, reply: Reply) -> None:
        self.reply = reply
        headers = reply.all_headers
        await self.send({"type": "http.response.start", "status": reply.status, "headers": headers})
        await self._send({"type": "http.response.body", "body": reply.body})


def below(root: str, path: str) -> str:
    return path[len(root) :] if root and f"{path}/".startswith(f"{root}/") else path


def request_id(fields: Mapping[bytes, bytes]) -> bytes:
    given = fields.get(b"x-request-id")
    return given if given and _PLAIN_ID.fullmatch(given) else _OWN_ID % next(_serials)


def kind_of_body(fields: Mapping[bytes, bytes]) -> tuple[str, str]:
    content_type, encoding = fields.get(b"content-type", b""), fields.get(b"content-encoding", b"")
    return content_type.decode("latin-1"), encoding.decode("latin-1")


def stalled() -> Stalled:
    return Stalled(
        "The request stopped before its end. Send it again, and check its Content-Length.",
        "request_stalled",
    )


def _too_large(max_bytes: int) -> TooLarge:
    return TooLarge(
        f"The body is larger than this route's limit of {max_bytes:,} bytes. Send fewer rows at a "
        "time, or raise SOFTMAX_MAX_PREDICT_BYTES or SOFTMAX_MAX_TRAIN_BYTES.",
        "body_too_large",
    )
