"""Asking for predictions, and writing them as one stream however many requests they take."""

import csv
import io
import json
from typing import IO, TYPE_CHECKING, Any

from model_core.notices import Notice, joined, notices_in
from service.cli.arguments import Query
from service.cli.pieces import Piece
from service.client.source import Source

if TYPE_CHECKING:
    from service.client.connection import Service

# The fields of a reply that have an item for each row, and what one item is called.
BY_ROW = {"predictions": "prediction"} | {
    name: name for name in ("confidence", "probabilities", "top_classes", "top_probabilities")
}
SAID = "warnings", "notices"


class Answers:
    def __init__(
        self, service: "Service", route: str, query: Query, output: IO[bytes], *, as_json: bool
    ) -> None:
        self._service, self._route, self._query, self._output = service, route, dict(query), output
        self._as_json = as_json
        self._has_header = False
        self._notices: list[Notice] = []

    @property
    def warnings(self) -> list[str]:
        return [notice.message for notice in self._notices]

    def ask_layout(self) -> Any:
        named = {name: self._query[name] for name in ("model", "version") if name in self._query}
        reply = self._service.call("GET", "/layout", params=named)
        self._pin(reply["version"])
        return reply

    def of_file(self, source: Source) -> None:
        self._answer(source.as_body(), {})

    def of_piece(self, piece: Piece) -> None:
        self._notices += piece.notices
        body = {"content": piece.body, "headers": {"content-type": piece.content_type}}
        self._answer(body, piece.options)

    def _answer(self, body: dict[str, Any], options: dict[str, Any]) -> None:
        request = body | {"params": self._query | options}
        if self._as_json:
            reply = self._service.call("POST", self._route, **request)
            version, text = reply["version"], _json_lines(reply)
        else:
            request["headers"] = body["headers"] | {"accept": "text/csv"}
            response = self._service.send("POST", self._route, **request)
            if not (version := response.headers.get("softmax-version")):
                raise self._service.stranger(response)
            reply = {
                name: json.loads(response.headers.get(f"softmax-{name}", "[]")) for name in SAID
            }
            text = _below_header(response.text) if self._has_header else response.text
            self._has_header = True
        self._pin(version)
        self._output.write(text.encode())
        self._notices = joined([*self._notices, *notices_in(reply)])

    def _pin(self, version: object) -> None:
        self._query["version"] = [str(version)]  # a promotion must not change models halfway


def _below_header(table: str) -> str:
    next(csv.reader(rest := io.StringIO(table, newline="")))
    return rest.read()


def _json_lines(reply: dict[str, Any]) -> str:
    columns = {name: reply[field] for field, name in BY_ROW.items() if field in reply}
    if "probabilities" in columns:  # as keys, json writes 2 and true as they are written in CSV
        rows = columns["probabilities"]
        columns["probabilities"] = [dict(zip(reply["classes"], row, strict=True)) for row in rows]
    if "kept" in reply:
        columns = {"kept": _records(reply["kept"])} | columns
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in _records(columns))


def _records(columns: dict[str, Any]) -> list[dict[str, Any]]:
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
