"""The store: snapshots to read from, and transactions that add changes.

A thread has at most one of them open. A `read` within either sees that same one, so a call checks
the files and loads the directory once, however many functions take part in it.
"""

import os
import shutil
import sqlite3
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from functools import partial
from pathlib import Path

import ygg_migrations
from ygg.errors import explain
from ygg.store.chats import forgotten
from ygg.store.log import changes
from ygg.store.projections import usage
from ygg.store.projections.search_index import Analyse
from ygg.store.recovery import check, damage, safety_copy
from ygg.store.recovery.damage import Lost
from ygg.store.sqlite import database, file_guard, wal, write_lock
from ygg.store.sqlite.connections import Connections
from ygg.store.sqlite.database import Damaged, StoreError, Unwritable
from ygg.store.sqlite.sql import Db
from ygg.store.transaction import Transaction
from ygg_sync import atomic
from ygg_sync.change import Change, InvalidChange, parse
from ygg_sync.space_keys import is_chat

Listener = Callable[[list[Change], object], None]
"""Gets the changes that a commit added, and who brought them: None for a write made here.

The list is empty after a commit that only dropped changes.
"""

# Another process may be copying a large store before it upgrades it.
_UPGRADE_S = 60.0
_CARRIED_BATCH_BYTES = 1024 * 1024


def unwritable(folder: Path) -> str:
    with suppress(OSError):
        if not shutil.disk_usage(folder).free and os.access(folder, os.W_OK):
            return f"the disk of {folder} is full. Free some space and try again"
    return f"{folder} is read-only here. Run this outside the sandbox, or allow writing there"


def chats_path_of(database: Path) -> Path:
    return database.with_stem(f"{database.stem}-chats")


class _Open(threading.local):
    db: Db | None = None
    writes: list[Transaction] | None = None
    """Those that the open commit will hold."""
    sharing: ExitStack | None = None
    """Within `one_commit`. Closing it commits."""


class Store:
    def __init__(
        self, path: Path, analyse: Analyse, *, read_only: bool = False, holds_chats: bool = False
    ) -> None:
        self.path = path
        self.holds_chats = holds_chats
        self.analyse = analyse
        self.read_only = read_only
        self.why_read_only = unwritable(path.parent)
        self.is_upgrade_owed = False
        self.listeners: list[Listener] = []
        self.on_committing: Listener = lambda _added, _origin: None
        """Called before a commit that only adds text, so that it can be sent during the flush."""
        self.committing: list[Change] = []
        """What `on_committing` got, until that commit has ended."""
        self.on_logged: Callable[[], object] = lambda: None
        """Called after each commit that wrote anything, which is in the log until a checkpoint."""
        self.uses = usage.UseCounts()
        self.suspects: set[int] = set()
        """The positions of changes that were found damaged, until `mend` has dealt with them."""
        self.chats_path = chats_path_of(path)
        self._chats: Store | None = None
        self._opening_chats = threading.RLock()
        self._has_met_damage = False
        self._open = _Open()
        self._lock = write_lock.WriteLock(path)
        self.files = file_guard.OpenFiles(path, self._claim())
        self._connections = Connections(path, self.files.check, read_only_folder=read_only)
        try:
            self._prepare()
        except BaseException:
            self.close()
            raise

    def chats(self) -> "Store | None":
        """The store of chats, in the file beside this one. None while there has been no chat."""
        with self._opening_chats:
            if self._chats:
                with suppress(file_guard.Replaced):
                    self._chats.files.check()
                    return self._chats
                with suppress(OSError, StoreError):  # The old file is of no use either way.
                    if not self.read_only:
                        self._chats.files.leave_for_successor()
                self._chats.close()
                self._chats = None
            return self.chats_to_write() if self.chats_path.exists() else None

    def chats_to_write(self) -> "Store":
        with self._opening_chats:
            if self._chats and (found := self.chats()):
                return found
            if self.read_only and not self.chats_path.exists():
                raise StoreError(f"nothing was saved: {self.why_read_only}")
            with ExitStack() as opened:
                new = Store(
                    self.chats_path, self.analyse, read_only=self.read_only, holds_chats=True
                )
                opened.callback(new.close)
                with new.read() as db:
                    is_empty = not changes.position(db)
                if is_empty and not self.read_only:  # It may take the place of one that was lost.
                    self.forget_again(new)
                opened.pop_all()
            new.listeners, new.on_logged = self.listeners, lambda: self.on_logged()
            new.why_read_only, self._chats = self.why_read_only, new
            return new

    def forget_again(self, chats: "Store") -> None:
        """Delete every chat that was ever forgotten here, in case its tombstone was lost."""
        with self.read() as db:
            keys = forgotten.keys(db)
        if keys:
            with chats.write() as transaction:
                transaction.delete(keys)

    @contextmanager
    def read_chats(self) -> Iterator[Db | None]:
        """None while there has been no chat."""
        with chats.read() if (chats := self.chats()) else nullcontext() as db:
            yield db

    def is_at(self, path: Path) -> bool:
        """Whether that is one of its two files. Closing a handle on one would drop our locks."""
        return any(own.exists() and path.samefile(own) for own in (self.path, self.chats_path))

    def takes(self, change: Change) -> bool:
        """Whether it belongs in this file. A write refuses any other."""
        return is_chat(change.key) == self.holds_chats

    def close(self) -> None:
        if self._chats:
            self._chats.close()
        self.files.close(self._connections.close)

    @contextmanager
    def read(self) -> Iterator[Db]:
        """One consistent snapshot. It never waits for a writer."""
        if (db := self._open.db) is not None:
            with self._naming_failures():
                yield db
            return
        self._check_files()
        with self._naming_failures(), self._connections.readers.borrow() as db, self._opening(db):
            db.on_damage = self.suspects.update
            db.execute("BEGIN")
            yield db

    @contextmanager
    def _opening(self, db: Db, writes: list[Transaction] | None = None) -> Iterator[None]:
        outer, self._open.db, self._open.writes = self._open.db, db, writes
        db.kept = {}
        try:
            yield
        finally:
            self._open.db, self._open.writes = outer, None

    @contextmanager
    def write(self, origin: object = None) -> Iterator[Transaction]:
        """All or nothing, and on disk when the block ends. Keep it short: writers take turns."""
        with ExitStack() as own:
            stack = self._open.sharing or own
            if stack is own or self._open.writes is None:
                stack.enter_context(self._writing())
            db, writes = self._open.db, self._open.writes
            assert db
            assert writes is not None
            transaction = Transaction(db, self.analyse, origin, holds_chats=self.holds_chats)
            writes.append(transaction)
            db.on_damage = partial(self._mend_within, transaction)
            try:
                yield transaction
            except BaseException:
                with stack:  # Rolls back.
                    raise

    @contextmanager
    def one_commit(self) -> Iterator[None]:
        """The writes in this block are on disk when it ends, however it ends, after one flush.

        A write that fails undoes the earlier ones too. None may be begun within a `read`.
        """
        stack = self._open.sharing = ExitStack()
        try:
            yield
        finally:
            self._open.sharing = None
            stack.close()

    @contextmanager
    def _writing(self) -> Iterator[None]:
        self._renew_snapshot()
        if database.log_is_long(self.path):
            with suppress(Unwritable):  # That loses nothing: the log just stays long.
                self.checkpoint()
        writes: list[Transaction] = []
        with self._turn() as db, self._opening(db, writes):
            mark, rows_before = wal.current_mark(db), db.total_changes
            yield
            has_written = db.total_changes != rows_before
            mark = wal.mark_commit(db, mark) if has_written else mark
            self.files.check()
            if len(writes) == 1 and writes[0].only_adds():
                self._commit_while_sending(writes[0])
            else:
                db.commit()
            self.files.note_commit(mark)
            self.files.check()
            if has_written:
                self.on_logged()
            for done in writes:
                for listener in self.listeners if done.added or done.has_dropped else ():
                    listener(done.added, done.origin)

    def _commit_while_sending(self, transaction: Transaction) -> None:
        """Sync is a union, so a change that has passed every check may reach a peer first."""
        self.committing = transaction.added
        try:
            self.on_committing(transaction.added, transaction.origin)
            transaction.db.commit()
        except sqlite3.Error:
            self.committing = []
            self.on_committing([], None)  # Comparing roots brings back what a peer took.
            raise
        finally:
            self.committing = []

    def _renew_snapshot(self) -> None:
        """A read around a write does not pin the log, and goes on from what was written."""
        if (db := self._open.db) is not None:
            assert self._open.writes is None, "a write cannot begin within another"
            db.rollback()
            db.kept = {}
            db.execute("BEGIN")

    def checkpoint(self) -> tuple[int, int]:
        """Copy the log into the file. Returns how many pages it has, and how many are copied."""
        with self._turn(), self._connections.readers.borrow() as reader:
            progress = database.checkpoint(reader)
            self.files.check()
        return progress

    @contextmanager
    def _turn(self) -> Iterator[Db]:
        """Holds the write lock. What is not committed by the end is rolled back."""
        if self.read_only:
            raise StoreError(f"nothing was saved: {self.why_read_only}")
        for _ in self._lock.attempts():
            with self._lock.in_process, self._naming_failures():
                self._check_files()
                with self._connections.writer.borrow() as db:
                    if self._lock.begin(db):
                        with self._lock.signed():
                            yield db
                        return
        raise self._lock.refusal()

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
                if check.damaged_pages(db):
                    raise Damaged(f"the database {self.path} is damaged. Run `ygg repair`")
            self._has_met_damage = False

    def _check_files(self) -> None:
        self.files.check()
        if self.files.take_rewritten():
            # A copy that is further on passes for a checkpoint, but makes cached pages wrong.
            with database.naming_failures(self.path):
                self._connections.shrink()

    def take_carried(self) -> None:
        """Add the changes that were left by a daemon whose file this one has replaced."""
        path = file_guard.carried_path(self.path)
        with suppress(FileNotFoundError):
            with path.open("rb") as lines:
                while batch := lines.readlines(_CARRIED_BATCH_BYTES):
                    with self.write() as transaction:
                        transaction.add(filter(self.takes, _valid(batch)))
            atomic.remove(path)

    def mend(self) -> list[Lost]:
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
        with self._lock.in_process:
            self._connections.shrink()
        if self._chats:
            self._chats.drop_caches()

    def check_upgraded(self) -> None:
        if self.is_upgrade_owed:
            raise StoreError(f"the database can be read, but not upgraded: {self.why_read_only}")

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
            return file_guard.claim(self.path)
        except OSError as error:
            raise Unwritable(f"the database cannot be opened: {explain(error)}") from None

    def _prepare(self) -> None:
        with self.read() as db:
            is_old = database.needs_upgrade(db, self.path)
        if is_old and self.read_only:
            self._upgrade_in_memory()
        elif is_old:
            self._upgrade()
        if self.read_only:
            return
        with database.naming_failures(self.path):
            if not wal.path_of(self.path).exists():  # A copy may be in another journal mode.
                with self._connections.writer.borrow():
                    pass
            self.files.hold()
        with suppress(StoreError):  # Reads go on without them, and upkeep tries again.
            self.take_carried()

    def _upgrade(self) -> None:
        is_copied = False
        try:
            with write_lock.patience(_UPGRADE_S), self.write() as transaction:
                if database.needs_upgrade(transaction.db, self.path):
                    if database.has_tables(transaction.db):
                        safety_copy.make(self.path)
                        is_copied = True
                    ygg_migrations.upgrade(transaction.db)
        except Unwritable:
            if is_copied:  # The store is unchanged, and the next try needs the space.
                safety_copy.remove(self.path, is_erasing=True)
            raise

    def _upgrade_in_memory(self) -> None:
        """Reads need today's tables. The file stays as it is, and no text goes to another disk."""
        self.is_upgrade_owed = True
        with database.naming_failures(self.path):
            self._connections.move_into_memory()
            with self._connections.writer.borrow() as db:
                ygg_migrations.upgrade(db)


def _valid(lines: list[bytes]) -> Iterator[Change]:
    for line in lines:
        with suppress(InvalidChange):
            yield parse(line.rstrip())
