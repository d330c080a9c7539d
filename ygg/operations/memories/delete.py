"""Deleting for good, on every machine."""

from collections.abc import Sequence, Set
from contextlib import suppress
from dataclasses import replace

from ygg.domain.jsontype import Json
from ygg.domain.memory import Memory, text_hash
from ygg.domain.shapes import Deleted, ResetPlan
from ygg.errors import Refusal, YggError
from ygg.operations.chats import finding
from ygg.operations.hooks import handovers
from ygg.operations.memories.records import records
from ygg.store.chats import index
from ygg.store.context import Context
from ygg.store.log import changes
from ygg.store.placing import spaces
from ygg.store.placing.projects import Projects
from ygg.store.projections import imported, memories
from ygg.store.projections.handovers import quoting as quoting_handovers
from ygg.store.projections.memories import Filter
from ygg.store.recovery import safety_copy, salvage
from ygg.store.sqlite.sql import Db
from ygg.store.transaction import Transaction, batches
from ygg.system.home import damaged_files
from ygg_sync import atomic
from ygg_sync.space_keys import is_named

# Each text is a search of its own.
_MOST_SOUGHT_IN_CHATS = 200


def delete(context: Context, id: str) -> Deleted:
    """Other memories with the same text and chats that quote it are named, and left alone.

    Hand-overs that quote it go."""
    with context.store.write() as transaction:
        memory = context.find(transaction.db, id)
        copies, quoting = other_holders(transaction.db, [memory])
        earlier = erase(context, transaction, [memory])
    result = Deleted(deleted=1, id=memory.key, copies=copies, handovers=quoting)
    if earlier:
        result["archived"] = earlier
    if chats := quoting_chats(context, {memory.content}):
        result["chats"] = chats
    return result


def erase(context: Context, transaction: Transaction, doomed: Sequence[Memory]) -> list[str]:
    """Returns the older memories of a framework's key, archived so that the key stays deleted."""
    keys, keyed = {each.key for each in doomed}, (each for each in doomed if each.exact_subject)
    older = {
        old.key for each in keyed for old in memories.predecessors(transaction.db, each)
    } - keys
    transaction.delete(keys)
    for key in older:
        context.set_fields(transaction, key, {"archived": True})
    return sorted(older)


def other_holders(db: Db, doomed: Sequence[Memory]) -> tuple[list[str], list[str]]:
    """The other memories that have one of these texts, and the hand-overs that quote one."""
    keys = {each.key for each in doomed}
    quoting = quoting_handovers(db, changes.of_keys(db, keys).values())
    return copies_of(db, {each.content for each in doomed}, keys), sorted(quoting)


def copies_of(db: Db, texts: Set[str], but: Set[str]) -> list[str]:
    same = memories.with_text_hash(db, *map(text_hash, texts))
    return [each.key for each in same if each.content in texts and each.key not in but]


def quoting_chats(context: Context, texts: Set[str]) -> list[str] | None:
    """None if there are chats that were not searched."""
    with suppress(YggError):  # The delete is done, whatever is wrong with the chats' file.
        if len(texts) <= _MOST_SOUGHT_IN_CHATS or not context.store.chats():
            return finding.quoting(context, texts)
    return None


def reset(
    context: Context,
    project: str | None = None,
    source: str | None = None,
    type: str | None = None,
    all: bool = False,
    every_namespace: bool = False,
    dry_run: bool = False,
    only: Sequence[str] | None = None,
) -> Json:
    """Delete every memory that matches, archived ones too. `only` holds those that were shown.

    A whole project's hand-overs go with it. Its chats stay, and are counted.
    """
    with context.store.read() as db:
        where = _matching(context, db, project, source, type, all=all)
        keys = memories.keys(db, replace(where, namespaces=None) if every_namespace else where)
        is_whole = source is None and type is None
        handed = handovers.keys_of(context, db, project, every_namespace=every_namespace)
    if only is not None:
        keys = sorted(set(keys).intersection(only))
    handed = [key for key in handed if is_whole and (only is None or key in only)]
    if not dry_run:
        handovers.erase(context, handed)
        for batch in batches(keys):
            with context.store.write() as transaction:
                transaction.delete(batch)
    result: Json = {"deleted": len(keys), "dry_run": dry_run}
    if handed:
        result["handovers"] = len(handed)
    if chats := _count_chats(context, project):
        result["chats"] = chats
    return result


def _count_chats(context: Context, project: str | None) -> int:
    with suppress(YggError), finding.view(context, finding.Selection(project)) as seen:
        return sum(map(seen.passes, index.newest_first(seen.db))) if seen else 0
    return 0  # Memories can be deleted whatever is wrong with the chats' file.


def plan_reset(
    context: Context,
    project: str | None = None,
    source: str | None = None,
    type: str | None = None,
    all: bool = False,
    examples: int = 0,
) -> ResetPlan:
    with context.store.read() as db:
        where = _matching(context, db, project, source, type, all=all)
        is_whole, names = source is None and type is None, spaces.names(db)
        return {
            "handovers": handovers.keys_of(context, db, project) if is_whole else [],
            "chats": _count_chats(context, project),
            "ids": memories.keys(db, where),
            "projects": memories.count_by(db, where, "project"),
            "spaces": sorted(
                names[id] for id in memories.count_by_space(db, where) if is_named(id)
            ),
            "newest": records(context, db, memories.by_age(db, where, examples)),
        }


def _matching(
    context: Context,
    db: Db,
    project: str | None,
    source: str | None,
    type: str | None,
    *,
    all: bool,
) -> Filter:
    filters = [value for value in (project, source, type) if value is not None]
    if not (filters or all) or "" in filters:
        raise Refusal("say what to delete: --project, --source, --type, or --all")
    projects = None if project is None else Projects(db).family(project)
    return context.scope(db).all(projects=projects, source=source, type=type, archived=None)


def remove_safety_copy(context: Context, deleted: list[str]) -> None:
    safety_copy.remove(context.store.path, is_erasing=bool(deleted))


def remove_origins(context: Context, deleted: list[str]) -> None:
    with context.store.read() as db:
        known = deleted and [*imported.origins(db, deleted), *imported.sightings(db, deleted)]
    if known:
        with context.store.write() as transaction:
            imported.drop_origins(transaction.db, known)


def remove_damaged_files(context: Context, deleted: list[str]) -> None:
    """They may hold the deleted text. They may also hold the only copy of the last saves."""
    if deleted and damaged_files(context.store.path):
        with context.home.lock("repair", "repairing the store", wait_s=0):
            salvage.absorb_set_aside(context.store)


def remove_drafts(context: Context, deleted: list[str]) -> None:
    """An edit that could not be saved is kept as a file, which a delete must take too."""
    if deleted and context.home.drafts.exists():
        for key in deleted:
            atomic.remove(context.home.drafts / f"{key}.md")
