"""Removing the notes of deleted memories, and ygg's part of those that moved out of the vault.

In a former vault, a changed copy stays only if its name does not end in the id. A renamed copy that
turns up after the marks are gone is left alone and named.
"""

from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from ygg.errors import Refusal
from ygg.mirrors.vault import files, markdown, marks, names, remainder
from ygg.mirrors.vault.index import File, IndexEntry
from ygg.mirrors.vault.note import check_held
from ygg.mirrors.vault.visit import Visit
from ygg.store.log import changes
from ygg.system.files import userfiles
from ygg_sync import atomic
from ygg_sync.change import is_local
from ygg_sync.space_keys import space_of

_TRIES = 3


def take_out(
    root: Path, file: File, known: Collection[str], *, is_own: bool, has_moved: bool
) -> bool:
    """Remove what ygg wrote in a file whose memory is gone. False if the file has to stay as it is.

    After a move, what the person wrote stays. A delete takes the note (`is_own`), its backups, and
    each copy that has one of the memory's texts. `known` are the memory's marks.
    """
    path = root / file.name
    if has_moved and not file.is_backup:
        if not known:  # Nothing tells ygg's text from the person's.
            return False
        remainder.leave(root, path, file.entry.key, known)
    elif is_own or file.is_backup or file.is_sync_conflict or marks.holds_text(path, known):
        atomic.remove(path)
    else:
        return False
    return True


def drop_links(path: Path, short_ids: set[str]) -> None:
    for _ in range(_TRIES):
        seen = files.read(path)[0]
        content = markdown.without_links_to(seen, short_ids)
        if content == seen or userfiles.replace(path, seen, content, keep_appended=True):
            return
    raise userfiles.InUse(path)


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
            elif key in deleted:
                is_own, has_moved = _is_own(path, file.entry, in_place), key in departed
                if take_out(visit.root, file, texts[key], is_own=is_own, has_moved=has_moved):
                    _note_removal(visit, file)
                elif has_moved:
                    visit.flag(file, "its memory has moved to a space that is not here. Remove it")
                else:
                    _spare(visit, file, short_ids, is_changed=bool(texts[key]))
            elif key and short_ids and not file.entry.is_main:
                drop_links(path, short_ids)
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
                    check_held(db, space_of(key), visit.notes.spaces)
            if _is_read(file, in_place) and not file.is_backup:
                visit.notes.read(file)
            with visit.context.store.read() as db:
                known = {*file.entry.texts, *marks.of_texts(changes.of_key(db, key))}
            take_out(visit.root, file, known, is_own=True, has_moved=True)
            _note_removal(visit, file)


def _note_removal(visit: Visit, file: File) -> None:
    """What is left of the file, if anything, belongs to no memory."""
    if (visit.root / file.name).exists():
        file.entry = IndexEntry()
        visit.problems.pop(file.name, None)
    else:
        visit.forget(file)


def _marks_of(visit: Visit, keys: set[str]) -> dict[str, set[str]]:
    found = visit.index.texts_of(keys)
    named = keys.intersection(file.entry.key for file in visit.index.files.values())
    with visit.context.store.read() as db:
        return found | {key: found[key].union(marks.saved(db, key)) for key in named}


def _in_place(visit: Visit) -> set[str]:
    return {file.entry.key for file in visit.index.files.values() if file.entry.is_main}


def _is_read(file: File, in_place: set[str]) -> bool:
    """Whether an edit in it is an edit of its memory. One in a copy is not."""
    entry = file.entry
    return not entry.is_materialized and (
        entry.is_main or file.is_sync_conflict or entry.key not in in_place
    )


def _is_own(path: Path, entry: IndexEntry, in_place: set[str]) -> bool:
    """Whether it is the note that ygg wrote for the memory, and not a person's copy."""
    may_be_own = entry.is_materialized or entry.key not in in_place
    return entry.is_main or (may_be_own and marks.has_given_name(path, entry.key))


def _spare(visit: Visit, file: File, short_ids: set[str], *, is_changed: bool) -> None:
    """Keep a copy of a deleted memory's note. It becomes a memory only if its text is known
    to differ: otherwise deleted text could come back.
    """
    drop_links(visit.root / file.name, short_ids)
    if is_changed:
        file.entry, file.is_touched = IndexEntry(), True
    else:
        visit.flag(file, "its memory was deleted. Remove it, or remove its id to keep it")


def _is_another_note(visit: Visit, file: File) -> bool:
    """Whether the person has replaced it: it has no id now, and a name of their own."""
    if not file.is_touched or file.stem.endswith(names.short_id(file.entry.key)):
        return False
    return files.key_of(visit.root / file.name) is None
