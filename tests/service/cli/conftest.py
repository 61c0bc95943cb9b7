import os
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from service.cli import app


@pytest.fixture
def environment(server):
    return {"SOFTMAX_URL": server.url, "SOFTMAX_API_KEY": "", "SOFTMAX_PREDICT_KEY": ""}


@pytest.fixture
def softmax(environment):
    """Runs a command in this process, against the shared server, and checks its exit code."""

    def run(*arguments, input=None, exit=0):
        arguments = list(map(str, arguments))
        result = CliRunner().invoke(app, arguments, input, environment, catch_exceptions=False)
        assert result.exit_code == exit, result.output
        return result

    return run


@pytest.fixture
def spawn(environment):
    """Starts a command as a process of its own, with pipes unless told otherwise."""

    def start(*arguments, python=(), **streams):
        return subprocess.Popen(
            [sys.executable, *python, "-m", "service.cli", *map(str, arguments)],
            env=os.environ | environment | {"TERM": "xterm"},
            **dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE) | streams,
        )

    return start
