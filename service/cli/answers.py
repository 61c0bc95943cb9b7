"""Asking for predictions, and writing them as one stream however many requests they take."""

import csv
import io
import json
from itertools import islice
from typing import IO, TYPE_CHECKING, Any

from model_core.errors import SoftmaxError
from model_core.notices import Notice
from service.cli.arguments import Query
from service.cli.pieces import Piece
from service.cli.pieces.messages import Warnings, renumbered
from service.client.source import Source

if TYPE_CHECKING:
    from service.client.connection import Service

# The fields of a reply that have an item for each row, and what one item is called.
BY_ROW = {"predictions": "prediction"} | {
    name: name for name in ("confidence", "probabilities", "top_classes", "top_probabilities")
}


class Answers:
    def __init__(
        self, service: "Service", route: str, query: Query, output: IO[bytes], *, as_json: bool
    ) -> None:
        self._service, self._route, self._query, self._output = service, route, dict(query), output
        self._as_json = as_json
        self._has_header = False
        self._of_witnesses: list[Notice] | None = None
        self.warnings = Warnings()

    def of_file(self, source: Source) -> None:
        self.warnings.add(self._answer(source.as_body(), {}, None), None, ())

    def of_piece(self, piece: Piece) -> None:
        body = {"content": piece.body, "headers": {"content-type": piece.content_type}}
        try:
            warnings = self._answer(body, piece.options, piece.n_rows)
        except SoftmaxError as failure:
            raise renumbered(failure, piece) from None
        if warnings and piece.witnesses and self._of_witnesses is None:
            self._of_witnesses = self._answer(
                body | {"content": piece.witnesses_alone}, piece.options, 0
            )
        self.warnings.add([*piece.notices, *warnings], piece, self._of_witnesses or ())

    def _answer(
        self, body: dict[str, Any], options: dict[str, str], n_rows: int | None
    ) -> list[Notice]:
        """Write the answers to the first `n_rows` of a body, and return its warnings."""
        request = body | {"params": self._query | options}
        if self._as_json:
            reply = self._service.call("POST", self._route, **request)
            version = reply["version"]
            text = _json_lines(reply, n_rows)
        else:
            request["headers"] = body["headers"] | {"accept": "text/csv"}
            response = self._service.send("POST", self._route, **request)
            if not (version := response.headers.get("softmax-version")):
                raise self._service.stranger(response)
            reply = {
                name: json.loads(response.headers.get(f"softmax-{name}", "[]"))
                for name in ("warnings", "notices")
            }
            text = self._csv(response.text, n_rows)
        self._query["version"] = [str(version)]  # a promotion must not change models halfway
        self._output.write(text.encode())
        said = zip(reply.get("warnings", ()), reply.get("notices", ()), strict=False)
        return [Notice(message=message, **fields) for message, fields in said]

    def _csv(self, reply: str, n_rows: int | None) -> str:
        if n_rows is None:
            return reply
        rows = islice(csv.reader(io.StringIO(reply, newline="")), self._has_header, 1 + n_rows)
        csv.writer(text := io.StringIO(), lineterminator="\n").writerows(rows)
        self._has_header = True
        return text.getvalue()


def _json_lines(reply: dict[str, Any], n_rows: int | None) -> str:
    columns = {name: reply[field][:n_rows] for field, name in BY_ROW.items() if field in reply}
    if "probabilities" in columns:  # as keys, json writes 2 and true as they are written in CSV
        rows = columns["probabilities"]
        columns["probabilities"] = [dict(zip(reply["classes"], row, strict=True)) for row in rows]
    records = (dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True))
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records)
