"""A real `softmax serve` process on a loopback port."""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import httpx

ROOT = Path(__file__).parents[2]


class Server:
    """Settings are keywords: `Server(folder, api_key="k")` sets SOFTMAX_API_KEY.

    `client` is an httpx client for it. `start` may follow `stop` or `kill`, on the same store.
    """

    def __init__(
        self, folder, *, workers=1, plain_uvicorn=False, env=None, max_files=None, **settings
    ):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.models_dir = settings.setdefault("models_dir", self.folder / "models")
        self.log_path = self.folder / "server.log"
        program = ["uvicorn", "service.main:app"] if plain_uvicorn else ["service.cli", "serve"]
        self._command = [sys.executable, "-m", *program, "--workers", str(workers)]
        if max_files:
            self._command[:0] = "sh", "-c", f'ulimit -n {max_files} && exec "$@"', "sh"
        self._workers = workers
        self._env = {
            **{name: text for name, text in os.environ.items() if not name.startswith("SOFTMAX_")},
            **{f"SOFTMAX_{name.upper()}": str(value) for name, value in settings.items()},
            "TMPDIR": str(self.folder),
            **(env or {}),
        }
        self.process = None

    def start(self):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"
        starts = self.log.count("startup complete") + self._workers
        with self.log_path.open("ab") as log:
            self.process = subprocess.Popen(
                [*self._command, "--host", "127.0.0.1", "--port", str(self.port)],
                env=self._env,
                cwd=ROOT,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        self.client = httpx.Client(base_url=self.url, timeout=120, trust_env=False)
        deadline = time.monotonic() + 120
        while self.process.poll() is None and time.monotonic() < deadline:
            with suppress(httpx.TransportError):
                if self.log.count("startup complete") >= starts:
                    self.client.get("/health/ready").raise_for_status()
                    return self
            time.sleep(0.02)
        self.kill()
        raise RuntimeError(f"The server did not start:\n{self.log}")

    def stop(self):
        """SIGTERM, as an orchestrator sends it."""
        self.client.close()
        self.process.terminate()
        try:
            self.process.wait(60)
        except subprocess.TimeoutExpired:
            self.kill()
            raise

    def kill(self):
        """SIGKILL for the server and its workers. Their own children must notice by themselves."""
        if self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        self.client.close()

    def restart(self):
        self.stop()
        return self.start()

    @property
    def log(self):
        return self.log_path.read_text() if self.log_path.exists() else ""

    def __enter__(self):
        return self.start()

    def __exit__(self, *exception):
        self.stop()
