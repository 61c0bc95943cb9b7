"""A hang would outlast the test, so each case has a process of its own."""

import subprocess
import sys

import pytest

PRELUDE = """
import multiprocessing, threading, joblib
from concurrent.futures import ThreadPoolExecutor
from model_core.cores import side_by_side
joblib.cpu_count = lambda: {n_cores}
"""
NESTED = """
def nested(depth):
    return sum(side_by_side(nested, [depth - 1] * 3)) if depth else 1
assert list(ThreadPoolExecutor(4).map(nested, [3] * 4)) == [27] * 4
"""
FORKED = """
def meet():
    barrier = threading.Barrier(2, timeout=10)
    side_by_side(lambda _: barrier.wait(), range(2))
meet()
child = multiprocessing.get_context("fork").Process(target=meet, daemon=True)
child.start()
child.join(20)
assert child.exitcode == 0
"""


@pytest.mark.parametrize("n_cores", [1, 2, 8])
def test_many_callers_may_each_nest_their_work(n_cores):
    run(NESTED, n_cores)


def test_a_forked_process_has_threads_of_its_own():
    run(FORKED, 2)


def run(code, n_cores):
    script = PRELUDE.format(n_cores=n_cores) + code
    subprocess.run([sys.executable, "-c", script], check=True, timeout=60)
