"""What lies in a synced folder, told from the names alone.

The bucket files are in a subfolder, the edition. Its name says all that a repository's marker does,
so no file has to arrive before another. A new key makes a new edition, and where two are found
every machine takes the same one.
"""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from enum import Enum, auto
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

import msgspec

from ygg_sync.git.errors import Refused
from ygg_sync.git.layout import CHATS, FORMAT, VERSION, Encryption, Marker, TooLarge, read_marker
from ygg_sync.space_keys import SHARED

# A service may add to the name of a file or a folder, as in `NAME (conflicted copy)`.
_EDITION = re.compile(
    r"ygg(\d{1,4})-(\d{1,9})-([0-9a-z]+)-(?:plain|(\d\d)-([0-9a-f]{32})-([0-9a-f]{32}))"
)
_PART = re.compile(r"[0-5]\d|6[0-3]")
_BUCKET = re.compile(r"(?<!\d)(?:[0-5]\d|6[0-3])-(?:\d{1,9}-)?[0-9a-f]{32}")
# What stands in for a file whose content is only in the cloud.
_STUB_ENDINGS = (".icloud", ".nextcloud", ".owncloud", ".rsls", ".rslsc", ".cloud")
_PASSING_ENDINGS = (".tmp", ".partial", ".part", ".download", ".!sync")
# Twelve times what a space and its chats have.
_MAX_FILES = 100_000


class Edition(NamedTuple):
    """The greatest one counts. So nobody can turn an encrypted folder back into a plain one."""

    is_encrypted: bool
    number: int
    name: str

    @classmethod
    def called(cls, name: str) -> "Edition | None":
        found = _EDITION.match(name)
        return cls(bool(found[4]), int(found[2]), found[0]) if found else None

    @classmethod
    def new(cls, number: int, space: str, key: Encryption | None) -> "Edition":
        kept = f"{key.cost}-{key.salt}-{key.check}" if key else "plain"
        return cls(bool(key), number, f"ygg{VERSION}-{number}-{space}-{kept}")

    def marker(self) -> Marker:
        found = _EDITION.match(self.name)
        assert found
        version, _, space, cost, salt, check = found.groups()
        key = Encryption(salt, int(cost), check) if cost else None
        return read_marker(msgspec.json.encode(Marker(FORMAT, int(version), key, space or SHARED)))


class State(Enum):
    WHOLE = auto()
    """As far as its name and size tell."""
    STUB = auto()
    ARRIVING = auto()
    """It is empty, or has a service's name for a file that it is still writing."""


class Entry(NamedTuple):
    path: str
    """From the synced folder, with `/`."""
    name: str
    """As the layout would call it."""
    size: int
    time: int
    state: State


def editions_in(folder: Path) -> dict[Edition, list[Entry]]:
    """Those that have a file. Links and hidden folders, such as `.stversions`, are passed over."""
    found: dict[Edition, list[Entry]] = defaultdict(list)
    for top in _folders_in(str(folder)):
        if edition := Edition.called(top.name):
            ending = ".sealed" if edition.is_encrypted else ".jsonl"
            for path, part in _parts_in(top.path, top.name, ""):
                found[edition] += _entries_in(folder, path, part, ending)
                if len(found[edition]) > _MAX_FILES:
                    raise TooLarge(f"more than {_MAX_FILES:,} files")
    return {edition: entries for edition, entries in found.items() if entries}


def _folders_in(path: str) -> list[os.DirEntry[str]]:
    return [each for each in _inside(path) if each.is_dir(follow_symlinks=False)]


def _inside(path: str) -> list[os.DirEntry[str]]:
    """The service may remove anything at any moment."""
    with suppress(FileNotFoundError, NotADirectoryError), os.scandir(path) as found:
        return list(found)
    return []


def _parts_in(whole: str, path: str, start: str) -> Iterator[tuple[str, str]]:
    """Each folder of bucket files: its path, and how the layout's names start in it."""
    for each in _folders_in(whole):
        if number := _PART.match(each.name):
            yield f"{path}/{each.name}", f"{start}{number[0]}/"
        elif not start and each.name.startswith(CHATS.rstrip("/")):
            yield from _parts_in(each.path, f"{path}/{each.name}", CHATS)


def _entries_in(folder: Path, path: str, part: str, ending: str) -> Iterator[Entry]:
    for each in _inside(f"{folder}/{path}"):
        name = each.name
        if not ((found := _BUCKET.search(name)) and each.is_file(follow_symlinks=False)):
            continue
        try:
            stat = each.stat(follow_symlinks=False)
        except FileNotFoundError:
            continue
        state = State.WHOLE
        if name.endswith(_STUB_ENDINGS):
            state = State.STUB
        elif found.start() or not stat.st_size or name.endswith(_PASSING_ENDINGS):
            state = State.ARRIVING
        yield Entry(
            f"{path}/{name}", part + found[0] + ending, stat.st_size, stat.st_mtime_ns, state
        )


def digests_of(entries: Iterable[Entry]) -> dict[str, tuple[int, int]]:
    """For each folder of bucket files, two numbers that change when any file in it does."""
    parts = defaultdict(list)
    for entry in entries:
        parts[part_of(entry.name)].append(f"{entry.path} {entry.size} {entry.time}")
    return {part: (len(lines), int(_digest(lines)[:15], 16)) for part, lines in parts.items()}


def part_of(name: str) -> str:
    return name.rpartition("/")[0]


def tip_of(editions: dict[Edition, list[Entry]]) -> str:
    """Stands for the folder as it is, as a commit does for a repository."""
    every = (entry for entries in editions.values() for entry in entries)
    return _digest([f"{entry.path} {entry.size} {entry.time}" for entry in every])


def _digest(lines: list[str]) -> str:
    return sha256("\n".join(sorted(lines)).encode(errors="surrogatepass")).hexdigest()[:32]


def chosen(editions: Iterable[Edition], known: str) -> Edition | None:
    """That of the last sync counts even if its files are gone, so an old key never returns."""
    found = [*editions, *filter(None, [Edition.called(known)])]
    if len({each.marker().space for each in found}) > 1:
        raise Refused(
            "it was used for two spaces, and nothing was written. Give each a folder of its own"
        )
    return max(found, default=None)
