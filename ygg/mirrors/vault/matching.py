"""Telling which file is each memory's note, and making memories of new files."""

from collections import defaultdict
from functools import partial

from ygg.domain.keys import stem_of
from ygg.domain.memory import Memory
from ygg.errors import Refusal
from ygg.mirrors.vault import files, index, markdown, moves, names
from ygg.mirrors.vault.index import File, IndexEntry
from ygg.mirrors.vault.note import SOURCE
from ygg.mirrors.vault.versions import VERSION
from ygg.mirrors.vault.visit import Visit
from ygg.store import changes, memories


def identify(visit: Visit, file: File) -> None:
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


def follow_moves(visit: Visit, new_keys: dict[str, str]) -> None:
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
                before = entry.version_for(moves.claimed_in(path))
                version = moves.translated(before, stamps[entry.key], held.get(new, ()))
                moves.relabel(path, entry.key, new, version)
                entry.shown, entry.signature, file.is_touched = version, "", True
                entry.claimed = entry.claimed if version and entry.claimed else None
            entry.key = new
    for old, new in new_keys.items():
        if gone := visit.index.vanished.pop(old, None):
            visit.index.vanished[new] = IndexEntry(new, texts=gone.texts)


def adopt_new(visit: Visit) -> set[str]:
    new = [file for file in visit.index.files.values() if file.is_touched and not file.entry.key]
    for file in sorted(
        filter(index.may_become_memory(visit.root), new), key=lambda each: each.name
    ):
        if file.name not in visit.problems:
            with visit.attempt(file):
                visit.notes.adopt(file, partial(_project_of, visit))
    return {file.entry.key for file in new} - {""}


def choose_notes(visit: Visit, existing: set[str]) -> tuple[list[tuple[File, bool]], set[str]]:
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


def follow_other(visit: Visit, file: File, *, is_redundant: bool) -> set[str]:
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
