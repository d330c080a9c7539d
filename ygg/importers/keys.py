"""The keys of imported records. They derive from the source, so a rerun finds each tombstone."""

from collections.abc import Collection
from hashlib import sha256

from ygg.domain.keys import successor
from ygg.domain.memory import SHARED_PREFIX
from ygg.store import changes, imported
from ygg.store.sql import Db
from ygg_sync.change import Change
from ygg_sync.spaces import LOCAL_PREFIX


def derived(*names: str) -> str:
    joined = "\x00".join(names).encode(errors="surrogatepass")
    return SHARED_PREFIX + sha256(joined).hexdigest()[:32]


def as_local(key: str) -> str:
    return LOCAL_PREFIX + key[len(LOCAL_PREFIX) :]


class KnownChanges:
    """The changes of some derived keys, of their local twins and of their successors."""

    def __init__(self, db: Db, wanted: Collection[str]) -> None:
        self._changes: dict[str, list[Change]] = {}
        any_local = imported.has_local_changes(db)
        while wanted:
            twins = map(as_local, wanted) if any_local else ()
            self._changes |= changes.of_keys(db, [*wanted, *twins])
            known = wanted if self._changes else ()
            wanted = [successor(key) for key in known if self.is_deleted(self._form(key))]

    def __getitem__(self, key: str) -> list[Change]:
        return self._changes.get(key, [])

    def add(self, change: Change) -> None:
        self._changes[change.key] = [*self[change.key], change]

    def is_deleted(self, key: str) -> bool:
        return any(change.deleted for change in self[key])

    def current(self, key: str) -> tuple[str, bool]:
        """The key after any revivals, and whether its memory is deleted and not yet revived."""
        if key not in self._changes and as_local(key) not in self._changes:
            return key, False
        was_deleted = False
        while self.is_deleted(self._form(key)):
            key, was_deleted = successor(key), True
        key = self._form(key)
        return key, was_deleted and not self[key]

    def _form(self, key: str) -> str:
        """The local key if the memory was created as local, whatever its project is now."""
        return as_local(key) if as_local(key) in self._changes else key
