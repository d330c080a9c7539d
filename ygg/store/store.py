"""The store: snapshots to read from, and transactions that add changes."""

import os
import shutil
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

import ygg_migrations
from ygg.errors import explain
from ygg.store import (
    changes,
    damage,
    database,
    departures,
    digests,
    identity,
    integrity,
    long_histories,
    projection,
    safety_copy,
    spaces,
    turns,
    usage,
    wal,
)
from ygg.store.database import Damaged, StoreError, Unwritable
from ygg.store.search_index import Analyse
from ygg.store.sql import Db, driver
from ygg_sync import atomic, merge
from ygg_sync.change import Change, InvalidChange, parse, tombstone
from ygg_sync.spaces import LOCAL, SHARED, space_of

Listener = Callable[[list[Change], object], None]
"""Gets the changes that a commit added, and who brought them: None for a write made here.

The list is empty after a commit that only dropped changes.
"""

# Another process may be copying a large store before it upgrades it.
_UPGRADE_S = 60.0
_CARRIED_BATCH_BYTES = 1024 * 1024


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
        long_histories.forget(self.db, keys)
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
        brief = self._in_brief(by_key)
        held = brief or changes.in_slots(self.db, slots)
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
            long_histories.forget(self.db, erased)
            for key, history in touched.items():
                if brief or len(history) >= long_histories.LONG_CHANGES:
                    long_histories.note(self.db, key, history)
            digests.update(self.db, added, [change for gone in erased.values() for change in gone])
            projection.update(self.db, touched, self._analyse, known=held.keys() & touched.keys())
        self.added += added
        return added, erased

    def _in_brief(self, incoming: dict[str, list[Change]]) -> dict[str, list[Change]]:
        """For a single change that follows a long history, what stands in for that history."""
        match list(incoming.values()):
            case [[only]] if held := long_histories.before(self.db, only):
                return {only.key: held}
        return {}


def unwritable(folder: Path) -> str:
    with suppress(OSError):
        if not shutil.disk_usage(folder).free and os.access(folder, os.W_OK):
            return f"the disk of {folder} is full. Free some space and try again"
    return f"{folder} is read-only here. Run this outside the sandbox, or allow writing there"


class Store:
    def __init__(self, path: Path, analyse: Analyse, *, read_only: bool = False) -> None:
        self.path = path
        self.analyse = analyse
        self.read_only = read_only
        self.why_read_only = unwritable(path.parent)
        self.listeners: list[Listener] = []
        self.on_logged: Callable[[], object] = lambda: None
        """Called after each commit that wrote anything, which is in the log until a checkpoint."""
        self.uses = usage.UseCounts()
        self.suspects: set[int] = set()
        """The positions of changes that were found damaged, until `mend` has dealt with them."""
        self._has_met_damage = False
        self._turns = turns.Turns(path)
        self.files = identity.OpenFiles(path, self._claim())
        verify = self.files.check
        self._readers = database.open_engine(path, verify, writes=False, read_only_folder=read_only)
        self._writer = database.open_engine(path, verify, writes=True)
        try:
            self._prepare()
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self.files.close(self._disconnect)

    def _disconnect(self) -> None:
        self._readers.dispose()
        self._writer.dispose()

    @contextmanager
    def read(self) -> Iterator[Db]:
        """One consistent snapshot. It never waits for a writer."""
        self._check_files()
        with self._naming_failures(), self._readers.connect() as db:
            driver(db).execute("BEGIN")
            db.info[changes.ON_DAMAGE] = self.suspects.update
            yield db

    @contextmanager
    def write(self, origin: object = None) -> Iterator[Transaction]:
        """All or nothing, and on disk when the block ends. Keep it short: writers take turns."""
        if database.log_is_long(self.path):
            with suppress(Unwritable):  # That loses nothing: the log just stays long.
                self.checkpoint()
        with self._turn() as db:
            raw = driver(db)
            mark, rows_before = wal.current_mark(raw), raw.total_changes
            transaction = Transaction(db, self.analyse)
            db.info[changes.ON_DAMAGE] = partial(self._mend_within, transaction)
            yield transaction
            has_written = raw.total_changes != rows_before
            commits = wal.mark_commit(raw, mark) if has_written else mark.commits
            self.files.check()
            db.commit()
            self.files.commits = commits
            self.files.check()
            if has_written:
                self.on_logged()
            if transaction.added or transaction.has_dropped:
                for listener in self.listeners:
                    listener(transaction.added, origin)

    def checkpoint(self) -> tuple[int, int]:
        """Copy the log into the file. Returns how many pages it has, and how many are copied."""
        with self._turn():
            progress = database.checkpoint(self._readers)
            self.files.check()
        return progress

    @contextmanager
    def _turn(self) -> Iterator[Db]:
        """Holds the write lock. What is not committed by the end is rolled back."""
        if self.read_only:
            raise StoreError(f"nothing was saved: {self.why_read_only}")
        for _ in self._turns.attempts():
            with self._turns.in_process, self._naming_failures():
                self._check_files()
                with self._writer.connect() as db:
                    db.begin()
                    if self._turns.begin(driver(db)):
                        with self._turns.signed():
                            yield db
                        return
        raise self._turns.refusal()

    @contextmanager
    def _naming_failures(self) -> Iterator[None]:
        try:
            with database.naming_failures(self.path):
                yield
        except Damaged:
            self._has_met_damage = True
            raise

    def check_known_damage(self) -> None:
        """Raises while damage that a query has met is still there. Digests cannot show it."""
        if self._has_met_damage:
            with self.read() as db:
                if integrity.damage(db):
                    raise Damaged(f"the database {self.path} is damaged. Run `ygg repair`")
            self._has_met_damage = False

    def _check_files(self) -> None:
        self.files.check()
        if self.files.take_rewritten():
            # A copy that is further on passes for a checkpoint, but makes cached pages wrong.
            with database.naming_failures(self.path):
                self._shrink()

    def take_carried(self) -> None:
        """Add the changes that were left by a daemon whose file this one has replaced."""
        path = identity.carried_path(self.path)
        with suppress(FileNotFoundError):
            with path.open("rb") as lines:
                while batch := lines.readlines(_CARRIED_BATCH_BYTES):
                    with self.write() as transaction:
                        transaction.add(_valid(batch))
            atomic.remove(path)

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
        with self._turns.in_process:
            self._shrink()

    def _shrink(self) -> None:
        for engine in (self._readers, self._writer):
            database.shrink(engine)

    def check_file(self) -> None:
        """Read the file itself, since the cache and the log can hide its damage."""
        with database.naming_failures(self.path):
            database.read_header(self.path)
        self.check_known_damage()

    def _claim(self) -> int | None:
        if self.read_only:
            if wal.path_of(self.path).exists():
                with suppress(StoreError):  # An empty file fits on a full disk.
                    database.create_file(Path(f"{self.path}-shm"))
            return self.path.stat().st_ino
        database.create_file(self.path)
        try:
            return identity.claim(self.path)
        except OSError as error:
            raise Unwritable(f"the database cannot be opened: {explain(error)}") from None

    def _prepare(self) -> None:
        with self.read() as db:
            is_old = database.needs_upgrade(db, self.path)
        if is_old:
            with turns.patience(_UPGRADE_S), self.write() as transaction:
                if database.needs_upgrade(transaction.db, self.path):
                    if database.has_tables(transaction.db):
                        safety_copy.make(self.path)
                    ygg_migrations.upgrade(transaction.db)
        if self.read_only:
            return
        with database.naming_failures(self.path):
            if not wal.path_of(self.path).exists():  # A copy may be in another journal mode.
                self._writer.connect().close()
            self.files.hold()
        with suppress(StoreError):  # Reads go on without them, and upkeep tries again.
            self.take_carried()


def _valid(lines: list[bytes]) -> Iterator[Change]:
    for line in lines:
        with suppress(InvalidChange):
            yield parse(line.rstrip())
