"""Who may make a request. With a key set, the key decides; with none, the caller's place does."""

from hmac import compare_digest
from ipaddress import IPv6Address, ip_address
from typing import TypeAlias

from model_core.errors import quote
from service.caches import remembered
from service.errors import Forbidden, Unauthenticated
from service.settings import Settings

Client: TypeAlias = tuple[str, int] | None  # None on a Unix socket

PROBES = frozenset({"/health/live", "/health/ready", "/v2/health/live", "/v2/health/ready"})
PREDICTIONS = frozenset({"/predict", "/predict_proba", "/layout", "/v2"})
# A browser cannot send a key when it opens a page, and these pages hold no data.
PAGES = frozenset({"", "/", "/docs", "/openapi.json"})
PAGE_FOLDERS = ("/console/", "/docs/")
PROXY_HEADERS = frozenset(
    b"forwarded via x-forwarded-for x-forwarded-host x-forwarded-proto x-real-ip".split()
)


class Access:
    def __init__(self, settings: Settings) -> None:
        self._api_key, self._predict_key = (
            key.get_secret_value().encode() if key else None
            for key in (settings.api_key, settings.predict_key)
        )
        self._origins = {origin.encode() for origin in settings.origins}
        self._anonymous = settings.allow_anonymous
        self._hosts = frozenset(settings.allowed_hosts.lower().replace(",", " ").split())

    def check(self, path: str, fields: dict[bytes, bytes], client: Client) -> None:
        if path in PROBES:
            return
        if self._api_key or self._predict_key:
            self._check_key(path, fields.get(b"authorization", b""))
        else:
            self._check_caller(fields, client)
            self._check_browser(fields)

    def _check_key(self, path: str, authorization: bytes) -> None:
        scheme, _, token = authorization.partition(b" ")
        token = token.strip() if scheme.lower() == b"bearer" else b""
        if self._api_key and compare_digest(token, self._api_key):
            return
        if path in PAGES or path.startswith(PAGE_FOLDERS):
            return
        if not (self._predict_key and compare_digest(token, self._predict_key)):
            raise Unauthenticated(
                "The key is missing or wrong. Send it as 'Authorization: Bearer KEY'.",
                "unauthenticated",
            )
        if path not in PREDICTIONS and not path.startswith("/v2/"):
            raise Forbidden(
                "This key is for predictions only. Use the key in SOFTMAX_API_KEY.",
                "predictions_only",
            )

    def _check_caller(self, fields: dict[bytes, bytes], client: Client) -> None:
        local = (not client or _is_loopback(client[0])) and PROXY_HEADERS.isdisjoint(fields)
        if not (local or self._anonymous):
            raise Forbidden(
                "With no key set, only direct callers on the server's own machine are served. "
                "Start it with SOFTMAX_API_KEY and send that key, or, on a network that you "
                "trust, with SOFTMAX_ALLOW_ANONYMOUS=true.",
                "not_local",
            )

    def _check_browser(self, fields: dict[bytes, bytes]) -> None:
        """A foreign page shows itself by its Origin, or by a Host that it pointed at us."""
        host = fields.get(b"host", b"localhost")
        if not _is_own_host(host, self._hosts, self._anonymous):
            raise Forbidden(
                f"The host {quote(host.decode('latin-1'))} is not known to be this server. "
                "Add its name to SOFTMAX_ALLOWED_HOSTS, or set SOFTMAX_API_KEY.",
                "foreign_host",
            )
        origin = fields.get(b"origin")
        if origin in self._origins:
            return
        if (origin is not None and origin.partition(b"://")[2] != host) or (
            fields.get(b"sec-fetch-site") in (b"cross-site", b"same-site")
            and fields.get(b"sec-fetch-dest") != b"document"
        ):
            raise Forbidden(
                "Pages from another site may not call this server. Call it from your backend, or "
                "name the site in SOFTMAX_CORS_ORIGINS.",
                "foreign_origin",
            )


@remembered
def _is_loopback(address: str) -> bool:
    try:
        parsed = ip_address(address)
    except ValueError:
        return False
    return ((isinstance(parsed, IPv6Address) and parsed.ipv4_mapped) or parsed).is_loopback


@remembered
def _is_own_host(header: bytes, allowed: frozenset[str], anonymous: bool) -> bool:
    """Whether this is an address, or a name that no stranger can own."""
    host = header.decode("latin-1").lower()
    name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
    if name in allowed or host in allowed or name.rpartition(".")[2] == "localhost":
        return True
    try:
        ip_address(name)
    except ValueError:
        return anonymous and "." not in name  # a container's name; public names have a dot
    return True
