"""One request on its way through the service, and the reply to it."""

import itertools
import re
import secrets
from collections.abc import Awaitable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from starlette.requests import ClientDisconnect, Request
from starlette.types import Message, Receive, Scope, Send

from model_core.errors import TooLarge
from service.formats import Upload
from service.jobs import Spool
from service.monitoring.metrics import Served
from service.server.scheduler import MEMORY_BYTES, Call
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
        self.path: str = scope["path"].removeprefix(scope.get("root_path", ""))
        self.fields: dict[bytes, bytes] = dict(scope["headers"])
        self.id = request_id(self.fields)

    def field(self, name: bytes) -> str:
        return self.fields.get(name, b"").decode("latin-1")

    def call(self, max_bytes: int) -> Call:
        begun: Call | None = self.scope["state"].get("call")  # on the quick path
        return begun or Call(self.scope["query_string"], self.fields, self.path_params, max_bytes)

    async def read(self, max_bytes: int) -> Upload | Spool:
        """The body, in memory if it is short. The caller closes a `Spool`."""
        declared = int(self.fields.get(b"content-length", 0))
        if declared > max_bytes:
            raise _too_large(max_bytes)
        kind = kind_of_body(self.fields)
        chunks, size, more = [], 0, True
        spool = None
        try:
            while more:
                message = await self._receive()
                if message["type"] == "http.disconnect":
                    raise ClientDisconnect
                chunks.append(message.get("body", b""))
                size, more = size + len(chunks[-1]), message.get("more_body", False)
                if size > max_bytes:
                    raise _too_large(max_bytes)
                if size > MEMORY_BYTES or declared > MEMORY_BYTES:
                    spool = spool or Spool(*kind)
                    spool.write(b"".join(chunks))
                    chunks.clear()
        except BaseException:
            if spool:
                spool.close()
            raise
        return spool or Upload(b"".join(chunks), *kind)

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


def request_id(fields: Mapping[bytes, bytes]) -> bytes:
    given = fields.get(b"x-request-id")
    return given if given and _PLAIN_ID.fullmatch(given) else _OWN_ID % next(_serials)


def kind_of_body(fields: Mapping[bytes, bytes]) -> tuple[str, str]:
    content_type, encoding = fields.get(b"content-type", b""), fields.get(b"content-encoding", b"")
    return content_type.decode("latin-1"), encoding.decode("latin-1")


def _too_large(max_bytes: int) -> TooLarge:
    return TooLarge(
        f"The body is larger than this route's limit of {max_bytes:,} bytes. Send fewer rows at a "
        "time, or raise SOFTMAX_MAX_PREDICT_BYTES or SOFTMAX_MAX_TRAIN_BYTES.",
        "body_too_large",
    )
