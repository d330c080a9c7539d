"""The vault: a folder with one note for each memory, kept in step both ways.

Machines may share the folder through a file-sync tool. Each leaves an empty `.ygg-vault-*` file
there, a note that arrives before its change waits, and a spare note is removed.
"""

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from hashlib import sha256
from pathlib import Path

from ygg.domain.jsontype import Json
from ygg.domain.memory import MEMORY_PREFIXES
from ygg.errors import Busy, Refusal, YggError, explain
from ygg.mirrors.followers import VAULT, followed_to
from ygg.mirrors.vault import copies, files, index, sweep
from ygg.mirrors.vault.notes import MARKER, SPACES_TOPIC, Notes, held_spaces
from ygg.store.context import Context
from ygg.store.log import changes
from ygg.store.placing.spaces import find as find_space
from ygg.store.placing.spaces import names as space_names
from ygg.store.sqlite import state
from ygg.store.sqlite.sql import Db
from ygg.system.text import printable
from ygg_sync.locks import Lock

_KEYS_PER_READ = 10_000
_PATIENCE_S = 600.0
# Below this a sweep is cheap, so with no daemon every write makes one.
_LARGE_NOTES = 100
_MOST_KEYS_UNSWEPT = 64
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
                Path(chosen, _marker(context)).touch()
            except OSError as error:
                raise YggError(f"the vault cannot be made: {explain(error)}") from None
        if setting[0] != chosen:
            _sync(context)  # The last edits in the folder that is left.
        context.settings.set("vault", chosen)
        if ids:
            _move_to(context, chosen)
            with context.store.write() as transaction:
                state.put(transaction.db, SPACES_TOPIC, "ids", list(dict.fromkeys(ids)))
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
            "is_behind": bool(state.get(db, VAULT, "is_behind")),
            "left_alone": sum(entry.has_problem for entry in index.entries(db).values()),
        }


def _space_names(db: Db) -> list[str]:
    known = space_names(db)
    return [known[id] for id in held_spaces(db) if id in known]


def has_seen(context: Context, root: Path, names: Iterable[str]) -> bool:
    """Whether these files are as ygg left them. It waits for a pass that is still writing."""
    with _turn(context, _PATIENCE_S), context.store.read() as db:
        entries = ((root / name, index.entry_at(db, index.file_id(name))) for name in names)
        return all(index.is_unchanged(path, entry) for path, entry in entries)


def keep_up(context: Context, deleted: list[str], wait_s: float) -> None:
    """Raises only if deleted text may remain: other trouble must not fail the write it follows."""
    try:
        with _turn(context, wait_s):
            if not deleted and _follow_writes(context):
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


def _follow_writes(context: Context) -> bool:
    """Whether the writes since the last pass were followed without a sweep."""
    with context.store.read() as db:
        facts, spaces = state.all_of(db, VAULT), held_spaces(db)
        if _is_sweep_due(context, facts):
            return False
        changed, position = _changed_since(db, followed_to(context, facts))
        if len(changed) > _MOST_KEYS_UNSWEPT:
            return False
        concerned = sweep.concerned_by(_as_owner(context), db, changed, spaces)
    if concerned is None:
        return False
    if not concerned:
        context.resident[VAULT] = {facts["position"]: position}
        return True
    try:
        notes = _open(context, facts["folder"], spaces)
    except Refusal:
        return False
    if is_done := sweep.follow_writes(notes, changed, concerned):
        _save(notes, facts, position, {})
    return is_done


def _is_sweep_due(context: Context, facts: Json) -> bool:
    if facts.get("folder") != context.settings["vault"] or "is_behind" in facts:
        return True
    if "swept_at" not in facts or ("is_small" in facts and not context.in_daemon):
        return True
    longest_s = _UNSWEPT_IN_DAEMON_S if context.in_daemon else _UNSWEPT_S
    return bool(abs(context.clock() - facts["swept_at"]) > longest_s)


def _sync(context: Context, erased: Sequence[str] = ()) -> tuple[Json, list[OSError]]:
    folder = context.settings["vault"]
    _move_to(context, folder)
    if not folder:
        return {"path": None, "notes": 0, "problems": []}, []
    with context.store.read() as db:
        facts, spaces, names = state.all_of(db, VAULT), held_spaces(db), _space_names(db)
        changed, position = _changed_since(db, facts.get("position"))
    try:
        notes = _open(context, folder, spaces)
    except Refusal as error:
        if "is_behind" not in facts:
            context.save_facts(VAULT, {"is_behind": True})
        problem = {"path": folder, "reason": str(error)}
        return {"path": folder, "notes": 0, "problems": [problem]}, []
    sweep.run(notes, changed, erased)
    is_small = len(notes.main) < _LARGE_NOTES
    _save(notes, facts, position, {"swept_at": context.clock(), "is_small": is_small or None})
    problems = [
        {"path": printable(str(notes.root / name)), "reason": why}
        for name, why in sorted(notes.problems.items())
    ]
    report = {"path": str(notes.root), "spaces": names, "notes": len(notes.main)}
    return report | {"problems": problems}, notes.undeleted


def _as_owner(context: Context) -> Context:
    """A vault is that of the configured user and namespace, whoever's write it follows."""
    settings = context.settings
    return replace(context, user_id=settings["user_id"], namespace=settings["namespace"])


def _open(context: Context, folder: str, spaces: list[str]) -> Notes:
    return Notes(_as_owner(context), _checked(context, folder), spaces, _marker(context))


def _save(notes: Notes, before: Json, position: int, facts: Json) -> None:
    for file in notes.index.files.values():
        file.entry.has_problem = file.name in notes.problems
    if notes.is_behind:  # Keep the old position, so that the next pass tries the same writes.
        position = before.get("position", position)
    facts = facts | {"is_behind": notes.is_behind or None, "position": position}
    topics = notes.index.differences()
    # The time alone is saved only now and then, so that a sweep with nothing to do writes nothing.
    is_new = any(before.get(name) != facts[name] for name in facts.keys() - {"swept_at"})
    is_recent = abs(notes.context.clock() - before.get("swept_at", 0)) < _UNSWEPT_S
    if is_new or not is_recent or any(topics.values()):
        with notes.context.store.write() as transaction:
            for topic, values in (topics | {VAULT: facts}).items():
                state.put_all(transaction.db, topic, values)


def _changed_since(db: Db, position: int | None) -> tuple[set[str], int]:
    changed: set[str] = set()
    if position is None:  # A first pass reads every note anyway.
        return changed, changes.position(db)
    while True:
        keys, position = changes.keys_after(db, position, _KEYS_PER_READ)
        if not keys:
            return changed, position
        changed.update(key for key in keys if key.startswith(MEMORY_PREFIXES))


def _move_to(context: Context, folder: str) -> None:
    """The folder that is left keeps its notes, and still loses those of deleted memories."""
    before = context.facts(VAULT)
    if before.get("folder", "") == folder:
        return
    with context.store.write() as transaction:
        db = transaction.db
        if (former := before.get("folder")) and "position" in before:
            copies.track_vault(db, os.path.expanduser(former))
        state.put(db, copies.FORMER_VAULTS, folder, None)
        for topic in (SPACES_TOPIC, index.TOPIC, index.PLACES, VAULT):
            state.clear(db, topic)
        state.put(db, VAULT, "folder", folder or None)


def _checked(context: Context, folder: str) -> Path:
    if not (folder.isprintable() and os.path.isabs(os.path.expanduser(folder))):
        raise Refusal("the vault must be an absolute path of printable characters")
    root = files.root_of(folder)
    if Path(os.path.realpath(Path.home())).is_relative_to(root) or root == context.home.path:
        raise Refusal("every Markdown file in a vault becomes a memory. Choose a folder of its own")
    return root


def _marker(context: Context) -> str:
    machine = f"{context.settings.machine_name()} {context.home.path}"
    return MARKER + sha256(os.fsencode(machine)).hexdigest()[:8]


def _turn(context: Context, wait_s: float) -> Lock:
    if context.store.read_only:
        raise Refusal("a vault needs the right to write to the database")
    return context.home.lock("vault", "updating the vault", wait_s)
