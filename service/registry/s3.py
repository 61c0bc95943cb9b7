"""The store on S3 or a compatible server. Keys and region come from the usual AWS_ variables."""

import logging
import os
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from functools import partial
from typing import TypeVar

from obstore.exceptions import BaseError
from obstore.store import S3Store

from service.errors import Unavailable
from service.limits import MIB

logger = logging.getLogger(__name__)

Result = TypeVar("Result")

PAUSES = 0, 0.05, 0.2, 0.6  # a call is tried after each
STALL_SECONDS = 3.0  # far below the silence after which a job counts as dead
UPLOAD_STALL_SECONDS = 20.0  # the reply cannot begin until a part of 5 MiB has been sent
TRANSFER_SECONDS = 600.0


class BucketStore:
    def __init__(self, url: str) -> None:
        self._bucket = _client(url, STALL_SECONDS)
        self._uploads = _client(url, UPLOAD_STALL_SECONDS)

    def create(self, key: str, data: bytes, *, durable: bool = True) -> bool:
        def create() -> bool:
            try:
                self._writer(data).put(key, data, mode="create")
            except BaseError:
                # Servers differ in what they tell the loser of a race, S3 may tell both racers to
                # try again, and a write whose reply was lost has won. What is stored settles all.
                if (stored := self._get(key)) is None:
                    raise
                return stored == data
            return True

        return _persist("written", create)

    def put(self, key: str, data: bytes) -> None:
        _persist("written", partial(self._writer(data).put, key, data))

    def sync(self, *keys: str) -> None:
        """An object is durable as soon as it is written."""

    def read(self, key: str) -> bytes | None:
        return _persist("read", partial(self._get, key))

    def list(self, folder: str) -> list[str]:
        found = _persist("read", partial(self._bucket.list_with_delimiter, folder or None))
        paths = [*found["common_prefixes"], *(item["path"] for item in found["objects"])]
        return [path.rpartition("/")[2] for path in paths]

    def stamps(self, folder: str) -> dict[str, object]:
        found = _persist("read", partial(self._bucket.list_with_delimiter, folder))["objects"]
        return {
            item["path"].rpartition("/")[2]: (item["e_tag"], item["last_modified"])
            for item in found
        }

    def delete(self, key: str) -> None:
        def delete() -> None:
            for path in key, *(item["path"] for item in self._bucket.list(key).collect()):
                with suppress(FileNotFoundError):
                    self._bucket.delete(path)

        _persist("written", delete)

    def probe(self, key: str) -> None:
        return None

    def _get(self, key: str) -> bytes | None:
        with suppress(FileNotFoundError):
            return bytes(self._bucket.get(key).bytes())
        return None

    def _writer(self, data: bytes) -> S3Store:
        return self._bucket if len(data) < MIB // 4 else self._uploads


def _client(url: str, stall_seconds: float) -> S3Store:
    return S3Store.from_url(
        url.rstrip("/"),
        # obstore retries for minutes, yet neither a 409 nor a conditional write that stalls.
        retry_config={"max_retries": 0},
        client_options={
            # Giving any client option hides this variable from obstore.
            "allow_http": os.environ.get("AWS_ALLOW_HTTP", "").lower() in ("true", "1"),
            "connect_timeout": timedelta(seconds=STALL_SECONDS),
            "read_timeout": timedelta(seconds=stall_seconds),
            "timeout": timedelta(seconds=TRANSFER_SECONDS),
        },
    )


def _persist(verb: str, call: Callable[[], Result]) -> Result:
    for pause in PAUSES:
        time.sleep(pause)
        try:
            return call()
        except (BaseError, OSError) as error:
            cause = error
    # The cause names the endpoint and the bucket, which is for the operator alone.
    logger.warning("The bucket cannot be %s: %s", verb, str(cause).partition("\n")[0])
    raise Unavailable(
        f"The bucket that holds the models cannot be {verb}; the server's log says why. "
        "Loaded models still answer. Try again shortly.",
        "store_unavailable",
    ) from cause
