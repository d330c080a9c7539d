"""The backup format: a header line, then every change, byte for byte. Restoring is a union.

The chats come last, after the spaces that they belong to.
"""

import itertools
import json
import sqlite3
from collections import Counter
from collections.abc import Callable, Container, Iterable, Iterator, Set
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, NamedTuple

from ygg.domain.chat import id_of
from ygg.domain.memory import MEMORY_PREFIXES
from ygg.errors import Refusal
from ygg.importers import jsonstream
from ygg.importers.own_output import BACKUP_FORMAT, backup_header, is_backup
from ygg.importers.report import DELETED_SINCE, LEFT, Progress, Report
from ygg.store.chats.intake import Fate, Intake
from ygg.store.context import Context
from ygg.store.log import changes, lineage
from ygg.store.placing import spaces
from ygg.store.projections import handovers
from ygg.store.sqlite.database import Damaged, StoreError
from ygg.store.sqlite.sql import Db
from ygg.store.store import Store
from ygg.system.files import textfiles
from ygg_sync import change as change_format
from ygg_sync import merge
from ygg_sync.change import Change, InvalidChange
from ygg_sync.replica import Held
from ygg_sync.space_keys import LOCAL, SHARED, is_bookkeeping, is_chat, is_named, space_of

# Every earlier version is read. Only a backup with chats has the latest, which older ygg refuses.
VERSION = 4
_WITHOUT_CHATS = _FIRST_WITH_CONSENTS = 3
_BATCH_CHANGES = 2000

IsKnown = Callable[[bytes], bool]
"""Gets a line before it is parsed, which takes most of the time."""


class Written(NamedTuple):
    changes: int
    damaged: int
    """Changes that no longer match their ids, and were left out."""
    chats_fault: str = ""
    """Why chats may be missing."""


@dataclass
class BackupReport(Report):
    chats: Report = field(default_factory=Report)


class _Chats:
    """All that can be read of them. No trouble with their file keeps a memory out of a backup."""

    def __init__(self, store: Store, opened: ExitStack) -> None:
        self._path, self.fault = store.chats_path, ""
        self._db, self.named = None, list[str]()
        try:
            if db := opened.enter_context(store.read_chats()):
                self._db, self.named = db, changes.named_spaces(db)
        except (StoreError, sqlite3.Error) as error:
            self._fail(error)

    def lines(self, chosen: Iterable[str]) -> Iterator[bytes]:
        for space in chosen if self._db else ():
            assert self._db
            try:
                sound = 0
                for held in changes.stream(self._db, space):
                    sound += 1
                    yield held.line + b"\n"
                if sound < changes.count(self._db, space):
                    self._fail()
            except sqlite3.Error:
                self._fail()

    def _fail(self, error: Exception | None = None) -> None:
        is_other = isinstance(error, StoreError) and not isinstance(error, Damaged)
        self.fault = str(error) if is_other else f"{self._path} is damaged. Run `ygg repair`"


def export(store: Store, out: IO[bytes], space: str | None = None) -> Written:
    """Write one space or, without `space`, all of them and what is local."""
    with store.read() as db, ExitStack() as opened:
        return _export(db, _Chats(store, opened), out, space)


def export_only(db: Db, out: IO[bytes], space: str, ids: Container[bytes]) -> Written:
    """Those of the space's changes, without hand-overs, its roster or any chat."""
    handed, lines, sound = handovers.keys(db), [], 0
    for held in changes.stream(db, space):
        sound += 1
        if held.id in ids and not (held.key in handed or is_bookkeeping(held.key)):
            lines.append(held.line + b"\n")
    out.writelines([_header(_WITHOUT_CHATS, len(lines), [space]), *lines])
    return Written(len(lines), changes.count(db, space) - sound)


def _header(version: int, total: int, chosen: Iterable[str]) -> bytes:
    header = {"format": BACKUP_FORMAT, "version": version, "changes": total}
    if carried := list(filter(is_named, chosen)):
        header["spaces"] = carried
    return json.dumps(header).encode() + b"\n"


def _export(db: Db, chats: _Chats, out: IO[bytes], space: str | None) -> Written:
    named = sorted({*changes.named_spaces(db), *chats.named} - spaces.left(db))
    chosen = [LOCAL, SHARED, *named] if space is None else [space]

    # They expire in two weeks, and a backup would keep their prompts for longer.
    handed = handovers.keys(db)

    def sound() -> Iterator[Held]:
        return (held for each in chosen for held in changes.stream(db, each))

    is_kept = Counter(held.key not in handed for held in sound())
    of_chats = sum(1 for _ in chats.lines(chosen))
    total, version = is_kept[True] + of_chats, VERSION if of_chats else _WITHOUT_CHATS
    out.write(_header(version, total, chosen))
    out.writelines(held.line + b"\n" for held in sound() if held.key not in handed)
    out.writelines(chats.lines(chosen))
    damaged = sum(changes.count(db, each) for each in chosen) - is_kept.total()
    return Written(total, damaged, chats.fault)


def holds_memories(path: Path) -> bool:
    return any(map(_is_memory_text, read(str(path), Report())))


def only_in(db: Db, path: Path, space: str | None = None, ids: Set[bytes] | None = None) -> int:
    """How many memories would lose a change if an export of `space` took this file's place.

    What was deleted here, or belongs to a space that was left, is meant to go. With `ids`, the
    export has only those changes.
    """
    left, lost = spaces.left(db), set()
    for batch in _batches(read(str(path), Report())):
        keys = {change.key for change in batch if _is_memory_text(change)}
        keys = {key for key in keys if space_of(key) not in left} - lineage.ended_among(db, keys)
        exported = changes.of_keys(db, (key for key in keys if space in (None, space_of(key))))
        held = {change.id for history in exported.values() for change in history}
        held = held if ids is None else held & ids
        lost |= {change.key for change in batch if change.key in keys and change.id not in held}
    return len(lost)


def chats_only_in(context: Context, path: Path, space: str | None = None) -> int:
    """As `only_in`, for chats."""
    if backup_header(_first_line(str(path))).get("version") != VERSION:
        return 0
    lost = 0
    with context.store.read() as db, context.store.read_chats() as chats:
        intake = Intake(context.projects(db))
        for history in _by_key(_chat_parts(str(path))):
            fate, _, lacking = intake.judge(chats, history)
            key = history[0].key
            is_left_out = fate is Fate.PRESENT and space not in (None, space_of(key))
            is_of_unknown_space = fate is Fate.ELSEWHERE and not intake.holds(space_of(key))
            lost += bool(lacking) or is_left_out or is_of_unknown_space
    return lost


def _chat_parts(path: str) -> Iterator[Change]:
    return (each for each in read(path, Report()) if is_chat(each.key) and not each.deleted)


def _is_memory_text(change: Change) -> bool:
    return change.key.startswith(MEMORY_PREFIXES) and merge.TEXT_FIELD in change.set


def is_backup_file(path: Path) -> bool:
    return is_backup(_first_line(str(path)))


def _first_line(path: str) -> str:
    return next((line for line in _lines(path, Report()) if line.strip()), "")


def unite(
    context: Context,
    path: str,
    progress: Progress,
    *,
    dry_run: bool = False,
    without: Container[str] = (),
) -> BackupReport:
    """Of the keys in `without`, only tombstones are taken."""
    report = BackupReport()
    with context.store.read() as db:
        held = set(spaces.ids(db))
    # An older backup has the spaces' rules, but no record that the person agreed to them.
    version = backup_header(_first_line(path)).get("version")
    is_before_consents = version not in range(_FIRST_WITH_CONSENTS, VERSION + 1)
    done, has_chats, ended_chats, arriving = 0, False, list[Change](), set[str]()
    wanted = (each for each in read(path, report) if each.deleted or each.key not in without)
    for batch in _batches(wanted):
        incoming = [each for each in batch if not is_chat(each.key)]
        has_chats |= len(incoming) < len(batch)
        ended_chats += [each for each in batch if each.deleted and is_chat(each.key)]
        arriving.update(space_of(each.key) for each in incoming)
        done += len(incoming)
        if dry_run or not incoming:
            with context.store.read() as db:
                _count(db, incoming, report)
        else:
            with context.store.write() as transaction:
                _count(transaction.db, incoming, report)
                named = set(filter(is_named, (space_of(each.key) for each in incoming)))
                if is_before_consents and (new := named - spaces.left(transaction.db) - held):
                    spaces.set_trusted(transaction.db, new, is_trusted=True)
                transaction.add(incoming)
        progress(done)
    if has_chats:
        with context.store.read() as db:
            intake = Intake(context.projects(db), arriving)
        # The tombstones go first: a chat that has moved is alive under only one of its keys.
        intake.note_ended(ended_chats)
        ended_chats = [each for each in ended_chats if intake.holds(space_of(each.key))]
        for batch in itertools.chain(_batches(ended_chats), _batches(_chat_parts(path))):
            _unite_chats(context.store, intake, batch, report.chats, dry_run=dry_run)
            progress(done := done + len(batch))
    return report


def _unite_chats(
    store: Store, intake: Intake, batch: list[Change], report: Report, *, dry_run: bool
) -> None:
    """The batch has only tombstones, or none."""

    def taken(db: Db | None) -> Iterator[Change]:
        if batch[0].deleted:
            report.deleted += intake.count_erased(db, batch) if db else 0
            yield from batch
            return
        for history in _by_key(batch):
            fate, _, lacking = intake.judge(db, history)
            report.added += fate is Fate.ADDED
            report.updated += fate is Fate.UPDATED
            report.duplicates += fate is Fate.PRESENT
            if not (lacking or fate is Fate.PRESENT):
                report.skip("", fate.value, unreadable=False, id=id_of(history[0].key))
            yield from lacking

    if dry_run:
        with store.read_chats() as db:
            list(taken(db))
    else:
        with store.chats_to_write().write() as transaction:
            transaction.add(list(taken(transaction.db)))


def read(path: str, report: Report, is_known: IsKnown = lambda _: False) -> Iterator[Change]:
    """Every sound line that is not known. What is damaged or missing goes into `report`."""
    promised = found = 0
    for number, text in enumerate(_lines(path, report), 1):
        if not (line := text.strip()):
            continue
        if BACKUP_FORMAT in line[:64] and (header := backup_header(line)):
            if header.get("version") not in range(1, VERSION + 1):
                raise Refusal(f"{path} is a backup from a newer ygg. Update ygg to read it")
            promised += count if isinstance(count := header.get("changes"), int) else 0
            continue
        found += 1
        try:
            if not is_known(encoded := line.encode()):
                yield change_format.parse(encoded)
        except UnicodeEncodeError:
            report.skip(path, f"it {textfiles.NOT_UTF8}", line=number)
        except InvalidChange as error:
            report.skip(path, f"not a change: {error}", line=number)
    if found < promised:
        report.skip(path, f"the backup is cut short: it has {found} of its {promised} changes")


def _lines(path: str, report: Report) -> Iterator[str]:
    if Path(path).is_dir():
        raise Refusal(f"{path} is a folder. Give the file that `ygg export` wrote")
    with jsonstream.open_plain(Path(path)) as file:
        try:
            yield from textfiles.lines_of(file, change_format.MAX_LINE_BYTES + 1)
        except jsonstream.DAMAGE:
            report.skip(path, "the rest of the file cannot be read")


def _by_key(every: Iterable[Change]) -> Iterator[list[Change]]:
    return (list(history) for _, history in itertools.groupby(every, lambda change: change.key))


def _batches(every: Iterable[Change]) -> Iterator[list[Change]]:
    """One key's changes stay in one batch."""
    batch: list[Change] = []
    size = 0
    for history in _by_key(every):
        batch += history
        size += sum(len(change.line) for change in history)
        if len(batch) >= _BATCH_CHANGES or size >= change_format.MAX_LINE_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _count(db: Db, incoming: list[Change], report: Report) -> None:
    held = changes.of_keys(db, {change.key for change in incoming})
    left = spaces.left(db)
    for history in _by_key(incoming):
        key = history[0].key
        added, erased = merge.union(held.get(key, []), history)
        if not any(map(_is_memory_text, erased or history)):
            continue
        if space_of(key) in left:
            report.skip("", LEFT, unreadable=False, id=key)
        elif history[0].deleted:
            report.deleted += 1
        elif added:
            report.added += 1
        elif any(change.deleted for change in held[key]):
            report.skip("", DELETED_SINCE, unreadable=False, id=key)
        else:
            report.duplicates += 1
