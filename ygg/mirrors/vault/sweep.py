"""One pass over the vault: remove deleted memories' notes, read edits, then write what is due."""

import logging
import os
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from ygg.domain.jsontype import Json
from ygg.domain.keys import stem_of
from ygg.domain.memory import Memory
from ygg.errors import Refusal
from ygg.mirrors.vault import files, holding, index, leftovers, markdown, marks, moves, names
from ygg.mirrors.vault.index import File, Index, IndexEntry
from ygg.mirrors.vault.note import SOURCE, Notes
from ygg.mirrors.vault.versions import VERSION, stamps_of, version_of
from ygg.store import changes, departures, memories, spaces
from ygg.store.context import Context
from ygg.store.memories import Filter
from ygg.store.notes import linking_to
from ygg.system.terminal import printable
from ygg_sync import atomic
from ygg_sync.change import is_local
from ygg_sync.spaces import space_of

log = logging.getLogger(__name__)

_MEMORIES_PER_READ = 500
# Up to this many new notes are flushed one by one. More are left to the operating system.
_DURABLE_NOTES = 16


class Sweep:
    def __init__(self, context: Context, root: Path, *, is_shared: bool) -> None:
        self.context, self.root = context, root
        self.problems: dict[str, str] = {}
        self.undeleted: list[OSError] = []
        self.is_behind = False
        """The disk refused something, so the next upkeep tries again."""
        self.notes = Notes(context, root, is_shared, {})
        with context.store.read() as db:
            self.index = Index(db, root, self._unlisted)

    def run(self, changed: set[str], erased: Collection[str]) -> None:
        """`changed` have had a change since the last pass. `erased` are being wiped just now."""
        for file in list(self.index.files.values()):
            if file.is_touched:
                with self._attempt(file):
                    self._identify(file)
        with self.context.store.read() as db:
            existing = set(memories.keys(db, Filter(archived=None)))
            held, left = holding.held(db), spaces.left(db)
            wanted = memories.keys(db, self.context.owned(archived=None, spaces=held))
            named = {file.entry.key for file in self.index.files.values()} - {""}
            deleted = changes.deleted_among(db, (named | changed) - existing)
            new_keys = departures.moved_to(db, deleted & named)
        self._follow_moves(new_keys)
        deleted -= new_keys.keys()
        # Only notes that this machine kept: a member that shares the folder would put others back.
        ours = {*erased, *self.index.vanished, *self._keys_kept()}
        deleted |= {key for key in named - existing if space_of(key) in left and key in ours}
        self._remove(deleted, named - existing - deleted - new_keys.keys(), left)
        outside = {k for k in existing & {*named, *new_keys.values()} if space_of(k) not in held}
        adopted = self._adopt_new()
        others, moved = self._choose_notes((existing | adopted) - outside)
        moved |= self._create([key for key in wanted if key not in self.notes.main])
        for file, is_redundant in others:
            with self._attempt(file):
                changed |= self._follow_other(file, is_redundant=is_redundant)
        with self.context.store.read() as db:
            due = changed | linking_to(db, changed | moved | outside)
        for key, file in self.notes.main.items():
            if (file.is_touched or key in due) and file.name not in self.problems:
                with self._attempt(file):
                    self.notes.follow(file)
        self._release(outside, ours)

    def report(self) -> Json:
        problems = [
            {"path": printable(str(self.root / name)), "reason": why}
            for name, why in sorted(self.problems.items())
        ]
        return {"notes": len(self.notes.main), "problems": problems}

    def _identify(self, file: File) -> None:
        """A file that has lost its id stays its memory's: an editor may have saved over it."""
        path, entry = self.root / file.name, file.entry
        raw, _ = files.read(path)
        text = markdown.decode(raw)
        key = markdown.key_in(text)
        if key and entry.key and stem_of(key) == stem_of(entry.key):
            entry.key = key  # It may be the id from before a move.
        elif key != entry.key and (key or not entry.is_main):
            file.entry = entry = IndexEntry(
                key or "", entry.signature, has_problem=entry.has_problem
            )
        if key and not entry.is_main and f"\n{VERSION}:" not in text:
            entry.is_materialized = markdown.text_below_heading(markdown.split(text)) is not None
        if len(raw) >= files.MAX_NOTE_BYTES and not file.is_backup:
            raise Refusal("it is longer than a memory's limit of 256 KiB")

    def _keys_kept(self) -> set[str]:
        return {file.entry.key for file in self.index.files.values() if file.entry.texts}

    def _follow_moves(self, new_keys: dict[str, str]) -> None:
        with self.context.store.read() as db:
            held = changes.of_keys(db, new_keys.values())
        moving = [file for file in self.index.files.values() if file.entry.key in new_keys]
        stamps: dict[str, dict[str, int]] = defaultdict(dict)
        for entry in (*self.index.vanished.values(), *(file.entry for file in moving)):
            stamps[entry.key] |= entry.stamps
        for file in moving:
            path, entry, new = self.root / file.name, file.entry, new_keys[file.entry.key]
            with self._attempt(file):
                if not file.is_backup:
                    before = entry.version_for(moves.claimed_in(path))
                    version = moves.translated(before, stamps[entry.key], held.get(new, ()))
                    moves.relabel(path, entry.key, new, version)
                    entry.shown, entry.signature, file.is_touched = version, "", True
                    entry.claimed = entry.claimed if version and entry.claimed else None
                entry.key = new
        for old, new in new_keys.items():
            if gone := self.index.vanished.pop(old, None):
                self.index.vanished[new] = IndexEntry(new, texts=gone.texts)

    def _release(self, outside: set[str], ours: set[str]) -> None:
        """Take out the notes of spaces that the vault does not hold, after reading their edits."""
        leaving = [file for file in self.index.files.values() if file.entry.key in outside]
        in_place = {file.entry.key for file in leaving if file.entry.is_main}
        with self.context.store.read() as db:
            held = changes.of_keys(db, outside)
            refusals = {space: holding.refusal(db, space) for space in set(map(space_of, outside))}
        for file in leaving:
            path, entry, key = self.root / file.name, file.entry, file.entry.key
            is_copy = entry.is_materialized or not (
                entry.is_main or file.is_sync_conflict or key not in in_place
            )
            with self._attempt(file):
                if key not in ours:
                    raise Refusal(refusals[space_of(key)])
                if not (file.is_backup or is_copy):
                    self.notes.take_out(file)
                elif file.is_backup or marks.holds_text(path, marks.of_texts(held.get(key, ()))):
                    atomic.remove(path)
                else:
                    raise Refusal(refusals[space_of(key)])
                self._forget(file)

    def _forget(self, file: File) -> None:
        del self.index.files[file.id]
        self.problems.pop(file.name, None)
        files.remove_if_empty(self.root, (self.root / file.name).parent)

    def _remove(self, deleted: set[str], unknown: set[str], left: set[str]) -> None:
        short_ids = {names.short_id(key) for key in deleted}
        texts = self.index.texts_of(deleted)
        in_place = {file.entry.key for file in self.index.files.values() if file.entry.is_main}
        for file in list(self.index.files.values()) if deleted or unknown else ():
            path, key = self.root / file.name, file.entry.key
            try:
                if key in deleted and self._is_another_note(file):
                    file.entry = IndexEntry(signature=file.entry.signature)
                elif key in deleted and not self._goes_with_memory(file, texts[key], in_place):
                    # As a new memory, a copy from a space that was left would go to `shared`.
                    is_changed = bool(texts[key]) and space_of(key) not in left
                    self._spare(file, short_ids, is_changed=is_changed)
                elif key in deleted:
                    atomic.remove(path)
                    self._forget(file)
                elif key and short_ids and not file.entry.is_main:
                    leftovers.drop_links(path, short_ids)
            except FileNotFoundError:
                self.is_behind = True
            except OSError as error:
                file.entry.texts = tuple(sorted(texts.get(key, file.entry.texts)))
                self.undeleted.append(error)
                self.is_behind = True
                self._flag(file, f"it holds deleted text, and cannot be changed: {error.strerror}")
            if key in unknown and not (
                is_local(key) or file.is_backup or file.entry.is_materialized
            ):
                self._flag(file, "its memory is not on this machine. Sync, or remove its id")

    def _goes_with_memory(self, file: File, texts: set[str], in_place: set[str]) -> bool:
        """Whether a delete removes it: the note, a backup, or a copy with one of its texts."""
        path, entry = self.root / file.name, file.entry
        if entry.is_main or file.is_backup or file.is_sync_conflict:
            return True
        may_be_own = entry.is_materialized or entry.key not in in_place
        is_own = may_be_own and marks.has_given_name(path, entry.key)
        return is_own or marks.holds_text(path, texts)

    def _spare(self, file: File, short_ids: set[str], *, is_changed: bool) -> None:
        """Keep a copy of a deleted memory's note. It becomes a memory only if its text is known
        to differ: otherwise deleted text could come back.
        """
        leftovers.drop_links(self.root / file.name, short_ids)
        if is_changed:
            file.entry, file.is_touched = IndexEntry(), True
        else:
            self._flag(file, "its memory was deleted. Remove it, or remove its id to keep it")

    def _is_another_note(self, file: File) -> bool:
        """Whether the person has replaced it: it has no id now, and a name of their own."""
        if not file.is_touched or file.stem.endswith(names.short_id(file.entry.key)):
            return False
        return files.key_of(self.root / file.name) is None

    def _adopt_new(self) -> set[str]:
        new = [file for file in self.index.files.values() if file.is_touched and not file.entry.key]
        for file in sorted(
            filter(index.may_become_memory(self.root), new), key=lambda each: each.name
        ):
            if file.name not in self.problems:
                with self._attempt(file):
                    self.notes.adopt(file, self._project_of)
        return {file.entry.key for file in new} - {""}

    def _project_of(self, file: File) -> str | None:
        """The project that the note's top folder names."""
        top = file.folder.partition("/")[0].encode(errors="replace").decode()
        with self.context.store.read() as db:
            known = (
                memories.count_by(db, self.context.owned(archived=None), "project") if top else {}
            )
        return next(
            (name for name in known if names.folder(name) == names.folder(top)), top or None
        )

    def _choose_notes(self, existing: set[str]) -> tuple[list[tuple[File, bool]], set[str]]:
        """Fills `notes.main`. Returns the other files to read, and the keys whose note moved."""
        groups: dict[str, list[File]] = defaultdict(list)
        others, moved = [], set()
        for file in self.index.files.values():
            if file.entry.key not in existing or file.is_backup or file.entry.is_materialized:
                continue
            if not file.is_sync_conflict:
                groups[file.entry.key].append(file)
            elif file.is_touched:
                others.append((file, False))
        for key, group in groups.items():
            if len(group) > 1:
                others += self._rank(key, group)
            main = self.notes.main[key] = group[0]
            if not main.entry.is_main:
                moved.add(key)
                main.entry.is_main = main.is_touched = True
                if (old := self.index.vanished.get(key)) and main.entry.claimed is None:
                    main.entry.claimed, main.entry.read_as = old.claimed, old.read_as
                    main.entry.texts = old.texts
        return others, moved

    def _rank(self, key: str, group: list[File]) -> list[tuple[File, bool]]:
        """Puts the note first. Of the rest, those that some machine's ygg wrote are redundant."""
        with self.context.store.read() as db:
            memory = memories.get(db, key)
        ours = {file.id for file in group if memory and _has_given_name(file, memory)}
        has_other = len(ours) < len(group)
        began_as_note = bool(memory and memory.source == SOURCE)

        def rank(file: File) -> tuple[bool, bool, bool, str]:
            # Among ygg's own only the name decides, so machines sharing a folder keep the same one.
            stays = file.entry.is_main and not (file.id in ours and len(ours) > 1)
            gives_way = file.id in ours and (began_as_note or file.entry.is_spare)
            return gives_way and has_other, not stays, file.id not in ours, file.name

        group.sort(key=rank)
        for file in group[1:]:
            file.entry.is_main = False
        return [(file, file.id in ours) for file in group[1:] if file.is_touched or file.id in ours]

    def _follow_other(self, file: File, *, is_redundant: bool) -> set[str]:
        """A copy that was given another text is a new note. Returns the keys that may be due."""
        if is_redundant or file.is_sync_conflict:
            if not self.notes.follow(file, is_redundant=is_redundant):
                del self.index.files[file.id]
            return {file.entry.key}
        if self.notes.has_new_text(file):
            self.notes.adopt(file, self._project_of)
            file.entry.is_main = self.notes.main.setdefault(file.entry.key, file) is file
        return set()

    def _create(self, keys: list[str]) -> set[str]:
        folders = (
            {file.folder.casefold(): file.folder for file in self.index.files.values()}
            if keys
            else {}
        )
        is_few = len(keys) <= _DURABLE_NOTES
        for start in range(0, len(keys), _MEMORIES_PER_READ):
            batch = keys[start : start + _MEMORIES_PER_READ]
            with self.context.store.read() as db:
                found, held = memories.get_many(db, batch), changes.of_keys(db, batch)
                for key, memory in found.items():
                    name, own = self._free_name(memory, folders), held.get(key, [])
                    try:
                        (self.root / name).parent.mkdir(exist_ok=True)
                        content = self.notes.fresh(db, memory, own)
                        signature = files.create(self.root / name, content, durable=is_few)
                    except OSError as error:
                        self.problems[name] = f"it cannot be written: {error.strerror}"
                        self.is_behind = True
                        continue
                    file = self.notes.main[key] = self.index.add(name)
                    file.entry = IndexEntry(
                        key,
                        signature,
                        is_main=True,
                        is_spare=key in self.index.vanished,
                        shown=version_of(own),
                        texts=marks.of_texts(own),
                        stamps=stamps_of(own),
                    )
        return set(keys)

    def _free_name(self, memory: Memory, folders: dict[str, str]) -> str:
        folder = folders.get(names.folder(memory.project), names.folder(memory.project))
        place = self.root / folder
        is_unusable = os.path.islink(place) or os.path.isfile(place)
        start = "" if is_unusable else f"{folder}/"
        name = f"{start}{names.stem(memory.key, memory.content)}.md"
        if os.path.lexists(self.root / name):
            return f"{start}{memory.key[12:]}-{names.short_id(memory.key)}.md"
        return name

    @contextmanager
    def _attempt(self, file: File) -> Iterator[None]:
        """Record a note's failure as a problem, and let the pass go on."""
        try:
            yield
        except FileNotFoundError:  # Moved meanwhile. The next pass finds it.
            file.entry.signature = ""
        except OSError as error:
            self._flag(file, f"it cannot be read or written: {error.strerror}")
            # A sandboxed command may lack a permission that the daemon has: let it retry.
            self.is_behind |= not self.context.in_daemon
        except Refusal as error:
            self._flag(file, str(error))
        except UnicodeError:
            self._flag(file, "it is not valid Unicode")

    def _flag(self, file: File, reason: str) -> None:
        if not file.entry.has_problem:
            log.warning("a note in the vault was left alone: %s. `ygg vault` names it", reason)
        file.entry.signature, file.entry.has_problem = "", True
        self.problems[file.name] = reason

    def _unlisted(self, error: OSError) -> None:
        self.problems[os.path.relpath(error.filename, self.root)] = (
            f"it cannot be listed: {error.strerror}"
        )


def _has_given_name(file: File, memory: Memory) -> bool:
    is_in_place = file.folder.casefold() == names.folder(memory.project)
    return is_in_place and file.stem.endswith(f"-{names.short_id(memory.key)}")
