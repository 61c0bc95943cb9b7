"""Real servers for the tests that need the whole stack."""

import itertools
from contextlib import ExitStack

import pytest

from tests.support.server import Server

_serials = itertools.count(1)


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """One server with default settings, shared by all tests. Keep to your own `name`."""
    with Server(tmp_path_factory.mktemp("server")) as shared:
        yield shared


@pytest.fixture(scope="session")
def client(server):
    return server.client


@pytest.fixture
def name():
    """A model name that no other test uses."""
    return f"model-{next(_serials)}"


@pytest.fixture
def start_server(tmp_path):
    """Starts a server of the test's own, with the keywords of `Server`. All share one store."""
    with ExitStack() as stack:

        def start(**options):
            options.setdefault("models_dir", tmp_path / "models")
            return stack.enter_context(Server(tmp_path / f"server-{next(_serials)}", **options))

        yield start
