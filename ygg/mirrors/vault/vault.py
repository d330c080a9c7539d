"""The vault: a folder with one note for each memory, kept in step both ways.

Machines may share the folder through a file-sync tool. Each leaves an empty `.ygg-vault-*` file
there, a note that arrives before its change waits, and a spare note is removed.
"""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from hashlib import sha256
from pathlib import Path

from ygg.domain.jsontype import Json
from ygg.errors import Busy, Refusal, YggError, explain
from ygg.mirrors.vault import files, index, leftovers, sweep
from ygg.mirrors.vault.note import Notes
from ygg.mirrors.vault.shortcut import Shortcut
from ygg.mirrors.vault.visit import Visit
from ygg.store.context import Context
from ygg.store.log import changes
from ygg.store.placing.spaces import find as find_space
from ygg.store.placing.spaces import names as space_names
from ygg.store.sqlite import state
from ygg.store.sqlite.sql import Db
from ygg_sync.locks import Lock
from ygg_sync.space_keys import LOCAL, SHARED

TOPIC = "vault"
_SPACES_TOPIC = "vault_spaces"
# Each machine that keeps the folder leaves an empty file there, named with this prefix.
_MARKER = ".ygg-vault-"
_KEYS_PER_READ = 10_000
_PATIENCE_S = 600.0
# Below this, a sweep costs about as much as the write that it follows.
_LARGE_NOTES = 100
_SHORTCUT_KEYS = 64
# How long writes go without a sweep. The daemon hears of edits, except on some network drives.
_UNSWEPT_S, _UNSWEPT_IN_DAEMON_S = 60, 600


def set_vault(context: Context, folder: str | None = None, spaces: Sequence[str] = ()) -> Json:
    """Keep notes in this absolute folder from now on. None stops, and leaves the notes there.

    It holds exactly `spaces`. With none named, a new vault holds `shared` and `local`.
    """
    with context.store.read() as db:
        ids = [find_space(db, name) for name in spaces]
    setting = context.settings.lookup("vault")
    chosen = "" if folder is None else str(_checked(context, folder))
    if setting[1].startswith("YGG_") and setting[0] != chosen:
        raise Refusal("YGG_VAULT is set in the environment, and wins. Unset it, and `ygg restart`")
    with _turn(context, _PATIENCE_S):
        if chosen:
            try:
                Path(chosen).mkdir(0o700, parents=True, exist_ok=True)
                _marker(context, Path(chosen)).touch()
            except OSError as error:
                raise YggError(f"the vault cannot be made: {explain(error)}") from None
        if setting[0] != chosen:
            _sync(context)  # The last edits in the folder that is left.
        context.settings.set("vault", chosen)
        if ids:
            _move_to(context, chosen)
            with context.store.write() as transaction:
                state.put(transaction.db, _SPACES_TOPIC, "ids", list(dict.fromkeys(ids)))
        return _sync(context)[0]


def sync_vault(context: Context) -> Json:
    """Read every edit and write every note that is due. `problems` names what was left alone."""
    with _turn(context, _PATIENCE_S):
        return _sync(context)[0]


def vault_status(context: Context) -> Json:
    """How the last pass ended, without touching the folder."""
    with context.store.read() as db:
        return {
            "path": context.settings["vault"] or None,
            "spaces": _space_names(db),
            "is_behind": bool(state.get(db, TOPIC, "is_behind")),
            "left_alone": index.count_problems(db),
        }


def held_spaces(db: Db) -> list[str]:
    """A vault is often synced by another tool, so it holds a named space only if told to."""
    return list(state.get(db, _SPACES_TOPIC, "ids") or (SHARED, LOCAL))


def _space_names(db: Db) -> list[str]:
    known = space_names(db)
    return [known[id] for id in held_spaces(db) if id in known]


def has_seen(context: Context, root: Path, names: Iterable[str]) -> bool:
    """Whether these files are as ygg left them. It waits for a pass that is still writing."""
    with _turn(context, _PATIENCE_S), context.store.read() as db:
        return all(index.has_seen(db, root, name) for name in names)


def keep_up(context: Context, deleted: list[str], wait_s: float) -> None:
    """Raises only if deleted text may remain: other trouble must not fail the write it follows."""
    try:
        with _turn(context, wait_s):
            if not deleted and _take_shortcut(context):
                return
            undeleted = _sync(context, deleted)[1]
    except Busy:
        if deleted:
            raise
        return
    if undeleted and deleted:
        # The cause alone, since this may be logged and a note's name holds its first words.
        cause = undeleted[0].strerror
        raise YggError(f"a deleted memory's note is still in the vault ({cause}). See `ygg vault`")


def _take_shortcut(context: Context) -> bool:
    """Whether the writes since the last pass were followed without a sweep."""
    folder = context.settings["vault"]
    with context.store.read() as db:
        facts = state.all_of(db, TOPIC)
        if facts.get("folder") != folder or "is_behind" in facts or "swept_at" not in facts:
            return False
        changed, position = _changed_since(db, facts["position"])
    longest_s = _UNSWEPT_IN_DAEMON_S if context.in_daemon else _UNSWEPT_S
    if len(changed) > _SHORTCUT_KEYS or abs(context.clock() - facts["swept_at"]) > longest_s:
        return False
    try:
        shortcut = Shortcut(_notes_in(context, folder))
    except Refusal:
        return False
    is_done = shortcut.follow(changed)
    entries = {file.id: file.entry for file in shortcut.written}
    places = {file.entry.key: file.id for file in shortcut.written}
    _save(context, {"position": position} if is_done else {"swept_at": None}, entries, places)
    return is_done


def _notes_in(context: Context, folder: str) -> Notes:
    """A vault is that of the configured user and namespace, whoever's write it follows."""
    root, settings = _checked(context, folder), context.settings
    owner = replace(context, user_id=settings["user_id"], namespace=settings["namespace"])
    with context.store.read() as db:
        spaces = held_spaces(db)
    return Notes(owner, root, spaces, is_shared=_machines(context, root) > 1)


def _sync(context: Context, erased: Sequence[str] = ()) -> tuple[Json, list[OSError]]:
    folder = context.settings["vault"]
    _move_to(context, folder)
    if not folder:
        return {"path": None, "notes": 0, "problems": []}, []
    try:
        notes = _notes_in(context, folder)
    except Refusal as error:
        _save(context, {"is_behind": True}, {}, {})
        problem = {"path": folder, "reason": str(error)}
        return {"path": folder, "notes": 0, "problems": [problem]}, []
    with context.store.read() as db:
        start = state.get(db, TOPIC, "position")
        changed, position = _changed_since(db, start)
        names = _space_names(db)
    visit = Visit(notes)
    sweep.run(visit, changed, erased)
    for file in visit.index.files.values():
        file.entry.has_problem = file.name in visit.problems
    # After a failed write, keep the old position, so that the next pass retries it.
    if visit.is_behind and start is not None:
        position = start
    is_large = len(visit.notes.main) >= _LARGE_NOTES
    facts = {
        "is_behind": visit.is_behind or None,
        "position": position,
        "swept_at": context.clock() if is_large else None,
    }
    before, now = context.facts(index.PLACES), visit.index.places() if is_large else {}
    places = {key: now.get(key) for key, _ in before.items() ^ now.items()}
    _save(context, facts, visit.index.differences(), places)
    return {"path": str(notes.root), "spaces": names, **visit.report()}, visit.undeleted


def _changed_since(db: Db, position: int | None) -> tuple[set[str], int]:
    changed: set[str] = set()
    if position is None:  # A first pass reads every note anyway.
        return changed, changes.position(db)
    while True:
        keys, position = changes.keys_after(db, position, _KEYS_PER_READ)
        if not keys:
            return changed, position
        changed.update(keys)


def _save(
    context: Context, facts: Json, entries: Mapping[str, object], places: Mapping[str, object]
) -> None:
    before = context.facts(TOPIC)
    if entries or places or any(before.get(name) != value for name, value in facts.items()):
        with context.store.write() as transaction:
            state.put_all(transaction.db, index.TOPIC, entries)
            state.put_all(transaction.db, index.PLACES, places)
            state.put_all(transaction.db, TOPIC, facts)


def _move_to(context: Context, folder: str) -> None:
    """The folder that is left keeps its notes, and still loses those of deleted memories."""
    before = context.facts(TOPIC)
    if before.get("folder", "") == folder:
        return
    with context.store.write() as transaction:
        db = transaction.db
        if (former := before.get("folder")) and "position" in before:
            leftovers.track_vault(db, os.path.expanduser(former))
        state.put(db, leftovers.FORMER_VAULTS, folder, None)
        state.clear(db, _SPACES_TOPIC)
        state.clear(db, index.TOPIC)
        state.clear(db, index.PLACES)
        state.clear(db, TOPIC)
        state.put(db, TOPIC, "folder", folder or None)


def _checked(context: Context, folder: str) -> Path:
    if not (folder.isprintable() and os.path.isabs(os.path.expanduser(folder))):
        raise Refusal("the vault must be an absolute path of printable characters")
    root = files.root_of(folder)
    if Path(os.path.realpath(Path.home())).is_relative_to(root) or root == context.home.path:
        raise Refusal("every Markdown file in a vault becomes a memory. Choose a folder of its own")
    return root


def _marker(context: Context, root: Path) -> Path:
    machine = f"{context.settings.machine_name()} {context.home.path}"
    return root / (_MARKER + sha256(os.fsencode(machine)).hexdigest()[:8])


def _machines(context: Context, root: Path) -> int:
    """How many keep this folder. An empty one may be the place where a disk is mounted."""
    try:
        markers = {
            name for name in os.listdir(root) if re.fullmatch(rf"{re.escape(_MARKER)}\w+", name)
        }
        if not markers and not any(files.walk(root)):
            raise FileNotFoundError
    except FileNotFoundError:
        raise Refusal(
            "the folder is missing or empty, and no memory was deleted. Notes are kept again, and "
            "those of deleted memories removed, when it is back; `ygg vault DIR` makes it anew"
        ) from None
    except OSError as error:
        raise Refusal(f"the folder cannot be read: {error.strerror}") from None
    return len(markers | {_marker(context, root).name})


def _turn(context: Context, wait_s: float) -> Lock:
    if context.store.read_only:
        raise Refusal("a vault needs the right to write to the database")
    return context.home.lock("vault", "updating the vault", wait_s)
