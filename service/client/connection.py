"""Requests to the service: its address and key, its refusals, and what may be tried again."""

import random
import time
import weakref
from functools import lru_cache, partial
from typing import Any, Protocol
from urllib.parse import urlencode

import httpx
import orjson

from model_core.errors import InvalidData, SoftmaxError
from service.client.addresses import model_path, path_of
from service.errors import STATUSES, Unavailable

CONNECT_SECONDS = 10
FIRST_PAUSE, LONGEST_PAUSE = 0.25, 30.0  # seconds between attempts
LOCAL_HOSTS = "localhost", "127.0.0.1", "::1"
KINDS = {status: kind for kind, status in STATUSES.items()}
READING_POSTS = (
    "/predict",
    "/predict_proba",
    "/explain",
    "/evaluate",
    "/compare",
    "/inspect",
    "/drift",
)
_NEVER_SENT = httpx.ConnectError, httpx.ConnectTimeout


class Service(Protocol):
    """Whatever answers the routes of the API: a server, or this process."""

    piece_bytes: int = 2_000_000  # of a long file, that it is best given at once

    def send(self, method: str, path: str, **request: Any) -> httpx.Response:
        """A successful reply, or a `SoftmaxError`. The keywords are those of httpx."""

    def call(self, method: str, path: str, **request: Any) -> Any:
        return self.document(self.send(method, path, **request))

    def document(self, response: httpx.Response) -> Any:
        try:
            return orjson.loads(response.content)
        except ValueError:
            raise self.stranger(response) from None

    def stranger(self, response: httpx.Response) -> Unavailable:
        return Unavailable(
            f"{self} answered {response.status_code} {response.reason_phrase}, but not as "
            "softmax-service does. Check the address, and any proxy on the way.",
            "not_the_service",
        )


class Connection(Service):
    def __init__(
        self, url: str, key: str | None, *, retries: int = 2, timeout: float | None = None
    ) -> None:
        try:
            address = httpx.URL(url if "://" in url else f"http://{url}")
        except httpx.InvalidURL as error:
            raise InvalidData(f"The URL is not an address: {error}.", "bad_connection") from None
        if key and not (key := key.strip()).isprintable():  # httpx would quote it in its error
            raise InvalidData("The key has a line break or a control code in it.", "bad_connection")
        self._retries = retries
        self._address = str(address.copy_with(userinfo=b"")).rstrip("/")
        self._url = lru_cache(partial(_url, str(address).rstrip("/")))
        self._headers = {"authorization": f"Bearer {key}".encode()} if key else {}
        to_connect = min(timeout or CONNECT_SECONDS, CONNECT_SECONDS)
        self._timeouts = {"timeout": httpx.Timeout(timeout, connect=to_connect).as_dict()}
        self._is_hasty = timeout is not None and timeout < 2  # too short to let the server wait
        # A proxy's localhost is not ours.
        self._http = httpx.Client(trust_env=address.host not in LOCAL_HOSTS)
        self.close = weakref.finalize(self, self._http.close)  # a notebook never closes it

    def __str__(self) -> str:
        return self._address

    def send(self, method: str, path: str, **request: Any) -> httpx.Response:
        built, attempt = self._built(method, path, **request), 0
        is_repeatable = (
            method == "GET" or path in READING_POSTS or "idempotency-key" in built.headers
        )
        while True:
            if rewind := getattr(request.get("content"), "seek", None):
                rewind(0)
            pause = FIRST_PAUSE * 2**attempt
            try:
                response = self._http.send(built)
            except httpx.RequestError as error:
                refusal: SoftmaxError = self._silence(error)
                again = isinstance(error, _NEVER_SENT) or is_repeatable
            else:
                # A response and its stream refer to each other, which would keep both bodies.
                response.stream = httpx.ByteStream(b"")
                if response.is_success:
                    return response
                refusal, status = self._refusal(response), response.status_code
                again = status == 429 or (status in (502, 503, 504) and is_repeatable)
                if (asked := response.headers.get("retry-after", "")).isdecimal():
                    pause = int(asked)
            if not again or (attempt := attempt + 1) > self._retries:
                raise refusal
            # Callers who were refused together must not come back together.
            time.sleep(min(pause, LONGEST_PAUSE) * random.uniform(1, 1.25))

    def _built(
        self, method: str, path: str, params: Any = (), headers: Any = (), **body: Any
    ) -> httpx.Request:
        """httpx's own merging of addresses, headers and cookies would outlast a prediction."""
        url = self._url(path, urlencode(params, doseq=True))
        headers = {**self._headers, **dict(headers)}
        if self._is_hasty:
            headers.pop("prefer", None)
        return httpx.Request(method, url, headers=headers, extensions=self._timeouts, **body)

    def _silence(self, error: httpx.RequestError) -> Unavailable:
        return Unavailable(
            f"There is no answer from {self} ({str(error) or type(error).__name__}). "
            "Start the service with `softmax serve`, or check the address.",
            "no_answer",
        )

    def _refusal(self, response: httpx.Response) -> SoftmaxError:
        try:
            fields = [response.json()[field] for field in ("error", "code", "details")]
        except (ValueError, KeyError, TypeError):
            return self.stranger(response)
        other = Unavailable if response.is_server_error else SoftmaxError
        return KINDS.get(response.status_code, other)(*fields)


def _url(base: str, path: str, query: str) -> httpx.URL:
    try:
        return httpx.URL(f"{base}{path}?{query}" if query else base + path)
    except httpx.InvalidURL as error:
        raise InvalidData(f"The options cannot be sent: {error}.", "invalid_option") from None


def version_path(service: Service, model: str, version: int | str | None) -> str:
    """The address of a version, by default the live one."""
    if version is None:
        version = service.call("GET", "/layout", params={"model": model})["version"]
    return model_path(model) + path_of("versions", str(version))
