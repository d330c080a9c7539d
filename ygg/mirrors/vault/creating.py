"""Writing notes for the memories that have none."""

import os

from ygg.domain.memory import Memory
from ygg.mirrors.vault import files, marks, names
from ygg.mirrors.vault.index import IndexEntry
from ygg.mirrors.vault.note import Notes
from ygg.mirrors.vault.versions import stamps_of, version_of
from ygg.mirrors.vault.visit import Visit
from ygg.store import changes, memories
from ygg.store.sql import Db
from ygg_sync.change import Change

_MEMORIES_PER_READ = 500
# Up to this many new notes are flushed one by one. More are left to the operating system.
_DURABLE_NOTES = 16


def create(visit: Visit, keys: list[str]) -> set[str]:
    folders = (
        {file.folder.casefold(): file.folder for file in visit.index.files.values()} if keys else {}
    )
    is_few = len(keys) <= _DURABLE_NOTES
    for start in range(0, len(keys), _MEMORIES_PER_READ):
        batch = keys[start : start + _MEMORIES_PER_READ]
        with visit.context.store.read() as db:
            found, held = memories.get_many(db, batch), changes.of_keys(db, batch)
            for key, memory in found.items():
                name, own = _free_name(visit, memory, folders), held.get(key, [])
                try:
                    (visit.root / name).parent.mkdir(exist_ok=True)
                    entry = write(visit.notes, db, memory, own, name, durable=is_few)
                except OSError as error:
                    visit.problems[name] = f"it cannot be written: {error.strerror}"
                    visit.is_behind = True
                    continue
                file = visit.notes.main[key] = visit.index.add(name)
                file.entry, entry.is_spare = entry, key in visit.index.vanished
    return set(keys)


def write(
    notes: Notes, db: Db, memory: Memory, held: list[Change], name: str, *, durable: bool = True
) -> IndexEntry:
    return IndexEntry(
        memory.key,
        files.create(notes.root / name, notes.fresh(db, memory, held), durable=durable),
        is_main=True,
        shown=version_of(held),
        texts=marks.of_texts(held),
        stamps=stamps_of(held),
    )


def _free_name(visit: Visit, memory: Memory, folders: dict[str, str]) -> str:
    folder = folders.get(names.folder(memory.project), names.folder(memory.project))
    place = visit.root / folder
    is_unusable = os.path.islink(place) or os.path.isfile(place)
    start = "" if is_unusable else f"{folder}/"
    name = f"{start}{names.stem(memory.key, memory.content)}.md"
    if os.path.lexists(visit.root / name):
        return f"{start}{memory.key[12:]}-{names.short_id(memory.key)}.md"
    return name
