"""Load from wrk, on a core of its own."""

import json
import os
import subprocess
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import httpx

CORES = sorted(os.sched_getaffinity(0))
SERVER_CORE, CLIENT_CORE = CORES[0], CORES[-1]

SCRIPT = """
wrk.method = "POST"
wrk.body = io.open("body", "rb"):read("*a")
function done(summary, latency)
  local errors = summary.errors
  io.write(string.format('{"rate": %f, "median_ms": %f, "p99_ms": %f, "errors": %d}',
    1e6 * summary.requests / summary.duration, latency:percentile(50) / 1e3,
    latency:percentile(99) / 1e3,
    errors.connect + errors.read + errors.write + errors.status + errors.timeout))
end
"""


@dataclass(frozen=True)
class Request:
    url: str
    body: bytes
    headers: dict = field(default_factory=lambda: {"content-type": "application/json"})

    def send(self):
        reply = httpx.post(
            self.url, content=self.body, headers=self.headers, trust_env=False, timeout=60
        )
        return reply.raise_for_status()


def measure(request, connections, seconds):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "body").write_bytes(request.body)
        Path(folder, "post.lua").write_text(SCRIPT)
        command = ["wrk", "-t1", f"-c{connections}", f"-d{seconds}", "--timeout=30", "-spost.lua"]
        command += [f"-H{name}: {value}" for name, value in request.headers.items()]
        with on_core(CLIENT_CORE):
            output = subprocess.check_output([*command, request.url], cwd=folder, text=True)
    figures = json.loads(output.splitlines()[-1])
    if figures.pop("errors"):
        raise RuntimeError(f"Some requests to {request.url} failed:\n{output}")
    return figures


@contextmanager
def on_core(core):
    """Processes started within this stay on one core."""
    os.sched_setaffinity(0, {core})
    try:
        yield
    finally:
        os.sched_setaffinity(0, CORES)
