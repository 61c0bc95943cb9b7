"""A version's files: `manifest.json`, `theta.npz`, and `rows.zip` if it keeps its training rows.

Nothing in them is pickled. The log holds the manifest's checksum and the manifest holds those of
the others, so every byte that is served is the byte that was published.
"""

import hashlib
import io
import json
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self, cast

import numpy as np
from pydantic import BaseModel
from pydantic_core import from_json

from model_core.errors import quote
from model_core.export.state import FORMAT
from model_core.judging.overlap import RowPrints
from model_core.model import Model
from service.columns import Layout
from service.embedding import Pretrained, Recipe
from service.errors import Conflict, Unavailable
from service.registry.interface import Interface
from service.registry.log import ModelState
from service.registry.migrations import from_format_1
from service.registry.report import TrainingReport
from service.registry.store import Store

MANIFEST, ARRAYS, ROWS = "manifest.json", "theta.npz", "rows.zip"
# An embedder's files are shared by all versions. No model can have this name, yet a backup of
# `*/[0-9]*` takes them as it takes the versions.
EMBEDDER_FILE = "_embedders/256/{checksum}"
OBJECTS_PER_TEXT = 4  # parsed JSON takes about this many times the bytes of its text


class Manifest(BaseModel, ser_json_bytes="base64", val_json_bytes="base64"):
    format: int
    checksum: str  # SHA-256 of theta.npz
    layout: Layout
    model: dict[str, Any]
    report: TrainingReport
    rows_checksum: str | None = None  # of rows.zip
    rows_layout: Layout | None = None  # all that was read of them: a sparse model needs less
    prints: RowPrints | None = None
    embedder: Recipe | None = None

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
    prints: RowPrints | None


@dataclass(frozen=True)
class Rows:
    """A version's training rows, and how they were read."""

    packed: bytes
    layout: Layout


@dataclass(frozen=True)
class Draft:
    """A trained model, ready to be stored under a number that it does not have yet."""

    manifest: bytes
    arrays: bytes
    interface: Interface
    report: TrainingReport
    rows: Rows | None
    embedder: Pretrained | None

    @classmethod
    def of(
        cls,
        model: Model,
        layout: Layout,
        report: TrainingReport,
        prints: RowPrints | None = None,
        rows: Rows | None = None,
    ) -> Self:
        meta, arrays = model.state()
        np.savez(npz := io.BytesIO(), allow_pickle=False, **arrays)
        embedder = cast(Pretrained | None, model.embedder)
        manifest = Manifest(
            format=FORMAT,
            checksum=_sha256(npz.getvalue()),
            layout=layout,
            model=meta,
            report=report,
            rows_checksum=_sha256(rows.packed) if rows else None,
            rows_layout=rows.layout if rows else None,
            prints=prints,
            embedder=embedder.recipe if embedder else None,
        )
        text = manifest.model_dump_json(by_alias=True).encode()
        # Read back, so that what could not be loaded is never acknowledged.
        stored = Manifest.read(text)
        return cls(text, npz.getvalue(), stored.interface, stored.report, rows, embedder)

    @property
    def checksum(self) -> str:
        return _sha256(self.manifest)

    @property
    def extends(self) -> int | None:
        return self.report.extension.version if self.report.extension else None


@dataclass(frozen=True)
class Parent:
    """What it takes to extend a version."""

    number: int
    report: TrainingReport
    rows: Rows


@dataclass(frozen=True)
class Files:
    """A stored version whose checksums have been verified."""

    name: str
    number: int
    manifest: bytes
    arrays: bytes
    embedder: Pretrained | None = None

    def load(self) -> Version:
        try:
            manifest = Manifest.read(self.manifest)
            with np.load(io.BytesIO(self.arrays), allow_pickle=False) as arrays:
                model = Model.restore(manifest.model, dict(arrays), self.embedder)
        except (ValueError, LookupError, TypeError) as error:
            raise Conflict(
                f"Version {self.number} of model {quote(self.name)} is intact, but was written by "
                "a release that this one cannot read. Upgrade softmax-service, or train again.",
                "unsupported_format",
            ) from error
        nbytes = model.nbytes + OBJECTS_PER_TEXT * len(self.manifest)
        return Version(
            self.name, self.number, model, manifest.layout, manifest.report, nbytes, manifest.prints
        )


def write_files(store: Store, name: str, number: int, draft: Draft) -> None:
    files = {
        f"{name}/{number}/{ARRAYS}": draft.arrays,
        f"{name}/{number}/{MANIFEST}": draft.manifest,
    }
    if draft.rows:  # a whole copy, so that no version depends on another
        files[f"{name}/{number}/{ROWS}"] = draft.rows.packed
    for checksum, data in (draft.embedder.files if draft.embedder else {}).items():
        key = EMBEDDER_FILE.format(checksum=checksum)
        if store.read(key) != data:  # so a damaged one is mended
            files[key] = data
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
    if not fields.get("embedder"):
        return Files(state.name, number, manifest, arrays)
    recipe, files = Recipe(**fields["embedder"]), {}
    for checksum in recipe.network, recipe.tokenizer:
        files[checksum] = store.read(key := EMBEDDER_FILE.format(checksum=checksum)) or b""
        _verify(state, number, key, files[checksum], checksum)
    return Files(state.name, number, manifest, arrays, Pretrained(recipe, files).shared())


def read_parent(store: Store, state: ModelState, number: int) -> Parent:
    manifest = Manifest.read(_read_manifest(store, state, number)[0])
    if not manifest.rows_layout:
        raise Conflict(
            f"Version {number} of model {quote(state.name)} did not keep its rows, so it cannot be "
            "extended. Train once on all of them with store_rows=true, and extend that version.",
            "no_stored_rows",
        )
    rows = _read(store, state, number, ROWS)
    _verify(state, number, ROWS, rows, manifest.rows_checksum)
    return Parent(number, manifest.report, Rows(rows, manifest.rows_layout))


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
