"""Notes that nothing keeps up to date: materialized ones, and those of former vaults.

Edits to them are never read, but a delete still removes them. A folder that is away at the time
stays owed, and is cleared at the first upkeep that finds it.
"""

import os
import re
from contextlib import suppress
from pathlib import Path

from ygg.domain.jsontype import Json
from ygg.domain.memory import Memory
from ygg.errors import Refusal, YggError, explain
from ygg.mirrors.followers import OWED, is_vault_current
from ygg.mirrors.vault import file_names, files, hashes, index, markdown, removal
from ygg.mirrors.vault.notes import check_held, held_spaces
from ygg.store.context import Context
from ygg.store.log import changes, lineage
from ygg.store.placing.projects import Projects
from ygg.store.sqlite import state
from ygg.store.sqlite.sql import Db
from ygg.system.files import userfiles
from ygg_sync import atomic
from ygg_sync.space_keys import is_named, space_of

DEFAULT_FOLDER = "vault/04-learnings"
_LABEL_CHARACTERS = 120
# The start of the id in a note's name, and longer ones for when that name is taken.
_ID_CHARACTERS = (8, 16, 36)
_MATERIALIZED = "materialized"
FORMER_VAULTS = "former_vault"


def materialize(
    context: Context,
    id: str,
    project: str | None = None,
    output_dir: str = DEFAULT_FOLDER,
    root: str | None = None,
) -> Json:
    """Writing it again refreshes the note, or takes a longer id if that was edited.

    `output_dir` is relative to `root` and confined to it. With no root, it must be absolute.
    """
    folder = _folder(output_dir, root)
    with context.store.write() as transaction:
        db = transaction.db
        memory = context.find(db, id)
        if files.is_inside(folder, context.settings["vault"]):
            check_held(db, memory.space, held_spaces(db))
        if project is not None and not Projects(db).same(project, memory.project):
            raise Refusal(f"{memory.key} is not in that project. `ygg show ID` names its project")
        held = changes.of_key(db, memory.key)
        # Recorded first, so that a delete finds the note whenever this process stops.
        _track(db, memory.key, folder)
        hashes.save(db, memory.key, hashes.of_texts(held))
    try:
        folder.mkdir(parents=True, exist_ok=True)
        path = _write(folder, memory, hashes.texts_in(held))
        with context.store.read() as db:
            if lineage.gone_among(db, [memory.key]):
                atomic.remove(path)
                raise Refusal(f"the memory {memory.key} was deleted")
    except OSError as error:
        raise YggError(f"the note was not written: {explain(error)}") from None
    return {"path": str(path)}


def _folder(output_dir: str, root: str | None) -> Path:
    if "\0" in output_dir + (root or ""):
        raise Refusal("a folder's name cannot hold a NUL character")
    if not os.path.isabs(output_dir if root is None else root):
        raise Refusal("give an absolute folder: this may run in another process")
    folder = Path(os.path.realpath(os.path.join(root or "", output_dir)))
    if root is not None and not folder.is_relative_to(os.path.realpath(root)):
        raise Refusal(f"output_dir must be inside {root}, so nothing was written")
    return folder


def _write(folder: Path, memory: Memory, texts: set[str]) -> Path:
    properties: dict[str, markdown.Value] = {
        "id": memory.key,
        "type": memory.type,
        "project": memory.project,
        "scope": memory.scope,
        "confidence": "" if memory.confidence is None else memory.confidence,
        "created_at": markdown.iso_time(memory.created_at),
        "source": memory.source,
    }
    heading = markdown.heading(memory.type, memory.project)
    content = markdown.note(properties, f"{heading}\n\n{memory.content}").encode()
    label = f"{memory.project}-{memory.type}"[:_LABEL_CHARACTERS]
    for length in _ID_CHARACTERS:
        name = re.sub(r"[^a-z0-9]+", "-", f"{label}-{memory.key[:length]}".lower()).strip("-")
        path = folder / f"{name}.md"
        try:
            userfiles.create(path, content)
            return path
        except FileExistsError:
            if path.is_symlink() or not path.is_file():
                continue
        seen, _ = files.read(path)
        old = markdown.split(markdown.decode(seen))
        is_ours = old.fields.get("id") == memory.key and old.fields.keys() <= properties.keys()
        is_unedited = is_ours and not old.broken and markdown.text_below_heading(old) in texts
        if seen == content or (is_unedited and userfiles.replace(path, seen, content)):
            return path
    raise YggError(f"{path} was edited, and was left alone. Move it, or choose another folder")


def _track(db: Db, key: str, folder: Path) -> None:
    folders = state.get(db, _MATERIALIZED, key) or []
    if str(folder) not in folders:
        state.put(db, _MATERIALIZED, key, [*folders, str(folder)])


def track_vault(db: Db, folder: str) -> None:
    """Save the vault's hashes before its index is dropped, so that deletes still find its notes."""
    state.put(db, FORMER_VAULTS, folder, True)
    state.put(db, OWED, folder, True)
    root = Path(os.path.realpath(folder))
    paths = {index.file_id(name): root / name for name, _ in files.walk(root)}
    for file_id, entry in index.entries(db).items():
        if entry.texts:
            own = [hashes.of_path(paths[file_id])] if file_id in paths else []
            hashes.save(db, entry.key, [*entry.texts, *own])


def remove_deleted(context: Context, deleted: list[str]) -> None:
    fresh = _record_debts(context, deleted) if deleted else set()
    # Each tree is walked once, however many folders in it are owed. The vault has just been swept.
    cleared = {files.root_of(context.settings["vault"])} if is_vault_current(context) else set()
    failure = None
    for folder in context.facts(OWED):
        # An empty folder may be the place where a disk is mounted.
        is_there = _has_entries(Path(folder))
        try:
            if (is_there or folder in fresh) and (
                tree := _vault_around(Path(folder))
            ) not in cleared:
                _clear(context, tree)
                cleared.add(tree)
        except OSError as error:  # Its path is not told: a note's name holds its first words.
            failure = f"a deleted memory's note is still in {folder} ({error.strerror})"
            continue
        if is_there:
            context.save_facts(OWED, {folder: None})
    _drop_hashes(context)
    if failure and deleted:
        raise YggError(f"{failure}. Allow writing there, or remove it")


def _drop_hashes(context: Context) -> None:
    """Drop the hashes of deleted memories, once no folder waits to be cleared."""
    with context.store.read() as db:
        is_owed = state.all_of(db, OWED)
        gone = () if is_owed else lineage.gone_among(db, set(state.all_of(db, hashes.TOPIC)))
    if gone:
        context.save_facts(hashes.TOPIC, dict.fromkeys(gone))


def _record_debts(context: Context, deleted: list[str]) -> set[str]:
    written, vaults = context.facts(_MATERIALIZED), context.facts(FORMER_VAULTS)
    gone = written.keys() & deleted
    folders = {*vaults, *(folder for key in gone for folder in written[key])}
    if folders:
        with context.store.write() as transaction:
            state.put_all(transaction.db, OWED, dict.fromkeys(folders, True))
            state.put_all(transaction.db, _MATERIALIZED, dict.fromkeys(gone))
            hashed = state.all_of(transaction.db, hashes.TOPIC)
            for old, new in lineage.moved_to(transaction.db, hashed.keys() & deleted).items():
                hashes.save(transaction.db, new, hashed[old])
                for folder in written.get(old, ()):
                    _track(transaction.db, new, Path(folder))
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
        known = {key: hashes.saved(db, key) for key in deleted}
        new_keys = lineage.moved_to(db, deleted)
    for path, key in list(keys.items()):
        with suppress(FileNotFoundError):
            if key in departed and files.is_inside(path, context.settings["vault"]):
                del keys[path]  # The vault reads its edits first.
            elif key in new_keys and _survives_move(path, new_keys[key]):
                removal.relabel(path, key, new_keys[key], "")
                keys[path] = new_keys[key]
    deleted &= set(keys.values())
    short_ids = {file_names.short_id(key) for key in deleted}
    # Links first, since only a note that is still here tells which ones to drop.
    for path in sorted(keys, key=lambda path: keys[path] in deleted) if deleted else ():
        with suppress(FileNotFoundError):
            key = keys[path]
            file = index.File(path.relative_to(tree).as_posix(), entry=index.IndexEntry(key))
            if key in deleted:
                is_named_by_ygg = file_names.has_given_name(path, key)
                is_own = is_named_by_ygg or hashes.of_path(path.resolve()) in known[key]
                has_moved = key in departed
                if removal.take_out(tree, file, known[key], is_own=is_own, has_moved=has_moved):
                    if is_named_by_ygg or has_moved:
                        files.remove_if_empty(tree, path.parent)
                    continue
            removal.drop_links(path, short_ids)


def _survives_move(path: Path, new: str) -> bool:
    """A former vault holds no named space."""
    note = files.read_note(path)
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
