"""Following a few writes in a large vault without visiting the whole folder.

It does two things only: it writes a new memory's note, and updates a note that is where the last
sweep saw it and holds no edit. It removes nothing and saves no edit. Whatever else it meets, it
gives up, and a sweep follows at once.
"""

import os
from dataclasses import dataclass, field
from pathlib import Path

from ygg.domain.memory import Memory
from ygg.errors import Refusal
from ygg.mirrors.vault import index, names, versions
from ygg.mirrors.vault.index import File
from ygg.mirrors.vault.note import SOURCE, Notes
from ygg.store.log import changes
from ygg.store.reads import memories
from ygg.store.reads.queries import linking_to
from ygg.store.sqlite.sql import Db
from ygg_sync.change import Change
from ygg_sync.merge import TEXT_FIELD


class _NeedsSweep(Exception):
    pass


@dataclass
class Shortcut:
    notes: Notes
    written: list[File] = field(default_factory=list)
    """The index has to learn of these, also when the shortcut gave up."""

    def follow(self, changed: set[str]) -> bool:
        """Whether that was all that `changed` called for."""
        try:
            with self.notes.context.store.read() as db:
                due = self._create_and_find(db, changed)
            for file in due:
                if not self.notes.refresh(file):
                    return False
                self.written.append(file)
        except (_NeedsSweep, OSError, Refusal, UnicodeError):
            return False
        return True

    def _create_and_find(self, db: Db, changed: set[str]) -> list[File]:
        """Writes the new notes. Returns the others that may be out of date."""
        due = changed | linking_to(db, changed)
        held = changes.of_keys(db, due)
        found = memories.get_many(db, due)
        if found.keys() != due:  # A delete, a move, or the record of a project or a space.
            raise _NeedsSweep
        # A link shows the name of the note that it leads to.
        if targets := {key for own in held.values() for key in _targets(own)} - due:
            found |= memories.get_many(db, targets)
            held |= changes.of_keys(db, targets)
        folders, new = _folders(self.notes.root), []
        for key, memory in found.items():
            if (place := index.place_of(db, key)) is not None:
                self.notes.main[key] = self._find(db, memory, held[key], place, folders)
            elif self.notes.context.owns(memory) and memory.space in self.notes.spaces:
                if key not in changed or memory.source == SOURCE:  # Its note may be anywhere.
                    raise _NeedsSweep
                name = f"{_folder(memory.project, folders)}/{names.stem(key, memory.content)}.md"
                new.append(File(name, index.file_id(name), index.IndexEntry(key)))
        known = [file for key, file in self.notes.main.items() if key in due]
        self.notes.main |= {file.entry.key: file for file in new}
        for file in new:
            key = file.entry.key
            file.entry = self.notes.create(db, found[key], held[key], file.name)
            self.written.append(file)
        return known

    def _find(
        self, db: Db, memory: Memory, held: list[Change], place: str, folders: dict[str, str]
    ) -> File:
        """The index has only a hash of each path, so try the names that the note may have got."""
        projects = {memory.project, *_values(held, "project")}
        stems = {names.stem(memory.key, text) for text in _values(held, TEXT_FIELD)}
        if memory.source == SOURCE:
            stems.add(str(memory.extra.get("title")))
        tops = {*map(names.folder, projects), *(project.casefold() for project in projects)}
        starts = ["", *(f"{folders[top]}/" for top in tops if top in folders)]
        for name in (f"{start}{stem}.md" for start in starts for stem in stems):
            if index.file_id(name) == place and (entry := index.entry_at(db, place)):
                path = self.notes.root / name
                if entry.key == memory.key and path.is_file() and not path.is_symlink():
                    return File(name, place, entry)
        raise _NeedsSweep


def _targets(held: list[Change]) -> list[str]:
    fields = versions.fields_of(held)
    return [key for name in versions.RELATIONS for key in versions.targets_in(fields, name)]


def _values(held: list[Change], name: str) -> set[str]:
    return {value for change in held if isinstance(value := change.set.get(name), str)}


def _folders(root: Path) -> dict[str, str]:
    with os.scandir(root) as listing:
        found = [each.name for each in listing if each.is_dir(follow_symlinks=False)]
    return {name.casefold(): name for name in sorted(found)}


def _folder(project: str, folders: dict[str, str]) -> str:
    if folder := folders.get(names.folder(project)):
        return folder
    raise _NeedsSweep
