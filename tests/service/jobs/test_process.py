import hashlib
import os
import signal

import pytest

from model_core.errors import InvalidData, TooLarge
from service.errors import Unavailable
from service.jobs import Spool, WorkerProcess
from tests.support import child_functions as child


@pytest.fixture(scope="module")
def worker():
    worker = WorkerProcess(child.__name__)
    yield worker
    worker.close()


@pytest.fixture
def upload():
    spool = Spool("text/csv")
    yield spool
    spool.close()


def test_a_large_upload_arrives_whole_in_one_warm_child(worker, upload):
    body = os.urandom(3_000_001)
    upload.write(body)
    first, second = (worker.call(child.describe, upload) for _ in range(2))
    assert first == second
    assert first[:2] == (hashlib.sha256(body).hexdigest(), "text/csv")
    assert first[2] != os.getpid()


def test_progress_is_passed_on_in_order(worker, upload):
    seen = []
    assert worker.call(child.count, upload, 3, progress=seen.append) == "done"
    assert seen == [0, 1, 2]


@pytest.mark.parametrize(
    ("raised", "seen", "code"),
    [
        (InvalidData("Row 1 is wrong.", "wrong"), InvalidData, "wrong"),
        (MemoryError(), TooLarge, "out_of_memory"),
        (KeyError("a private cell"), Unavailable, "internal_fault"),
    ],
)
def test_a_failure_is_a_refusal_that_quotes_no_data(worker, upload, raised, seen, code):
    with pytest.raises(seen) as caught:
        worker.call(child.fail, upload, raised)
    assert caught.value.code == code
    assert "private" not in caught.value.message


def test_a_killed_child_fails_only_its_own_call(worker, upload):
    with pytest.raises(Unavailable, match="lack of memory"):
        worker.call(child.die, upload, signal.SIGKILL)
    assert worker.call(child.describe, upload)
    worker.kill()
    assert worker.call(child.describe, upload)
