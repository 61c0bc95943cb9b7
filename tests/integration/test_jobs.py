import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest

from tests.support.calls import PENGUINS, ok, refusal
from tests.support.drafts import BASE
from tests.support.waiting import eventually

_random = np.random.default_rng(0)
NOISE = {"X": _random.normal(size=(300, 5)).tolist(), "y": _random.integers(3, size=300).tolist()}
SLOW = {"solver": "sgd", "batch_size": 1, "tol": 1e-300, "l2": 1, "validate": False}
ENDLESS = NOISE | SLOW | {"max_iter": 10**9}


def submit(client, body=ENDLESS, **options):
    reply = client.post("/train", json=body | options | {"wait": False})
    assert reply.status_code == 202, reply.text
    return reply.headers["location"]


def fitting(client, job):
    def iteration():
        progress = client.get(job).json()["progress"]
        return progress and progress["stage"] == "fitting" and progress["iteration"] and progress

    return eventually(iteration)


def ended(client, job):
    return eventually(lambda: (state := client.get(job).json())["finished"] and state)


def trainer_of(server):
    children = psutil.Process(server.process.pid).children()
    (trainer,) = (child for child in children if "service.training.pipeline" in child.cmdline())
    return trainer


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_a_job_can_be_followed_to_its_result(client, name):
    job = ended(client, location := submit(client, BASE, model=name))
    assert job["state"] == "succeeded"
    assert job["result"] == client.get(f"/models/{name}/versions/1").json()
    standing = {
        key: job["result"][key] for key in ("model", "version", "live", "reason", "created")
    }
    assert client.get("/jobs").json()["jobs"][0] == job | {"result": standing}
    assert client.delete(location).status_code == 409


def test_a_refused_job_says_what_the_request_would_have(client, name):
    one_class = BASE | {"y": ["a"] * 6, "model": name}
    refused = client.post("/train", json=one_class)
    job = ended(client, submit(client, one_class))
    assert (refused.status_code, job["state"]) == (422, "failed")
    assert job["error"].items() >= refused.json().items()
    assert client.get(f"/models/{name}").status_code == 404


def test_an_idempotency_key_trains_once(client, name):
    def train(key):
        reply = client.post("/train", json=BASE | {"model": name}, headers={"idempotency-key": key})
        return reply.raise_for_status().json()

    with ThreadPoolExecutor(4) as threads:
        replies = list(threads.map(train, ["first"] * 4))
    assert replies == [train("first")] * 4
    assert train("second")["version"] == 2


def test_an_idempotency_key_is_bound_to_its_body_and_options(client, name):
    def send(body=PENGUINS, **options):  # each form has a new boundary
        query = {"model": name, "target": "species", "l2": 1} | options
        headers = {"idempotency-key": "k"}
        return client.post("/train", params=query, files={"file": body}, headers=headers)

    assert ok(send()) == ok(send(l2="1.0")) == ok(send(wait=False))["result"]
    for other in send(l2=2), send(PENGUINS.replace(b"Biscoe", b"Dream")):
        assert refusal(other, 422)["code"] == "idempotency_key_reused"


def test_a_full_disk_leaves_jobs_to_be_listed_and_cancelled(start_server):
    owner, other = start_server(), start_server()
    running, queued = submit(owner.client), submit(owner.client)
    fitting(owner.client, running)
    trainer = trainer_of(owner)
    for server in owner, other:
        psutil.Process(server.process.pid).rlimit(psutil.RLIMIT_FSIZE, (0, psutil.RLIM_INFINITY))
    record = owner.models_dir / queued.replace("/jobs", ".jobs")
    record.write_text(
        json.dumps(json.loads(record.read_text()) | {"heartbeat": "2001-01-01T00:00Z"})
    )

    def states(server):
        return [job["state"] for job in ok(server.client.get("/jobs"))["jobs"]]

    assert states(owner) == states(other) == ["queued", "running"]
    assert ok(owner.client.delete(queued))["state"] == "cancelled"
    assert ok(other.client.delete(running))["state"] == "cancelled"
    eventually(lambda: is_gone(trainer))
    eventually(lambda: states(owner) == states(other) == ["cancelled"] * 2)


def test_a_full_queue_refuses_and_cancelling_stops_the_work(start_server):
    server = start_server(max_queued_jobs=2)
    client = server.client
    running, queued = submit(client), submit(client)
    assert fitting(client, running)["objective"] > 0
    refused = client.post("/train", json=BASE)
    assert (refused.status_code, "retry-after" in refused.headers) == (429, True)

    trainer = trainer_of(server)
    assert client.delete(queued).json()["state"] == "cancelled"
    assert not is_gone(trainer)
    assert client.delete(running).json()["state"] == "cancelled"
    assert is_gone(trainer)
    assert client.post("/train", json=BASE).json()["version"] == 1


def test_another_process_can_report_on_a_job_and_cancel_it(start_server):
    owner, other = start_server(), start_server()
    fitting(other.client, job := submit(owner.client))
    trainer = trainer_of(owner)
    assert other.client.delete(job).json()["state"] == "cancelled"
    eventually(lambda: is_gone(trainer))
    assert owner.client.get(job).json()["state"] == "cancelled"


def test_a_dead_trainer_fails_only_its_own_job(start_server):
    server = start_server()
    doomed, following = submit(server.client), submit(server.client, BASE)
    fitting(server.client, doomed)
    trainer_of(server).kill()
    assert ended(server.client, doomed)["error"]["code"] == "worker_died"
    assert ended(server.client, following)["state"] == "succeeded"


@pytest.mark.parametrize("how", ["stop", "kill"])
def test_a_server_that_ends_leaves_no_process_upload_or_running_job(start_server, how):
    server = start_server()
    marker = "private-" * 400_000  # large enough to go to disk
    padded = {"rows": [{"x": x, "note": None, "y": x % 2} for x in range(9)], "target": "y"}
    padded["rows"][0]["note"] = marker
    jobs = [submit(server.client), submit(server.client, padded, ignore=["note"])]
    fitting(server.client, jobs[0])
    children = psutil.Process(server.process.pid).children(recursive=True)
    assert children

    getattr(server, how)()
    eventually(lambda: all(map(is_gone, children)))
    files = [file for file in server.folder.parent.rglob("*") if file.is_file()]
    assert [file for file in files if b"private-" in file.read_bytes()] == []
    server.start()
    assert [server.client.get(job).json()["error"]["code"] for job in jobs] == [
        "job_interrupted"
    ] * 2


def test_sigterm_lets_a_request_in_flight_finish(start_server):
    server = start_server()
    (trainer := trainer_of(server)).suspend()  # holds the request in flight for as long as we like
    with ThreadPoolExecutor(1) as thread:
        reply = thread.submit(server.client.post, "/train", json=BASE)
        eventually(lambda: server.client.get("/jobs").json()["jobs"])
        server.process.terminate()
        eventually(lambda: "Shutting down" in server.log)
        trainer.resume()
        assert reply.result().status_code == 201


def test_a_key_whose_version_was_deleted_trains_again(client, name):
    request = {"json": BASE | {"model": name}, "headers": {"idempotency-key": "k"}}
    client.post("/train", **request)
    client.delete(f"/models/{name}")
    assert client.post("/train", **request).json()["version"] == 2


def test_a_queued_job_does_not_bring_a_deleted_model_back_live(start_server):
    client = start_server().client
    client.post("/train", json=BASE)
    ahead, queued = submit(client, model="other"), submit(client, BASE)
    client.delete("/models/default")
    client.delete(ahead)
    assert ended(client, queued)["result"]["live"] is False


def test_workers_end_with_their_supervisor(start_server):
    server = start_server(workers=2)
    children = psutil.Process(server.process.pid).children(recursive=True)
    server.process.kill()
    try:
        eventually(lambda: all(map(is_gone, children)))
    finally:
        for child in (child for child in children if not is_gone(child)):
            child.kill()


def test_a_request_that_outlasts_the_shutdown_gets_a_clear_refusal(start_server):
    server = start_server(plain_uvicorn=True, env={"UVICORN_TIMEOUT_GRACEFUL_SHUTDOWN": "1"})
    with ThreadPoolExecutor(1) as thread:
        reply = thread.submit(server.client.post, "/train", json=ENDLESS)
        eventually(lambda: server.client.get("/jobs").json()["jobs"])
        server.process.terminate()
        assert (reply.result().status_code, reply.result().json()["code"]) == (503, "shutting_down")
