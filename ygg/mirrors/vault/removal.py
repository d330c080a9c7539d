"""Removing the notes of deleted memories, and of spaces that the vault does not hold.

In a former vault, a changed copy stays only if its name does not end in the id. A renamed copy that
turns up after the marks are gone is left alone and named.
"""

from ygg.errors import Refusal
from ygg.mirrors.vault import files, holding, leftovers, marks, names
from ygg.mirrors.vault.index import File, IndexEntry
from ygg.mirrors.vault.visit import Visit
from ygg.store import changes
from ygg_sync import atomic
from ygg_sync.change import is_local
from ygg_sync.spaces import space_of


def remove_deleted(visit: Visit, deleted: set[str], unknown: set[str], left: set[str]) -> None:
    short_ids = {names.short_id(key) for key in deleted}
    texts = visit.index.texts_of(deleted)
    in_place = {file.entry.key for file in visit.index.files.values() if file.entry.is_main}
    for file in list(visit.index.files.values()) if deleted or unknown else ():
        path, key = visit.root / file.name, file.entry.key
        try:
            if key in deleted and _is_another_note(visit, file):
                file.entry = IndexEntry(signature=file.entry.signature)
            elif key in deleted and not _goes_with_memory(visit, file, texts[key], in_place):
                # As a new memory, a copy from a space that was left would go to `shared`.
                is_changed = bool(texts[key]) and space_of(key) not in left
                _spare(visit, file, short_ids, is_changed=is_changed)
            elif key in deleted:
                atomic.remove(path)
                visit.forget(file)
            elif key and short_ids and not file.entry.is_main:
                leftovers.drop_links(path, short_ids)
        except FileNotFoundError:
            visit.is_behind = True
        except OSError as error:
            file.entry.texts = tuple(sorted(texts.get(key, file.entry.texts)))
            visit.undeleted.append(error)
            visit.is_behind = True
            visit.flag(file, f"it holds deleted text, and cannot be changed: {error.strerror}")
        if key in unknown and not (is_local(key) or file.is_backup or file.entry.is_materialized):
            visit.flag(file, "its memory is not on this machine. Sync, or remove its id")


def release(visit: Visit, outside: set[str], ours: set[str]) -> None:
    """Take out the notes of spaces that the vault does not hold, after reading their edits."""
    leaving = [file for file in visit.index.files.values() if file.entry.key in outside]
    in_place = {file.entry.key for file in leaving if file.entry.is_main}
    with visit.context.store.read() as db:
        held = changes.of_keys(db, outside)
        refusals = {space: holding.refusal(db, space) for space in set(map(space_of, outside))}
    for file in leaving:
        path, entry, key = visit.root / file.name, file.entry, file.entry.key
        is_copy = entry.is_materialized or not (
            entry.is_main or file.is_sync_conflict or key not in in_place
        )
        with visit.attempt(file):
            if key not in ours:
                raise Refusal(refusals[space_of(key)])
            if not (file.is_backup or is_copy):
                visit.notes.take_out(file)
            elif file.is_backup or marks.holds_text(path, marks.of_texts(held.get(key, ()))):
                atomic.remove(path)
            else:
                raise Refusal(refusals[space_of(key)])
            visit.forget(file)


def _goes_with_memory(visit: Visit, file: File, texts: set[str], in_place: set[str]) -> bool:
    """Whether a delete removes it: the note, a backup, or a copy with one of its texts."""
    path, entry = visit.root / file.name, file.entry
    if entry.is_main or file.is_backup or file.is_sync_conflict:
        return True
    may_be_own = entry.is_materialized or entry.key not in in_place
    is_own = may_be_own and marks.has_given_name(path, entry.key)
    return is_own or marks.holds_text(path, texts)


def _spare(visit: Visit, file: File, short_ids: set[str], *, is_changed: bool) -> None:
    """Keep a copy of a deleted memory's note. It becomes a memory only if its text is known
    to differ: otherwise deleted text could come back.
    """
    leftovers.drop_links(visit.root / file.name, short_ids)
    if is_changed:
        file.entry, file.is_touched = IndexEntry(), True
    else:
        visit.flag(file, "its memory was deleted. Remove it, or remove its id to keep it")


def _is_another_note(visit: Visit, file: File) -> bool:
    """Whether the person has replaced it: it has no id now, and a name of their own."""
    if not file.is_touched or file.stem.endswith(names.short_id(file.entry.key)):
        return False
    return files.key_of(visit.root / file.name) is None
