"""Models, their versions and the live pointer, shared by any number of processes."""

import time
from collections.abc import Callable
from contextlib import suppress
from difflib import get_close_matches
from typing import Literal, Self

from model_core.errors import InvalidData, SoftmaxError, did_you_mean, quote, quote_some
from service.errors import Conflict, NotFound, Unavailable
from service.limits import MIB
from service.registry.log import Entry, Log, ModelState, check_spelling, is_name
from service.registry.manifest import (
    Draft,
    Files,
    Parent,
    Version,
    read_files,
    read_interface,
    read_parent,
    write_files,
)
from service.registry.promotion import Promote, decide
from service.registry.report import VersionReport
from service.registry.serving import Serving, WouldBlock
from service.registry.store import ABANDONED_AFTER, Store, open_store
from service.settings import Settings


class Registry:
    """Every method but `loaded` and `unpromoted` may wait on the store."""

    def __init__(
        self, store: Store, *, cache_bytes: int = 1024 * MIB, refresh_seconds: float = 1.0
    ) -> None:
        self.store = store
        self._log = Log(store)
        self._serving = Serving(store, self._log, cache_bytes, refresh_seconds)
        self.loaded = self._serving.loaded
        self.unpromoted = self._serving.unpromoted
        self.cache = self._serving.cache
        self.close = self._serving.close

    @classmethod
    def open(cls, settings: Settings) -> Self:
        return cls(
            open_store(settings.models_dir),
            cache_bytes=settings.model_cache_bytes,
            refresh_seconds=settings.refresh_seconds,
        )

    def load(self, name: str, number: int | None = None) -> Version:
        """A version, the live one by default."""
        self._serving.wake(name)
        with suppress(WouldBlock):
            return self.loaded(name, number)
        state = self._serving.refresh(name)
        return self._serving.load(state, self._find(state, number))

    def names(self) -> list[str]:
        """The models that have a version, and those whose damaged log makes `state` refuse."""
        return [name for name in sorted(self._folders()) if self._in_use(name)]

    def state(self, name: str) -> ModelState:
        return self._existing(self._log.verify(name))

    def report(self, name: str, number: int) -> VersionReport:
        state = self._log.read(name)
        version = self._serving.load(state, self._find(state, number))
        return VersionReport.of(state, number, version.report)

    def live_files(self, name: str) -> Files | None:
        state = self._log.read(name)
        return read_files(self.store, state, state.live) if state.live else None

    def parent(self, name: str, extend: int | Literal["live"]) -> Parent:
        state = self._log.read(name)
        return read_parent(
            self.store, state, self._find(state, None if extend == "live" else extend)
        )

    def version_of_job(self, name: str, job: str) -> int | None:
        return next((e.version for e in self._log.read(name).entries if e.job == job), None)

    def has(self, name: str, number: int) -> bool:
        return number in self._log.read(name).versions

    def prepare(self, name: str, expect_live: int | None = None) -> int:
        """Check, before training, that the name can be used. Returns `since` for `publish`."""
        state = self._log.verify(name)
        state.require_live(expect_live)
        if not state.entries:
            check_spelling(name, folders := self._folders())
            if name in folders and not self.store.list(name) and self._is_file(name):
                raise InvalidData(
                    f"The models folder has a file named {quote(name)}. Use another name.",
                    "bad_model_name",
                )
        return len(state.entries)

    def publish(
        self,
        name: str,
        draft: Draft,
        *,
        promote: Promote = "auto",
        since: int | None = None,
        job: str | None = None,
        expect_live: int | None = None,
    ) -> VersionReport:
        """Claim a number, write the files, then log them: only that last step shows a version."""
        since = self.prepare(name) if since is None else since
        number = self._claim(name, expect_live)
        write_files(self.store, name, number, draft)

        def entry(state: ModelState) -> Entry:
            if number not in state.claims or _abandoned(state.claims[number]):
                raise Unavailable(
                    f"The files of model {quote(name)} were removed during the save. Train again.",
                    "store_unavailable",
                )
            state.require_live(expect_live)
            live = read_interface(self.store, state, state.live) if state.live else None
            decision = decide(promote, draft, number, state, since, live)
            return Entry(
                action="publish",
                model=name,
                version=number,
                live=decision.live,
                chosen=decision.live and promote != "auto",
                reason=decision.reason,
                checksum=draft.checksum,
                job=job,
                extends=draft.extends,
                rivals=tuple(
                    n for n, e in state.versions.items() if e.extends and e.extends == draft.extends
                ),
            )

        try:
            return VersionReport.of(self._change(name, entry), number, draft.report)
        except Conflict:
            self.store.delete(f"{name}/{number}")
            raise

    def promote(self, name: str, number: int, expect_live: int | None = None) -> ModelState:
        def entry(state: ModelState) -> Entry:
            self._existing(state).require_live(expect_live)
            read_files(self.store, state, self._find(state, number))  # damage never goes live
            return Entry(action="promote", model=name, version=number, live=True, chosen=True)

        return self._change(name, entry)

    def rollback(self, name: str, expect_live: int | None = None) -> ModelState:
        def entry(state: ModelState) -> Entry:
            self._existing(state).require_live(expect_live)
            if (number := state.previous_live) is None:
                raise Conflict(
                    f"Model {quote(name)} has no earlier live version to return to. "
                    "Promote the version that you want.",
                    "nothing_to_roll_back",
                )
            read_files(self.store, state, number)
            return Entry(action="rollback", model=name, version=number, live=True, chosen=True)

        return self._change(name, entry)

    def delete_version(self, name: str, number: int) -> None:
        def entry(state: ModelState) -> Entry:
            if self._find(state, number) == state.live:
                raise Conflict(
                    f"Version {number} of model {quote(name)} is live. "
                    "Promote another version first, or delete the whole model.",
                    "version_is_live",
                )
            return Entry(action="delete", model=name, version=number)

        self._change(name, entry)

    def delete_model(self, name: str) -> None:
        if not self._log.verify(name, allow_damage=True).damage:
            self._change(name, lambda s: Entry(action="delete", model=self._existing(s).name))
            return
        # This log cannot say which numbers were used or which files are whose. The folders can.
        numbers = self._stored_numbers(name)
        last = Entry(action="claim", model=name, version=max(numbers, default=None))
        self._log.append(name, lambda state: last, allow_damage=True)
        self._log.append(name, lambda state: Entry(action="delete", model=name), allow_damage=True)
        self._serving.try_refresh(name)
        for number in numbers:
            self.store.delete(f"{name}/{number}")

    def _claim(self, name: str, expect_live: int | None) -> int:
        def entry(state: ModelState) -> Entry:
            state.require_live(expect_live)
            # Folders count too, so that files whose log was lost are never overwritten.
            number = max(state.last_number, *self._stored_numbers(name), 0) + 1
            return Entry(action="claim", model=name, version=number)

        state = self._log.append(name, entry)
        if len(state.entries) == 1:
            try:
                check_spelling(name, self._folders())
            except InvalidData:  # the other spelling arrived while this one trained
                self.store.delete(f"{name}/log")
                raise
        return state.last_number

    def _change(self, name: str, entry: Callable[[ModelState], Entry]) -> ModelState:
        state = self._log.append(name, entry)
        self._serving.try_refresh(name)
        # The log has spoken. Files that outlast a failure here go with the next change.
        with suppress(Unavailable):
            self._remove_unused_files(state)
        return state

    def _remove_unused_files(self, state: ModelState) -> None:
        deleted = {e.version for e in state.entries if e.action == "publish"} - {*state.versions}
        # Twice the time after which `publish` gives up, so that the two cannot meet.
        abandoned = {number for number, claim in state.claims.items() if _abandoned(claim, 2)}
        if unused := deleted | abandoned:
            for number in unused.intersection(self._stored_numbers(state.name)):
                self.store.delete(f"{state.name}/{number}")

    def _find(self, state: ModelState, number: int | None) -> int:
        name, known = quote(state.name), self._existing(state).versions
        if number is None and (number := state.live) is None:
            raise Conflict(
                f"Model {name} has no live version. Promote one, or name one with `version`.",
                "no_live_version",
            )
        if number not in known:
            raise NotFound(
                f"Model {name} has no version {quote(number)}. "
                f"It has {quote_some(reversed(list(known)), len(known))}.",
                "version_not_found",
            )
        return number

    def _existing(self, state: ModelState) -> ModelState:
        if state.versions:
            return state
        folders = {name.lower(): name for name in self._folders()}
        near = (folders[name] for name in get_close_matches(state.name.lower(), folders))
        hint = (
            did_you_mean(state.name, filter(self._in_use, near)) or " Train one with POST /train."
        )
        raise NotFound(f"There is no model {quote(state.name)}.{hint}", "model_not_found")

    def _in_use(self, name: str) -> bool:
        try:
            return bool(self._log.read(name).versions)
        except Unavailable:
            raise
        except SoftmaxError:
            return True

    def _is_file(self, name: str) -> bool:
        with suppress(Unavailable):  # as an empty folder gives
            return self.store.read(name) is not None
        return False

    def _folders(self) -> list[str]:
        return [name for name in self.store.list("") if is_name(name)]

    def _stored_numbers(self, name: str) -> list[int]:
        return [int(folder) for folder in self.store.list(name) if folder.isdecimal()]


def _abandoned(claim: Entry, patience: float = 1) -> bool:
    return claim.at.timestamp() < time.time() - patience * ABANDONED_AFTER
