"""Stored rows in a real store."""

import psutil
from numpy.testing import assert_allclose

from tests.support.calls import PENGUIN, PENGUINS, ok, post, probabilities, refusal, train
from tests.support.waiting import eventually

HEADER, *LINES = PENGUINS.splitlines(keepends=True)
FIRST, SECOND, THIRD = (b"".join([HEADER, *LINES[start::3]]) for start in range(3))


def start(client, name):
    return train(client, name, FIRST, target="species", l2=1, store_rows=True)


def codes(report):
    return [notice["code"] for notice in report["notices"]]


def test_a_child_outlives_its_parent_and_a_restart_on_s3(bucket, start_server):
    server = start_server(models_dir=bucket.url)
    start(server.client, "m")
    train(server.client, "m", SECOND, extend="live")
    assert server.client.delete("/models/m/versions/1").status_code == 204
    server.kill()
    client = server.start().client
    assert train(client, "m", THIRD, extend=2)["live"]
    train(client, "whole", PENGUINS, target="species", l2=1)
    ours, theirs = (probabilities(client, name, {"rows": [PENGUIN]}) for name in ("m", "whole"))
    assert_allclose(ours, theirs, atol=1e-4)

    client.delete("/models/m")
    keys = [item["Key"] for item in bucket.client.list_objects_v2(Bucket=bucket.name)["Contents"]]
    assert [key for key in keys if "rows" in key] == []


def test_rows_that_were_not_kept_or_are_damaged_cannot_be_extended(server, client, name):
    def code():
        return refusal(post(client, "/train", SECOND, model=name, extend="live"), 409)["code"]

    train(client, name, FIRST, target="species", l2=1)
    assert code() == "no_stored_rows"
    start(client, name)
    (file,) = (server.models_dir / name).glob("*/rows.zip")
    file.write_bytes(file.read_bytes()[:-1] + b"?")
    assert code() == "damaged_version"
    ok(post(client, "/predict", {"rows": [PENGUIN]}, model=name))


def test_queued_extensions_build_on_each_other(client, name):
    start(client, name)
    ok(post(client, "/train", SECOND, model=name, extend="live", wait=False))
    assert train(client, name, THIRD, extend="live")["n_rows"] == len(LINES)


def test_an_extension_says_when_it_lacks_the_rows_of_one_that_was_held_back(client, name):
    start(client, name)
    assert "rows_left_out" not in codes(train(client, name, SECOND, extend="live", promote=False))
    report = train(client, name, THIRD, extend="live")
    assert (report["live"], codes(report)[-1]) == (True, "rows_left_out")
    assert report == ok(client.get(f"/models/{name}/versions/3"))


def test_the_loser_of_a_race_is_held_back_and_told(start_server, client, server, name):
    other = start_server(models_dir=server.models_dir)
    start(client, name)
    (trainer,) = psutil.Process(other.process.pid).children()
    trainer.suspend()
    job = ok(post(other.client, "/train", SECOND, model=name, extend=1, wait=False))["id"]
    assert train(client, name, THIRD, extend="live")["live"]
    trainer.resume()
    report = eventually(lambda: ok(client.get(f"/jobs/{job}"))["result"])
    assert (report["live"], codes(report)[-1]) == (False, "rows_left_out")
    assert train(client, name, SECOND, extend="live")["n_rows"] == len(LINES)


def test_an_inspection_shows_the_joined_table(client, name):
    before = start(client, name)
    seen = ok(post(client, "/inspect", HEADER + LINES[1], model=name, extend="live"))
    assert (seen["n_rows"], len(seen["classes"])) == (before["n_rows"] + 1, 3)
    assert ok(client.get(f"/models/{name}"))["versions"] == [1]
