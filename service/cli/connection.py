"""Calls to the service, whose every failure is a sentence."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from service.cli.failures import Exit, Failure, reported

if TYPE_CHECKING:
    import httpx

CONNECT_SECONDS = 10  # a reply has no limit: a large file may wait its turn
LOCAL_HOSTS = "localhost", "127.0.0.1", "::1"


class Connection:
    def __init__(self, client: "httpx.Client") -> None:
        self._client = client
        self._address = str(client.base_url.copy_with(userinfo=b"")).rstrip("/")

    def send(self, method: str, path: str, **request: Any) -> "httpx.Response":
        import httpx

        try:
            response = self._client.request(method, path, **request)
        except httpx.RequestError as error:
            raise Failure(
                f"There is no answer from {self._address} ({error or type(error).__name__}). "
                "Start the service with `softmax serve`, or set --url.",
                Exit.UNAVAILABLE,
            ) from None
        # A response and its stream refer to each other, which would keep both bodies in memory.
        response.stream = httpx.ByteStream(b"")
        if not response.is_success:
            raise self._refusal(response)
        return response

    def call(self, method: str, path: str, **request: Any) -> Any:
        response = self.send(method, path, **request)
        try:
            return response.json()
        except ValueError:
            raise self.stranger(response) from None

    def stranger(self, response: "httpx.Response") -> Failure:
        return Failure(
            f"{self._address} answered {response.status_code} {response.reason_phrase}, but not "
            "as softmax-service does. Check --url, and any proxy on the way.",
            Exit.UNAVAILABLE,
        )

    def _refusal(self, response: "httpx.Response") -> Failure:
        try:
            message, details = (response.json()[field] for field in ("error", "details"))
        except (ValueError, KeyError, TypeError):
            return self.stranger(response)
        if response.status_code == 401:
            message = "The key is missing or wrong. Set SOFTMAX_API_KEY, or --key."
        passing = response.is_server_error or response.status_code == 429
        return Failure(message, Exit.UNAVAILABLE if passing else Exit.REFUSED, details)


@contextmanager
def connect(url: str, key: str | None) -> Iterator[Connection]:
    """A connection for the length of a command. A failure within it ends the command."""
    import httpx

    with reported():
        try:
            address = httpx.URL(url if "://" in url else f"http://{url}")
        except httpx.InvalidURL as error:
            raise Failure(f"--url is not an address: {error}.", Exit.USAGE) from None
        if key and not (key := key.strip()).isprintable():  # httpx would quote it in its error
            raise Failure("The key has a line break or a control code in it.", Exit.USAGE)
        with httpx.Client(
            base_url=address,
            headers={b"authorization": f"Bearer {key}".encode()} if key else {},
            timeout=httpx.Timeout(None, connect=CONNECT_SECONDS),
            trust_env=address.host not in LOCAL_HOSTS,  # a proxy's localhost is not ours
        ) as client:
            yield Connection(client)


def model_path(model: str) -> str:
    return "/models/" + quote(model, safe="").replace(".", "%2E")  # httpx resolves a bare ".."
