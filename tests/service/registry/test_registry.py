"""One suite for both stores: see `location` in conftest.py."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from model_core.errors import InvalidData
from service.errors import Conflict, NotFound
from service.registry import WouldBlock
from service.registry import registry as registry_module
from tests.support.drafts import draft


def l2_of(version):
    return version.report.fit.l2


def test_eleven_versions_survive_a_restart_and_the_last_is_live(registry, location, open_registry):
    for l2 in range(1, 12):
        registry.publish("m", draft(l2))
    restarted = open_registry(location)
    assert list(restarted.state("m").versions) == list(range(1, 12))
    assert (restarted.load("m").number, l2_of(restarted.load("m"))) == (11, 11)
    assert l2_of(restarted.load("m", 2)) == 2


def test_concurrent_publishers_get_distinct_numbers_and_keep_their_own_weights(
    registry, location, open_registry
):
    drafts = [draft(l2) for l2 in range(1, 9)]
    with ThreadPoolExecutor(8) as threads:
        reports = list(threads.map(lambda d: open_registry(location).publish("m", d), drafts))
    assert sorted(report.version for report in reports) == list(range(1, 9))
    assert [l2_of(registry.load("m", report.version)) for report in reports] == list(range(1, 9))
    assert registry.state("m").live == 8


def test_a_number_is_never_reused(registry):
    registry.publish("m", draft())
    registry.publish("m", draft())
    registry.rollback("m")
    registry.delete_version("m", 2)
    assert registry.publish("m", draft()).version == 3
    registry.delete_model("m")
    assert registry.publish("m", draft()).version == 4


def test_rollback_returns_to_what_was_live_and_not_to_the_number_below(registry):
    for promote in "auto", "false", "false":
        registry.publish("m", draft(), promote=promote)
    registry.promote("m", 3)
    registry.promote("m", 3)
    assert registry.rollback("m").live == 1
    with pytest.raises(Conflict, match="no earlier live version"):
        registry.rollback("m")


def test_rollback_skips_deleted_versions(registry):
    for _ in range(3):
        registry.publish("m", draft())
    registry.promote("m", 2)
    registry.delete_version("m", 3)
    assert registry.rollback("m").live == 1


def test_the_live_version_cannot_be_deleted_alone(registry):
    registry.publish("m", draft())
    with pytest.raises(Conflict, match="is live"):
        registry.delete_version("m", 1)


def test_a_deleted_model_leaves_only_its_log_and_its_weights_are_never_served(registry, store):
    registry.publish("m", draft(1))
    registry.load("m")
    registry.delete_model("m")
    assert (store.list("m"), registry.names(), registry.cache.nbytes) == (["log"], [], 0)
    with pytest.raises(NotFound):
        registry.load("m")
    registry.publish("m", draft(2))
    assert l2_of(registry.load("m")) == 2
    with pytest.raises(NotFound, match="no version 1"):
        registry.load("m", 1)


def test_loaded_answers_only_from_memory(registry):
    registry.publish("m", draft())
    with pytest.raises(WouldBlock):
        registry.loaded("m", None)
    assert registry.load("m") is registry.loaded("m", None) is registry.loaded("m", 1)


def test_a_missing_model_suggests_the_nearest_name(registry):
    registry.publish("penguins", draft())
    with pytest.raises(NotFound, match="Did you mean 'penguins'"):
        registry.load("pengiuns")
    registry.delete_model("penguins")
    with pytest.raises(NotFound, match="Train one"):
        registry.load("pengiuns")


def test_a_model_with_no_live_version_says_so(registry):
    registry.publish("m", draft(), promote="false")
    with pytest.raises(Conflict, match="no live version"):
        registry.load("m")


@pytest.mark.parametrize("name", ["../x", "a/b", "x" * 300, "", ".jobs", "a\n", "a\0", "é"])
def test_a_name_cannot_be_a_path(tmp_path, open_registry, name):
    with pytest.raises(InvalidData, match="cannot name a model"):
        open_registry(tmp_path).publish(name, draft())
    assert not list(tmp_path.iterdir())


def test_names_that_differ_only_in_case_cannot_coexist(registry):
    since = registry.prepare("iris")
    registry.publish("Iris", draft())
    with pytest.raises(InvalidData, match="only in case from 'Iris'"):
        registry.prepare("iris")
    with pytest.raises(InvalidData, match="only in case from 'Iris'"):
        registry.publish("iris", draft(), since=since)
    assert registry.publish("Iris", draft()).version == 2
    assert registry.names() == ["Iris"]


def future_format(data):
    return json.dumps(json.loads(data) | {"format": 999}).encode()


@pytest.mark.parametrize(
    ("file", "damage", "message"),
    [
        ("theta.npz", lambda data: data[:-20], "theta.npz fails its checksum"),
        ("theta.npz", lambda data: b"", "theta.npz is missing"),
        ("manifest.json", lambda data: data[:-20], "manifest.json fails its checksum"),
        ("manifest.json", lambda data: data.replace(b'"c"', b'"z"'), "json fails its checksum"),
        ("manifest.json", future_format, "format 999"),
    ],
)
def test_a_damaged_version_is_reported_never_promoted_and_harms_no_other(
    registry, store, file, damage, message
):
    registry.publish("m", draft())
    registry.publish("m", draft(), promote="false")
    store.put(f"m/2/{file}", damage(store.read(f"m/2/{file}")))
    for use in registry.load, registry.report, registry.promote:
        with pytest.raises(Conflict, match=message):
            use("m", 2)
    assert registry.load("m").number == 1
    registry.delete_version("m", 2)


@pytest.mark.parametrize("damage", [lambda s, key: s.put(key, b"{"), lambda s, key: s.delete(key)])
def test_a_damaged_log_is_reported_and_harms_no_other_model(
    registry, store, location, open_registry, damage
):
    for name in "m", "m", "other":
        registry.publish(name, draft())
    damage(store, "m/log/3.json")
    restarted = open_registry(location)
    with pytest.raises(Conflict, match=r"m/log/3\.json"):
        restarted.load("m")
    assert restarted.names() == ["m", "other"]
    assert restarted.load("other").number == 1
    with pytest.raises(Conflict, match=r"m/log/3\.json"):
        registry.publish("m", draft(), since=4)
    restarted.delete_model("m")
    assert registry.publish("m", draft()).version == open_registry(location).load("m").number == 3


def test_files_whose_log_was_lost_are_not_overwritten(registry, store):
    registry.publish("m", draft(1))
    store.delete("m/log")
    assert registry.publish("m", draft(2)).version == 2
    assert store.read("m/1/theta.npz") == draft(1).arrays


def test_a_save_cut_short_is_invisible_and_its_files_go_in_time(registry, store, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(registry_module, "decide", lambda *args: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            registry.publish("m", draft())
    assert registry.names() == []
    registry.publish("m", draft())
    assert sorted(store.list("m")) == ["1", "2", "log"]  # another process may yet finish it
    monkeypatch.setattr(registry_module, "ABANDONED_AFTER", 0)
    registry.promote("m", 2)
    assert sorted(store.list("m")) == ["2", "log"]
