"""Writing the memories that come back, with their histories and relations."""

from collections.abc import Sequence

from ygg.domain import history
from ygg.domain.memory import BY_MOVE, Edge, fold, relation_field
from ygg.importers.report import Progress
from ygg.operations.restore.planning import Fate, RestorePlan
from ygg.store import changes, lineage, memories, relations, spaces
from ygg.store.context import Context
from ygg.store.sql import Db
from ygg.store.transaction import Transaction
from ygg.store.writes.claiming import space_for_new
from ygg.store.writes.relating import may_relate
from ygg_sync import change as change_format
from ygg_sync.change import Change, InvalidChange
from ygg_sync.spaces import is_named, space_of

# Stands for the machine's name, so that two machines which restore write equal changes.
_NODE = "restore"
# Short transactions let other writers in between.
_BATCH_MEMORIES = 500


def write(
    context: Context,
    plan: RestorePlan,
    records: Sequence[Change],
    chosen: Sequence[Fate],
    progress: Progress,
) -> None:
    """A memory that did not come back gets an `obstacle`."""
    # First, so that after a crash no memory is here without the flags of its project.
    with context.store.write() as transaction:
        if plan.source.is_before_consents:  # All of its rules and claims were in force.
            new = {space_of(each.key) for each in records} - spaces.names(transaction.db).keys()
            spaces.set_trusted(transaction.db, new, is_trusted=True)
        transaction.add([*records, *plan.source.fences.values()])
        projects = context.projects(transaction.db)
        for project, space in {(fate.project, space_of(fate.key)) for fate in chosen}:
            if is_named(space) and projects.named_spaces(project) == [space]:
                space_for_new(context, transaction, projects, project)
    waiting: list[Edge] = []
    for start in range(0, len(chosen), _BATCH_MEMORIES):
        batch = chosen[start : start + _BATCH_MEMORIES]
        with context.store.write() as transaction:
            transaction.add(
                change for fate in batch for change in _history(transaction.db, plan, fate)
            )
            old_keys = [key for fate in batch for key in fate.trail.keys]
            own = [edge for fate in batch for edge in fate.edges]
            edges = [*waiting, *relations.naming(transaction.db, old_keys), *own]
            waiting = _relate_again(transaction, plan, edges)
            stored = memories.get_many(transaction.db, [fate.key for fate in batch])
        for fate in batch:
            if fate.key not in stored:
                fate.obstacle = fate.obstacle or "another machine deleted it meanwhile. Try again"
        progress(start + len(batch))


def _history(db: Db, plan: RestorePlan, fate: Fate) -> list[Change]:
    old, held = fate.memory.key, plan.source.histories[fate.memory.key].values()
    if fate.key == old:
        return list(held)
    if fate.trail.has_moved:
        return lineage.local_copy(db, held, BY_MOVE, is_asked_for=True)[1]

    def rename(other: str) -> str | None:
        new = plan.key_now(other)
        stay_together = space_of(other) == space_of(old) and space_of(new) == space_of(fate.key)
        return new if stay_together else None

    # As in a move, no project of the space that it leaves is named in the new one.
    project = None if space_of(fate.key) == space_of(old) else fate.project
    try:
        return history.rewritten(held, fate.key, rename, project=project)
    except InvalidChange as error:
        fate.obstacle = f"its history cannot be written again: {error}"
        return []


def _relate_again(transaction: Transaction, plan: RestorePlan, edges: list[Edge]) -> list[Edge]:
    """Write the edges that no history brought. Returns those whose holder is not back yet."""
    wanted: dict[tuple[str, str], Edge] = {}
    for edge in sorted(edges, key=lambda edge: edge.created_at):
        start, end = plan.key_now(edge.from_key), plan.key_now(edge.to_key)
        if start != end and may_relate(start, end):
            wanted[relation_field(start, edge.type, end)] = edge
    held = changes.of_keys(transaction.db, {owner for owner, _ in wanted})
    holders = {key: folded for key, each in held.items() if (folded := fold(each))}
    transaction.add(
        change_format.write(owner, round(edge.created_at * 1000), _NODE, {field: True})
        for (owner, field), edge in wanted.items()
        if owner in holders and field not in holders[owner].fields
    )
    return [edge for (owner, _), edge in wanted.items() if owner not in held]
