"""Keys, callers and foreign pages."""

import pytest

from tests.support.calls import BASE, ok, post, refusal
from tests.support.server import Server

ROW = {"X": [[1]]}
ADMIN, PREDICTOR = ({"authorization": f"Bearer {key}"} for key in ("admin-secret", "row-secret"))


@pytest.fixture(scope="module")
def keyed(tmp_path_factory):
    settings = {"api_key": "admin-secret", "predict_key": "row-secret", "log_level": "debug"}
    with Server(tmp_path_factory.mktemp("keyed"), allow_anonymous=True, **settings) as server:
        ok(post(server.client, "/train", BASE, ADMIN, l2=1))
        yield server


@pytest.mark.parametrize(
    "given", [None, "Bearer", "Bearer admin", "Basic admin-secret", "admin-secret"]
)
def test_with_a_key_set_even_a_local_caller_needs_it(keyed, given):
    headers = {"authorization": given} if given else {}
    for method, path in ("POST", "/predict"), ("GET", "/metrics"), ("GET", "/v2"), ("GET", "/none"):
        reply = keyed.client.request(method, path, headers=headers)
        refusal(reply, 401)
        assert reply.headers["www-authenticate"] == "Bearer"


def test_the_prediction_key_allows_nothing_else(keyed):
    for path in "/predict", "/predict_proba":
        ok(post(keyed.client, path, ROW, PREDICTOR))
    ok(keyed.client.get("/v2/models/default", headers=PREDICTOR))
    for path, methods in ok(keyed.client.get("/openapi.json"))["paths"].items():
        if not path.startswith(("/predict", "/layout", "/v2", "/health")):
            for method in methods:
                address = path.format(model="default", version=1, job="x")
                refusal(keyed.client.request(method, address, headers=PREDICTOR), 403)


def test_the_prediction_key_sees_no_training_value_in_a_layout(keyed):
    rows = b"plan,churned\n" + b"golden,leaves\nGolden,stays\nsilver,stays\n" * 3
    ok(post(keyed.client, "/train", rows, ADMIN, model="plans", target="churned", l2=1))
    reply = keyed.client.get("/layout?model=plans", headers=PREDICTOR)
    assert ok(reply)["layout"]["columns"][0]["name"] == "plan"
    assert not any(word in reply.text.lower() for word in ("golden", "silver", "stays", "churned"))


def test_a_key_works_through_a_proxy_and_is_never_logged(keyed):
    proxied = ADMIN | {"host": "softmax.example.com", "x-forwarded-for": "192.0.2.1"}
    ok(post(keyed.client, "/predict", ROW, proxied))
    assert "/predict" in keyed.log
    assert "secret" not in keyed.log


@pytest.mark.parametrize("path", ["/health/live", "/health/ready", "/v2/health/ready"])
def test_probes_need_no_key_from_anywhere(keyed, client, path):
    ok(keyed.client.get(path))
    ok(client.get(path, headers={"host": "pod.example.com", "x-forwarded-for": "192.0.2.1"}))


@pytest.mark.parametrize("header", ["x-forwarded-for", "forwarded", "x-real-ip"])
def test_with_no_key_a_forwarded_caller_is_told_the_two_choices(client, header):
    error = refusal(client.get("/models", headers={header: "127.0.0.1"}), 403)["error"]
    assert "SOFTMAX_API_KEY" in error
    assert "SOFTMAX_ALLOW_ANONYMOUS=true" in error


FOREIGN = [
    {"origin": "https://site.example"},
    {"origin": "null"},
    {"origin": "http://127.0.0.1:1"},
    {"host": "rebound.example:8000", "origin": "http://rebound.example:8000"},
    {"host": "localhost.rebound.example"},
    {"sec-fetch-site": "cross-site", "sec-fetch-dest": "script"},
]


@pytest.mark.parametrize("headers", FOREIGN, ids=str)
def test_a_foreign_page_can_neither_read_nor_change(client, name, headers):
    refusal(client.get("/models", headers=headers), 403)
    refusal(post(client, "/train", BASE, headers, model=name), 403)
    refusal(client.get(f"/models/{name}"), 404)


@pytest.mark.parametrize("host", ["localhost:8000", "127.0.0.1:8000", "[::1]:8000"])
def test_the_servers_own_pages_may_call_it(client, host):
    ok(client.get("/models", headers={"host": host, "origin": f"http://{host}"}))


def test_anonymous_access_serves_containers_but_not_foreign_pages(start_server):
    client = start_server(allow_anonymous=True, allowed_hosts="softmax.internal, b.example").client
    for host in "localhost:8000", "softmax:8000", "softmax.internal:8000":
        ok(client.get("/models", headers={"host": host, "x-forwarded-for": "192.0.2.1"}))
    for headers in FOREIGN:
        refusal(client.get("/models", headers=headers), 403)
    unknown = client.get("/models", headers={"host": "softmax.default.svc"})
    assert "SOFTMAX_ALLOWED_HOSTS" in refusal(unknown, 403)["error"]
