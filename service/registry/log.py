"""A model's append-only log, and its state as a pure function of that log."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from model_core.errors import InvalidData, quote
from service.errors import Conflict
from service.registry.interface import Interface
from service.registry.store import Store

NAME_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9._-]{0,99}$"


class Entry(BaseModel):
    """One change to a model."""

    model_config = ConfigDict(frozen=True)

    action: Literal["claim", "publish", "promote", "rollback", "delete"]
    model: str
    version: int | None = None  # None when the whole model is deleted
    at: datetime = Field(default_factory=lambda: datetime.now(UTC))
    live: bool = False  # this entry made `version` the live one
    chosen: bool = False  # and did so because someone asked, not by `promote=auto`
    reason: str | None = None  # why a published version did or did not go live
    checksum: str | None = None  # SHA-256 of a published version's manifest
    interface: Interface = Interface()
    job: str | None = None


@dataclass(frozen=True)
class ModelState:
    name: str
    entries: tuple[Entry, ...]
    versions: Mapping[int, Entry]  # the entry that published each, oldest first
    claims: Mapping[int, Entry]  # numbers that were taken but are not published
    lives: tuple[int, ...]  # the live version last, after those that a rollback returns to
    last_number: int

    @classmethod
    def replay(cls, name: str, entries: tuple[Entry, ...]) -> Self:
        versions: dict[int, Entry] = {}
        claims: dict[int, Entry] = {}
        lives: list[int] = []
        for entry in entries:
            match entry.action, entry.version:
                case "delete", None:
                    versions, lives = {}, []
                case "delete", int(number):
                    versions.pop(number, None)
                    lives = [other for other in lives if other != number]
                case "claim", int(number):
                    claims[number] = entry
                case "publish", int(number):
                    claims.pop(number, None)
                    versions[number] = entry
                case "rollback", _:
                    # Deleting 2 from the lives 1, 2, 1 leaves a repeat.
                    while lives and lives[-1] != entry.version:
                        lives.pop()
            if entry.live and entry.version and lives[-1:] != [entry.version]:
                lives.append(entry.version)
        last_number = max((entry.version or 0 for entry in entries), default=0)
        return cls(name, entries, dict(sorted(versions.items())), claims, tuple(lives), last_number)

    @property
    def live(self) -> int | None:
        return self.lives[-1] if self.lives else None

    @property
    def previous_live(self) -> int | None:
        return next((number for number in reversed(self.lives) if number != self.live), None)

    @property
    def history(self) -> list[Entry]:
        return [entry for entry in self.entries if entry.action != "claim"]

    @property
    def next_key(self) -> str:
        return _key(self.name, len(self.entries) + 1)


class Log:
    """Reads and appends. Create-if-absent on the next entry is the only coordination."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._known: dict[str, ModelState] = {}

    def read(self, name: str) -> ModelState:
        """The present state, which has no entries if the name was never used."""
        state = self._known.get(check_name(name))
        # The last entry differs if the folder was removed, or restored from a backup.
        if state is None or self._entry(name, len(state.entries)) != state.entries[-1]:
            state = self._read_whole(name)
        added: list[Entry] = []
        while entry := self._entry(name, len(state.entries) + len(added) + 1):
            added.append(entry)
        if added:
            state = ModelState.replay(name, (*state.entries, *added))
        if not state.entries:
            self._known.pop(name, None)
            return state
        # On a case-blind disk, this may be the folder of another spelling.
        check_spelling(name, [state.entries[0].model])
        self._known[name] = state
        return state

    def append(self, name: str, change: Callable[[ModelState], Entry]) -> ModelState:
        """Append `change(state)`, asking again whenever another writer got there first."""
        while True:
            state = self.read(name)
            entry = change(state)
            text = entry.model_dump_json(exclude_defaults=True)
            if self._store.create(state.next_key, text.encode()):
                return ModelState.replay(name, (*state.entries, entry))

    def _read_whole(self, name: str) -> ModelState:
        files = self._store.list(f"{name}/log")
        last = max(
            (int(file[:-5]) for file in files if re.fullmatch(r"\d+\.json", file)), default=0
        )
        entries = []
        for position in range(1, last + 1):
            if not (entry := self._entry(name, position)):
                raise _damaged(name, position)
            entries.append(entry)
        return ModelState.replay(name, tuple(entries))

    def _entry(self, name: str, position: int) -> Entry | None:
        data = self._store.read(_key(name, position))
        try:
            return None if data is None else Entry.model_validate_json(data)
        except ValidationError:
            raise _damaged(name, position) from None


def is_name(name: str) -> bool:
    return re.fullmatch(NAME_PATTERN, name) is not None


def check_name(name: str) -> str:
    if not is_name(name):
        raise InvalidData(
            f"{quote(name)} cannot name a model. Use up to 100 letters, digits, '.', '_' and '-', "
            "starting with a letter or a digit.",
            "bad_model_name",
        )
    return name


def check_spelling(name: str, taken: list[str]) -> None:
    """Refuse `Iris` beside `iris`: on a case-blind disk they would share a folder."""
    for other in taken:
        if other != name and other.lower() == name.lower():
            raise InvalidData(
                f"The model name {quote(name)} differs only in case from {quote(other)}, which is "
                "taken. Use that spelling, or another name.",
                "bad_model_name",
            )


def _key(name: str, position: int) -> str:
    return f"{name}/log/{position}.json"


def _damaged(name: str, position: int) -> Conflict:
    return Conflict(
        f"The log of model {quote(name)} is damaged: {_key(name, position)} is missing or "
        "unreadable. Restore it from a backup.",
        "damaged_log",
    )
