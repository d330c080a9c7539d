"""One pass over the vault, which ends by writing the notes that are due.

A sweep first lists every file, removes deleted memories' notes and reads edits. After a few plain
writes, `follow_writes` skips that and finds just the notes that they concern.
"""

import os
from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ygg.domain.keys import stem_of
from ygg.domain.memory import Memory
from ygg.errors import Refusal
from ygg.mirrors.vault import file_names, files, hashes, index, markdown, removal, versions
from ygg.mirrors.vault.index import File, IndexEntry
from ygg.mirrors.vault.markdown import VERSION
from ygg.mirrors.vault.notes import SOURCE, Notes, check_held
from ygg.store.context import Context
from ygg.store.log import changes, lineage
from ygg.store.placing import spaces
from ygg.store.projections import memories
from ygg.store.projections.memories import Filter
from ygg.store.projections.queries import linking_to
from ygg.store.sqlite import state
from ygg.store.sqlite.sql import Db
from ygg.store.transaction import batches
from ygg_sync.change import Change, is_local
from ygg_sync.merge import TEXT_FIELD
from ygg_sync.space_keys import space_of

# Up to this many new notes are flushed one by one. More are left to the operating system.
_DURABLE_NOTES = 16


def run(notes: Notes, changed: set[str], erased: Collection[str]) -> None:
    """`changed` have had a change since the last pass. `erased` are being wiped just now."""
    _list_files(notes)
    with notes.context.store.read() as db:
        existing = set(memories.keys(db, Filter(archived=None)))
        wanted = memories.keys(db, notes.context.scope(db).all(archived=None, spaces=notes.spaces))
        named = {file.entry.key for file in notes.index.files.values()} - {""}
        # A key has ended if it was deleted or moved, or went with a space that this machine left.
        ended = lineage.ended_among(db, (named | changed) - existing)
        left, ours = spaces.left(db), _keys_kept(notes, erased)
        dropped = {key for key in (named & ours) - existing - ended if space_of(key) in left}
        ended |= dropped
        new_keys = lineage.moved_to(db, ended & named)
        # These live on, but not on this machine.
        departed = (dropped | lineage.moved_among(db, ended & named)) - new_keys.keys()
    if departed:
        new_keys |= _keep_edits(notes, departed)
    existing.update(new_keys.values())
    _follow_moves(notes, new_keys)
    ours = _keys_kept(notes, erased)
    unknown = named - existing - ended
    _remove_deleted(notes, ended - new_keys.keys(), unknown, departed)
    outside = {
        key for key in existing & {*named, *new_keys.values()} if space_of(key) not in notes.spaces
    }
    others, renamed = _choose_notes(notes, (existing | _adopt_new(notes)) - outside)
    created = _create(notes, [key for key in wanted if key not in notes.main])
    for file, is_redundant in others:
        with notes.attempt(file):
            changed |= _follow_other(notes, file, is_redundant=is_redundant)
    _update(notes, changed, linked=changed | renamed | created | outside)
    _release(notes, outside, ours)


class Concerned(NamedTuple):
    """A memory whose note has to be written, or is linked from one that has."""

    memory: Memory
    held: list[Change]
    place: str | None
    """The id of its note's file. None if it has none yet."""


def concerned_by(
    context: Context, db: Db, changed: set[str], held_spaces: Collection[str]
) -> list[Concerned] | None:
    """From the store alone. None if it takes a sweep."""
    due = changed | linking_to(db, changed)
    found, held = memories.get_many(db, due), changes.of_keys(db, due)
    if found.keys() != due:  # A delete or a move.
        return None
    # A link shows the name of the note that it leads to.
    linked = (versions.all_targets_in(versions.fields_of(own)) for own in held.values())
    if targets := set().union(*linked) - due:
        found |= memories.get_many(db, targets)
        held |= changes.of_keys(db, targets)
    concerned = []
    for key, memory in found.items():
        place = state.get(db, index.PLACES, key)
        if place is not None or (context.owns(memory) and memory.space in held_spaces):
            if place is None and (key not in changed or memory.source == SOURCE):
                return None  # Its note may be anywhere.
            concerned.append(Concerned(memory, held[key], place))
    return concerned


def follow_writes(notes: Notes, changed: set[str], concerned: list[Concerned]) -> bool:
    """False, with nothing written, if a note is not where and as ygg left it."""
    new = []
    with notes.context.store.read() as db:
        for memory, held, place in concerned:
            if place is None and not os.path.lexists(notes.root / notes.usual_name(memory)):
                new.append(memory.key)
            elif place and (
                file := notes.index.find(db, memory.key, place, _guesses(notes, memory, held))
            ):
                notes.main[memory.key] = file
            else:
                return False
    _update(notes, changed - _create(notes, new), linked=changed)
    return True


def _guesses(notes: Notes, memory: Memory, held: list[Change]) -> list[str]:
    """The index has only a hash of each path, so these are the names that ygg may have given."""

    def values(name: str) -> set[str]:
        return {value for change in held if isinstance(value := change.set.get(name), str)}

    projects = {memory.project, *values("project")}
    stems = {file_names.file_stem(memory.key, text) for text in values(TEXT_FIELD)}
    if memory.source == SOURCE:
        stems.add(str(memory.extra.get("title")))
    tops = {*map(file_names.folder_name, projects), *map(str.casefold, projects)}
    starts = ["", *(f"{notes.folders[top]}/" for top in tops & notes.folders.keys())]
    return [f"{start}{stem}.md" for start in starts for stem in stems]


def _create(notes: Notes, keys: list[str]) -> set[str]:
    for batch in batches(keys):
        with notes.context.store.read() as db:
            held = changes.of_keys(db, batch)
            for key, memory in memories.get_many(db, batch).items():
                notes.create(db, memory, held.get(key, []), durable=len(keys) <= _DURABLE_NOTES)
    return set(keys)


def _update(notes: Notes, changed: set[str], linked: set[str]) -> None:
    """The notes that were touched, those of `changed`, and those with a link to one of `linked`."""
    with notes.context.store.read() as db:
        due = changed | linking_to(db, linked)
    for key, file in notes.main.items():
        if (file.is_touched or key in due) and file.name not in notes.problems:
            with notes.attempt(file):
                notes.follow(file)


def _keys_kept(notes: Notes, erased: Collection[str]) -> set[str]:
    """The keys whose notes this machine wrote, and not one that shares the folder."""
    kept = (file.entry.key for file in notes.index.files.values() if file.entry.texts)
    return {*erased, *notes.index.vanished, *kept}


def _list_files(notes: Notes) -> None:
    def on_unlisted(error: OSError) -> None:
        name = os.path.relpath(error.filename, notes.root)
        notes.problems[name] = f"it cannot be listed: {error.strerror}"

    with notes.context.store.read() as db:
        notes.index.find_all(db, on_unlisted)
    for file in notes.index.files.values():
        if file.is_touched:
            with notes.attempt(file):
                _identify(notes, file)


def _identify(notes: Notes, file: File) -> None:
    """A file that has lost its id stays its memory's: an editor may have saved over it."""
    path, entry = notes.root / file.name, file.entry
    raw, _ = files.read(path)
    text = markdown.decode(raw)
    key = markdown.key_in(text)
    if key and entry.key and stem_of(key) == stem_of(entry.key):
        entry.key = key  # It may be the id from before a move.
    elif key != entry.key and (key or not entry.is_main):
        file.entry = entry = IndexEntry(key or "", entry.signature, has_problem=entry.has_problem)
    if key and not entry.is_main and f"\n{VERSION}:" not in text:
        entry.is_materialized = markdown.is_materialized(markdown.split(text))
    if len(raw) >= files.MAX_NOTE_BYTES and not file.is_backup:
        raise Refusal("it is longer than a memory's limit of 256 KiB")


def _follow_moves(notes: Notes, new_keys: dict[str, str]) -> None:
    with notes.context.store.read() as db:
        held = changes.of_keys(db, new_keys.values())
    moving = [file for file in notes.index.files.values() if file.entry.key in new_keys]
    stamps: dict[str, dict[str, int]] = defaultdict(dict)
    for entry in (*notes.index.vanished.values(), *(file.entry for file in moving)):
        stamps[entry.key] |= entry.stamps
    for file in moving:
        path, entry, new = notes.root / file.name, file.entry, new_keys[file.entry.key]
        with notes.attempt(file):
            if not file.is_backup:
                before = entry.version_for(markdown.version_in(notes.parsed(file)))
                version = versions.translated(before, stamps[entry.key], held.get(new, ()))
                removal.relabel(path, entry.key, new, version)
                entry.shown, entry.signature, file.is_touched = version, "", True
                entry.claimed = entry.claimed if version and entry.claimed else None
            entry.key = new
    for old, new in new_keys.items():
        if gone := notes.index.vanished.pop(old, None):
            notes.index.vanished[new] = IndexEntry(new, texts=gone.texts)


def _adopt_new(notes: Notes) -> set[str]:
    new = [file for file in notes.index.files.values() if file.is_touched and not file.entry.key]
    may_adopt = index.may_become_memory(notes.root)
    for file in sorted(new, key=lambda each: each.name):
        if may_adopt(file) and file.name not in notes.problems:
            with notes.attempt(file):
                notes.adopt(file)
    return {file.entry.key for file in new} - {""}


def _choose_notes(notes: Notes, existing: set[str]) -> tuple[list[tuple[File, bool]], set[str]]:
    """Fills `notes.main`. Returns the other files to read, and the keys of renamed notes."""
    groups: dict[str, list[File]] = defaultdict(list)
    others, renamed = [], set()
    for file in notes.index.files.values():
        if file.entry.key not in existing or file.is_backup or file.entry.is_materialized:
            continue
        if not file.is_sync_conflict:
            groups[file.entry.key].append(file)
        elif file.is_touched:
            others.append((file, False))
    for key, group in groups.items():
        if len(group) > 1:
            others += _rank(notes, key, group)
        main = notes.main[key] = group[0]
        if not main.entry.is_main:
            renamed.add(key)
            main.entry.is_main = main.is_touched = True
            if (old := notes.index.vanished.get(key)) and main.entry.claimed is None:
                main.entry.claimed, main.entry.read_as = old.claimed, old.read_as
                main.entry.texts = old.texts
    return others, renamed


def _follow_other(notes: Notes, file: File, *, is_redundant: bool) -> set[str]:
    """A copy that was given another text is a new note. Returns the keys that may be due."""
    if is_redundant or file.is_sync_conflict:
        if not notes.follow(file, is_redundant=is_redundant):
            del notes.index.files[file.id]
        return {file.entry.key}
    if notes.has_new_text(file):
        notes.adopt(file)
        file.entry.is_main = notes.main.setdefault(file.entry.key, file) is file
    return set()


def _rank(notes: Notes, key: str, group: list[File]) -> list[tuple[File, bool]]:
    """Puts the note first. Of the rest, those that some machine's ygg wrote are redundant."""
    with notes.context.store.read() as db:
        memory = memories.get(db, key)
    ours = {file.id for file in group if memory and _has_usual_name(file, memory)}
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


def _has_usual_name(file: File, memory: Memory) -> bool:
    is_in_place = file.folder.casefold() == file_names.folder_name(memory.project)
    return is_in_place and file.stem.endswith(f"-{file_names.short_id(memory.key)}")


def _keep_edits(notes: Notes, departed: set[str]) -> dict[str, str]:
    """Save the unread edits of these memories' notes as local copies, and return their keys."""
    known, in_place = _hashes_of(notes, departed), _in_place(notes)
    for file in notes.index.files.values():
        if known.get(file.entry.key) and _is_read(file, in_place) and not file.is_backup:
            # An edit that cannot be saved stays in the file.
            with suppress(Refusal, OSError, UnicodeError):
                notes.keep_edit(file, known[file.entry.key])
    with notes.context.store.read() as db:
        return lineage.moved_to(db, departed)


def _remove_deleted(notes: Notes, deleted: set[str], unknown: set[str], departed: set[str]) -> None:
    """Of `deleted`, the `departed` live on elsewhere. Notes of `unknown` keys are only named."""
    short_ids = {file_names.short_id(key) for key in deleted}
    texts, in_place = _hashes_of(notes, deleted), _in_place(notes)
    for file in list(notes.index.files.values()) if deleted or unknown else ():
        path, key = notes.root / file.name, file.entry.key
        try:
            if key in deleted and _is_another_note(notes, file):
                file.entry = IndexEntry(signature=file.entry.signature)
            elif key in deleted:
                is_own, has_moved = _is_own(path, file.entry, in_place), key in departed
                if removal.take_out(
                    notes.root, file, texts[key], is_own=is_own, has_moved=has_moved
                ):
                    notes.forget(file)
                elif has_moved:
                    notes.flag(file, "its memory has moved to a space that is not here. Remove it")
                else:
                    _spare(notes, file, short_ids, is_changed=bool(texts[key]))
            elif key and short_ids and not file.entry.is_main:
                removal.drop_links(path, short_ids)
        except FileNotFoundError:
            notes.is_behind = True
        except OSError as error:
            file.entry.texts = tuple(sorted(texts.get(key, file.entry.texts)))
            notes.undeleted.append(error)
            notes.is_behind = True
            notes.flag(file, f"it holds deleted text, and cannot be changed: {error.strerror}")
        if key in unknown and not (is_local(key) or file.is_backup or file.entry.is_materialized):
            notes.flag(file, "its memory is not on this machine. Sync, or remove its id")


def _release(notes: Notes, outside: set[str], ours: set[str]) -> None:
    """Take out the notes of spaces that the vault does not hold, after reading their edits."""
    leaving = [file for file in notes.index.files.values() if file.entry.key in outside]
    in_place = _in_place(notes)
    for file in sorted(leaving, key=lambda file: not file.entry.is_main):
        key = file.entry.key
        with notes.attempt(file):
            if key not in ours:
                with notes.context.store.read() as db:
                    check_held(db, space_of(key), notes.spaces)
            if _is_read(file, in_place) and not file.is_backup:
                notes.save_edit(file.entry, notes.parsed(file))
            with notes.context.store.read() as db:
                known = {*file.entry.texts, *hashes.of_texts(changes.of_key(db, key))}
            removal.take_out(notes.root, file, known, is_own=True, has_moved=True)
            notes.forget(file)


def _hashes_of(notes: Notes, keys: set[str]) -> dict[str, set[str]]:
    found = notes.index.texts_of(keys)
    named = keys.intersection(file.entry.key for file in notes.index.files.values())
    with notes.context.store.read() as db:
        return found | {key: found[key].union(hashes.saved(db, key)) for key in named}


def _in_place(notes: Notes) -> set[str]:
    return {file.entry.key for file in notes.index.files.values() if file.entry.is_main}


def _is_read(file: File, in_place: set[str]) -> bool:
    """Whether an edit in it is an edit of its memory. One in a copy is not."""
    entry = file.entry
    return not entry.is_materialized and (
        entry.is_main or file.is_sync_conflict or entry.key not in in_place
    )


def _is_own(path: Path, entry: IndexEntry, in_place: set[str]) -> bool:
    """Whether it is the note that ygg wrote for the memory, and not a person's copy."""
    may_be_own = entry.is_materialized or entry.key not in in_place
    return entry.is_main or (may_be_own and file_names.has_given_name(path, entry.key))


def _spare(notes: Notes, file: File, short_ids: set[str], *, is_changed: bool) -> None:
    """Keep a copy of a deleted memory's note. It becomes a memory only if its text is known
    to differ: otherwise deleted text could come back.
    """
    removal.drop_links(notes.root / file.name, short_ids)
    if is_changed:
        file.entry, file.is_touched = IndexEntry(), True
    else:
        notes.flag(file, "its memory was deleted. Remove it, or remove its id to keep it")


def _is_another_note(notes: Notes, file: File) -> bool:
    """Whether the person has replaced it: it has no id now, and a name of their own."""
    if not file.is_touched or file.stem.endswith(file_names.short_id(file.entry.key)):
        return False
    return files.key_of(notes.root / file.name) is None
