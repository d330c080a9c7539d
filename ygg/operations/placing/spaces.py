"""Making, describing, accepting and leaving spaces."""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial

from ygg.domain import limits, shapes
from ygg.domain.jsontype import Json
from ygg.domain.memory import project_key
from ygg.domain.space_rules import FOLDER_RULE, REMOTE_RULE, record_key
from ygg.errors import Refusal, YggError, explain
from ygg.operations.maintenance.repositories import forget_repositories_of, pausing_git
from ygg.operations.placing import chat_census
from ygg.operations.placing.audience import Audience
from ygg.store.context import Context
from ygg.store.log import changes, digests, lineage
from ygg.store.log.replica import StoreReplica
from ygg.store.placing import directory, rosters, spaces
from ygg.store.projections import memories
from ygg.store.projections.memories import Filter
from ygg.store.sqlite.sql import Db
from ygg.store.transaction import Transaction
from ygg.store.writes import fencing
from ygg.system.files import logfiles
from ygg.system.places.projects import plain_remote
from ygg_sync import atomic, machine_key, roster
from ygg_sync.digest import EMPTY
from ygg_sync.roster import Roster
from ygg_sync.space_keys import ID_DIGITS, LOCAL, MAX_SPACES, SHARED, chats_of, is_named

_MAX_NAME_CHARACTERS = 64
_MAX_RULES = 200
_MAX_RULE_CHARACTERS = 1024
# Short transactions let other writers in between.
_BATCH_CHANGES = 2000


def list_spaces(context: Context) -> list[shapes.SpaceSummary]:
    """`shared`, the named spaces, and `local`."""
    with context.store.read() as db:
        return _summaries(context, db, [SHARED, *directory.of(db).spaces, LOCAL])


def contested_projects(context: Context) -> dict[str, list[str]]:
    """Those that machines have moved to different spaces while apart, with those spaces' names."""
    with context.store.read() as db:
        projects, names = context.projects(db), spaces.names(db)
    claims = {projects.resolve(name): projects.claims(name) for name in projects.flagged()}
    return {
        name: sorted(names[id] for id in held)
        for name, claiming in claims.items()
        if len(held := claiming - {LOCAL}) > 1
    }


def new_space(
    context: Context,
    name: str,
    remotes: Sequence[str] = (),
    folders: Sequence[str] = (),
    local_models: bool = False,
    like: str | None = None,
) -> shapes.SpaceSummary:
    """With `like`, it starts with the members of that space."""
    id = os.urandom(ID_DIGITS // 2).hex()
    with context.store.write() as transaction:
        db = transaction.db
        if len(spaces.ids(db)) >= MAX_SPACES:
            raise Refusal(f"a machine holds at most {MAX_SPACES} spaces. Leave one first")
        fields = {"name": _free_name(db, name, id)} | _rules(remotes, folders)
        if local_models:
            fields["local_models"] = True
        members = {} if like is None else _members_of(context, db, spaces.find(db, like))
        _set_record(context, transaction, id, fields)
        _write_roster(context, transaction, id, lambda new: roster.filling_in(new, members))
    return _fenced(context, id)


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
        _set_record(context, transaction, held.id, fields)
    return _fenced(context, held.id)


def accept_space(
    context: Context, space: str, only: Sequence[str] | None = None
) -> shapes.SpaceSummary:
    """Put its waiting rules and claims in force on all this person's machines.

    `only` holds those that were shown.
    """
    with context.store.write() as transaction:
        id = _named(transaction.db, space)
        waiting = context.projects(transaction.db).waiting_in(id)
        fencing.consent(context, transaction, id, (w for w in waiting if only is None or w in only))
    return _fenced(context, id)


def set_leaving(context: Context, space: str, is_leaving: bool = True) -> shapes.SpaceSummary:
    """While it is leaving, new saves stay local, and no other member counts on this copy."""
    own = machine_key.fingerprint(context.home.link)
    with context.store.write() as transaction:
        id = _named(transaction.db, space)
        spaces.set_leaving(transaction.db, id, is_leaving=is_leaving)
        saying = partial(roster.leaving, own=own, is_leaving=is_leaving)
        _write_roster(context, transaction, id, saying)
        return _summaries(context, transaction.db, [id])[0]


def leave_space(
    context: Context,
    space: str,
    confirmed: Sequence[str] = (),
    position: int | None = None,
    force: bool = False,
    dry_run: bool = False,
    chats: str = str(EMPTY),
) -> shapes.Leaving:
    """Erase it here only. Returns what it was.

    `confirmed` are the machines and repositories that were in sync after the store's `position`,
    when the space's chats had the root `chats`.
    Unless it is forced, nothing is erased if `kept_by` is empty.
    """
    if dry_run:
        with context.store.read() as db:
            return _leaving(context, db, _named(db, space), confirmed, position, chats)
    fencing.follow(context)
    with pausing_git(context), context.store.write() as transaction:
        db = transaction.db
        was = _leaving(context, db, id := _named(db, space), confirmed, position, chats)
        if not (was["kept_by"] or force):
            return was
        own = machine_key.fingerprint(context.home.link)
        directory.note_left_projects(db, context.projects(db).in_space(id), context.clock())
        lineage.note_left(db, id)
        spaces.note_left(db, id, rosters.held(db)[id].turn_of(own) + 1)
        transaction.has_dropped = True
    try:
        logfiles.drop_lines_naming(
            context.home, [was["name"], *was["projects"], *was["repositories"]]
        )
        _erase(context, id)
    except (OSError, YggError) as error:
        raise YggError(
            f"this machine has left {was['name']}, but has not erased all of it yet: "
            f"{explain(error)}. ygg erases the rest as soon as it can"
        ) from None
    return was


def _leaving(
    context: Context, db: Db, id: str, confirmed: Sequence[str], position: int | None, chats: str
) -> shapes.Leaving:
    audience = Audience(context, db)
    syncing = audience.of(id).syncing
    is_unchanged = position is not None and not changes.count_after(db, position, id)
    is_unchanged &= str(StoreReplica(context.store, chats_of(id)).root()) == chats
    keepers = syncing.intersection(confirmed) if is_unchanged else set()
    [was] = _summaries(context, db, [id])
    # Asked again, so that a file which cannot be read is an error here, and not an empty one.
    kept_by = [] if chat_census.take(context).kept_local[id] else audience.named(keepers)
    return {**was, "kept_by": kept_by, "away": audience.named(syncing - keepers)}


def follow(context: Context, _deleted: list[str]) -> None:
    """Finish a leave that was interrupted."""
    with context.store.read() as db:
        unfinished = spaces.left(db).intersection(spaces.ids(db))
    for id in unfinished:
        _erase(context, id)


def _set_record(context: Context, transaction: Transaction, id: str, fields: Json) -> None:
    rules = (name for name in fields if name.startswith((REMOTE_RULE, FOLDER_RULE)))
    fencing.consent(context, transaction, id, (rule for rule in rules if fields[rule]))
    context.set_fields(transaction, record_key(id), fields)


def _fenced(context: Context, id: str) -> shapes.SpaceSummary:
    fencing.follow(context)
    with context.store.read() as db:
        return _summaries(context, db, [id])[0]


def _members_of(context: Context, db: Db, space: str) -> dict[str, str]:
    """Their names by fingerprint, with this machine's if there is any other."""
    audience = Audience(context, db)
    staying = (each for each in audience.machines(space) if each.is_member and not each.is_cut_off)
    others = {each.fingerprint: audience.named([each.fingerprint])[0] for each in staying}
    return others and others | {audience.own: context.settings.machine_name()}


def _write_roster(
    context: Context, transaction: Transaction, id: str, fields: Callable[[Roster], Json]
) -> None:
    held = rosters.held(transaction.db)[id]
    transaction.add(roster.changes_for(held, fields(held), context.settings.machine_name()))


def _erase(context: Context, id: str) -> None:
    forget_repositories_of(context, id)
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
    limits.check_fields({"name": name})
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
    audience, chats = Audience(context, db), chat_census.none()
    with suppress(YggError):  # Memories sync whatever is wrong with the chats' file.
        chats = chat_census.take(context)

    def summary(id: str) -> shapes.SpaceSummary:
        space, own = projects.directory.recorded.get(id), counts.get(id, {})
        machines, is_leaving = audience.machines(id), id in projects.directory.leaving
        members = [each for each in machines if each.is_member and not each.is_cut_off]
        talked_in = map(projects.resolve, filter(None, chats.projects[id]))
        names = {project_key(name): name for name in [*talked_in, *projects.in_space(id), *own]}
        return {
            "id": id,
            "name": space.name if space else id,
            "memories": sum(own.values()),
            "projects": sorted(names.values()),
            "rules": [*space.remotes, *space.folders] if space else [],
            "local_models": bool(space and space.local_models),
            "waiting": projects.waiting_in(id) if space else {},
            "state": "removed" if audience.is_out(id) else "leaving" if is_leaving else "holds",
            "machines": audience.named(each.fingerprint for each in members),
            "pending": audience.named(
                each.fingerprint for each in members if each.state == "pending"
            ),
            "cut_off": audience.named(each.fingerprint for each in machines if each.is_cut_off),
            "roster": [
                {
                    "name": audience.named([each.fingerprint])[0],
                    "fingerprint": each.fingerprint,
                    "state": "unreached" if each.is_member and each.is_cut_off else each.state,
                }
                for each in machines
            ],
            "repositories": audience.repositories(id),
            "chats": chats.held[id],
            "local_chats": 0 if id == LOCAL else chats.kept_local[id],
            "sends_chats": id in chats.consents,
        }

    return list(map(summary, ids))
