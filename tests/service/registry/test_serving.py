import resource
import shutil
import time

import pytest

from service.errors import NotFound, Unavailable
from service.registry import WouldBlock, s3, serving
from tests.support.drafts import draft
from tests.support.waiting import eventually


def test_on_a_disk_another_process_sees_a_change_at_once(tmp_path, open_registry):
    writer, reader = open_registry(tmp_path), open_registry(tmp_path, refresh_seconds=3600)
    writer.publish("m", draft())
    assert reader.load("m").number == 1
    writer.publish("m", draft())
    assert reader.load("m").number == 2
    writer.rollback("m")
    assert reader.load("m").number == 1
    writer.delete_model("m")
    with pytest.raises(NotFound):
        reader.load("m")


def test_a_folder_replaced_by_hand_is_noticed(tmp_path, open_registry):
    reader = open_registry(tmp_path, refresh_seconds=0.05)
    reader.publish("m", draft(1))
    reader.load("m")
    shutil.rmtree(tmp_path / "m")
    assert open_registry(tmp_path).publish("m", draft(2)).version == 1
    time.sleep(0.06)
    assert reader.load("m").report.fit.l2 == 2


def test_the_cache_drops_the_least_recently_used(tmp_path, open_registry):
    writer = open_registry(tmp_path)
    for name in "abc":
        writer.publish(name, draft())
    bound = int(writer.load("a").nbytes * 2.5)
    registry = open_registry(tmp_path, cache_bytes=bound, refresh_seconds=3600)
    for name in "abac":
        registry.load(name)
    assert registry.cache.nbytes <= bound
    assert [registry.loaded(name).name for name in "ac"] == ["a", "c"]
    with pytest.raises(WouldBlock):
        registry.loaded("b")


def test_a_version_larger_than_the_cache_is_still_served(tmp_path, open_registry):
    registry = open_registry(tmp_path, cache_bytes=1)
    registry.publish("m", draft())
    assert registry.load("m") is registry.load("m")


def test_a_disk_that_fills_during_a_save_loses_nothing(tmp_path, open_registry):
    registry = open_registry(tmp_path)
    registry.publish("m", draft())
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (500, before[1]))  # room for a log entry alone
    try:
        with pytest.raises(Unavailable, match="free space"):
            registry.publish("m", draft())
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
    assert registry.load("m").number == 1
    assert not [*(tmp_path / ".drafts").iterdir(), *(tmp_path / "m").glob("2")]
    assert registry.publish("m", draft()).live


def test_a_promotion_reaches_another_replica_with_no_request_waiting(bucket, open_registry):
    writer, replica = open_registry(bucket.url), open_registry(bucket.url, refresh_seconds=0.05)
    writer.publish("m", draft())
    replica.load("m")
    writer.publish("m", draft())
    eventually(lambda: replica.loaded("m").number == 2)  # WouldBlock would fail the test


def test_loaded_models_outlast_an_outage_and_writes_lose_nothing(bucket, open_registry):
    replica = open_registry(bucket.url, refresh_seconds=0.05)
    replica.publish("m", draft())
    replica.load("m")
    bucket.down = True
    with pytest.raises(Unavailable, match="bucket"):
        replica.publish("m", draft())
    assert replica.loaded("m").number == replica.load("m").number == 1
    bucket.down = False
    assert open_registry(bucket.url).publish("m", draft()).version == 2
    eventually(lambda: replica.loaded("m").number == 2)


def test_a_stalled_read_holds_up_no_other_model(bucket, open_registry, monkeypatch):
    monkeypatch.setattr(s3, "STALL_SECONDS", 600)
    writer, replica = open_registry(bucket.url), open_registry(bucket.url, refresh_seconds=0.05)
    for name in "stalled", "m":
        writer.publish(name, draft())
        replica.load(name)
    bucket.stall("GET .*/stalled/log")
    eventually(lambda: not bucket.faults)
    for number in 2, 3:
        writer.publish("m", draft())
        eventually(lambda number=number: replica.load("m").number == number)
    bucket.down = True  # lets the stalled thread go


def test_an_idle_model_is_not_polled_and_its_next_caller_gets_what_is_live(
    bucket, open_registry, monkeypatch
):
    def falls_idle():
        eventually(lambda: not replica._serving._views["m"].expires)
        replica._serving._pending["m"].result()

    monkeypatch.setattr(serving, "WAKE_SECONDS", 60)
    writer, replica = open_registry(bucket.url), open_registry(bucket.url, refresh_seconds=0.005)
    writer.publish("m", draft())
    replica.load("m")
    falls_idle()
    bucket.requests.clear()
    time.sleep(0.1)
    assert bucket.requests == []
    writer.publish("m", draft())
    assert replica.load("m").number == 2
    falls_idle()
    bucket.down = True
    assert replica.load("m").number == 2


def test_copying_files_into_a_bucket_and_back_is_a_migration(bucket, tmp_path, open_registry):
    open_registry(tmp_path / "old").publish("m", draft(1))
    for file in (tmp_path / "old").rglob("*.*"):
        if file.is_file():
            key = f"some/prefix/{file.relative_to(tmp_path / 'old')}"
            bucket.client.upload_file(file, bucket.name, key)
    open_registry(bucket.url).publish("m", draft(2))
    for item in bucket.client.list_objects_v2(Bucket=bucket.name)["Contents"]:
        (file := tmp_path / item["Key"]).parent.mkdir(parents=True, exist_ok=True)
        bucket.client.download_file(bucket.name, item["Key"], file)
    returned = open_registry(tmp_path / "some/prefix")
    assert returned.load("m").report.fit.l2 == 2
    returned.rollback("m")
    assert returned.load("m").report.fit.l2 == 1
