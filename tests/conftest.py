"""Real servers for the tests that need the whole stack."""

import itertools
from contextlib import ExitStack

import pytest

from tests.support.buckets import Bucket, s3_server
from tests.support.calls import PENGUINS, train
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


@pytest.fixture(scope="session")
def penguins(client):
    """The name of a model of examples/penguins.csv on the shared server. Leave it as it is."""
    return train(client, "penguins", PENGUINS, target="species")["model"]


@pytest.fixture(scope="session")
def s3_port():
    with s3_server() as port:
        yield port


@pytest.fixture
def bucket(s3_port, monkeypatch):
    """An empty bucket on loopback, which this process and the servers it starts can reach."""
    with Bucket(s3_port) as bucket:
        for name, value in bucket.environment.items():
            monkeypatch.setenv(name, value)
        yield bucket
