"""The quick path: `uvicorn service.main:app --http service.connection:Connection`.

The task, events and messages of ASGI cost more than scoring a row. So the short predictions that
one turn of the event loop has read are answered at its end, with the same access check, function
and metrics. Nothing waits for a timer. Longer bodies that hold only numbers come this way too,
but not within a second of a short one: a thread is slower, and holds nobody up.
"""

from collections import defaultdict
from collections.abc import Iterator
from time import perf_counter
from typing import Self

from model_core.errors import SoftmaxError
from service.formats import Upload
from service.registry import WouldBlock
from service.server import together
from service.server.exchange import JSON, Reply, kind_of_body
from service.server.gateway import Prediction
from service.server.protocol import Protocol
from service.server.scheduler import LOOP_BYTES, Call, TooHeavy

EXPECTED = SoftmaxError, TooHeavy, WouldBlock


class Connection(Protocol):
    _row = b""

    def groups(self, waiting: list[Self]) -> Iterator[list[Self]]:
        alike = defaultdict(list)
        for each in waiting:
            each._row = together.row_of(each.body) if len(each.body) <= LOOP_BYTES else b""
            if each._row:
                field = each.fields.get
                kind = field(b"content-type"), field(b"content-encoding"), field(b"accept")
                alike[each.url, kind, each._row[0]].append(each)
            else:
                yield [each]
        for group in alike.values():
            for start in range(0, len(group), together.MOST_ROWS):
                yield group[start : start + together.MOST_ROWS]

    def answer(self, group: list[Self]) -> None:
        found = self.gateway.find_prediction(self.url)
        if len(group) == 1:
            if self._admit(found) and found:
                self._answer_alone(found)
            return
        group = [each for each in group if each._admit(found)]
        while found and group:
            alone = group if len(group) == 1 else group[0]._answer_together(found, group)
            for each in alone:
                each._answer_alone(found)
            group = [each for each in group if each not in alone] if alone else []

    def _admit(self, found: Prediction | None) -> bool:
        try:
            if found and b"origin" not in self.fields:  # a page's reply may need headers for CORS
                self.gateway.access.check(found.route, self.fields, self.client)
                return True
        except SoftmaxError:
            pass
        self.pass_on()
        return False

    def _answer_alone(self, found: Prediction) -> None:
        started, services, fields = perf_counter(), self.services, self.fields
        upload, place = Upload(self.body, *kind_of_body(fields)), services.scheduler.on_loop
        if len(upload.body) <= LOOP_BYTES:
            services.scheduler.last_short = started
        elif started > services.scheduler.last_short + 1 and _is_only_numbers(
            found.route, upload, fields
        ):
            place = services.scheduler.numbers_on_loop
        else:
            self.pass_on()
            return
        call = Call(found.query, fields, found.parameters, services.settings.max_predict_bytes)
        try:
            reply = found.work(upload, call, place)
        except EXPECTED as error:
            call.stopped_by = error.with_traceback(None)
            self.pass_on(call)
        else:
            self.reply(reply)
            count = services.metrics.count_request  # once the reply has left
            self.loop.call_soon(count, found.route, 200, perf_counter() - started, reply)

    def _answer_together(self, found: Prediction, group: list[Self]) -> list[Self]:
        """Answers them all, or none and returns those that stand in the way."""
        started, services, fields = perf_counter(), self.services, self.fields
        call = Call(found.query, fields, found.parameters, services.settings.max_predict_bytes)
        services.scheduler.last_short = started
        try:
            upload = Upload(together.join([each._row for each in group]), *kind_of_body(fields))
            joint = found.work(upload, call, services.scheduler.together)
        except EXPECTED:
            return group
        if joint.tally and (notices := joint.tally.notices):
            noted = {row - 1 for notice in notices for row in notice.rows}
            return [each for row, each in enumerate(group) if row in noted] or group
        if joint.media_type != JSON or not (bodies := together.split(joint.body, len(group))):
            return group
        seconds = perf_counter() - started
        services.metrics.count_request(found.route, 200, seconds, joint, len(group))
        for each, body in zip(group, bodies, strict=True):
            each.reply(Reply(body))
        return []


def _is_only_numbers(route: str, upload: Upload, fields: dict[bytes, bytes]) -> bool:
    """Whether a body's length tells its cost: .npy, a binary tensor, or `X` and a few options."""
    body, head = upload.body, fields.get(b"inference-header-content-length")
    if head and route.endswith("/infer"):
        return len(head) <= 3 and body.startswith(b"{") and b"BYTES" not in body[:1000]
    start = "json" in upload.content_type and together.MATRIX_START.match(body)
    return body.find(b'"', start.end(), -200) < 0 if start else body.startswith(b"\x93NUMPY")
