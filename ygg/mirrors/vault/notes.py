"""Bringing each note and its memory into step."""

import logging
import os
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from ygg.domain import frontmatter, limits, markup
from ygg.domain.memory import BY_MOVE, MEMORY_KIND, MEMORY_PREFIXES, Memory
from ygg.errors import Refusal
from ygg.mirrors.vault import file_names, files, hashes, markdown, versions
from ygg.mirrors.vault.index import File, Index, IndexEntry
from ygg.mirrors.vault.markdown import VERSION
from ygg.mirrors.vault.versions import CONFLICT, Properties
from ygg.store.context import Context
from ygg.store.log import changes, lineage
from ygg.store.placing import spaces
from ygg.store.projections import memories
from ygg.store.projections.finding import find_memory
from ygg.store.sqlite import state
from ygg.store.sqlite.sql import Db
from ygg.store.writes.saving import new_fields, save
from ygg.system.files import userfiles
from ygg_sync.change import Change
from ygg_sync.merge import TEXT_FIELD
from ygg_sync.space_keys import LOCAL, SHARED

log = logging.getLogger(__name__)

SOURCE = "vault"
SPACES_TOPIC = "vault_spaces"
# Each machine that keeps the folder leaves an empty file there, named with this prefix.
MARKER = ".ygg-vault-"
_CONFLICT_HINT = "Edited in two places. `ygg review` shows both texts"
_OWN_PROPERTIES = {
    *(*markdown.ID_NAMES, *versions.NAMES, *versions.FLAGS, *versions.RELATIONS),
    *("tags", "created_at", "source", VERSION, CONFLICT),
}
_ID_AT_END = re.compile(rf"\b(?:{MEMORY_KIND}[0-9a-f]{{8,32}}|[0-9a-f]{{8}})$")


class Notes:
    """The vault's folder during one pass."""

    def __init__(self, context: Context, root: Path, spaces: list[str], marker: str) -> None:
        """`spaces` are those that the vault holds, and `marker` is this machine's file in it."""
        self.context, self.root, self.spaces = context, root, spaces
        markers, self.folders = _top_of(root)
        self.is_shared = bool(markers - {marker})
        self.index = Index(root)
        self.main: dict[str, File] = {}
        """Each memory's note."""
        self.problems: dict[str, str] = {}
        """Why a file or folder was left alone, by its name."""
        self.undeleted: list[OSError] = []
        self.is_behind = False
        """The disk refused something, so the next upkeep tries again."""

    @contextmanager
    def attempt(self, file: File) -> Iterator[None]:
        """Record a note's failure as a problem, and let the pass go on."""
        try:
            yield
        except FileNotFoundError:  # Moved meanwhile. The next pass finds it.
            file.entry.signature = ""
        except OSError as error:
            self.flag(file, f"it cannot be read or written: {error.strerror}")
            # A sandboxed command may lack a permission that the daemon has: let it retry.
            self.is_behind |= not self.context.in_daemon
        except Refusal as error:
            self.flag(file, str(error))
        except UnicodeError:
            self.flag(file, "it is not valid Unicode")

    def flag(self, file: File, reason: str) -> None:
        if not file.entry.has_problem:
            log.warning("a note in the vault was left alone: %s. `ygg vault` names it", reason)
        file.entry.signature, file.entry.has_problem = "", True
        self.problems[file.name] = reason

    def usual_name(self, memory: Memory) -> str:
        """In its project's folder, however that is capitalised, unless a file has that name."""
        folder = file_names.folder_name(memory.project)
        name = f"{file_names.file_stem(memory.key, memory.content)}.md"
        if folder in self.folders:
            return f"{self.folders[folder]}/{name}"
        is_taken = os.path.islink(self.root / folder) or os.path.isfile(self.root / folder)
        return name if is_taken else f"{folder}/{name}"

    def create(self, db: Db, memory: Memory, held: list[Change], *, durable: bool) -> None:
        key, name = memory.key, self.usual_name(memory)
        if os.path.lexists(self.root / name):
            name = f"{name[: name.find('/') + 1]}{key[12:]}-{file_names.short_id(key)}.md"
        content = markdown.note({"id": key} | self._properties(db, memory, held), memory.content)
        try:
            (self.root / name).parent.mkdir(exist_ok=True)
            written = userfiles.create(self.root / name, content.encode(), durable=durable)
        except OSError as error:
            self.problems[name] = f"it cannot be written: {error.strerror}"
            self.is_behind = True
            return
        file = self.main[key] = self.index.add(name)
        file.entry = IndexEntry(
            key,
            files.signature(written),
            is_main=True,
            is_spare=key in self.index.vanished,
            shown=versions.version_of(held),
            texts=hashes.of_texts(held),
            stamps=versions.stamps_of(held),
        )

    def forget(self, file: File) -> None:
        """After ygg's part was taken out of it. What is left, if anything, is no memory's."""
        self.problems.pop(file.name, None)
        if (self.root / file.name).exists():
            file.entry = IndexEntry()
        else:
            del self.index.files[file.id]
            files.remove_if_empty(self.root, self.root / file.folder)

    def parsed(self, file: File) -> frontmatter.Note:
        return markdown.parse(files.read(self.root / file.name)[0])

    def adopt(self, file: File) -> None:
        """Make a memory of a person's own note. `follow` then writes the id into it."""
        raw, _ = files.read(self.root / file.name)
        if markdown.is_ignored(raw) or not markdown.plain((note := markdown.parse(raw)).body):
            return
        fields = self._fields_of(file, note, by_folder=True)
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
        note = self.parsed(file)
        if markdown.plain(note.body) and not hashes.find_text(markdown.plain(note.body), known):
            edit = self.context.change(file.entry.key, self._fields_of(file, note, by_folder=False))
            with self.context.store.write() as transaction:
                transaction.add(lineage.local_copy(transaction.db, [edit], BY_MOVE)[1])

    def _project_of(self, file: File) -> str | None:
        """The project that the note's top folder names."""
        if not (top := file.folder.partition("/")[0].encode(errors="replace").decode()):
            return None
        with self.context.store.read() as db:
            known = memories.count_by(db, self.context.scope(db).all(archived=None), "project")
        return next(
            (name for name in known if file_names.folder_name(name) == file_names.folder_name(top)),
            top,
        )

    def _fields_of(self, file: File, note: frontmatter.Note, *, by_folder: bool) -> versions.Fields:
        text = markdown.plain(note.body)
        if "\0" in text:
            raise Refusal("it is not a text file")
        if markup.has_conflict(text):
            raise Refusal(markdown.HAS_CONFLICT)
        fields = new_fields(
            self.context,
            content=text,
            project=markdown.name_in(note, "project")
            or (self._project_of(file) if by_folder else None),
            type=markdown.name_in(note, "type") or "memory",
            tags=markdown.tags_in(note),
            pinned=markdown.flag_in(note, "pinned"),
            source=SOURCE,
            metadata={"title": file.stem.encode(errors="replace").decode()},
        )
        limits.check_fields(fields)
        return fields

    def has_new_text(self, file: File) -> bool:
        text = markdown.plain(self.parsed(file).body)
        with self.context.store.read() as db:
            return text not in hashes.texts_in(changes.of_key(db, file.entry.key))

    def follow(self, file: File, *, is_redundant: bool = False) -> bool:
        """Read the note's edits. Then update it, or remove a redundant one. Whether it remains."""
        path = self.root / file.name
        raw, file.entry.signature = files.read(path)
        note = markdown.parse(raw)
        named = markdown.key_in(markdown.decode(raw))
        if named not in (None, file.entry.key):  # Replaced since the scan.
            file.entry.signature = ""
            return True
        self.save_edit(file.entry, note)
        if file.entry.is_main:
            self._write(file, raw, note)
        elif is_redundant and note.fields.keys() <= _OWN_PROPERTIES:
            if userfiles.replace(path, raw, None):
                return False
            file.entry.signature = ""
        return True

    def save_edit(self, entry: IndexEntry, note: frontmatter.Note) -> None:
        """Save how the note differs from the version that it was written from."""
        with self.context.store.read() as db:
            held = changes.of_key(db, entry.key)
            base = _base(entry, markdown.version_in(note), held)
            fields = versions.fields_of(base)
            gone = lineage.ended_among(db, versions.all_targets_in(fields))
        if edited := versions.edited_fields(note, fields, self._find_note, gone):
            base = versions.save_edit(self.context, entry.key, held, base, edited)
            entry.claimed, entry.read_as = markdown.version_in(note), versions.version_of(base)
            entry.is_spare = False
        entry.shown = versions.version_of(base)

    def _write(
        self, file: File, raw: bytes, note: frontmatter.Note, *, is_new: bool = False
    ) -> None:
        """Rewrite only what differs. A plain edit causes no write, so an open editor is safe."""
        entry = file.entry
        entry.digest = ""
        with self.context.store.read() as db:
            memory, held = find_memory(db, entry.key), changes.of_key(db, entry.key)
            wanted = self._properties(db, memory, held)
        entry.texts, entry.stamps = hashes.of_texts(held), entry.stamps | versions.stamps_of(held)
        changed = {name: value for name, value in wanted.items() if not _says(note, name, value)}
        if is_new:  # Links may name notes that are not yet memories, and are read by `follow`.
            for name in (*versions.RELATIONS, "archived"):
                if name in note.fields:
                    changed.pop(name, None)
            entry.claimed, entry.read_as = "", entry.shown
        text = markdown.decode(raw)
        if markdown.key_in(text) != entry.key:
            is_taken = "id" in note.fields and markdown.key_in(text) is None
            id_name = "ygg_id" if is_taken or "ygg_id" in note.fields else "id"
            changed = {id_name: entry.key} | changed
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
                return markdown.link(key, target.stem)
            return None if lineage.ended_among(db, [key]) else markdown.link(key, None)

        return versions.properties_of(versions.fields_of(held), link_to) | {
            "created_at": markdown.iso_time(memory.created_at),
            "source": memory.source or None,
            CONFLICT: _CONFLICT_HINT if memory.conflict else None,
            VERSION: versions.version_of(held),
        }

    def _find_note(self, link: str) -> str | None:
        if id_part := _ID_AT_END.search(link):
            starts = [
                kind + id_part[0] for kind in ([""] if "_" in id_part[0] else MEMORY_PREFIXES)
            ]
            with self.context.store.read() as db:
                keys = [key for start in starts for key in memories.keys_starting(db, start, 2)]
            if len(keys) == 1:
                return keys[0]
        name = "/" + re.split(r"[|#]", link)[0].strip().removesuffix(".md").casefold() + ".md"
        keys = [key for key, file in self.main.items() if f"/{file.name.casefold()}".endswith(name)]
        return keys[0] if len(keys) == 1 else None


def held_spaces(db: Db) -> list[str]:
    """A vault is often synced by another tool, so it holds a named space only if told to."""
    return list(state.get(db, SPACES_TOPIC, "ids") or (SHARED, LOCAL))


def check_held(db: Db, space: str, held: Collection[str]) -> None:
    if space not in held:
        raise Refusal(
            f"its space, {spaces.names(db).get(space, space)}, is not one that the vault holds. "
            "`ygg vault --space NAME` chooses those"
        )


def _top_of(root: Path) -> tuple[set[str], dict[str, str]]:
    """The machines' markers, and the folders by their names in lower case."""
    try:
        with os.scandir(root) as listing:
            is_folder = {each.name: each.is_dir(follow_symlinks=False) for each in listing}
        markers = {name for name in is_folder if re.fullmatch(rf"{re.escape(MARKER)}\w+", name)}
        if not markers and not any(files.walk(root)):  # It may be where a disk is mounted.
            raise FileNotFoundError
    except FileNotFoundError:
        raise Refusal(
            "the folder is missing or empty, and no memory was deleted. Notes are kept again, and "
            "those of deleted memories removed, when it is back; `ygg vault DIR` makes it anew"
        ) from None
    except OSError as error:
        raise Refusal(f"the folder cannot be read: {error.strerror}") from None
    return markers, {name.casefold(): name for name in sorted(is_folder) if is_folder[name]}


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
        return sorted(set(markdown.tags_in(note))) == value
    if name in versions.FLAGS:
        return markdown.flag_in(note, name) == value
    if name in versions.RELATIONS:
        links = {f"[[{link}]]" for link in markdown.links_in(note, name)}
        return links == set(value if isinstance(value, list) else ())
    return bool(note.fields.get(name) == value)
