"""From any exception to the one shape of an error."""

from asyncio import CancelledError
from typing import Any

import orjson
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.routing import Route

from model_core.errors import SoftmaxError, did_you_mean, quote
from model_core.options import refusal_of
from service.errors import STATUSES
from service.server.exchange import Exchange, Header, Reply

HEADERS: dict[int, list[Header]] = {
    401: [(b"www-authenticate", b"Bearer")],
    429: [(b"retry-after", b"5")],
}
CLOSE = (b"connection", b"close")
MAX_BYTES = 4000


class Error(BaseModel):
    error: str = Field(description="Where the fault is, what it is, and how to mend it.")
    code: str = Field(description="A stable name for this kind of fault.")
    details: list[str]


RESPONSES: dict[int | str, dict[str, Any]] = {
    "4XX": {"model": Error, "description": "Refused. Nothing was changed."},
    503: {"model": Error, "description": "The store or a worker process failed."},
}


def reply_to(error: BaseException, exchange: Exchange) -> tuple[Reply, str]:
    """The reply, and its code."""
    status, refusal = _classify(error, exchange)
    headers = HEADERS.get(status, [])
    if status == 405:
        headers = [(b"allow", _allowed(exchange))]
    if b"expect" in exchange.fields or status == 408:  # the body may never come
        headers = [*headers, CLOSE]
    return Reply(_body(refusal), headers=headers, status=status), refusal.code


def last_reply(error: BaseException, id: bytes) -> tuple[Reply, str]:
    """For a request that reached no route, and ends its connection."""
    status, refusal = _classify_own(error, id)
    return Reply(_body(refusal), headers=[CLOSE], status=status), refusal.code


def _classify(error: BaseException, exchange: Exchange) -> tuple[int, SoftmaxError]:
    match error:
        case RequestValidationError():
            return 422, refusal_of([{**e, "loc": e["loc"][1:]} for e in error.errors()], ())
        case HTTPException(status_code=405):
            message = f"{quote(exchange.path)} does not take {exchange.method}. See /docs."
            return 405, SoftmaxError(message, "method_not_allowed")
        case HTTPException():
            hint = did_you_mean(exchange.path, exchange.app.openapi()["paths"])
            message = f"There is no route {quote(exchange.path)}.{hint} /docs lists them all."
            return 404, SoftmaxError(message, "route_not_found")
        case CancelledError():
            message = "The server stopped first. Try again; GET /jobs tells how a training ended."
            return 503, SoftmaxError(message, "shutting_down")
        case ClientDisconnect():
            return 400, SoftmaxError("The caller left before the answer.", "disconnected")
    return _classify_own(error, exchange.id)


def _classify_own(error: BaseException, id: bytes) -> tuple[int, SoftmaxError]:
    if isinstance(error, SoftmaxError) and error.code != "internal_fault":
        return next(STATUSES[kind] for kind in type(error).mro() if kind in STATUSES), error
    message = f"The fault is ours. The server's log has it under the id {id.decode()}."
    return 500, SoftmaxError(message, "internal_fault")


def _allowed(exchange: Exchange) -> bytes:
    """Starlette names only the methods of the first route that has the path."""
    routes = (route for route in exchange.app.routes if isinstance(route, Route))
    found = (route.methods or () for route in routes if route.path_regex.match(exchange.path))
    return ", ".join(sorted(set().union(*found)) or ["GET", "HEAD"]).encode()  # else a static file


def _body(refusal: SoftmaxError) -> bytes:
    def clip(text: str, length: int) -> str:
        text = text.encode(errors="replace").decode()
        return text if len(text) <= length else text[: length - 1] + "…"

    message, details = clip(refusal.message, 1500), [clip(d, 300) for d in refusal.details[:20]]
    while True:
        body = orjson.dumps({"error": message, "code": refusal.code, "details": details})
        if len(body) <= MAX_BYTES:
            return body
        message, details = message if details else clip(message, 600), details[:-1]
