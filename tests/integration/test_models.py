"""The routes that list, promote and delete, and what a wrong address gets."""

import io

import numpy as np
import pytest

from tests.support.calls import BASE, ok, post, refusal, train


def test_a_model_from_its_first_version_to_its_deletion(client, name):
    def live():
        return ok(post(client, "/predict", {"X": [[1]]}, model=name))["version"]

    train(client, name, l2=1)
    train(client, name, l2=2, promote=False)
    assert {"model": name, "live_version": 1, "versions": [1, 2]} in ok(client.get("/models"))[
        "models"
    ]
    assert live() == 1

    promoted = post(client, f"/models/{name}/promote", b'{"version": 2}')
    assert ok(promoted) == {"model": name, "live_version": 2}
    assert live() == 2
    assert ok(client.get(f"/models/{name}"))["rollback_version"] == 1
    refusal(client.delete(f"/models/{name}/versions/2"), 409)
    assert ok(client.post(f"/models/{name}/rollback"))["live_version"] == live() == 1
    assert client.delete(f"/models/{name}/versions/2").status_code == 204

    model = ok(client.get(f"/models/{name}"))
    actions = [change["action"] for change in model["history"]]
    assert actions == ["publish", "publish", "promote", "rollback", "delete"]
    assert (model["versions"], model["rollback_version"]) == ([1], None)
    assert client.delete(f"/models/{name}").status_code == 204
    refusal(post(client, "/predict", {"X": [[1]]}, model=name), 404)


def test_theta_is_the_same_as_json_and_as_npz(client, penguins):
    path = f"/models/{penguins}/versions/1/theta"
    document = ok(client.get(path))
    with np.load(
        io.BytesIO(client.get(path, headers={"accept": "application/x-npz"}).content)
    ) as arrays:
        assert {key: array.tolist() for key, array in arrays.items()}.items() < document.items()
        assert arrays["theta"].shape == (len(document["features"]), 3)


def test_a_job_can_be_followed_from_its_location(client, name):
    accepted = post(client, "/train", BASE, {"idempotency-key": "once"}, model=name, wait=False)
    assert accepted.status_code == 202
    report = ok(post(client, "/train", BASE, {"idempotency-key": "once"}, model=name))
    job = ok(client.get(accepted.headers["location"]))
    assert (job["state"], job["result"], report["version"]) == ("succeeded", report, 1)
    assert job["id"] in [listed["id"] for listed in ok(client.get("/jobs"))["jobs"]]


@pytest.mark.parametrize(
    ("method", "path", "status", "message"),
    [
        ("POST", "/predict_prob", 404, "Did you mean '/predict_proba'?"),
        ("GET", "/docs/static/none.js", 404, "no route"),
        ("GET", "/predict", 405, "does not take GET"),
        ("GET", "/models/pengins", 404, "Did you mean 'penguins'?"),
        ("GET", "/models/penguins/versions/9", 404, "no version 9"),
        ("GET", "/models/penguins/versions/x", 422, "version is 'x'"),
        ("GET", "/models/penguins/versions/x/theta", 422, "version is 'x'"),
        ("POST", "/models/penguins/promote", 422, "version is required"),
        ("GET", "/jobs?limt=1", 422, "Did you mean 'limit'?"),
        ("GET", "/jobs/none", 404, "no job"),
        ("DELETE", "/models/penguins?version=1", 422, "no option 'version'"),
    ],
)
def test_a_wrong_address_gets_the_error_shape(client, penguins, method, path, status, message):
    assert message in refusal(client.request(method, path), status)["error"]


@pytest.mark.parametrize("model", ["../x", "a/b", "m" * 300, ""])
def test_a_name_that_is_not_a_plain_word_is_refused(client, model):
    refusal(post(client, "/train", BASE, model=model), 422)
    refusal(post(client, "/predict", {"X": [[1]]}, model=model), 422)
