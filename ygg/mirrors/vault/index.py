"""Which file in the vault belongs to which memory, and what was last seen in it."""

import json
import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from stat import S_ISREG

import msgspec

from ygg.domain.jsontype import Json
from ygg.mirrors.vault import files, markdown
from ygg.store.sqlite import state
from ygg.store.sqlite.sql import Db
from ygg.system.text import digest_of, normalise

TOPIC = "vault_file"
PLACES = "vault_place"
"""By key, the id of each memory's note. Empty if it has several files, or one with a problem."""
_SYNC_CONFLICT = re.compile(r"\.sync-conflict-|conflicted copy", re.I)


class IndexEntry(msgspec.Struct, array_like=True, gc=False):
    """Kept under a hash of the path, because a note's name holds its first words."""

    key: str = ""
    signature: str = ""
    """Empty if the file has to be read again."""
    is_main: bool = False
    is_spare: bool = False
    """Written in place of a note that went missing, which may yet come back."""
    is_materialized: bool = False
    shown: str = ""
    """The version that the file held when it was last read or written."""
    claimed: str | None = None
    read_as: str = ""
    """A note that names the version `claimed` has been edited up to this one."""
    has_problem: bool = False
    texts: tuple[str, ...] = ()
    """What `hashes.of_texts` gave for the memory."""
    stamps: dict[str, int] = {}
    """Of its changes, which a move erases. See `versions.translated`."""
    digest: str = ""
    """Of the note as ygg left it. It tells ygg's own write when there is no signature yet."""

    def version_for(self, claimed: str) -> str:
        """What a note that names the version `claimed` was edited from."""
        return self.read_as if claimed == self.claimed else claimed or self.shown


@dataclass(slots=True)
class File:
    name: str
    """The path inside the vault, with slashes."""
    id: str = ""
    entry: IndexEntry = field(default_factory=IndexEntry)
    is_touched: bool = False

    @property
    def stem(self) -> str:
        return self.name.rpartition("/")[2][:-3]

    @property
    def folder(self) -> str:
        return self.name.rpartition("/")[0]

    @property
    def is_backup(self) -> bool:
        """In a trash, or kept by an editor: never read, but removed with its memory."""
        return "/." in f"/{self.name}" or not self.name.lower().endswith(".md")

    @property
    def is_sync_conflict(self) -> bool:
        return bool(_SYNC_CONFLICT.search(self.name))


def file_id(name: str) -> str:
    return digest_of(normalise("NFC", name))[:16]


class Index:
    """The files that one pass has found, each with what the pass before recorded of it."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.files: dict[str, File] = {}
        self.vanished: dict[str, IndexEntry] = {}
        """The notes that are no longer where they were, by key."""
        self._saved: dict[str, IndexEntry] = {}
        self._saved_places: dict[str, str] = {}

    def find_all(self, db: Db, on_error: Callable[[OSError], None]) -> None:
        self._saved, self._saved_places = entries(db), state.all_of(db, PLACES)
        for name, found in files.walk(self.root, on_error):
            try:
                signature = files.signature(found.stat(follow_symlinks=False))
            except OSError:  # Gone since it was listed.
                continue
            file = self.add(name)
            file.is_touched = file.entry.signature != signature
            file.entry.signature = signature
        self.vanished = {
            entry.key: entry
            for name, entry in self._saved.items()
            if name not in self.files and entry.is_main
        }

    def find(self, db: Db, key: str, place: str, guesses: Iterable[str]) -> File | None:
        """The memory's note, if it has one of these names and is as ygg left it."""
        name = next((name for name in guesses if file_id(name) == place), None)
        entry = entry_at(db, place)
        if not (name and entry and entry.key == key and is_unchanged(self.root / name, entry)):
            return None
        self._saved[place], self._saved_places[key] = entry, place
        return self.add(name)

    def differences(self) -> dict[str, Json]:
        """What to put into each topic of `state`."""
        places: dict[str, str] = {}
        for file in self.files.values():
            if (entry := file.entry).key and not (file.is_backup or entry.is_materialized):
                is_plain = entry.is_main and not entry.has_problem and entry.key not in places
                places[entry.key] = file.id if is_plain else ""
        now = {id: file.entry for id, file in self.files.items()}
        return {TOPIC: _changed(self._saved, now), PLACES: _changed(self._saved_places, places)}

    def add(self, name: str) -> File:
        own = file_id(name)
        while own in self.files:  # Two names that differ only in Unicode form.
            own = file_id(own)
        saved = self._saved.get(own)
        file = File(name, own, msgspec.structs.replace(saved) if saved else IndexEntry())
        self.files[own] = file
        return file

    def texts_of(self, keys: set[str]) -> dict[str, set[str]]:
        """The hashes of each memory's texts, as the last pass recorded them."""
        found: dict[str, set[str]] = {key: set() for key in keys}
        for entry in self._saved.values() if keys else ():
            if entry.key in found:
                found[entry.key].update(entry.texts)
        return found


def _changed(before: Mapping[str, object], now: Mapping[str, object]) -> Json:
    return {name: now.get(name) for name in {*before, *now} if now.get(name) != before.get(name)}


def is_unchanged(path: Path, entry: IndexEntry | None) -> bool:
    """Whether the file is as the last pass left it, or is gone and was not expected."""
    try:
        found = path.lstat()
        if entry and entry.is_main and not (entry.signature or entry.has_problem):
            return S_ISREG(found.st_mode) and files.digest(files.read(path)[0]) == entry.digest
    except OSError:
        return entry is None
    return entry is not None and entry.signature == files.signature(found)


def entry_at(db: Db, id: str) -> IndexEntry | None:
    return msgspec.convert(saved, IndexEntry) if (saved := state.get(db, TOPIC, id)) else None


def entries(db: Db) -> dict[str, IndexEntry]:
    return msgspec.convert(state.all_of(db, TOPIC), dict[str, IndexEntry])


def may_become_memory(root: Path) -> Callable[[File], bool]:
    """Not drawings, and not Obsidian's templates."""
    try:
        settings = json.loads((root / ".obsidian" / "templates.json").read_bytes())
        templates = f"{settings['folder'].strip('/')}/"
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        templates = "/"
    return lambda file: (
        not (
            file.is_backup
            or file.is_sync_conflict
            or file.name.startswith(templates)
            or file.name.endswith(".excalidraw.md")
        )
    )


def count_foreign(root: Path) -> int:
    """The notes that a first pass would make memories of."""
    may_adopt, count = may_become_memory(root), 0
    for name, _ in files.walk(root):
        with suppress(OSError):
            if may_adopt(File(name)) and not files.key_of(root / name):
                count += not markdown.is_ignored(files.read(root / name)[0])
    return count
