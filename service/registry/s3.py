"""The store on S3 or a compatible server. Keys and region come from the usual AWS_ variables."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta

from obstore.exceptions import BaseError
from obstore.store import S3Store

from service.errors import Unavailable

logger = logging.getLogger(__name__)


class BucketStore:
    def __init__(self, url: str) -> None:
        self._bucket = S3Store.from_url(
            url.rstrip("/"),
            # The defaults retry for minutes; a caller is better off with a prompt 503.
            retry_config={"max_retries": 3, "retry_timeout": timedelta(seconds=5)},
            client_options={
                # Giving any client option hides this variable from obstore.
                "allow_http": os.environ.get("AWS_ALLOW_HTTP", "").lower() in ("true", "1"),
                "read_timeout": timedelta(seconds=20),
                "timeout": timedelta(minutes=10),
            },
        )

    def create(self, key: str, data: bytes, *, durable: bool = True) -> bool:
        with _bucket_errors("written"):
            try:
                self._bucket.put(key, data, mode="create")
            except BaseError:
                # Servers differ in what they tell the loser of a race, and a retry after a lost
                # reply collides with its own write. What is stored settles both.
                if (stored := self.read(key)) is None:
                    raise
                return stored == data
        return True

    def put(self, key: str, data: bytes) -> None:
        with _bucket_errors("written"):
            self._bucket.put(key, data)

    def sync(self, *keys: str) -> None:
        """An object is durable as soon as it is written."""

    def read(self, key: str) -> bytes | None:
        with _bucket_errors("read"), suppress(FileNotFoundError):
            return bytes(self._bucket.get(key).bytes())
        return None

    def list(self, folder: str) -> list[str]:
        with _bucket_errors("read"):
            found = self._bucket.list_with_delimiter(folder or None)
        paths = [*found["common_prefixes"], *(item["path"] for item in found["objects"])]
        return [path.rpartition("/")[2] for path in paths]

    def delete(self, key: str) -> None:
        with _bucket_errors("written"):
            for path in key, *(item["path"] for item in self._bucket.list(key).collect()):
                with suppress(FileNotFoundError):
                    self._bucket.delete(path)

    def probe(self, key: str) -> None:
        return None


@contextmanager
def _bucket_errors(verb: str) -> Iterator[None]:
    try:
        yield
    except (BaseError, OSError) as error:
        # The cause names the endpoint and the bucket, which is for the operator alone.
        logger.warning("The bucket cannot be %s: %s", verb, str(error).partition("\n")[0])
        raise Unavailable(
            f"The bucket that holds the models cannot be {verb}; the server's log says why. "
            "Loaded models still answer. Try again shortly.",
            "store_unavailable",
        ) from error
