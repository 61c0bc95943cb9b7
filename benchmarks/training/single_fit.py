"""Time to come within 1e-6 of the optimal objective, our encoding and our proof included."""

import json
import subprocess
import tempfile
import time
from dataclasses import asdict
from pathlib import Path
from statistics import median

from benchmarks.training.peer import Setup, best_setup, with_best_threads
from model_core.training import fit

TOLERANCE = 1e-6
SCRIPTS = Path(__file__).with_name("scripts")


def ours(problem, **options):
    started = time.perf_counter()
    model, _ = fit(problem.X, problem.y, l2=problem.l2, validate=False, **options)
    return time.perf_counter() - started, problem.objective(model.theta, model.intercept)


def peer_setup(problem, optimum_of, cache: Path):
    """The peer's best set-up and the objective to reach. The search is slow, so it is kept."""
    known = json.loads(cache.read_text()) if cache.exists() else {}
    if problem.name not in known:
        target = optimum_of(problem) * (1 + TOLERANCE)
        setup = best_setup(problem, target)
        known[problem.name] = {"target": target, "setup": setup and asdict(setup)}
        cache.write_text(json.dumps(known, indent=1))
    entry = known[problem.name]
    return entry["setup"] and Setup(**entry["setup"]), entry["target"]


def interleave(run_ours, run_peer, budget=4.0):
    """Median seconds of each, over as many alternating rounds as `budget` seconds allow."""
    rounds, started = [], time.perf_counter()
    while not rounds or (time.perf_counter() - started < budget and len(rounds) < 25):
        rounds.append((_settled(run_ours), _settled(run_peer)))
    return [median(seconds) for seconds in zip(*rounds, strict=True)]


def _settled(run):
    time.sleep(0.1)  # the other side's idle BLAS threads spin on for a moment
    seconds = run()
    return run() if seconds < 0.5 else seconds  # after a pause, a short run mostly times the waking


def race(problem, cache: Path):
    """Our seconds, the peer's, and the peer's set-up."""
    setup, target = peer_setup(problem, lambda problem: ours(problem, tol=1e-9)[1], cache)

    def run_ours():
        seconds, value = ours(problem)
        assert value <= target, f"{problem.name}: {value} misses {target}"
        return seconds

    if setup is None:
        return run_ours(), float("inf"), "none gets there"
    setup, run_peer = with_best_threads(setup, problem, target)
    return *interleave(run_ours, run_peer), setup


def glmnet_seconds(problem, cache: Path, patience):
    """Its least time to the same target; None if its search finds no way within `patience`."""
    target = json.loads(cache.read_text())[problem.name]["target"]
    with tempfile.TemporaryDirectory() as folder:
        for name, values in {"X": problem.X, "y": problem.y}.items():
            values.astype(float).tofile(Path(folder, name))
        command = ["Rscript", SCRIPTS / "ridge_glmnet.R", folder, str(problem.l2), str(target)]
        try:
            output = subprocess.check_output(command, timeout=patience)
        except subprocess.TimeoutExpired as stopped:
            output = stopped.output or b""
    return min(map(float, output.split()), default=None)
