"""Exports and dated backups. Neither ever takes the place of a better one.

A dated backup's name holds its time and a random mark of the home that wrote it. So several
machines can share a folder, and a new home never takes an earlier one's backups for its own.
"""

import hashlib
import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import IO, NamedTuple

import msgspec

from ygg.domain.shapes import BackedUp, BackupHealth, Exported
from ygg.errors import Refusal, YggError, explain
from ygg.git_sync.records import Records
from ygg.importers.report import Report
from ygg.operations.maintenance import backup_format
from ygg.operations.table import Operations
from ygg.store.context import Context
from ygg.store.log import changes
from ygg.store.placing import spaces
from ygg.store.projections import memories
from ygg.store.projections.memories import Filter
from ygg.store.recovery import check
from ygg.store.sqlite.database import Damaged
from ygg.store.sqlite.sql import Db
from ygg.system.home import Home
from ygg.system.settings import Settings
from ygg_sync import atomic
from ygg_sync.change import Change
from ygg_sync.git.location import Drive, Location, drive_of, is_out

_TURN_S = 60.0
_RECORD_FILE = "backups.json"
_NAME = re.compile(r"ygg-(?P<time>[0-9T.-]{21})Z-(?P<mark>[0-9a-f]{8})\.jsonl")
_TIME = "%Y-%m-%dT%H%M%S.%f"


class BackupRecord(msgspec.Struct):
    """What a home knows of its backups. It is not in the store, which may be the thing lost."""

    mark: str = msgspec.field(default_factory=lambda: os.urandom(4).hex())
    drive: Drive | None = None
    sums: dict[str, str] = {}
    """The SHA-256 of each file as it was written, by its name."""


class KeptBackup(NamedTuple):
    path: Path
    at: float
    mark: str


# Writing


def export_stream(
    context: Context, out: IO[bytes], space: str | None = None, *, unsent: bool = False
) -> int:
    """Returns the number of changes."""
    with context.store.read() as db:
        return _whole(_write(context, db, out, *_choice(context, db, space, unsent=unsent)))


def _choice(
    context: Context, db: Db, space: str | None, *, unsent: bool
) -> tuple[str | None, set[bytes] | None]:
    """The id of the space and the ids of the changes to export. None stands for all."""
    chosen = None if space is None else spaces.find(db, space)
    if not unsent:
        return chosen, None
    if chosen is None:
        raise Refusal("--unsent needs --space")
    records = [each for each in Records(context.home, context.settings).all if each.space == chosen]
    if not records:
        raise Refusal("--unsent is for a space that has been synced with a repository")
    fullest = max(records, key=lambda each: each.position or 0)
    stored = changes.ids_in(db, [changes.ALL_BUCKETS], chosen)
    since = {id for id, position in stored if position > (fullest.position or 0)}
    return chosen, since.difference(fullest.fetched)


def _write(
    context: Context, db: Db, out: IO[bytes], space: str | None, ids: set[bytes] | None
) -> backup_format.Written:
    if space is None or ids is None:
        return backup_format.export(context.store, out, space)
    return backup_format.export_only(db, out, space, ids)


def export_file(
    context: Context,
    out: str | os.PathLike[str],
    *,
    space: str | None = None,
    force: bool = False,
    unsent: bool = False,
) -> Exported:
    """Write every change to a file. Only `force` replaces an export that holds more."""
    out = os.fspath(out)
    path = Path(os.path.realpath(os.path.expanduser(out)))
    if path.is_dir() or not path.parent.is_dir():
        raise Refusal(f"{out} must name a file in a folder that exists")
    if path.exists() and not path.is_file():  # A device or a pipe is written to, never replaced.
        with path.open("wb") as device:
            return {
                "path": str(path),
                "changes": export_stream(context, device, space, unsent=unsent),
            }
    is_replaced = path.exists() and path.stat().st_size > 0
    # Our database is not even opened: closing a handle on it drops our locks.
    if is_replaced and (context.store.is_at(path) or not backup_format.is_backup_file(path)):
        raise Refusal(
            f"{out} exists and is not a backup, so it was left alone. Choose another name"
        )
    with context.store.read() as db, atomic.replacing(path) as file:
        chosen, ids = _choice(context, db, space, unsent=unsent)
        written = _write(context, db, file, chosen, ids)
        if is_replaced and not force and (loss := _loss(context, db, path, chosen, ids, written)):
            raise Refusal(
                f"{out} was left alone: {loss}. Choose another name, or replace it with --force"
            )
    return {"path": str(path), "changes": _whole(written)}


def back_up(
    context: Context, to: str | os.PathLike[str] | None = None, *, keep: int | None = None
) -> BackedUp:
    """Write a dated backup, and remove the oldest. `to` and `keep` hold from now on."""
    home, settings = context.home, context.settings
    with home.lock("backup", "writing a backup", _TURN_S):
        record = _record_of(home)
        if keep is not None:
            settings.set("backup_keep", str(keep))
        if to is None:
            folder = _present_folder(context, record)
        else:
            folder = _choose(context, record, os.fspath(to))
        record.drive = drive_of(Location("folder", str(folder / "backup")))
        _save_record(home, record)
        for unfinished in folder.glob(f".ygg-*-{record.mark}.jsonl.*.tmp"):
            atomic.remove(unfinished)
        earlier = [each for each in in_folder(folder) if each.mark == record.mark]
        to_the_millisecond = datetime.fromtimestamp(context.clock(), UTC).strftime(_TIME)[:-3]
        path = folder / f"ygg-{to_the_millisecond}Z-{record.mark}.jsonl"
        with context.store.read() as db:
            if _is_empty(db) and any(backup_format.holds_memories(each.path) for each in earlier):
                raise YggError(
                    f"the store holds no memory, so the backups in {folder} were left as they "
                    "are. `ygg restore` lists what they can bring back"
                )
            with atomic.replacing(path) as file:
                written = backup_format.export(context.store, file)
            record.sums[path.name] = _checksum(path)
            _save_record(home, record)
            if written.damaged or check.damaged_pages(db):
                raise YggError(
                    f"the store is damaged. {path} holds what could be read, and no older backup "
                    "was removed. Run `ygg repair`"
                )
            if fault := written.chats_fault or _damage_to_chats(context):
                raise YggError(
                    f"{path} holds every memory but may lack chats, and no older backup was "
                    f"removed: {fault}"
                )
            surplus = earlier[settings.number("backup_keep") - 1 :]
            removed, held_back = _rotate(context, db, surplus)
        for each in removed:
            record.sums.pop(each.name, None)
        _save_record(home, record)
    return {
        "path": str(path),
        "changes": written.changes,
        "kept": 1 + len(earlier) - len(removed),
        "removed": list(map(str, removed)),
        "held_back": list(map(str, held_back)),
        "of_other_homes": sum(each.mark != record.mark for each in in_folder(folder)),
    }


def _damage_to_chats(context: Context) -> str:
    with suppress(Damaged), context.store.read_chats() as db:
        if not (db and check.damaged_pages(db)):
            return ""
    return f"{context.store.chats_path} is damaged. Run `ygg repair`"


def _rotate(context: Context, db: Db, surplus: list[KeptBackup]) -> tuple[list[Path], list[Path]]:
    """Those removed, and those that stay because they may be the last copy of something."""
    removed, held_back = [], []
    for each in surplus:
        try:
            is_needed = backup_format.only_in(db, each.path) > 0
            is_needed = is_needed or backup_format.chats_only_in(context, each.path) > 0
        except (OSError, Refusal):
            is_needed = True
        if is_needed:
            held_back.append(each.path)
        else:
            atomic.remove(each.path)
            removed.append(each.path)
    return removed, held_back


def _choose(context: Context, record: BackupRecord, to: str) -> Path:
    if not to.strip():
        raise Refusal("the folder's name is empty. Give --to a folder, best on another disk")
    folder = Path(os.path.abspath(os.path.expanduser(to)))
    if Path(os.path.realpath(folder)).is_relative_to(context.home.path):
        raise Refusal(f"{folder} is inside ygg's home, and would be lost with it. Choose another")
    is_same = folder == folder_of(context.settings)
    if is_same and is_out(record.drive, exists=True):
        raise _away(folder)
    try:
        folder.mkdir(atomic.PRIVATE_FOLDER, parents=True, exist_ok=True)
    except OSError as error:
        raise Refusal(f"the backups cannot go there: {explain(error)}") from None
    if not os.access(folder, os.W_OK):
        raise Refusal(f"the backups cannot go there: {folder} is read-only")
    context.settings.set("backup_dir", str(folder))
    return folder


def _present_folder(context: Context, record: BackupRecord) -> Path:
    folder = folder_of(context.settings)
    if folder is None:
        raise Refusal("no folder is chosen yet. Run `ygg backup --to DIR`, best on another disk")
    # The setting may have been changed by hand.
    if record.drive is None or record.drive.folder != os.path.realpath(folder):
        if not folder.is_dir():
            raise _away(folder)
        return _choose(context, BackupRecord(), str(folder))
    has_backups = bool(kept_backups(context.home, context.settings))
    if not folder.is_dir() or is_out(record.drive, exists=has_backups):
        raise _away(folder)
    return folder


def _away(folder: Path) -> YggError:
    return YggError(
        f"no backup was written: {folder} is gone, or its drive is not mounted. "
        "Plug it in, or choose another folder with `ygg backup --to DIR`"
    )


def _loss(
    context: Context,
    db: Db,
    path: Path,
    space: str | None,
    ids: set[bytes] | None,
    written: backup_format.Written,
) -> str | None:
    """What speaks against replacing the export at `path`."""
    if written.damaged or written.chats_fault:
        return "the store is damaged (see `ygg repair`)"
    if _is_empty(db, space) and backup_format.holds_memories(path):
        return "it holds memories, and this export would hold none"
    if count := backup_format.only_in(db, path, space, ids):
        return f"this export would lack {count} of its memories or their edits"
    # An export of chosen changes has the chats of no space.
    if count := backup_format.chats_only_in(context, path, space if ids is None else ""):
        return f"this export would lack {count} of its chats or their turns"
    return None


def _is_empty(db: Db, space: str | None = None) -> bool:
    return not memories.count(db, Filter(archived=None, spaces=None if space is None else [space]))


def _whole(written: backup_format.Written) -> int:
    if written.damaged:
        raise YggError(
            f"damage kept {written.damaged} of the changes out of the export. Run `ygg repair`"
        )
    if written.chats_fault:
        raise YggError(f"the export holds every memory, but may lack chats: {written.chats_fault}")
    return written.changes


# Finding and reading dated backups, which needs no store


def folder_of(settings: Settings) -> Path | None:
    return Path(settings["backup_dir"]).expanduser() if settings["backup_dir"] else None


def in_folder(folder: Path) -> list[KeptBackup]:
    """Those of every home, newest first. None if the folder is away."""
    found = []
    for path in folder.glob("ygg-*.jsonl"):
        with suppress(ValueError):
            if name := _NAME.fullmatch(path.name):
                at = datetime.strptime(name["time"], _TIME).replace(tzinfo=UTC)
                found.append(KeptBackup(path, at.timestamp(), name["mark"]))
    return sorted(found, key=lambda each: each.at, reverse=True)


def kept_backups(home: Home, settings: Settings) -> list[KeptBackup]:
    """This home's, newest first."""
    folder, mark = folder_of(settings), _record_of(home).mark
    return [each for each in in_folder(folder) if each.mark == mark] if folder else []


def paths(client: Operations) -> list[str]:
    """Those of this home's dated backups, newest first."""
    return [str(each.path) for each in kept_backups(client.home, client.settings)]


def health(client: Operations) -> BackupHealth:
    """It reads this home's backups from the newest on, until one is sound."""
    folder, kept = folder_of(client.settings), kept_backups(client.home, client.settings)
    faults: list[str] = []
    for each in kept:
        try:
            if not each.path.stat().st_size:
                faults.append(f"{each.path} is empty")
            elif is_intact(client.home, each.path):
                break
            else:
                faults.append(f"{each.path} has changed since it was written")
        except OSError as error:
            faults.append(explain(error))
    return {
        "folder": str(folder) if folder else None,
        "times": [each.at for each in kept],
        "sound_at": kept[len(faults)].at if len(faults) < len(kept) else None,
        "faults": faults,
    }


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def is_intact(home: Home, path: Path) -> bool:
    """False only for a file that this home wrote, and whose bytes have changed since."""
    written = _record_of(home).sums.get(path.name)
    return written is None or written == _checksum(path)


def changes_in(
    home: Home,
    path: Path,
    on_damage: Callable[[str], None],
    is_known: backup_format.IsKnown = lambda _: False,
) -> Iterator[Change]:
    """All that is readable in the file, with tombstones and repeats. Each fault is one call."""
    report = Report()
    try:
        yield from backup_format.read(str(path), report, is_known)
        if report.skipped:
            on_damage(f"{path} is damaged: {report.skipped[-1]['reason']}")
        elif not is_intact(home, path):
            on_damage(f"{path} has changed since it was written, so check its texts")
    except (OSError, YggError) as error:
        on_damage(explain(error))


def _record_of(home: Home) -> BackupRecord:
    try:
        return msgspec.json.decode((home.path / _RECORD_FILE).read_bytes(), type=BackupRecord)
    except (FileNotFoundError, ValueError, msgspec.DecodeError):
        return BackupRecord()


def _save_record(home: Home, record: BackupRecord) -> None:
    atomic.replace(home.path / _RECORD_FILE, msgspec.json.encode(record))
