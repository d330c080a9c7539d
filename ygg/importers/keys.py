"""The keys of imported records. They derive from the source, so a rerun finds each tombstone."""

from collections.abc import Collection

from ygg.domain.keys import moved, successor
from ygg.domain.memory import SHARED_PREFIX
from ygg.store.log import changes, lineage
from ygg.store.placing import spaces
from ygg.store.reads import imported
from ygg.store.sqlite.sql import Db
from ygg.system.digests import digest_of
from ygg_sync.change import Change
from ygg_sync.space_keys import LOCAL, LOCAL_PREFIX, is_named, space_of


def derived(*names: str) -> str:
    return SHARED_PREFIX + digest_of("\x00".join(names))[:32]


def placed(key: str, space: str) -> str:
    """The key in that space. It equals the one that a move there would give."""
    if space == LOCAL:
        return LOCAL_PREFIX + key[len(LOCAL_PREFIX) :]
    return moved(key, space) if is_named(space) and space_of(key) != space else key


class KnownChanges:
    """The changes of some derived keys, of their forms in other spaces and of their successors."""

    def __init__(self, db: Db, wanted: Collection[str]) -> None:
        self._changes: dict[str, list[Change]] = {}
        self._moved: dict[str, str] = {}
        self._spaces = [LOCAL, *spaces.ids(db)]
        in_use = self._spaces if imported.has_local_changes(db) else self._spaces[1:]
        while wanted:
            twins = (placed(key, space) for space in in_use for key in wanted)
            found = changes.of_keys(db, [*wanted, *twins])
            self._changes |= found
            if gone := lineage.moved_to(db, list(filter(self.is_deleted, found))):
                self._moved |= gone
                self._changes |= changes.of_keys(db, gone.values())
            known = wanted if self._changes else ()
            wanted = [successor(key) for key in known if self.is_deleted(self.form(key))]

    def __getitem__(self, key: str) -> list[Change]:
        return self._changes.get(key, [])

    def add(self, change: Change) -> None:
        self._changes[change.key] = [*self[change.key], change]

    def is_deleted(self, key: str) -> bool:
        return any(change.deleted for change in self[key])

    def current(self, key: str) -> tuple[str, bool]:
        """The key after any revivals, and whether its memory is deleted and not yet revived."""
        was_deleted = False
        while self.is_deleted(form := self.form(key)):
            key, was_deleted = successor(key), True
        return form, was_deleted and not self[form]

    def forms(self, key: str) -> list[str]:
        return [*(placed(key, space) for space in self._spaces), key]

    def form(self, key: str) -> str:
        """Its key in the space where the memory was created, or in the one that it moved to."""
        for each in self.forms(key):
            if each in self._changes:
                return self._moved.get(each, each)
        return key
