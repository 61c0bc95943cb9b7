"""A model's append-only log, and its state as a pure function of that log."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal, Self, TypeAlias

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from model_core.errors import InvalidData, quote
from service.errors import Conflict
from service.registry.store import Store

NAME_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9._-]{0,99}$"


class Entry(BaseModel):
    """One change to a model."""

    model_config = ConfigDict(frozen=True)

    action: Literal["claim", "publish", "promote", "rollback", "delete", "lost"]
    model: str
    version: int | None = None  # None when the whole model is deleted
    at: datetime = Field(default_factory=lambda: datetime.now(UTC))
    live: bool = False  # this entry made `version` the live one
    chosen: bool = False  # and did so because someone asked, not by `promote=auto`
    reason: str | None = None  # why a published version did or did not go live
    checksum: str | None = None  # SHA-256 of a published version's manifest
    job: str | None = None
    extends: int | None = None  # the version whose stored rows a published one began with
    rivals: tuple[int, ...] = ()  # the versions that had extended the same one by then


LOST = Entry(action="lost", model="")  # stands for an entry that is missing or unreadable


@dataclass(frozen=True)
class ModelState:
    name: str
    entries: tuple[Entry, ...]
    versions: Mapping[int, Entry]  # the entry that published each, oldest first
    claims: Mapping[int, Entry]  # numbers that were taken but are not published
    lives: tuple[int, ...]  # the live version last, after those that a rollback returns to
    last_number: int
    damage: int | None  # the position of a lost entry, unless the model was deleted after it

    @classmethod
    def replay(cls, name: str, entries: tuple[Entry, ...]) -> Self:
        versions: dict[int, Entry] = {}
        claims: dict[int, Entry] = {}
        lives: list[int] = []
        damage = None
        for position, entry in enumerate(entries, 1):
            match entry.action, entry.version:
                case "lost", _ if entry is LOST:  # one that an operator wrote accepts the loss
                    damage = damage or position
                case "delete", None:
                    # Any claim's publication may have been lost, so its files go with the rest.
                    versions, lives, claims, damage = {}, [], {} if damage else claims, None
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
            if entry.live and entry.version in versions and lives[-1:] != [entry.version]:
                lives.append(entry.version)
        last_number = max((entry.version or 0 for entry in entries), default=0)
        versions = dict(sorted(versions.items()))
        return cls(name, entries, versions, claims, tuple(lives), last_number, damage)

    @property
    def live(self) -> int | None:
        return self.lives[-1] if self.lives else None

    @property
    def previous_live(self) -> int | None:
        return next((number for number in reversed(self.lives) if number != self.live), None)

    @property
    def history(self) -> list[Entry]:
        return [entry for entry in self.entries if entry.action not in ("claim", "lost")]

    def ancestry(self, number: int | None) -> Iterator[int]:
        """A version and those whose rows it holds, deleted or not."""
        parents = {e.version: e.extends for e in self.entries if e.action == "publish"}
        while number:
            yield number
            number = parents.get(number)

    def require_live(self, expected: int | None) -> None:
        """0 expects no live version, and None expects nothing."""
        if expected not in (None, self.live or 0):
            found = f"version {self.live} is" if self.live else "no version is"
            raise Conflict(
                f"The request has expect_live={expected}, but {found} live in model "
                f"{quote(self.name)}. Nothing was changed. Look at the model, then decide again.",
                "live_version_differs",
            )

    @property
    def next_key(self) -> str:
        return _key(self.name, len(self.entries) + 1)


_Stamped: TypeAlias = dict[int, tuple[object, Entry]]  # by position


class Log:
    """Reads and appends. Create-if-absent on the next entry is the only coordination."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._known: dict[str, ModelState] = {}
        self._seen: dict[str, _Stamped] = {}

    def read(self, name: str) -> ModelState:
        """The present state, which has no entries if the name was never used.

        Of a log that this process knows, it reads only the end.
        """
        state = self._known.get(check_name(name))
        # The last entry differs if the folder was removed, or restored from a backup.
        if state and self._entry(name, len(state.entries)) == state.entries[-1]:
            return self.verify(name) if self._entry(name, len(state.entries) + 1) else state
        return self.verify(name)

    def verify(self, name: str, *, allow_damage: bool = False) -> ModelState:
        """The state as a process that started now would find it."""
        stamps, seen = self._store.stamps(f"{check_name(name)}/log"), self._seen.get(name, {})
        found: _Stamped = {}
        for file, stamp in stamps.items():
            if re.fullmatch(r"[1-9]\d{0,6}\.json", file):
                old_stamp, entry = seen.get(position := int(file[:-5]), (None, LOST))
                if stamp != old_stamp:
                    entry = self._entry(name, position) or LOST
                found[position] = stamp, entry
        # A listing may miss an entry that was written while it was being made.
        entries = tuple(
            found[position][1] if position in found else self._entry(name, position) or LOST
            for position in range(1, max(found, default=0) + 1)
        )
        state = ModelState.replay(name, entries)
        if not entries:
            self._known.pop(name, None)
            return state
        # On a case-blind disk, this may be the folder of another spelling.
        check_spelling(name, [entries[0].model])
        self._seen[name] = found
        if not state.damage:
            self._known[name] = state
        elif not allow_damage:
            raise _damaged(name, state.damage)
        return state

    def append(
        self, name: str, change: Callable[[ModelState], Entry], *, allow_damage: bool = False
    ) -> ModelState:
        """Append `change(state)`, asking again whenever another writer got there first."""
        while True:
            state = self.verify(name, allow_damage=allow_damage)
            entry = change(state)
            text = entry.model_dump_json(exclude_defaults=True)
            if self._store.create(state.next_key, text.encode()):
                return ModelState.replay(name, (*state.entries, entry))

    def _entry(self, name: str, position: int) -> Entry | None:
        data = self._store.read(_key(name, position))
        try:
            return None if data is None else Entry.model_validate_json(data)
        except ValidationError:
            return LOST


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
        "unreadable. Restore it from a backup, or delete the model.",
        "damaged_log",
    )
