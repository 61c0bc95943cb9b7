"""What every request passes: access, routing, errors, metrics and the log, each in one place."""

import logging
from asyncio import CancelledError
from dataclasses import dataclass
from time import perf_counter

from fastapi import FastAPI
from fastapi.middleware.asyncexitstack import AsyncExitStackMiddleware
from starlette.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp, Receive, Scope, Send

from service.caches import remembered
from service.monitoring.metrics import OTHER
from service.server.access import Access
from service.server.errors import last_reply, reply_to
from service.server.exchange import Exchange, Reply, below
from service.server.routing import DirectRoute
from service.server.scheduler import Work
from service.server.services import Services
from service.settings import Settings

logger = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True, eq=False)
class Prediction:
    """An address that the quick path may answer."""

    route: str
    work: Work[Reply]
    parameters: dict[str, str]
    query: bytes


class Gateway:
    """Takes the place of FastAPI's own middleware. Exact paths skip the search for a route."""

    def __init__(self, api: FastAPI, settings: Settings) -> None:
        self._api, self.access = api, Access(settings)
        self._entrance: ASGIApp = self
        if settings.origins:
            self._entrance = CORSMiddleware(
                self,
                settings.origins,
                ["*"],
                ["*"],
                allow_private_network=True,
                expose_headers=["*"],
            )
        self._router = AsyncExitStackMiddleware(api.router)
        self._exact = {
            (method, route.path): route
            for route in api.routes
            if isinstance(route, DirectRoute) and not route.param_convertors
            for method in route.methods or ()
        }
        self._predictions = [
            (route, route.work)
            for route in api.routes
            if isinstance(route, DirectRoute) and route.work and route.at_once
        ]
        self.find_prediction = remembered(self._match_prediction)

    def behind_middleware(self) -> ASGIApp:
        app = self._entrance
        for middleware, args, keywords in reversed(self._api.user_middleware):
            app = middleware(app, *args, **keywords)
        return app

    def may_be_bypassed(self, served: object) -> bool:
        """Not if middleware, in the app or around it, or the log must see every request."""
        bare = served is self._api and self._api.middleware_stack is self._entrance
        return bare and not logger.isEnabledFor(logging.DEBUG)

    def refuse(self, services: Services, id: bytes, error: BaseException) -> Reply:
        """The last reply on a connection, to a request that never reached `__call__`."""
        reply, code = last_reply(error, id)
        services.metrics.count_request(OTHER, reply.status, 0, reply)
        fields = {"request_id": id.decode(), "status": reply.status, "code": code}
        level, fault = (logging.ERROR, error) if reply.status == 500 else (logging.INFO, None)
        logger.log(level, "request", exc_info=fault, extra={"fields": fields})
        return reply

    def _match_prediction(self, url: bytes) -> Prediction | None:
        if len(url) >= 1 << 16:  # uvicorn refuses it, and can do so only as it is parsed
            return None
        sent, _, query = url.partition(b"?")
        path = below(self._api.root_path, sent.decode("latin-1"))
        for route, work in self._predictions:
            if "%" not in path and (found := route.path_regex.fullmatch(path)):
                return Prediction(route.path, work, found.groupdict(), query)
        return None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._router(scope, receive, send)
            return
        started = perf_counter()
        exchange = scope["exchange"] = Exchange(scope, receive, send)
        route = scope["route"] = self._exact.get((scope["method"], exchange.path))
        code = fault = None
        try:
            self.access.check(exchange.path, exchange.fields, scope.get("client"))
            if exchange.path:
                await (route.app if route else self._router)(scope, receive, exchange.send)
            else:  # the console's links are relative, so its address must end in a slash
                location = b"location", f"{scope['path']}/".encode()
                await exchange.answer(Reply(b"", headers=[location], status=307))
        except (Exception, CancelledError) as error:
            reply, code = reply_to(error, exchange)
            fault = error if reply.status == 500 else None
            if not exchange.status:
                await exchange.answer(reply)
        finally:
            exchange.services.budget.release(exchange)
            del scope["exchange"]  # a cycle would keep the reply until the next collection
        seconds = perf_counter() - started
        # The route's pattern, and never the path, which is the caller's to make up.
        pattern = getattr(scope["route"], "path", OTHER)
        exchange.services.metrics.count_request(pattern, exchange.status, seconds, exchange.reply)
        level = _level(exchange)
        if logger.isEnabledFor(level):
            fields = _describe(exchange, pattern, seconds) | {"code": code}
            logger.log(level, "request", exc_info=fault, extra={"fields": fields})


def _level(exchange: Exchange) -> int:
    """Refusals and changes are worth a line. Reads and predictions are left to the metrics."""
    if exchange.status >= 400:
        return logging.ERROR if exchange.status >= 500 else logging.INFO
    may_change = exchange.path.startswith(("/train", "/models", "/jobs"))
    return logging.INFO if may_change and exchange.method not in ("GET", "HEAD") else logging.DEBUG


def _describe(exchange: Exchange, pattern: str, seconds: float) -> dict[str, object]:
    fields: dict[str, object] = {
        "request_id": exchange.id.decode(),
        "method": exchange.method,
        "route": pattern,
        "status": exchange.status,
        "ms": round(1000 * seconds, 2),
    }
    if exchange.status < 400:  # only then are these known to be names, and not any text
        fields |= exchange.path_params
    if exchange.reply and exchange.reply.model:
        fields |= {"model": exchange.reply.model, "version": exchange.reply.version}
    return fields
