"""The OpenAPI document tells the truth: its examples work, and replies keep to its schemas."""

import re
import subprocess
import sys

import jsonschema_rs
import pytest

from tests.support.calls import ok
from tests.support.server import Server


@pytest.fixture(scope="module")
def own(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("openapi")) as server:
        yield server


def test_the_docs_page_needs_nothing_from_outside(client):
    links = re.findall(r'(?:src|href)="([^"]+)"', client.get("/docs").text)
    assert len(links) >= 2
    for link in links:
        assert link.startswith("/")
        assert client.get(link).status_code == 200


def test_every_example_works_in_the_order_shown(own):
    document, tried = ok(own.client.get("/openapi.json")), set()
    for pattern, methods in document["paths"].items():
        for method, operation in methods.items():
            needs_l2_0 = pattern.endswith(("/margins", "/tests"))
            if method == "delete" or "{job}" in pattern or needs_l2_0:
                continue
            content = operation.get("requestBody", {}).get("content", {})
            examples = content.get("application/json", {}).get(
                "examples", {"none": {"value": None}}
            )
            for example in examples.values():
                path = pattern.format(model="default", version=1)
                reply = own.client.request(method, path, json=example["value"])
                assert reply.is_success, (path, reply.text)
                described = operation["responses"][str(reply.status_code)]["content"]
                if schema := described.get("application/json", {}).get("schema"):
                    jsonschema_rs.validate(
                        schema | {"components": document["components"]}, reply.json()
                    )
                if content:
                    jsonschema_rs.validate(content["application/json"]["schema"], example["value"])
                tried.add(pattern)
    assert {"/train", "/predict", "/compare", "/v2/models/{model}/infer"} < tried


def test_generated_requests_find_no_fault_and_no_reply_outside_the_schema(own, tmp_path):
    example = ok(own.client.get("/openapi.json"))["paths"]["/train"]["post"]["requestBody"]
    ok(
        own.client.post(
            "/train", json=example["content"]["application/json"]["examples"]["matrix"]["value"]
        )
    )
    checks = [
        "not_a_server_error",
        "status_code_conformance",
        "content_type_conformance",
        "response_schema_conformance",
    ]
    command = f"""-m schemathesis.cli run {own.url}/openapi.json --checks {",".join(checks)}
        --phases examples,fuzzing --max-examples 12 --seed 1 --generation-database none
        --exclude-operation-id delete_model --suppress-health-check all"""
    run = subprocess.run(
        [sys.executable, *command.split()], cwd=tmp_path, capture_output=True, text=True
    )
    assert run.returncode == 0, run.stdout[-6000:] + run.stderr
