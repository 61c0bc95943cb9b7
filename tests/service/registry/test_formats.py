"""What any release stored opens with the same answers, reports and history."""

import json
import shutil
from pathlib import Path

import pytest

from tests.service.registry.record_format import calls
from tests.support.calls import ok


def assert_still_says(reply, recorded, place):
    """A reply may gain keys. The wording of a warning about new rows may change."""
    if isinstance(recorded, dict):
        for key in recorded.keys() - ({"warnings"} if place.startswith("POST") else set()):
            assert_still_says(reply[key], recorded[key], f"{place} {key}")
    elif isinstance(recorded, list):
        for ours, theirs in zip(reply, recorded, strict=True):
            assert_still_says(ours, theirs, place)
    elif isinstance(recorded, float):
        assert reply == pytest.approx(recorded, rel=1e-7, abs=1e-10), place
    else:
        assert reply == recorded, place


@pytest.mark.parametrize(
    "store", sorted(Path(__file__).parent.glob("format_*")), ids=lambda p: p.name
)
def test_a_stored_model_keeps_its_replies_and_takes_new_versions(store, start_server, tmp_path):
    shutil.copytree(store, tmp_path / "models", ignore=shutil.ignore_patterns("replies.json"))
    client = start_server().client
    for method, path, body, recorded in json.loads((store / "replies.json").read_text()):
        reply = ok(client.request(method, path, json=body))
        assert_still_says(reply, recorded, f"{method} {path}")

    path, body = calls()[0][0]
    report = ok(client.post(path, json=body))
    assert (report["version"], report["live"]) == (3, True)
    assert ok(client.post("/models/tickets/rollback"))["live_version"] == 1
