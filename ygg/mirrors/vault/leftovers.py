"""Deleting the notes that nothing keeps up: materialized ones, and those of former vaults.

A folder that is away at the time stays owed, and is cleared at the first upkeep that finds it.
"""

import os
from contextlib import suppress
from pathlib import Path

from ygg.errors import YggError
from ygg.mirrors.vault import files, index, markdown, marks, names, removal
from ygg.mirrors.vault.note import relabel
from ygg.store.context import Context
from ygg.store.log import changes, lineage
from ygg.store.sqlite import state
from ygg.store.sqlite.sql import Db
from ygg_sync.space_keys import is_named, space_of

_MATERIALIZED = "materialized"
FORMER_VAULTS = "former_vault"
OWED = "notes_owed"


def track(db: Db, key: str, folder: Path) -> None:
    folders = state.get(db, _MATERIALIZED, key) or []
    if str(folder) not in folders:
        state.put(db, _MATERIALIZED, key, [*folders, str(folder)])


def track_vault(db: Db, folder: str) -> None:
    """Save the vault's marks before its index is dropped, so that deletes still find its notes."""
    state.put(db, FORMER_VAULTS, folder, True)
    state.put(db, OWED, folder, True)
    root = Path(os.path.realpath(folder))
    paths = {index.file_id(name): root / name for name, _ in files.walk(root)}
    for file_id, entry in index.entries(db).items():
        if entry.texts:
            own = [marks.of_path(paths[file_id])] if file_id in paths else []
            marks.save(db, entry.key, [*entry.texts, *own])


def remove(context: Context, deleted: list[str]) -> None:
    fresh = _record_debts(context, deleted) if deleted else set()
    owed = context.facts(OWED)
    failure = None
    for folder in owed:
        # An empty folder may be the place where a disk is mounted.
        is_there = _has_entries(Path(folder))
        try:
            if is_there or folder in fresh:
                _clear(context, _vault_around(Path(folder)))
        except OSError as error:  # Its path is not told: a note's name holds its first words.
            failure = f"a deleted memory's note is still in {folder} ({error.strerror})"
            continue
        if is_there:
            context.save_facts(OWED, {folder: None})
    _drop_marks(context)
    if failure and deleted:
        raise YggError(f"{failure}. Allow writing there, or remove it")


def _drop_marks(context: Context) -> None:
    """Drop the marks of deleted memories, once no folder waits to be cleared."""
    with context.store.read() as db:
        is_owed = state.all_of(db, OWED)
        gone = () if is_owed else lineage.gone_among(db, set(state.all_of(db, marks.TOPIC)))
    if gone:
        context.save_facts(marks.TOPIC, dict.fromkeys(gone))


def _record_debts(context: Context, deleted: list[str]) -> set[str]:
    written, vaults = context.facts(_MATERIALIZED), context.facts(FORMER_VAULTS)
    gone = written.keys() & deleted
    folders = {*vaults, *(folder for key in gone for folder in written[key])}
    if folders:
        with context.store.write() as transaction:
            state.put_all(transaction.db, OWED, dict.fromkeys(folders, True))
            state.put_all(transaction.db, _MATERIALIZED, dict.fromkeys(gone))
            marked = state.all_of(transaction.db, marks.TOPIC)
            for old, new in lineage.moved_to(transaction.db, marked.keys() & deleted).items():
                marks.save(transaction.db, new, marked[old])
                for folder in written.get(old, ()):
                    track(transaction.db, new, Path(folder))
    return folders


def _clear(context: Context, tree: Path) -> None:
    """Remove the notes of deleted memories, and ygg's links to them. A changed copy stays.

    Those of a moved memory get its new id where they may stay, and otherwise lose ygg's part.
    """
    keys = {}
    for _, entry in files.walk(tree):
        with suppress(OSError):  # Someone else's file: ygg can read those that it wrote.
            if key := files.key_of(Path(entry.path)):
                keys[Path(entry.path)] = key
    with context.store.read() as db:
        deleted = lineage.gone_among(db, set(keys.values()))
        departed = deleted - changes.deleted_among(db, deleted)
        known = {key: marks.saved(db, key) for key in deleted}
        new_keys = lineage.moved_to(db, deleted)
    for path, key in list(keys.items()):
        with suppress(FileNotFoundError):
            if key in departed and files.is_inside(path, context.settings["vault"]):
                del keys[path]  # The vault reads its edits first.
            elif key in new_keys and _survives_move(path, new_keys[key]):
                relabel(path, key, new_keys[key], "")
                keys[path] = new_keys[key]
    deleted &= set(keys.values())
    short_ids = {names.short_id(key) for key in deleted}
    # Links first, since only a note that is still here tells which ones to drop.
    for path in sorted(keys, key=lambda path: keys[path] in deleted) if deleted else ():
        with suppress(FileNotFoundError):
            key = keys[path]
            file = index.File(path.relative_to(tree).as_posix(), entry=index.IndexEntry(key))
            if key in deleted:
                is_named_by_ygg = marks.has_given_name(path, key)
                is_own = is_named_by_ygg or marks.of_path(path.resolve()) in known[key]
                has_moved = key in departed
                if removal.take_out(tree, file, known[key], is_own=is_own, has_moved=has_moved):
                    if is_named_by_ygg or has_moved:
                        files.remove_if_empty(tree, path.parent)
                    continue
            removal.drop_links(path, short_ids)


def _survives_move(path: Path, new: str) -> bool:
    """A former vault holds no named space."""
    note = markdown.split(markdown.decode(files.read(path)[0]))
    return markdown.is_materialized(note) or not is_named(space_of(new))


def _has_entries(folder: Path) -> bool:
    try:
        return bool(os.listdir(folder))
    except OSError:
        return False


def _vault_around(folder: Path) -> Path:
    """A note may have been filed elsewhere in its vault."""
    for place in (folder, *folder.parents):
        if place.name == "vault" or os.path.isdir(place / ".obsidian"):
            return place
    return folder
