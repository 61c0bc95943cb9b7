from concurrent.futures import ThreadPoolExecutor

import psutil

from tests.support.drafts import BASE
from tests.support.waiting import eventually


def served_version(replica):
    return replica.client.post("/predict", json={"X": [[1]]}).raise_for_status().json()["version"]


def test_two_replicas_share_one_registry_and_outlast_an_outage(bucket, start_server):
    first, second = replicas = [start_server(models_dir=bucket.url) for _ in range(2)]
    with ThreadPoolExecutor(4) as threads:
        replies = threads.map(lambda one: one.client.post("/train", json=BASE), replicas * 2)
    assert sorted(reply.json()["version"] for reply in replies) == [1, 2, 3, 4]
    assert [served_version(replica) for replica in replicas] == [4, 4]

    job = first.client.post("/train?wait=false", json=BASE).headers["location"]
    assert eventually(lambda: second.client.get(job).json()["result"])["version"] == 5

    first.client.post("/models/default/promote", json={"version": 2}).raise_for_status()
    assert served_version(first) == 2
    eventually(lambda: served_version(second) == 2)

    bucket.down = True
    for path, body in ("/train", BASE), ("/models/default/promote", {"version": 1}):
        refusal = second.client.post(path, json=body)
        assert (refusal.status_code, refusal.json()["code"]) == (503, "store_unavailable")
    assert [served_version(replica) for replica in replicas] == [2, 2]

    bucket.down = False
    assert second.client.post("/train", json=BASE).json()["version"] == 6


def test_a_job_that_ends_during_an_outage_says_why_afterwards(bucket, start_server):
    replica = start_server(models_dir=bucket.url)
    (trainer,) = psutil.Process(replica.process.pid).children()
    trainer.suspend()
    job = replica.client.post("/train?wait=false", json=BASE).headers["location"]
    bucket.down = True
    trainer.resume()
    eventually(lambda: '"state":"failed"' in replica.log)
    bucket.down = False
    assert (
        eventually(lambda: replica.client.get(job).json()["error"])["code"] == "store_unavailable"
    )
