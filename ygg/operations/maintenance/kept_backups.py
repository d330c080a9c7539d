"""The dated backups in the folder that the person chose. Reading them needs no store.

A file's name holds its time and a random mark of the home that wrote it. So several machines can
share a folder, and a new home never takes an earlier one's backups for its own.
"""

import hashlib
import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

import msgspec

from ygg.errors import YggError, explain
from ygg.importers.report import Report
from ygg.operations.maintenance import backup_format
from ygg.system.home import Home
from ygg.system.settings import Settings
from ygg_sync import atomic
from ygg_sync.change import Change
from ygg_sync.git.location import Drive

OnDamage = Callable[[str], None]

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


def record_of(home: Home) -> BackupRecord:
    try:
        return msgspec.json.decode(_record_file(home).read_bytes(), type=BackupRecord)
    except (FileNotFoundError, ValueError, msgspec.DecodeError):
        return BackupRecord()


def save_record(home: Home, record: BackupRecord) -> None:
    atomic.replace(_record_file(home), msgspec.json.encode(record))


def folder_of(settings: Settings) -> Path | None:
    return Path(settings["backup_dir"]).expanduser() if settings["backup_dir"] else None


def name_for(at: float, mark: str) -> str:
    to_the_millisecond = datetime.fromtimestamp(at, UTC).strftime(_TIME)[:-3]
    return f"ygg-{to_the_millisecond}Z-{mark}.jsonl"


def in_folder(folder: Path) -> list[KeptBackup]:
    """Those of every home, newest first. None if the folder is away."""
    found = []
    for path in folder.glob("ygg-*.jsonl"):
        with suppress(ValueError):
            if name := _NAME.fullmatch(path.name):
                at = datetime.strptime(name["time"], _TIME).replace(tzinfo=UTC)
                found.append(KeptBackup(path, at.timestamp(), name["mark"]))
    return sorted(found, key=lambda each: each.at, reverse=True)


def kept(home: Home, settings: Settings) -> list[KeptBackup]:
    """This home's, newest first."""
    folder, mark = folder_of(settings), record_of(home).mark
    return [each for each in in_folder(folder) if each.mark == mark] if folder else []


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def is_intact(home: Home, path: Path) -> bool:
    """False only for a file that this home wrote, and whose bytes have changed since."""
    written = record_of(home).sums.get(path.name)
    return written is None or written == checksum(path)


def changes_in(home: Home, paths: Iterable[Path], on_damage: OnDamage) -> Iterator[Change]:
    """All that is readable in each file, with tombstones and repeats. Each fault is one call."""
    for path in paths:
        report = Report()
        try:
            yield from backup_format.read(str(path), report)
            if report.skipped:
                on_damage(f"{path} is damaged: {report.skipped[-1]['reason']}")
            elif not is_intact(home, path):
                on_damage(f"{path} has changed since it was written, so check its texts")
        except (OSError, YggError) as error:
            on_damage(explain(error))


def _record_file(home: Home) -> Path:
    return home.path / "backups.json"
