"""A stored version with no server. The functions of the server's routes run in this process."""

import sys
from contextlib import closing
from functools import lru_cache
from os import PathLike, fspath
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlencode

import httpx
from pydantic import ValidationError

from model_core.errors import InvalidData, quote
from model_core.table import Label
from service.api.routes import ROUTES
from service.client.connection import Service
from service.client.queries import Queries
from service.errors import NotFound
from service.formats import Upload
from service.registry import Registry, Version
from service.server.exchange import Reply
from service.server.routing import DirectRoute
from service.server.scheduler import Call, Place, Work
from service.settings import Settings

PIECE_WORK = 100_000_000  # bytes of a file, times its classes


def load(models_dir: str | PathLike[str], name: str, version: int | None = None) -> "StoredVersion":
    """A version, by default the live one, from a folder or `s3://bucket/prefix`."""
    return StoredVersion(read_version(fspath(models_dir), name, version))


def read_version(models_dir: str, name: str, number: int | None) -> Version:
    if "://" not in models_dir:
        models_dir = str(Path(models_dir).expanduser())
        if not Path(models_dir).is_dir():
            raise NotFound(f"There is no folder {quote(models_dir, 200)}.", "model_not_found")
    try:
        settings = Settings(models_dir=models_dir)
    except ValidationError as error:
        fault = error.errors()[0]
        reason = fault["msg"].removeprefix("Value error, ")
        raise InvalidData(f"Setting {fault['loc'][0]}: {reason}.", "invalid_option") from None
    with closing(Registry.open(settings)) as registry:
        return registry.load(name, number)


class StoredVersion(Queries):
    """It is all in memory, and does not follow later promotions."""

    def __init__(self, version: Version) -> None:
        super().__init__(InProcess(version), model=version.name, version=version.number)
        self.name, self.version, self.report = version.name, version.number, version.report
        self.classes: list[Label] = version.model.classes

    def __repr__(self) -> str:
        return f"<StoredVersion {self.name!r} version {self.version}>"


class InProcess(Service):
    """Answers for one version as a server would, but with no limits on size."""

    def __init__(self, version: Version) -> None:
        self._version = version
        # Cutting a file costs more than scoring it, and only memory calls for it here.
        self.piece_bytes = max(self.piece_bytes, PIECE_WORK // len(version.model.classes))

    def send(self, method: str, path: str, **request: Any) -> httpx.Response:
        work, parameters = _find(method, path)
        headers, content = request.get("headers", {}), request.get("content", b"")
        body = content if isinstance(content, bytes) else content.read()
        call = Call(
            urlencode(request.get("params", {}), doseq=True).encode(),
            {name.encode(): value.encode() for name, value in headers.items()},
            parameters,
            sys.maxsize,
        )
        upload = Upload(body, headers.get("content-type", ""))
        reply = work(upload, call, Place(self._load, sys.maxsize))
        return httpx.Response(reply.status, headers=reply.all_headers, content=reply.body)

    def _load(self, name: str, number: int | None) -> Version:
        version = self._version
        if name != version.name or number not in (None, version.number):
            raise NotFound(
                f"Only version {version.number} of model {quote(version.name)} is loaded. "
                "Load the one that you want.",
                "version_not_found",
            )
        return version


@lru_cache(maxsize=256)
def _find(method: str, path: str) -> tuple[Work[Reply], dict[str, str]]:
    for route in (route for route in ROUTES if isinstance(route, DirectRoute)):
        found = route.path_regex.match(unquote(path))
        if found and route.work and route.methods == {method}:
            return route.work, found.groupdict()
    raise LookupError(f"Only a server answers {method} {path}.")
