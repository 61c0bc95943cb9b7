"""A real server on a store that is damaged, slow or in conflict."""

import pytest

from tests.support.calls import BASE, ok, post, refusal, train

ROW = {"X": [[1]]}


@pytest.mark.parametrize(
    "damage",
    [lambda file: file.write_bytes(b"?" * file.stat().st_size), lambda file: file.unlink()],
    ids=["garbled", "missing"],
)
def test_a_damaged_log_takes_no_version_until_the_model_is_deleted(server, client, name, damage):
    for _ in range(3):
        train(client, name)
    ok(post(client, "/predict", ROW, model=name))
    damage(server.models_dir / name / "log/2.json")
    for reply in (
        post(client, "/train", BASE, model=name),
        client.post(f"/models/{name}/rollback"),
        client.get(f"/models/{name}"),
    ):
        assert refusal(reply, 409)["code"] == "damaged_log"
    assert ok(post(client, "/predict", ROW, model=name))["version"] == 3

    assert client.delete(f"/models/{name}").status_code == 204
    assert [path.name for path in (server.models_dir / name).iterdir()] == ["log"]
    refusal(post(client, "/predict", ROW, model=name), 404)
    assert train(client, name)["version"] == 4
    assert ok(client.get(f"/models/{name}"))["versions"] == [4]


def test_a_log_can_be_mended_as_the_manual_says(server, client, name):
    for _ in range(3):
        train(client, name)
    ok(client.post(f"/models/{name}/promote", json={"version": 1}))
    (server.models_dir / name / "log/2.json").write_text('{"action": "lost", "model": ""}')
    assert ok(client.get(f"/models/{name}"))["versions"] == [2, 3]
    assert ok(post(client, "/predict", ROW, model=name))["version"] == 3


def test_a_stalled_or_conflicting_request_to_s3_loses_no_job(bucket, start_server):
    client = start_server(models_dir=bucket.url).client
    bucket.conflict(r"PUT .*/log/2\.json")
    bucket.stall(r"PUT .*/outcomes/")
    assert train(client, "m")["version"] == 1
    assert not bucket.faults
    assert [job["state"] for job in ok(client.get("/jobs"))["jobs"]] == ["succeeded"]
