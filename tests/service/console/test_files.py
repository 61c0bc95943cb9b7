import re
import zipfile

from hatchling.builders.wheel import WheelBuilder

from tests.support.calls import refusal
from tests.support.server import ROOT

STATIC = ROOT / "service" / "console" / "static"
FILES = [path for path in STATIC.rglob("*") if path.is_file()]


def test_every_file_is_served_under_a_strict_policy(client):
    for address in ["/", *(f"/console/{path.relative_to(STATIC)}" for path in FILES)]:
        policy = client.get(address).raise_for_status().headers["content-security-policy"]
        assert "default-src 'none'" in policy
        assert not re.search(r"unsafe|\*|http", policy)


def test_nothing_beside_those_files_is_served(client):
    for address in (
        "/console/absent.js",
        "/console/%2e%2e/__init__.py",
        "/console/%00",
        "/console/",
    ):
        refusal(client.get(address), 404)


def test_the_wheel_carries_every_file(tmp_path):
    (wheel,) = WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"])
    with zipfile.ZipFile(wheel) as archive:
        assert {path.relative_to(ROOT).as_posix() for path in FILES} <= set(archive.namelist())
