"""Putting a new file, made of all that can be read, in the place of a damaged one.

The damaged file is set aside beside the store, until the next delete at the latest.
"""

import os
import re
import sqlite3
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

import msgspec
from sqlalchemy import Text, column, delete, table

import ygg_migrations
from ygg.domain.memory import Memory
from ygg.errors import explain
from ygg.store import erasure
from ygg.store.chats import placing
from ygg.store.log import changes
from ygg.store.log.changes import Row
from ygg.store.projections import memories
from ygg.store.projections.search_index import Analyse
from ygg.store.recovery import damage, rebuild
from ygg.store.recovery.damage import Lost
from ygg.store.recovery.pages import Cell, Pages
from ygg.store.sqlite import database, file_guard, state, tables, wal
from ygg.store.sqlite.sql import Db, Prepared, inserter
from ygg.store.store import Store
from ygg.system.home import DAMAGED_SUFFIX, damaged_files, new_damaged_path
from ygg.system.uris import file_uri
from ygg_sync import atomic, digest
from ygg_sync.change import ID_BYTES, Change, is_key, tombstone
from ygg_sync.space_keys import is_chat

TOPIC, UNNAMED_LOSS = "repair", "unnamed_loss"
BATCH_CHANGES = 2000
_FIRST_REVISION = ygg_migrations.REVISIONS[0]
_CHANGE_WIDTH = len(tables.changes.columns)
_PROJECT_WIDTH = len(tables.projects.columns)
_MEMORY_WIDTH = len(tables.memories.columns)
# A row from before an upgrade lacks the columns that it added.
_MEMORY_WIDTHS = (_MEMORY_WIDTH - 4, _MEMORY_WIDTH - 3, _MEMORY_WIDTH)
_STEM = re.compile("[0-9a-f]{20}")
_SEQUENCES = table("sqlite_sequence", column("name", Text), column("seq"))
_PUT_CHANGE = inserter(tables.changes, replace=True)


@dataclass
class Salvaged:
    kept: Path
    rescues: list[Change]
    """What the memories that lost a change last showed, in case nothing brings that back."""
    lost_state: bool


@dataclass
class _Remains:
    """All but the changes, which go straight into the new file."""

    holds_chats: bool
    is_state_unreadable: bool
    found: dict[bytes, int] = field(default_factory=dict)
    """The slot of each sound change, by its id."""
    listed: dict[bytes, int] = field(default_factory=dict)
    """The same for each change that the index names."""
    keys: set[str] = field(default_factory=set)
    last_position: int = 0
    counted: int | None = None
    """How many changes the digests' roots say there were."""
    revision: str = ygg_migrations.HEAD
    erasures: set[str] = field(default_factory=set)
    records: list[damage.Record] = field(default_factory=list)
    rows: dict[str, list[tuple[Any, ...]]] = field(default_factory=lambda: defaultdict(list))
    """This machine's own state, by table."""
    found_sources: set[int] = field(default_factory=set)
    listed_sources: set[int] = field(default_factory=set)
    """The row ids in `chat_sources` that could be read, and those that its indexes name."""

    def note(self, cell: Cell) -> None:
        """Rows are told apart by the types of their columns."""
        match cell:
            case Cell(None, [int(slot), bytes(id), int(position)]) if len(id) == ID_BYTES:
                self.listed[id] = slot
                self.last_position = max(self.last_position, position)
            case Cell(int(node), [None, int(size), bytes()]) if node % digest.NODES == digest.ROOT:
                self.counted = (self.counted or 0) + size
            case Cell(None, [str(), str(), str(value)]) if _is_json(value):
                self.rows["state"].append(tuple(cell.values))
            case Cell(int(row), [str(), str(stem), str(record)]) if _STEM.fullmatch(stem):
                if _is_json(record):
                    self.rows["chat_sources"].append(tuple(cell.values))
                    self.found_sources.add(row)
            case Cell(None, [str(stem), int(row)]) if _STEM.fullmatch(stem):
                self.listed_sources.add(row)
            case Cell(None, [str(key)] | [str(key), int()]) if is_key(key):
                self.keys.add(key)
            case Cell(None, [str(key), int(), int() | float()]) if is_key(key):
                self.rows["usage"].append(tuple(cell.values))
            case Cell(int(), [str(key), str(), int(), str() | None, *_]) if is_key(key):
                with suppress(TypeError, AttributeError):
                    self._note_record(damage.project_record(*cell.values))
            case Cell(int(), [str(), str(encoded)]):
                with suppress(ValueError):
                    self._note_record(damage.space_record(encoded))
            case Cell(int(), [None, str(key)]) if is_key(key):
                self.erasures.add(key)
                self.keys.add(key)
            case Cell(int(), [str(revision)]) if revision.isdecimal():
                self.revision = revision
            case Cell(int(), [None, str(key), *_]) if is_key(key):
                self.keys.add(key)

    def _note_record(self, record: damage.Record) -> None:
        self.records.append(record)
        self.keys.add(record.key)

    def has_lost_state(self) -> bool:
        return self.is_state_unreadable or not self.listed_sources <= self.found_sources

    def has_unnamed_loss(self) -> bool:
        """Whether changes may be gone together with their entries in the index."""
        if self.counted is None:
            return not self.found or self.found != self.listed
        return self.counted > sum(slot >= 0 for slot in (self.listed | self.found).values())


def _is_json(text: str) -> bool:
    try:
        msgspec.json.decode(text)
    except ValueError:
        return False
    return True


def _as_row(cell: Cell) -> Row | None:
    match cell:
        case Cell(int(position), [None, int(slot), bytes(id), str(key), bytes(line)]):
            return Row(position, slot, id, key.encode(), line)
    return None


def changes_set_aside(path: Path) -> dict[str, Iterator[Change]]:
    """The sound ones of each file that was set aside, and of its log, by the file's name."""
    names = (str(each).removesuffix("-wal") for each in damaged_files(path))
    # A crash in `_swap` leaves a second name of the store, and closing that would drop its locks.
    return {
        name: _changes_in(Path(name))
        for name in names
        if not (os.path.exists(name) and path.samefile(name))
    }


def absorb_set_aside(store: Store) -> None:
    """Take the sound changes of those files into the store, and remove them."""
    for offered in changes_set_aside(store.path).values():
        while batch := list(islice(offered, BATCH_CHANGES)):
            with store.write() as transaction:
                transaction.add(filter(store.takes, batch))
    remove_set_aside(store.path)


def remove_set_aside(path: Path) -> list[Path]:
    found = damaged_files(path)
    try:
        for each in found:
            atomic.remove(each)
    except OSError as error:
        raise database.StoreError(f"a damaged file cannot be removed: {explain(error)}") from None
    return found


def _changes_in(path: Path) -> Iterator[Change]:
    with ExitStack() as opened:
        for cell in Pages(path, opened).cells([_CHANGE_WIDTH]):
            if (row := _as_row(cell)) and (change := damage.original(row)):
                yield change


def _memories_in(pages: Pages) -> Iterator[Memory]:
    for rowid, values in pages.cells(_MEMORY_WIDTHS):
        with suppress(ValueError, TypeError):
            memory = memories.from_row([rowid, *values[1:]])
            if is_key(memory.key) and damage.has_true_text(memory):
                yield memory


def replace_file(path: Path, analyse: Analyse, *, holds_chats: bool = False) -> Salvaged:
    """No store of this process may have the file open. Until the last step, it is only read."""
    # Under this name, what a crash leaves is reported and removed like the damaged file.
    new = path.with_name(f"{path.name}{DAMAGED_SUFFIX}unfinished")
    _remove_with_sidecars(path, new)
    try:
        remains = _Remains(holds_chats, _cannot_read_state(path, holds_chats=holds_chats))
        with ExitStack() as opened:
            rescues = _build(Pages(path, opened), new, analyse, remains)
        return Salvaged(_swap(path, new), rescues, remains.has_lost_state())
    finally:
        _remove_with_sidecars(path, new)


def _remove_with_sidecars(path: Path, new: Path) -> None:
    for each in damaged_files(path):
        if each.name.startswith(new.name):
            atomic.remove(each)


def _build(pages: Pages, new: Path, analyse: Analyse, remains: _Remains) -> list[Change]:
    database.create_file(new)
    with database.naming_failures(new), closing(sqlite3.connect(new, factory=Db)) as db, db:
        db.execute("PRAGMA secure_delete = ON")
        _copy(pages, db, remains)
    with closing(Store(new, analyse, holds_chats=remains.holds_chats)) as store:
        with store.write() as transaction:
            lost = _take_stock(transaction.db, remains)
        rebuild.rebuild(store)
        slots, is_unnamed = {each.slot for each in lost}, remains.has_unnamed_loss()
        # Flags and rules are rescued at once, or a save meanwhile could go to the wrong space.
        with store.write() as transaction:
            shown = (r for r in remains.records if is_unnamed or changes.slot_of(r.key) in slots)
            transaction.add(damage.rescue_records(transaction.db, shown))
        with store.read() as db:
            rescues = [
                damage.rescue_memory(db, memory)
                for memory in (_memories_in(pages) if slots or is_unnamed else ())
                if changes.slot_of(memory.key) in slots or memory.text_change not in remains.found
            ]
        store.checkpoint()
    return [each for each in rescues if each]


def _copy(pages: Pages, db: Db, remains: _Remains) -> None:
    """Positions are kept, since mirrors and peers have noted how far they are."""
    ygg_migrations.upgrade(db, _FIRST_REVISION)
    for cell in pages.cells((1, 2, 3, 4, _CHANGE_WIDTH, _PROJECT_WIDTH, *_MEMORY_WIDTHS)):
        if not (row := _as_row(cell)):
            remains.note(cell)
            continue
        remains.last_position = max(remains.last_position, row.position)
        if (change := damage.original(row)) and is_chat(change.key) == remains.holds_chats:
            slot = remains.found[change.id] = changes.slot_of(change.key)
            remains.keys.add(change.key)
            _PUT_CHANGE.run(db, row.position, slot, change.id, change.key, change.line)
        elif key := damage.key_of(row):
            remains.keys.add(key)
    if remains.revision not in ygg_migrations.REVISIONS:
        raise database.StoreError(
            f"the store was written by a newer ygg (schema {remains.revision}). Update ygg"
        )
    Prepared(delete(_SEQUENCES).where(_SEQUENCES.c.name == tables.changes.name)).run(db)
    inserter(_SEQUENCES).run(db, tables.changes.name, remains.last_position)
    # The state goes in at its own revision, so that later ones convert it, and only once.
    ygg_migrations.upgrade(db, remains.revision)
    for name, rows in remains.rows.items():
        inserter(tables.metadata.tables[name], replace=True).run_each(db, rows)
    ygg_migrations.upgrade(db)


def _take_stock(db: Db, remains: _Remains) -> list[Lost]:
    """Record the changes that the index lists and the pages lack. Tombstones are made anew."""
    keys = {changes.slot_of(key): key for key in remains.keys}
    lost = []
    for id in remains.listed.keys() - remains.found.keys():
        key = keys.get(slot := remains.listed[id], "")
        if key and tombstone(key).id == id:
            changes.insert(db, [tombstone(key)], {key: slot})
        else:
            lost.append(Lost(id, slot, key))
    damage.note_lost(db, lost)
    if remains.has_unnamed_loss():
        state.put(db, TOPIC, UNNAMED_LOSS, True)
    if remains.holds_chats and remains.has_lost_state():
        # Which chats were held back is no longer known.
        placing.end_consents(db, placing.consents(db))
    state.clear(db, erasure.ACCOUNTS_TOPIC)
    changes.owe_erasure(db, remains.erasures)
    return lost


def _cannot_read_state(path: Path, *, holds_chats: bool) -> bool:
    """False too where SQLite cannot read the schema, since the pages themselves may be whole."""
    with closing(sqlite3.connect(f"{file_uri(path)}?immutable=1", uri=True)) as connection:
        try:
            connection.execute("SELECT name FROM sqlite_master").fetchall()
        except sqlite3.Error:
            return False
        try:
            rows = connection.execute("SELECT * FROM state").fetchall()
            if holds_chats:
                rows += connection.execute("SELECT * FROM chat_sources").fetchall()
            return not all(_is_json(value) for *_, value in rows)
        except (sqlite3.Error, TypeError):
            return True


def _swap(path: Path, new: Path) -> Path:
    kept = new_damaged_path(path)
    with file_guard.changing_files(path):
        try:
            os.link(path, kept)  # So that at no moment is there no store.
        except OSError:
            atomic.move(path, kept)
        try:
            atomic.move(new, path)
        except OSError:  # On Windows, another program has the store open.
            with suppress(OSError):
                if path.exists():
                    atomic.remove(kept)
                else:
                    atomic.move(kept, path)
            raise
        atomic.remove(Path(f"{path}-shm"))
        with suppress(FileNotFoundError):
            atomic.move(wal.path_of(path), wal.path_of(kept))
    atomic.flush_folder(path.parent)
    return kept
