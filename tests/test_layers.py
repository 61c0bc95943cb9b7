"""Imports go one way, wherever in a file they stand."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

ROOT = Path(__file__).parents[1]

# From the bottom up. A room may import those before it. Every folder is a room, and so are the
# single files that are named here.
ROOMS = {
    "model_core": "table loss solvers features judging fitting export model training estimator",
    "service": "settings formats columns embedding registry training jobs monitoring server api"
    " client offline console connection main cli",
}
ORDER = [f"{package}.{room}" for package, rooms in ROOMS.items() for room in rooms.split()]
FILES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
    for package in ROOMS
    for path in (ROOT / package).rglob("*.py")
}


def imports_of(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import"
            names = (f"{node.module}.{alias.name}" for alias in node.names)
            yield from (name if name in FILES else node.module for name in names)


IMPORTS = {module: FILES.keys() & imports_of(path) for module, path in FILES.items()}


def room_of(module):
    return ".".join(module.split(".")[:2])


def reached_from(module):
    """The rooms that a module imports, directly or through files that are in no room."""
    for imported in IMPORTS[module]:
        yield from [room_of(imported)] if room_of(imported) in ORDER else reached_from(imported)


def test_no_imports_go_in_a_circle():
    TopologicalSorter(IMPORTS).prepare()


def test_every_folder_is_a_room():
    assert {room_of(module) for module in FILES if module.count(".") > 1} <= set(ORDER)


def test_a_room_imports_only_those_below_it():
    upward = {
        (module, room)
        for module in FILES
        if room_of(module) in ORDER
        for room in reached_from(module)
        if ORDER.index(room) > ORDER.index(room_of(module))
    }
    assert not upward


def test_the_core_knows_nothing_of_the_service():
    core = (module for module in FILES if module.startswith("model_core"))
    assert not [name for module in core for name in IMPORTS[module] if name.startswith("service")]


def test_only_the_server_knows_the_internals_of_uvicorn():
    knowing = {m for m, path in FILES.items() if any("uvicorn." in n for n in imports_of(path))}
    assert knowing == {"service.server.protocol"}
