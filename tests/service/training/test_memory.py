import subprocess
import sys

import numpy as np
import pytest

from model_core.errors import TooLarge
from service.limits import MIB
from service.training import memory
from tests.support.calls import npy


@pytest.fixture
def system(tmp_path, monkeypatch):
    """Writes the files of a container on a machine with 4,000 MiB available."""
    monkeypatch.setattr(memory, "CGROUP", tmp_path)
    monkeypatch.setattr(memory, "MEMINFO", tmp_path / "meminfo")
    (tmp_path / "meminfo").write_text(f"MemFree: 1 kB\nMemAvailable: {4000 * 1024} kB\n")
    (tmp_path / "memory").mkdir()
    return lambda files: [(tmp_path / name).write_text(str(text)) for name, text in files.items()]


@pytest.mark.parametrize(
    "files",
    [
        {"memory.max": 1000 * MIB, "memory.stat": f"anon {300 * MIB}\nfile {600 * MIB}\n"},
        {
            "memory/memory.limit_in_bytes": 1000 * MIB,
            "memory/memory.stat": f"total_rss {300 * MIB}",
        },
    ],
)
def test_training_leaves_room_for_what_the_container_uses(system, files):
    system(files)
    assert memory.available_memory() == (1000 - 300 - 100) * MIB


@pytest.mark.skipif(sys.platform != "linux", reason="the watch reads /proc")
def test_a_trainer_is_stopped_when_another_takes_what_was_spare(system):
    system({"memory.max": 1000 * MIB, "memory.stat": "anon 0"})
    with subprocess.Popen(["sleep", "60"]) as trainer:
        watch = memory.Watch(None, trainer.kill)
        system({"memory.stat": f"anon {950 * MIB}"})
        watch.begin(trainer.pid, n_held=100 * MIB)
        with pytest.raises(TooLarge), watch:
            trainer.wait()


def test_text_needs_more_room_than_an_array_of_its_size():
    memory.require_room_for_body(50, 100, npy(np.ones((2, 2))))
    with pytest.raises(TooLarge):
        memory.require_room_for_body(50, 100, b"x,y\n1,a\n")
