import pytest

from service.registry import Registry
from service.registry.store import open_store


@pytest.fixture(params=["disk", "s3"])
def location(request, tmp_path):
    """Every test that uses this runs against both stores."""
    return str(tmp_path) if request.param == "disk" else request.getfixturevalue("bucket").url


@pytest.fixture
def store(location):
    return open_store(location)


@pytest.fixture
def open_registry():
    """Each call is another process's view: it shares nothing but the store."""
    opened = []

    def open_registry(location, **options):
        opened.append(Registry(open_store(str(location)), **options))
        return opened[-1]

    yield open_registry
    for registry in opened:
        registry.close()


@pytest.fixture
def registry(location, open_registry):
    return open_registry(location)
