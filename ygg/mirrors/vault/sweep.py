"""One pass over the vault: remove deleted memories' notes, read edits, then write what is due."""

import os
from collections import defaultdict
from collections.abc import Collection
from functools import partial

from ygg.domain.keys import stem_of
from ygg.domain.memory import Memory
from ygg.errors import Refusal
from ygg.mirrors.vault import edits, files, index, markdown, names, removal, versions
from ygg.mirrors.vault.index import File, IndexEntry
from ygg.mirrors.vault.note import SOURCE, claimed_version, relabel
from ygg.mirrors.vault.versions import VERSION
from ygg.mirrors.vault.visit import Visit
from ygg.store.log import changes, lineage
from ygg.store.placing import spaces
from ygg.store.reads import memories
from ygg.store.reads.memories import Filter
from ygg.store.reads.queries import linking_to
from ygg_sync.space_keys import space_of

_MEMORIES_PER_READ = 500
# Up to this many new notes are flushed one by one. More are left to the operating system.
_DURABLE_NOTES = 16


def run(visit: Visit, changed: set[str], erased: Collection[str]) -> None:
    """`changed` have had a change since the last pass. `erased` are being wiped just now."""
    for file in list(visit.index.files.values()):
        if file.is_touched:
            with visit.attempt(file):
                _identify(visit, file)
    with visit.context.store.read() as db:
        existing = set(memories.keys(db, Filter(archived=None)))
        held, left = visit.notes.spaces, spaces.left(db)
        wanted = memories.keys(db, visit.context.scope(db).all(archived=None, spaces=held))
        named = {file.entry.key for file in visit.index.files.values()} - {""}
        deleted = lineage.ended_among(db, (named | changed) - existing)
        ours = _keys_kept(visit, erased)
        gone = {key for key in (named & ours) - existing - deleted if space_of(key) in left}
        departed = gone | lineage.moved_among(db, deleted & named)
        new_keys = lineage.moved_to(db, (deleted & named) | gone)
    if departed := departed - new_keys.keys():
        removal.keep_edits(visit, departed)
        with visit.context.store.read() as db:
            new_keys |= lineage.moved_to(db, departed)
            existing.update(new_keys.values())
    _follow_moves(visit, new_keys)
    ours = _keys_kept(visit, erased)
    deleted = (deleted | gone) - new_keys.keys()
    removal.remove_deleted(visit, deleted, named - existing - deleted - new_keys.keys(), departed)
    outside = {k for k in existing & {*named, *new_keys.values()} if space_of(k) not in held}
    adopted = _adopt_new(visit)
    others, moved = _choose_notes(visit, (existing | adopted) - outside)
    moved |= _create(visit, [key for key in wanted if key not in visit.notes.main])
    for file, is_redundant in others:
        with visit.attempt(file):
            changed |= _follow_other(visit, file, is_redundant=is_redundant)
    with visit.context.store.read() as db:
        due = changed | linking_to(db, changed | moved | outside)
    for key, file in visit.notes.main.items():
        if (file.is_touched or key in due) and file.name not in visit.problems:
            with visit.attempt(file):
                visit.notes.follow(file)
    removal.release(visit, outside, ours)


def _keys_kept(visit: Visit, erased: Collection[str]) -> set[str]:
    """Those whose notes this machine has kept. Others are for whoever shares the folder."""
    marked = (file.entry.key for file in visit.index.files.values() if file.entry.texts)
    return {*erased, *visit.index.vanished, *marked}


def _identify(visit: Visit, file: File) -> None:
    """A file that has lost its id stays its memory's: an editor may have saved over it."""
    path, entry = visit.root / file.name, file.entry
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


def _follow_moves(visit: Visit, new_keys: dict[str, str]) -> None:
    with visit.context.store.read() as db:
        held = changes.of_keys(db, new_keys.values())
    moving = [file for file in visit.index.files.values() if file.entry.key in new_keys]
    stamps: dict[str, dict[str, int]] = defaultdict(dict)
    for entry in (*visit.index.vanished.values(), *(file.entry for file in moving)):
        stamps[entry.key] |= entry.stamps
    for file in moving:
        path, entry, new = visit.root / file.name, file.entry, new_keys[file.entry.key]
        with visit.attempt(file):
            if not file.is_backup:
                before = entry.version_for(claimed_version(edits.parse(files.read(path)[0])))
                version = versions.translated(before, stamps[entry.key], held.get(new, ()))
                relabel(path, entry.key, new, version)
                entry.shown, entry.signature, file.is_touched = version, "", True
                entry.claimed = entry.claimed if version and entry.claimed else None
            entry.key = new
    for old, new in new_keys.items():
        if gone := visit.index.vanished.pop(old, None):
            visit.index.vanished[new] = IndexEntry(new, texts=gone.texts)


def _adopt_new(visit: Visit) -> set[str]:
    new = [file for file in visit.index.files.values() if file.is_touched and not file.entry.key]
    for file in sorted(
        filter(index.may_become_memory(visit.root), new), key=lambda each: each.name
    ):
        if file.name not in visit.problems:
            with visit.attempt(file):
                visit.notes.adopt(file, partial(_project_of, visit))
    return {file.entry.key for file in new} - {""}


def _choose_notes(visit: Visit, existing: set[str]) -> tuple[list[tuple[File, bool]], set[str]]:
    """Fills `notes.main`. Returns the other files to read, and the keys whose note moved."""
    groups: dict[str, list[File]] = defaultdict(list)
    others, moved = [], set()
    for file in visit.index.files.values():
        if file.entry.key not in existing or file.is_backup or file.entry.is_materialized:
            continue
        if not file.is_sync_conflict:
            groups[file.entry.key].append(file)
        elif file.is_touched:
            others.append((file, False))
    for key, group in groups.items():
        if len(group) > 1:
            others += _rank(visit, key, group)
        main = visit.notes.main[key] = group[0]
        if not main.entry.is_main:
            moved.add(key)
            main.entry.is_main = main.is_touched = True
            if (old := visit.index.vanished.get(key)) and main.entry.claimed is None:
                main.entry.claimed, main.entry.read_as = old.claimed, old.read_as
                main.entry.texts = old.texts
    return others, moved


def _follow_other(visit: Visit, file: File, *, is_redundant: bool) -> set[str]:
    """A copy that was given another text is a new note. Returns the keys that may be due."""
    if is_redundant or file.is_sync_conflict:
        if not visit.notes.follow(file, is_redundant=is_redundant):
            del visit.index.files[file.id]
        return {file.entry.key}
    if visit.notes.has_new_text(file):
        visit.notes.adopt(file, partial(_project_of, visit))
        file.entry.is_main = visit.notes.main.setdefault(file.entry.key, file) is file
    return set()


def _rank(visit: Visit, key: str, group: list[File]) -> list[tuple[File, bool]]:
    """Puts the note first. Of the rest, those that some machine's ygg wrote are redundant."""
    with visit.context.store.read() as db:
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


def _project_of(visit: Visit, file: File) -> str | None:
    """The project that the note's top folder names."""
    top = file.folder.partition("/")[0].encode(errors="replace").decode()
    with visit.context.store.read() as db:
        known = (
            memories.count_by(db, visit.context.scope(db).all(archived=None), "project")
            if top
            else {}
        )
    return next((name for name in known if names.folder(name) == names.folder(top)), top or None)


def _has_given_name(file: File, memory: Memory) -> bool:
    is_in_place = file.folder.casefold() == names.folder(memory.project)
    return is_in_place and file.stem.endswith(f"-{names.short_id(memory.key)}")


def _create(visit: Visit, keys: list[str]) -> set[str]:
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
                    entry = visit.notes.create(db, memory, own, name, durable=is_few)
                except OSError as error:
                    visit.problems[name] = f"it cannot be written: {error.strerror}"
                    visit.is_behind = True
                    continue
                file = visit.notes.main[key] = visit.index.add(name)
                file.entry, entry.is_spare = entry, key in visit.index.vanished
    return set(keys)


def _free_name(visit: Visit, memory: Memory, folders: dict[str, str]) -> str:
    folder = folders.get(names.folder(memory.project), names.folder(memory.project))
    place = visit.root / folder
    is_unusable = os.path.islink(place) or os.path.isfile(place)
    start = "" if is_unusable else f"{folder}/"
    name = f"{start}{names.stem(memory.key, memory.content)}.md"
    if os.path.lexists(visit.root / name):
        return f"{start}{memory.key[12:]}-{names.short_id(memory.key)}.md"
    return name
