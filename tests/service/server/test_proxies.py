"""Behind a path prefix, beside other sites' pages, and in Kubernetes."""

import re
from urllib.parse import urljoin

import pytest
from pydantic import ValidationError
from typer.testing import CliRunner

from service.cli import app
from service.settings import Settings
from tests.support.calls import BASE, ok, post, refusal
from tests.support.server import Server

ROOT, SITE = "/ml/softmax", "https://app.example"


@pytest.fixture(scope="module")
def proxied(tmp_path_factory):
    settings = {"root_path": f"{ROOT}/", "cors_origins": "https://App.example:443/, http://b:81"}
    with Server(tmp_path_factory.mktemp("proxied"), **settings) as server:
        ok(post(server.client, "/train", BASE, l2=1))
        yield server.client


@pytest.mark.parametrize("kept", [ROOT, ""], ids=["kept", "stripped"])
def test_every_address_that_the_service_gives_is_under_its_prefix(proxied, kept):
    links = [post(proxied, f"{kept}/train", BASE, l2=1).headers["location"]]
    for page in "/", "/docs":
        found = re.findall(r"""(?:src=|href=|url: )["']([^"'#]+)""", proxied.get(kept + page).text)
        assert len(found) > 3
        links += [urljoin(ROOT + page, link) for link in found]
    for link in links:
        assert link.startswith(f"{ROOT}/")
        assert proxied.get(kept + link.removeprefix(ROOT)).status_code == 200
    assert ok(proxied.get(f"{kept}/openapi.json"))["servers"] == [{"url": ROOT}]
    for _ in range(2):
        ok(post(proxied, f"{kept}/predict", {"X": [[1]]}))


def test_the_bare_prefix_leads_to_the_console(proxied):
    assert proxied.get(ROOT).headers["location"] == f"{ROOT}/"
    refusal(proxied.get(f"{ROOT}models"), 404)


def test_a_named_site_may_read_answers_and_refusals(proxied):
    page = {"origin": SITE, "sec-fetch-site": "cross-site"}
    asking = {
        "access-control-request-method": "POST",
        "access-control-request-headers": "authorization",
    }
    replies = [proxied.options("/predict", headers=page | asking)]
    replies += [post(proxied, "/predict", {"X": [row]}, page) for row in ([1], [1], [1, 2])]
    assert [reply.status_code for reply in replies] == [200, 200, 200, 422]
    assert {reply.headers["access-control-allow-origin"] for reply in replies} == {SITE}


def test_other_sites_stay_out(proxied, client):
    for closed, origin in (proxied, f"{SITE}.evil.example"), (client, SITE):
        reply = post(closed, "/predict", {"X": [[1]]}, {"origin": origin})
        assert refusal(reply, 403)["code"] == "foreign_origin"
        assert "access-control-allow-origin" not in reply.headers


@pytest.mark.parametrize("origins", ["*", "null", "app.example", "https://*.example", f"{SITE}/a"])
def test_only_whole_sites_can_be_named(origins):
    with pytest.raises(ValidationError):
        Settings(cors_origins=origins)


@pytest.mark.parametrize(("given", "port"), [("9000", 9000), ("tcp://10.0.0.7:80", 8000)])
def test_the_port_comes_from_the_variable_unless_kubernetes_set_it(monkeypatch, given, port):
    started = {}
    monkeypatch.setattr("uvicorn.run", lambda app, **options: started.update(options))
    monkeypatch.setattr("gc.disable", lambda: None)
    CliRunner().invoke(app, ["serve"], env={"SOFTMAX_PORT": given, "SOFTMAX_MODELS_DIR": "models"})
    assert started["port"] == port


@pytest.mark.parametrize(
    ("path", "allowed"),
    [("/models/m", "DELETE, GET"), ("/predict", "POST"), ("/console/icon.svg", "GET, HEAD")],
)
def test_a_405_names_every_method_of_the_path(client, path, allowed):
    assert client.put(path).headers["allow"] == allowed


def test_a_generated_client_finds_no_default_to_send(client):
    for path, methods in ok(client.get("/openapi.json"))["paths"].items():
        if post_ := methods.get("post"):
            body = post_.get("requestBody", {}).get("content", {}).get("application/json", {})
            assert "'default':" not in str([post_.get("parameters"), body.get("schema")]), path
