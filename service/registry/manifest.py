"""The two files of a version: `manifest.json` and `theta.npz`. Nothing in them is pickled.

The log holds the manifest's checksum and the manifest holds that of the arrays, so every byte
that is served is the byte that was published.
"""

import hashlib
import io
import json
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from pydantic import BaseModel
from pydantic_core import from_json

from model_core.errors import quote
from model_core.export.state import FORMAT
from model_core.model import Model
from service.columns import Layout
from service.errors import Conflict, Unavailable
from service.registry.interface import Interface
from service.registry.log import ModelState
from service.registry.migrations import from_format_1
from service.registry.report import TrainingReport
from service.registry.store import Store

MANIFEST, ARRAYS = "manifest.json", "theta.npz"
OBJECTS_PER_TEXT = 4  # parsed JSON takes about this many times the bytes of its text


class Manifest(BaseModel):
    format: int
    checksum: str  # SHA-256 of theta.npz
    layout: Layout
    model: dict[str, Any]
    report: TrainingReport

    @classmethod
    def read(cls, text: bytes) -> Self:
        fields = from_json(text)
        return cls.model_validate(from_format_1(fields) if fields["format"] == 1 else fields)

    @property
    def interface(self) -> Interface:
        return Interface(self.layout, self.report.classes)


@dataclass(frozen=True, slots=True, eq=False, weakref_slot=True)
class Version:
    name: str
    number: int
    model: Model
    layout: Layout
    report: TrainingReport
    nbytes: int


@dataclass(frozen=True)
class Draft:
    """A trained model, ready to be stored under a number that it does not have yet."""

    manifest: bytes
    arrays: bytes
    interface: Interface
    report: TrainingReport

    @classmethod
    def of(cls, model: Model, layout: Layout, report: TrainingReport) -> Self:
        meta, arrays = model.state()
        np.savez(npz := io.BytesIO(), allow_pickle=False, **arrays)
        manifest = Manifest(
            format=FORMAT,
            checksum=_sha256(npz.getvalue()),
            layout=layout,
            model=meta,
            report=report,
        )
        text = manifest.model_dump_json(by_alias=True).encode()
        # Read back, so that what could not be loaded is never acknowledged.
        stored = Manifest.read(text)
        return cls(text, npz.getvalue(), stored.interface, stored.report)

    @property
    def checksum(self) -> str:
        return _sha256(self.manifest)


@dataclass(frozen=True)
class Files:
    """A stored version whose checksums have been verified."""

    name: str
    number: int
    manifest: bytes
    arrays: bytes

    def load(self) -> Version:
        try:
            manifest = Manifest.read(self.manifest)
            with np.load(io.BytesIO(self.arrays), allow_pickle=False) as arrays:
                model = Model.restore(manifest.model, dict(arrays))
        except (ValueError, LookupError, TypeError) as error:
            raise Conflict(
                f"Version {self.number} of model {quote(self.name)} is intact, but was written by "
                "a release that this one cannot read. Upgrade softmax-service, or train again.",
                "unsupported_format",
            ) from error
        nbytes = model.nbytes + OBJECTS_PER_TEXT * len(self.manifest)
        return Version(self.name, self.number, model, manifest.layout, manifest.report, nbytes)


def write_files(store: Store, name: str, number: int, draft: Draft) -> None:
    files = {
        f"{name}/{number}/{ARRAYS}": draft.arrays,
        f"{name}/{number}/{MANIFEST}": draft.manifest,
    }
    try:
        for key, data in files.items():
            store.put(key, data)
        store.sync(*files)
    except Unavailable:
        with suppress(Unavailable):  # a full disk needs the room
            store.delete(f"{name}/{number}")
        raise


def read_files(store: Store, state: ModelState, number: int) -> Files:
    manifest, fields = _read_manifest(store, state, number)
    arrays = _read(store, state, number, ARRAYS)
    _verify(state, number, ARRAYS, arrays, fields["checksum"])
    return Files(state.name, number, manifest, arrays)


def read_interface(store: Store, state: ModelState, number: int) -> Interface | None:
    """None for a version that cannot be opened, and so has no callers to lose."""
    with suppress(Conflict, ValueError):
        return Manifest.read(_read_manifest(store, state, number)[0]).interface
    return None


def _read_manifest(store: Store, state: ModelState, number: int) -> tuple[bytes, dict[str, Any]]:
    manifest = _read(store, state, number, MANIFEST)
    try:
        fields = json.loads(manifest)
        stored_format = fields["format"]
    except (ValueError, LookupError, TypeError):
        fields, stored_format = {}, FORMAT  # the checksum will tell
    if stored_format not in (1, FORMAT):
        raise Conflict(
            f"Version {number} of model {quote(state.name)} is stored in format "
            f"{quote(stored_format)}, and this release reads formats up to {FORMAT}. "
            "Upgrade softmax-service, or promote another version.",
            "unsupported_format",
        )
    _verify(state, number, MANIFEST, manifest, state.versions[number].checksum)
    return manifest, fields


def _read(store: Store, state: ModelState, number: int, file: str) -> bytes:
    return store.read(f"{state.name}/{number}/{file}") or b""


def _verify(state: ModelState, number: int, file: str, data: bytes, checksum: str | None) -> None:
    if _sha256(data) != checksum:
        raise Conflict(
            f"Version {number} of model {quote(state.name)} is damaged: {file} "
            f"{'fails its checksum' if data else 'is missing'}. "
            "Restore it from a backup, or promote another version.",
            "damaged_version",
        )


def _sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
