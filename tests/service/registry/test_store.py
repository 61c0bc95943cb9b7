import fcntl
import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from service.errors import Unavailable
from service.registry.store import DiskStore
from service.settings import Settings


def test_exactly_one_creator_wins_and_its_value_stays(store):
    with ThreadPoolExecutor(8) as threads:
        won = list(threads.map(lambda n: store.create("a/key", b"%d" % n), range(8)))
    assert won.count(True) == 1
    assert store.read("a/key") == b"%d" % won.index(True)


def test_put_replaces_and_an_absent_key_reads_as_none(store):
    store.put("a/key", b"old")
    store.put("a/key", b"new")
    store.sync("a/key")
    assert (store.read("a/key"), store.read("a/other"), store.list("b")) == (b"new", None, [])


def test_deleting_a_folder_spares_those_whose_names_start_alike(store):
    for key in "m/1/a", "m/1/b", "m/10/a", "m/file":
        store.put(key, b"x")
    store.delete("m/1")
    store.delete("m/absent")
    assert sorted(store.list("m")) == ["10", "file"]
    assert "m" in store.list("")


def test_a_stamp_changes_with_its_file_alone(store):
    for key in "a/one", "a/two":
        store.put(key, b"old")
    before = store.stamps("a")
    store.put("a/two", b"new")
    assert [name for name, stamp in store.stamps("a").items() if stamp != before[name]] == ["two"]


def test_a_durable_write_flushes_the_drive_where_fsync_does_not(tmp_path, monkeypatch):
    commands = []
    monkeypatch.setattr(fcntl, "F_FULLFSYNC", 51, raising=False)
    monkeypatch.setattr(fcntl, "fcntl", lambda descriptor, command: commands.append(command))
    DiskStore(tmp_path).create("a/key", b"x")
    assert commands == [51, 51]  # the file, then its folder


def test_a_folder_that_cannot_be_written_is_a_clear_refusal(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(Unavailable, match="cannot be written"):
        DiskStore(tmp_path / "file").create("a/key", b"x")


def test_old_drafts_of_a_crashed_process_are_removed_and_fresh_ones_kept(tmp_path):
    (drafts := tmp_path / ".drafts").mkdir()
    for name in "old", "fresh":
        (drafts / name).touch()
    os.utime(drafts / "old", (0, 0))
    DiskStore(tmp_path).put("key", b"")
    assert [draft.name for draft in drafts.iterdir()] == ["fresh"]


def test_an_unknown_scheme_is_not_taken_for_a_folder():
    with pytest.raises(ValueError, match="s3://bucket/prefix"):
        Settings(models_dir="gs://bucket/models")
