"""Removing the notes of deleted memories, and ygg's part of those that moved out of the vault.

In a former vault, a changed copy stays only if its name does not end in the id. A renamed copy that
turns up after the marks are gone is left alone and named.
"""

from contextlib import suppress

from ygg.errors import Refusal
from ygg.mirrors.vault import files, holding, leftovers, marks, names, remainder
from ygg.mirrors.vault.index import File, IndexEntry
from ygg.mirrors.vault.visit import Visit
from ygg.store import changes
from ygg_sync import atomic
from ygg_sync.change import is_local
from ygg_sync.spaces import space_of


def keep_edits(visit: Visit, departed: set[str]) -> None:
    """Of the notes whose memories have moved, or were left, and are not on this machine."""
    known, in_place = _marks_of(visit, departed), _in_place(visit)
    for file in visit.index.files.values() if departed else ():
        if known.get(file.entry.key) and _is_read(file, in_place) and not file.is_backup:
            # An edit that cannot be saved stays in the file.
            with suppress(Refusal, OSError, UnicodeError):
                visit.notes.keep_edit(file, known[file.entry.key])


def remove_deleted(visit: Visit, deleted: set[str], unknown: set[str], departed: set[str]) -> None:
    """Of `deleted`, the `departed` live on elsewhere."""
    short_ids = {names.short_id(key) for key in deleted}
    texts, in_place = _marks_of(visit, deleted), _in_place(visit)
    for file in list(visit.index.files.values()) if deleted or unknown else ():
        path, key = visit.root / file.name, file.entry.key
        try:
            if key in deleted and _is_another_note(visit, file):
                file.entry = IndexEntry(signature=file.entry.signature)
            elif key in departed and not file.is_backup:
                if texts[key]:
                    _leave_remainder(visit, file, texts[key])
                else:
                    visit.flag(file, "its memory has moved to a space that is not here. Remove it")
            elif key in deleted and not _goes_with_memory(visit, file, texts[key], in_place):
                _spare(visit, file, short_ids, is_changed=bool(texts[key]))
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
    in_place = _in_place(visit)
    for file in sorted(leaving, key=lambda file: not file.entry.is_main):
        key = file.entry.key
        with visit.attempt(file):
            if key not in ours:
                with visit.context.store.read() as db:
                    raise Refusal(holding.refusal(db, space_of(key)))
            if file.is_backup:
                atomic.remove(visit.root / file.name)
                visit.forget(file)
                continue
            if _is_read(file, in_place):
                visit.notes.read(file)
            with visit.context.store.read() as db:
                known = {*file.entry.texts, *marks.of_texts(changes.of_key(db, key))}
            _leave_remainder(visit, file, known)


def _leave_remainder(visit: Visit, file: File, known: set[str]) -> None:
    path = visit.root / file.name
    remainder.leave(visit.root, path, file.entry.key, known)
    if path.exists():
        file.entry = IndexEntry()
        visit.problems.pop(file.name, None)
    else:
        visit.forget(file)


def _marks_of(visit: Visit, keys: set[str]) -> dict[str, set[str]]:
    found = visit.index.texts_of(keys)
    named = keys.intersection(file.entry.key for file in visit.index.files.values())
    with visit.context.store.read() as db:
        return found | {key: found[key].union(leftovers.marks_of(db, key)) for key in named}


def _in_place(visit: Visit) -> set[str]:
    return {file.entry.key for file in visit.index.files.values() if file.entry.is_main}


def _is_read(file: File, in_place: set[str]) -> bool:
    """Whether an edit in it is an edit of its memory. One in a copy is not."""
    entry = file.entry
    return not entry.is_materialized and (
        entry.is_main or file.is_sync_conflict or entry.key not in in_place
    )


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
