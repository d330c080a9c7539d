"""Making, describing and leaving spaces."""

import os
from collections.abc import Sequence
from contextlib import suppress

from ygg.domain import guard, shapes
from ygg.domain.jsontype import Json
from ygg.domain.memory import project_key
from ygg.domain.spaces import FOLDER_RULE, REMOTE_RULE, record_key
from ygg.errors import Refusal
from ygg.operations import audience
from ygg.operations.repositories import forgetting_space
from ygg.store import changes, departures, digests, imported, leaving, memories, spaces
from ygg.store.context import Context
from ygg.store.memories import Filter
from ygg.store.sql import Db
from ygg.system import logfiles
from ygg.system.projects import plain_remote
from ygg_sync import atomic
from ygg_sync.spaces import ID_DIGITS, LOCAL, MAX_SPACES, SHARED, is_named

_MAX_NAME_CHARACTERS = 64
_MAX_RULES = 200
_MAX_RULE_CHARACTERS = 1024
# Short transactions let other writers in between.
_BATCH_CHANGES = 2000


def list_spaces(context: Context) -> list[shapes.SpaceSummary]:
    """`shared`, the named spaces, and `local`."""
    with context.store.read() as db:
        return _summaries(context, db, [SHARED, *spaces.held(db), LOCAL])


def new_space(
    context: Context,
    name: str,
    remotes: Sequence[str] = (),
    folders: Sequence[str] = (),
    local_models: bool = False,
) -> shapes.SpaceSummary:
    id = os.urandom(ID_DIGITS // 2).hex()
    with context.store.write() as transaction:
        db = transaction.db
        if len(spaces.ids(db)) >= MAX_SPACES:
            raise Refusal(f"a machine holds at most {MAX_SPACES} spaces. Leave one first")
        fields = {"name": _free_name(db, name, id)} | _rules(remotes, folders)
        if local_models:
            fields["local_models"] = True
        context.set_fields(transaction, record_key(id), fields)
        return _summaries(context, db, [id])[0]


def set_space(
    context: Context,
    space: str,
    name: str | None = None,
    remotes: Sequence[str] = (),
    folders: Sequence[str] = (),
    drop_rules: Sequence[str] = (),
    local_models: bool | None = None,
) -> shapes.SpaceSummary:
    """For every member. `drop_rules` are as `list_spaces` gives them."""
    with context.store.write() as transaction:
        db = transaction.db
        held = spaces.held(db)[_named(db, space)]
        if unknown := set(drop_rules) - {*held.remotes, *held.folders}:
            raise Refusal(f"{held.name} has no rule {min(unknown)!r}. See `ygg space list`")
        fields: Json = {REMOTE_RULE + rule: False for rule in held.remotes if rule in drop_rules}
        fields |= {FOLDER_RULE + rule: False for rule in held.folders if rule in drop_rules}
        fields |= _rules(remotes, folders)
        if name is not None:
            fields["name"] = _free_name(db, name, held.id)
        if local_models is not None:
            fields["local_models"] = local_models
        context.set_fields(transaction, record_key(held.id), fields)
        return _summaries(context, db, [held.id])[0]


def leave_space(context: Context, space: str, dry_run: bool = False) -> shapes.SpaceSummary:
    """Erase it here only. Returns what it was."""
    with context.store.read() as db:
        id = _named(db, space)
        [was] = _summaries(context, db, [id])
    if not dry_run:
        with forgetting_space(context, id):
            names = [was["name"], *was["projects"], *was["repositories"]]
            logfiles.drop_lines_naming(context.home, names)
            with context.store.write() as transaction:
                leaving.mark_left(transaction.db, id)
                imported.note_left_projects(transaction.db, was["projects"], context.clock())
        _erase(context, id)
    return was


def follow(context: Context, _deleted: list[str]) -> None:
    """Finish a leave that was interrupted, and drop the sealed edits that nothing opened."""
    with context.store.read() as db:
        unfinished, expired = spaces.left(db).intersection(spaces.ids(db)), departures.expired(db)
    for id in unfinished:
        _erase(context, id)
    if expired:
        with context.store.write() as transaction:
            for key in expired:
                departures.forget(transaction.db, key)


def _erase(context: Context, id: str) -> None:
    # The cache does not say which checkouts were the space's, and git can be asked again.
    with suppress(OSError):
        atomic.remove_tree(context.home.roots)
    while True:
        with context.store.write() as transaction:
            db = transaction.db
            if id not in spaces.left(db):  # The person has joined it again meanwhile.
                return
            if keys := changes.some_keys(db, id, _BATCH_CHANGES):
                transaction.drop(keys)
                continue
            # This records a last debt, so that the wipe also covers the name.
            transaction.drop([record_key(id)])
            spaces.drop(db, id)
            digests.drop(db, id)
            departures.drop_space(db, id)
            return


def _named(db: Db, name: str) -> str:
    id = spaces.find(db, name)
    if not is_named(id):
        raise Refusal(f"{id} is part of every machine. Name a space made with `ygg space new`")
    return id


def _free_name(db: Db, name: str, id: str) -> str:
    name = name.strip()
    if not (name.isprintable() and 0 < len(name) <= _MAX_NAME_CHARACTERS) or is_named(name):
        raise Refusal(f"a space's name is one line of 1 to {_MAX_NAME_CHARACTERS} characters")
    guard.check_fields({"name": name})
    if set(spaces.matching(db, name)) - {id}:
        raise Refusal(f"there is already a space called {name!r}")
    return name


def _rules(remotes: Sequence[str], folders: Sequence[str]) -> Json:
    if len(remotes) + len(folders) > _MAX_RULES:
        raise Refusal(f"give at most {_MAX_RULES} rules")
    for rule in (*remotes, *folders):
        if not (rule.strip() and rule.isprintable() and len(rule) <= _MAX_RULE_CHARACTERS):
            raise Refusal(f"a rule is one line of 1 to {_MAX_RULE_CHARACTERS} characters")
    for pattern in map(plain_remote, remotes):
        host, slash, _ = pattern.partition("/")
        if slash and pattern.count("/") == 1 and not set(host) & set(".*?["):
            # Most likely `acme/*`, which would match nothing and let work go to `shared`.
            raise Refusal(f"a remote is matched as host/owner/name. Did you mean '*/{pattern}'?")
    for folder in folders:
        if not (folder.startswith("~") or os.path.isabs(folder)):
            raise Refusal(f"the folder {folder!r} must be absolute, or start with ~")
    names = [REMOTE_RULE + plain_remote(each) for each in remotes]
    return dict.fromkeys(names + [FOLDER_RULE + each for each in folders], True)


def _summaries(context: Context, db: Db, ids: list[str]) -> list[shapes.SpaceSummary]:
    projects = context.projects(db)
    counts = memories.count_by_space(db, Filter(archived=None))
    machines, repositories = audience.machines(context), audience.repositories(context)

    def summary(id: str) -> shapes.SpaceSummary:
        space, own = projects.spaces.get(id), counts.get(id, {})
        names = {project_key(name): name for name in [*projects.in_space(id), *own]}
        return {
            "id": id,
            "name": space.name if space else id,
            "memories": sum(own.values()),
            "projects": sorted(names.values()),
            "rules": [*space.remotes, *space.folders] if space else [],
            "local_models": bool(space and space.local_models),
            "machines": machines.get(id, []),
            "repositories": repositories.get(id, []),
        }

    return list(map(summary, ids))
