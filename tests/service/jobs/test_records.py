import json
from contextlib import closing
from pathlib import Path

import pytest

from model_core.errors import InvalidData
from service.errors import NotFound
from service.jobs import Job, Spool
from service.jobs import records as records_module
from service.jobs.records import Claim, Records, refusal
from service.limits import MIB
from service.registry import Registry
from service.registry.store import DiskStore
from tests.service.registry.test_formats import assert_still_says
from tests.support.drafts import draft


@pytest.fixture
def registry(tmp_path):
    return Registry(DiskStore(tmp_path))


@pytest.fixture
def records(registry):
    return Records(registry)


@pytest.fixture
def job(records):
    records.add(job := Job.new("m"), None)
    return job


def fall_silent(registry, job):
    """Make a job's record that of another machine, last heard from long ago."""
    record = json.loads(registry.store.read(key := f".jobs/{job.id}"))
    record |= {"machine": "elsewhere", "heartbeat": "2001-01-01T00:00:00Z"}
    registry.store.put(key, json.dumps(record).encode())


def test_a_job_whose_owner_fell_silent_has_failed_and_can_no_longer_publish(registry, records, job):
    assert records.get(job.id).state == "queued"
    fall_silent(registry, job)
    assert records.get(job.id).error.code == "job_interrupted"
    assert records.settle(job.id, "finished") == "interrupted"


def test_if_the_owner_died_while_saving_the_log_decides(registry, records, job):
    records.settle(job.id, "finished")
    fall_silent(registry, job)
    assert records.get(job.id).state == "failed"
    registry.publish("m", draft(), job=job.id)
    assert records.get(job.id).result.version == 1


def test_a_key_is_held_by_one_job_and_its_request_until_that_fails(records):
    first, second = Job.new("m"), Job.new("m")
    claim = records.look_up("m", "key", "body")
    assert (records.add(first, claim), records.add(second, claim)) == (True, False)
    assert records.look_up("m", "key", "body") == first
    assert records.newest(10) == [first.summary()]
    with pytest.raises(InvalidData):
        records.look_up("m", "key", "another body")
    assert isinstance(records.look_up("another model", "key", "body"), Claim)
    records.save(first.end(refusal("interrupted")), claim)
    assert records.add(second, records.look_up("m", "key", "another body"))
    assert records.look_up("m", "key", "another body") == second


def test_a_record_of_format_1_opens_whole(registry, records):
    stored = (Path(__file__).parent / "format_1.json").read_bytes()
    recorded = json.loads(stored)["job"]
    registry.store.put(f".jobs/{recorded['id']}", stored)
    job = records.get(recorded["id"])
    assert_still_says(job.model_dump(mode="json", by_alias=True), recorded, "job")
    assert records.newest(1) == [job.summary()]


def test_a_list_does_not_read_the_reports(registry, records, job):
    records.save(done := job.end(registry.publish("m", draft())), None)
    registry.store.put(f".jobs/{job.id}", b"unread")
    assert records.newest(1) == [done.summary()]


def test_an_outcome_that_a_power_cut_emptied_is_no_cancellation(registry, records, job):
    registry.store.put(f".jobs/outcomes/{job.id}", b"")
    assert records.get(job.id).error.code == "job_interrupted"


@pytest.mark.parametrize("padding", range(MIB - 12, MIB + 1, 4))
def test_a_digest_overlooks_a_boundary_wherever_it_falls(padding):
    def digest(boundary, text):
        with closing(Spool(f"multipart/form-data; boundary={boundary}")) as spool:
            spool.write(f"{'x' * padding}--{boundary}{text}".encode())
            return spool.digest()

    assert digest("12345678", "a") == digest("abcdefghij", "a") != digest("12345678", "b")


def test_pruning_spares_the_newest_and_the_unfinished(records, job, tmp_path, monkeypatch):
    old, new = Job.new("m"), Job.new("m")
    records.add(old.end(refusal("cancelled")), records.look_up("m", "key", ""))
    records.settle(old.id, "cancelled")
    records.add(new.end(refusal("cancelled")), None)
    monkeypatch.setattr(records_module, "KEEP_JOBS", 1)
    records.prune()
    assert {file.name for file in tmp_path.rglob("*") if file.is_file()} == {job.id, new.id}


@pytest.mark.parametrize("job_id", ["0" * 24, "../m/log/1.json", "keys", ""])
def test_an_unknown_id_is_not_found(records, job, job_id):
    with pytest.raises(NotFound):
        records.get(job_id)
