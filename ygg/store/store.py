"""The store: snapshots to read from, and transactions that add changes."""

import threading
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import ygg_migrations
from ygg.store import (
    changes,
    damage,
    database,
    departures,
    digests,
    projection,
    safety_copy,
    spaces,
    usage,
)
from ygg.store.database import StoreError
from ygg.store.search_index import Analyse
from ygg.store.sql import Db, driver
from ygg_sync import merge
from ygg_sync.change import Change, tombstone
from ygg_sync.spaces import LOCAL, SHARED, space_of

Listener = Callable[[list[Change], object], None]
"""Gets the changes that a commit added, and who brought them: None for a write made here.

The list is empty after a commit that only dropped changes.
"""


class Transaction:
    def __init__(self, db: Db, analyse: Analyse) -> None:
        self.db = db
        self.added: list[Change] = []
        self.has_dropped = False
        self._analyse = analyse

    def add(self, incoming: Iterable[Change]) -> list[Change]:
        """Take the union with `incoming` and update every projection. Returns what was new."""
        added, erased = self._unite(incoming)
        departures.note_erased(self.db, erased)
        touched = added
        while touched and (carried := departures.catch_up(self.db, {new.key for new in touched})):
            touched, _ = self._unite(carried)
        return added

    def delete(self, keys: Collection[str]) -> None:
        """Erase these on every machine, also where another machine has moved them meanwhile."""
        self._unite(map(tombstone, keys))
        departures.note_deleted(self.db, keys)
        self._unite(departures.catch_up(self.db, keys))

    def move(self, histories: Iterable[Change], old_keys: Iterable[str]) -> None:
        """Put rewritten histories in the place of the keys that they came from."""
        self._unite([*histories, *map(tombstone, old_keys)])

    def drop(self, keys: Collection[str]) -> None:
        """Erase these here only: no tombstone is written."""
        held = changes.of_keys(self.db, keys)
        changes.remove(self.db, keys)
        digests.update(self.db, [], [change for each in held.values() for change in each])
        projection.update(self.db, {key: [] for key in keys}, self._analyse, known=keys)
        self.has_dropped = True

    def _unite(self, incoming: Iterable[Change]) -> tuple[list[Change], dict[str, list[Change]]]:
        """The changes that were new, and the history of each key that a tombstone erased."""
        by_key: dict[str, list[Change]] = defaultdict(list)
        for change in incoming:
            by_key[change.key].append(change)
        if named := set(map(space_of, by_key)) - {SHARED, LOCAL}:
            left = spaces.left(self.db)
            by_key = {key: each for key, each in by_key.items() if space_of(key) not in left}
            spaces.note(self.db, named - left)
        slots = {key: changes.slot_of(key) for key in by_key}
        held = changes.in_slots(self.db, slots)
        added: list[Change] = []
        erased: dict[str, list[Change]] = {}
        touched: dict[str, list[Change]] = {}
        for key, arriving in by_key.items():
            before = held.get(key, [])
            new, gone = merge.union(before, arriving)
            if new:
                added += new
                touched[key] = new if gone else before + new
            if gone:
                erased[key] = gone
        if added:
            changes.remove(self.db, erased)
            changes.insert(self.db, added, slots)
            digests.update(self.db, added, [change for gone in erased.values() for change in gone])
            projection.update(self.db, touched, self._analyse, known=held.keys() & touched.keys())
        self.added += added
        return added, erased


class Store:
    def __init__(self, path: Path, analyse: Analyse, *, read_only: bool = False) -> None:
        self.path = path
        self.folder = path.parent
        self.analyse = analyse
        self.read_only = read_only
        self.listeners: list[Listener] = []
        self.uses = usage.UseCounts()
        self.suspects: set[int] = set()
        """The positions of changes that were found damaged, until `mend` has dealt with them."""
        self._write_lock = threading.Lock()
        self._readers = database.open_engine(path, writes=False, read_only_folder=read_only)
        self._writer = database.open_engine(path, writes=True)
        try:
            self._prepare()
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._readers.dispose()
        self._writer.dispose()

    @contextmanager
    def read(self) -> Iterator[Db]:
        """One consistent snapshot. It never waits for a writer."""
        with database.naming_failures(self.path), self._readers.connect() as db:
            driver(db).execute("BEGIN")
            db.info[changes.ON_DAMAGE] = self.suspects.update
            yield db

    @contextmanager
    def write(self, origin: object = None) -> Iterator[Transaction]:
        """All or nothing, and on disk when the block ends. Keep it short: writers take turns."""
        if self.read_only:
            raise StoreError(
                f"nothing was saved: {self.folder} is read-only here. "
                "Run this outside the sandbox, or allow writing there"
            )
        with self._write_lock:
            with database.naming_failures(self.path), self._writer.connect() as db:
                if database.log_is_long(self.path):
                    database.checkpoint(driver(db), self._readers)
                db.begin()
                driver(db).execute("BEGIN IMMEDIATE")
                transaction = Transaction(db, self.analyse)
                db.info[changes.ON_DAMAGE] = partial(self._mend_within, transaction)
                yield transaction
                db.commit()
            if transaction.added or transaction.has_dropped:
                for listener in self.listeners:
                    listener(transaction.added, origin)

    def mend(self) -> list[damage.Lost]:
        """Restore or drop the suspects. Returns those that were dropped."""
        if self.read_only or not (suspects := self.suspects.copy()):
            return []
        with self.write() as transaction:
            transaction.has_dropped = True
            lost = damage.mend(transaction.db, suspects, self.analyse)
        self.suspects.difference_update(suspects)
        return lost

    def _mend_within(self, transaction: Transaction, positions: list[int]) -> bool:
        self.suspects.update(positions)  # The transaction may yet be rolled back.
        transaction.has_dropped = True
        damage.mend(transaction.db, positions, self.analyse)
        return not changes.at_positions(transaction.db, positions)

    def drop_caches(self) -> None:
        """Free the pages that idle connections hold. They stay open, and so stay quick."""
        with self._write_lock:
            for engine in (self._readers, self._writer):
                database.shrink(engine)

    def check_file(self) -> None:
        """Read the file itself, since the cache and the log can hide its damage."""
        with database.naming_failures(self.path):
            database.read_header(self.path)

    def _prepare(self) -> None:
        if not self.read_only:
            database.create_file(self.path)
        with self.read() as db:
            if not database.needs_upgrade(db, self.path):
                return
        with self.write() as transaction:
            if database.needs_upgrade(transaction.db, self.path):
                if database.has_tables(transaction.db):
                    safety_copy.make(self.path)
                ygg_migrations.upgrade(transaction.db)
