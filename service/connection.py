"""The quick path: `uvicorn service.main:app --http service.connection:Connection`.

The task, events and messages of ASGI cost more than scoring a row, so a short prediction is
answered as soon as it has been read, with the same access check, function and metrics.
"""

from time import perf_counter

from model_core.errors import SoftmaxError
from service.formats import Upload
from service.registry import WouldBlock
from service.server.exchange import Reply, kind_of_body
from service.server.protocol import Protocol
from service.server.scheduler import Call, TooHeavy


class Connection(Protocol):
    def answer(self, url: bytes, fields: dict[bytes, bytes], body: bytes) -> Reply | Call | None:
        started, services = perf_counter(), self.services
        path, _, query = url.partition(b"?")
        if b"origin" in fields or not (found := self.gateway.find_prediction(path)):
            return None  # a page's reply may need the headers of CORS
        route, work, parameters = found
        call = Call(query, fields, parameters, services.settings.max_predict_bytes)
        try:
            self.gateway.access.check(route, fields, self.client)
            reply = work(Upload(body, *kind_of_body(fields)), call, services.scheduler.on_loop)
        except (SoftmaxError, TooHeavy, WouldBlock) as error:
            call.stopped_by = error.with_traceback(None)
            return call
        services.metrics.count_request(route, reply.status, perf_counter() - started, reply)
        return reply
