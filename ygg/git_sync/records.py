"""What syncing keeps in the home: a record of each place, and a cache of each remote.

The records are in a file, so that they outlive the database.
"""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from ygg.domain.jsontype import Json
from ygg.errors import Busy, Refusal, YggError, explain
from ygg.system.files import textfiles
from ygg.system.home import Home
from ygg.system.settings import Settings
from ygg_sync import atomic
from ygg_sync.atomic import PRIVATE_FOLDER
from ygg_sync.change import is_local
from ygg_sync.git.errors import Refused
from ygg_sync.git.layout import Encryption
from ygg_sync.git.location import Kind, Location, bundle_at, repository_at, synced_at
from ygg_sync.git.media import packs
from ygg_sync.git.media.medium import Known
from ygg_sync.locks import Lock
from ygg_sync.space_keys import SHARED, is_chat

if TYPE_CHECKING:
    from ygg.store.context import Context

_SYNC_TURN_S = 120.0
_ERASE_TURN_S = 2.0


class GitHome:
    def __init__(self, home: Home) -> None:
        self._home = home
        self.path = home.path / "git"
        self.records = self.path / "repositories.json"
        self.auto_flag = home.auto_sync_flag
        self.keys = self.path / "keys"
        self.work = self.path / "work"
        self.caches = self.path / "caches"

    def lock(self, wait_s: float) -> Lock:
        return self._home.lock("git", "running `ygg sync` here", wait_s)

    @contextmanager
    def turn(self) -> Iterator[None]:
        """One sync at a time in a home."""
        self._home.create()
        with ExitStack() as held:
            try:
                for folder in (self.path, self.keys, self.caches):
                    folder.mkdir(PRIVATE_FOLDER, exist_ok=True)
                held.enter_context(self.lock(_SYNC_TURN_S))
            except OSError as error:
                raise YggError(
                    f"ygg's home cannot be written ({explain(error)}). Run this outside the sandbox"
                ) from None
            yield

    def cache_of(self, address: str) -> Path:
        return self.caches / sha256(address.encode()).hexdigest()[:16]


def remove_caches(context: "Context", deleted: list[str]) -> None:
    """Remove the workspace of a sync that was killed and, after a delete, every cache too.

    A cache keeps its chats, unless one of those was deleted.
    """
    git = GitHome(context.home)
    erases = not all(map(is_local, deleted))
    if not os.path.exists(git.path if erases else git.work):
        return
    try:
        with git.lock(_ERASE_TURN_S if erases else 0):
            atomic.remove_tree(git.work)
            if any(is_chat(key) and not is_local(key) for key in deleted):
                atomic.remove_tree(git.caches)
            for cache in list(git.caches.glob("*")) if erases else ():
                packs.keep_only_chats(cache)
    except Busy:
        if erases:
            raise YggError("a running `ygg sync` may hold deleted text until it ends") from None
    except OSError as error:
        raise YggError(f"deleted text may remain in {git.path}: {explain(error)}") from None


class RepositoryRecord(msgspec.Struct, omit_defaults=True):
    kind: Kind
    address: str
    remembered: bool = False
    """Whether plain `ygg sync` visits it. Not so for a bundle, or for the setting's repository."""
    auto: bool = False
    """Whether the daemon syncs it by itself."""
    last_sync: float | None = None
    tried_at: float = 0.0
    """When the last sync ended that was automatic or failed."""
    reachable: bool | None = None
    error: str | None = None
    login: dict[str, str] = {}
    """The variables with which a person last reached it, for the daemon."""
    is_login_refused: bool = False
    unread_warnings: list[str] = []
    """From syncs that nobody watched. The next one that somebody runs shows them."""
    position: int | None = None
    """The store's, when the place last had all of it."""
    received_since: int = 0
    fetched: list[bytes] = []
    """The ids of the changes that `--fetch-only` has brought since that position."""
    cleared: list[str] = []
    """The revoked machines that it is safe from: by a new key, or on the person's word."""
    known: Known = msgspec.field(default_factory=Known)

    @property
    def location(self) -> Location:
        return Location(self.kind, self.address)

    @property
    def space(self) -> str:
        return self.known.space or SHARED


def locate(given: str, option: str = "repo") -> Location:
    try:
        return {"repo": repository_at, "bundle": bundle_at, "folder": synced_at}[option](given)
    except Refused as error:
        raise Refusal(str(error)) from None


class Records:
    def __init__(self, home: Home, settings: Settings) -> None:
        self._git = GitHome(home)
        self._path = self._git.records
        self._settings = settings
        self.all: list[RepositoryRecord] = []
        if self._path.exists():
            try:
                text = textfiles.read_text(self._path).strip() or "[]"
                self.all = msgspec.json.decode(text, type=list[RepositoryRecord])
            except ValueError as error:
                raise YggError(
                    f"{self._path} is damaged ({error}). Remove it, and name each repository "
                    "again with `ygg sync --repo`"
                ) from None
        for known in (record.known for record in self.all):
            if known.tip and not known.space:  # From release 0.1, which synced only `shared`.
                known.space = SHARED

    def from_setting(self) -> Location | None:
        given = self._settings["sync_repo"].strip()
        return locate(given) if given else None

    def remembered(self) -> list[RepositoryRecord]:
        found = [record for record in self.all if record.remembered]
        configured = self.from_setting()
        if configured and configured not in (record.location for record in found):
            found.append(self.of(configured))
        return found

    def listed(self) -> list[RepositoryRecord]:
        return [*self.remembered(), *(each for each in self.all if each.kind == "bundle")]

    def of(self, location: Location) -> RepositoryRecord:
        return next(
            (each for each in self.all if each.location == location), RepositoryRecord(*location)
        )

    def shown_as(self, location: Location) -> list[RepositoryRecord]:
        """A person names a place as it is listed: without its password."""
        known = (*self.all, *self.remembered())
        if not (found := [each for each in known if str(each.location) == str(location)]):
            raise Refusal(f"{location} is not remembered. `ygg sync --list` shows those that are")
        return found

    def keep(self, record: RepositoryRecord) -> None:
        if not any(each is record for each in self.all):
            self.all.append(record)
        self.save()

    def save(self) -> None:
        atomic.replace(self._path, msgspec.json.format(msgspec.json.encode(self.all)) + b"\n")
        if any(each.auto for each in self.all):
            self._git.auto_flag.touch(atomic.PRIVATE_FILE)
        else:
            atomic.remove(self._git.auto_flag)

    def forget(self, gone: list[RepositoryRecord]) -> None:
        """With their keys and caches. The records go last, so that a second try finds the rest."""
        is_the_setting = self.from_setting() in [each.location for each in gone]
        if is_the_setting and self._settings.lookup("sync_repo")[1] == "config":
            self._settings.set("sync_repo", None)
        self.all = [each for each in self.all if each not in gone]
        for record in gone:
            atomic.remove_tree(self._git.cache_of(record.address))
            self.drop_key(record.known.encryption)
        self.save()

    def drop_key(self, encryption: Encryption | None) -> None:
        """Unless a place still needs it."""
        if encryption and all(each.known.encryption != encryption for each in self.all):
            atomic.remove(self._git.keys / encryption.check)


def forget(home: Home, settings: Settings, given: str) -> Json:
    """Drops its record, key and cache. The repository itself is not touched."""
    wanted = locate(given)
    with GitHome(home).turn():
        records, origin = Records(home, settings), settings.lookup("sync_repo")[1]
        if wanted == records.from_setting() and origin != "config":
            raise Refusal(f"{origin} names it. Unset that first")
        records.forget(records.shown_as(wanted))
    return {"forgotten": str(wanted)}
