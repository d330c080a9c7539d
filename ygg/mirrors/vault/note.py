"""Bringing one note and its memory into step."""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from pathlib import Path

from ygg.domain import frontmatter, guard, markup
from ygg.domain.memory import BY_MOVE, MEMORY_KIND, MEMORY_PREFIXES, Memory
from ygg.errors import Refusal
from ygg.mirrors.vault import edits, files, markdown, marks, names, versions
from ygg.mirrors.vault.index import File, IndexEntry
from ygg.mirrors.vault.versions import CONFLICT, VERSION, Properties
from ygg.store.context import Context
from ygg.store.log import changes, lineage
from ygg.store.placing import spaces
from ygg.store.reads import memories
from ygg.store.reads.finding import find_memory
from ygg.store.sqlite.sql import Db
from ygg.store.writes.saving import new_fields, save
from ygg.system.files import userfiles
from ygg_sync.change import Change
from ygg_sync.merge import TEXT_FIELD

SOURCE = "vault"
_CONFLICT_HINT = "Edited in two places. `ygg review` shows both texts"
_OWN_PROPERTIES = {
    *(*markdown.ID_NAMES, *versions.NAMES, *versions.FLAGS, *versions.RELATIONS),
    *("tags", "created_at", "source", VERSION, CONFLICT),
}
_ID_AT_END = re.compile(rf"\b(?:{MEMORY_KIND}[0-9a-f]{{8,32}}|[0-9a-f]{{8}})$")


@dataclass
class Notes:
    context: Context
    root: Path
    spaces: list[str]
    """The ids of those that the vault holds."""
    is_shared: bool
    """Another machine keeps this folder too."""
    main: dict[str, File] = field(default_factory=dict)
    """Each memory's note."""

    def create(
        self, db: Db, memory: Memory, held: list[Change], name: str, *, durable: bool = True
    ) -> IndexEntry:
        properties = {"id": memory.key} | self._properties(db, memory, held)
        content = markdown.note(properties, memory.content).encode()
        return IndexEntry(
            memory.key,
            files.create(self.root / name, content, durable=durable),
            is_main=True,
            shown=versions.version_of(held),
            texts=marks.of_texts(held),
            stamps=versions.stamps_of(held),
        )

    def adopt(self, file: File, project_of: Callable[[File], str | None]) -> None:
        """Make a memory of a person's own note. `follow` then writes the id into it."""
        raw, _ = files.read(self.root / file.name)
        if markdown.is_ignored(raw) or not markdown.plain((note := edits.parse(raw)).body):
            return
        fields = self._fields_of(file, note, project_of)
        with self.context.store.write() as transaction:
            projects = self.context.projects(transaction.db)
            check_held(transaction.db, projects.space_of(fields["project"]), self.spaces)
            key, _ = save(self.context, transaction, fields)
            held = changes.of_key(transaction.db, key)
        shown = versions.version_of(held)
        file.entry = IndexEntry(key, file.entry.signature, shown=shown)
        # If the text was already a memory, keep the tags and flags that the note lacks.
        self._write(file, raw, note, is_new=True)

    def keep_edit(self, file: File, known: Collection[str]) -> None:
        """The note's memory has moved out of reach. If its text was edited, save a local copy."""
        note = edits.parse(files.read(self.root / file.name)[0])
        if markdown.plain(note.body) and not marks.find_text(markdown.plain(note.body), known):
            edit = self.context.change(file.entry.key, self._fields_of(file, note, lambda _: None))
            with self.context.store.write() as transaction:
                transaction.add(lineage.local_copy(transaction.db, [edit], BY_MOVE)[1])

    def _fields_of(
        self, file: File, note: frontmatter.Note, project_of: Callable[[File], str | None]
    ) -> versions.Fields:
        text = markdown.plain(note.body)
        if "\0" in text:
            raise Refusal("it is not a text file")
        if markup.has_conflict(text):
            raise Refusal(edits.HAS_CONFLICT)
        fields = new_fields(
            self.context,
            content=text,
            project=edits.name_in(note, "project") or project_of(file),
            type=edits.name_in(note, "type") or "memory",
            tags=edits.tags_in(note),
            pinned=edits.flag_in(note, "pinned"),
            source=SOURCE,
            metadata={"title": file.stem.encode(errors="replace").decode()},
        )
        guard.check_fields(fields)
        return fields

    def has_new_text(self, file: File) -> bool:
        text = markdown.plain(edits.parse(files.read(self.root / file.name)[0]).body)
        with self.context.store.read() as db:
            return text not in marks.texts_in(changes.of_key(db, file.entry.key))

    def follow(self, file: File, *, is_redundant: bool = False) -> bool:
        """Read the note's edits. Then update it, or remove a redundant one. Whether it remains."""
        path = self.root / file.name
        raw, file.entry.signature = files.read(path)
        note = edits.parse(raw)
        named = markdown.key_in(markdown.decode(raw))
        if named not in (None, file.entry.key):  # Replaced since the scan.
            file.entry.signature = ""
            return True
        self._read(file.entry, note)
        if file.entry.is_main:
            self._write(file, raw, note)
        elif is_redundant and note.fields.keys() <= _OWN_PROPERTIES:
            if userfiles.replace(path, raw, None):
                return False
            file.entry.signature = ""
        return True

    def refresh(self, file: File) -> bool:
        """Update the note, unless it holds an edit or another id. Whether it did."""
        entry = file.entry
        raw, entry.signature = files.read(self.root / file.name)
        note = edits.parse(raw)
        if markdown.key_in(markdown.decode(raw)) != entry.key:
            return False
        _, base, touched = self._compare(entry, note)
        if not touched:
            entry.shown = versions.version_of(base)
            self._write(file, raw, note)
        return not touched

    def read(self, file: File) -> None:
        """Read the note's edits, and leave it as it is."""
        self._read(file.entry, edits.parse(files.read(self.root / file.name)[0]))

    def _read(self, entry: IndexEntry, note: frontmatter.Note) -> None:
        held, base, touched = self._compare(entry, note)
        if touched:
            base = edits.save(self.context, entry.key, held, base, touched)
            entry.claimed, entry.read_as = claimed_version(note), versions.version_of(base)
            entry.is_spare = False
        entry.shown = versions.version_of(base)

    def _compare(
        self, entry: IndexEntry, note: frontmatter.Note
    ) -> tuple[list[Change], list[Change], versions.Fields]:
        """The memory's changes, those that the note came from, and what was edited in it since."""
        with self.context.store.read() as db:
            held = changes.of_key(db, entry.key)
            base = _base(entry, claimed_version(note), held)
            fields = versions.fields_of(base)
            linked = (
                key for name in versions.RELATIONS for key in versions.targets_in(fields, name)
            )
            gone = lineage.ended_among(db, linked)
        return held, base, edits.touched(note, fields, self._find_note, gone)

    def _write(
        self, file: File, raw: bytes, note: frontmatter.Note, *, is_new: bool = False
    ) -> None:
        """Rewrite only what differs. A plain edit causes no write, so an open editor is safe."""
        entry = file.entry
        entry.digest = ""
        with self.context.store.read() as db:
            memory, held = find_memory(db, entry.key), changes.of_key(db, entry.key)
            wanted = self._properties(db, memory, held)
        entry.texts, entry.stamps = marks.of_texts(held), entry.stamps | versions.stamps_of(held)
        changed = {name: value for name, value in wanted.items() if not _says(note, name, value)}
        if is_new:  # Links may name notes that are not yet memories, and are read by `follow`.
            for name in (*versions.RELATIONS, "archived"):
                if name in note.fields:
                    changed.pop(name, None)
            entry.claimed, entry.read_as = "", entry.shown
        text = markdown.decode(raw)
        if markdown.key_in(text) != entry.key:
            is_taken = "id" in note.fields and markdown.key_in(text) is None
            changed = {
                "ygg_id" if is_taken or "ygg_id" in note.fields else "id": entry.key
            } | changed
        is_same_text = markdown.plain(note.body) == markdown.plain(memory.content)
        # Machines that share the folder write the same bytes, so the sync tool sees no conflict.
        may_lag = VERSION in note.fields and not self.is_shared
        if is_same_text and changed.keys() <= ({VERSION} if may_lag else set()):
            entry.digest = files.digest(raw)
            return
        head = markdown.with_properties(text.removesuffix(note.body) or "---\n---\n", changed)
        text = head + (note.body if is_same_text else f"\n{memory.content}\n")
        written = markdown.split(text)
        if written.broken or any(
            written.fields.get(name) != note.fields[name] for name in note.fields.keys() - changed
        ):
            raise Refusal("ygg cannot update its front matter. Start each property on its own line")
        content = markdown.encode(text, like=raw)
        if userfiles.replace(self.root / file.name, raw, content):
            entry.shown, entry.digest = versions.version_of(held), files.digest(content)
        entry.signature = ""

    def _properties(self, db: Db, memory: Memory, held: list[Change]) -> Properties:
        def link_to(key: str) -> str | None:
            if target := self.main.get(key):
                return names.link(key, target.stem)
            return None if lineage.ended_among(db, [key]) else names.link(key, None)

        return versions.properties_of(versions.fields_of(held), link_to) | {
            "created_at": markdown.iso_time(memory.created_at),
            "source": memory.source or None,
            CONFLICT: _CONFLICT_HINT if memory.conflict else None,
            VERSION: versions.version_of(held),
        }

    def _find_note(self, link: str) -> str | None:
        if id_part := _ID_AT_END.search(link):
            starts = (
                [id_part[0]]
                if "_" in id_part[0]
                else [kind + id_part[0] for kind in MEMORY_PREFIXES]
            )
            with self.context.store.read() as db:
                keys = [key for start in starts for key in memories.keys_starting(db, start, 2)]
            if len(keys) == 1:
                return keys[0]
        name = "/" + re.split(r"[|#]", link)[0].strip().removesuffix(".md").casefold() + ".md"
        keys = [key for key, file in self.main.items() if f"/{file.name.casefold()}".endswith(name)]
        return keys[0] if len(keys) == 1 else None


def check_held(db: Db, space: str, held: Collection[str]) -> None:
    if space not in held:
        raise Refusal(
            f"its space, {spaces.names(db).get(space, space)}, is not one that the vault holds. "
            "`ygg vault --space NAME` chooses those"
        )


def relabel(path: Path, old: str, new: str, version: str) -> None:
    """Give a note the new id and version of a memory that moved. Nothing else in it changes."""
    raw, _ = files.read(path)
    text = markdown.decode(raw)
    note = markdown.split(text)
    changed: Properties = {name: new for name in markdown.ID_NAMES if note.fields.get(name) == old}
    if VERSION in note.fields:
        changed[VERSION] = version or None
    if changed:
        text = markdown.with_properties(text.removesuffix(note.body), changed) + note.body
        if not userfiles.replace(path, raw, markdown.encode(text, like=raw)):
            raise userfiles.InUse(path)


def claimed_version(note: frontmatter.Note) -> str:
    return str(note.fields.get(VERSION, ""))


def _base(entry: IndexEntry, claimed: str, held: list[Change]) -> list[Change]:
    """The changes that an edit started from. An editor may still hold an older version."""
    version = entry.version_for(claimed)
    if not version:  # Any text that replaced the first is then kept beside the note's.
        texts = [change for change in held if TEXT_FIELD in versions.deciders([change])]
        return [min(texts, key=lambda change: (change.stamp, change.id))]
    if (base := versions.changes_in(version, held)) is None:
        raise Refusal(
            "it was written from a change that has not reached this machine. Sync, or remove its "
            f"{VERSION} line"
        )
    return base


def _says(note: frontmatter.Note, name: str, value: markdown.Value | None) -> bool:
    if name in ("created_at", "source"):  # Only a note that ygg makes gets these.
        return True
    if name == "tags":
        return sorted(set(edits.tags_in(note))) == value
    if name in versions.FLAGS:
        return edits.flag_in(note, name) == value
    if name in versions.RELATIONS:
        links = {f"[[{link}]]" for link in edits.links_in(note, name)}
        return links == set(value if isinstance(value, list) else ())
    return bool(note.fields.get(name) == value)
