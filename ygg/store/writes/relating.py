"""Adding and removing edges between memories."""

from collections.abc import Callable, Iterable

from ygg.domain.memory import Edge, fold, relation_field
from ygg.errors import Refusal
from ygg.store.context import Context
from ygg.store.log import changes
from ygg.store.projections import queries
from ygg.store.projections.finding import find_memory
from ygg.store.sqlite.sql import Db
from ygg.store.transaction import Transaction
from ygg_sync.change import is_local
from ygg_sync.space_keys import is_named, space_of

SUPERSEDES = "SUPERSEDES"


def may_relate(one: str, other: str) -> bool:
    """No change names a key of another space. Here `shared` and `local` count as one."""
    ends = {space_of(one), space_of(other)}
    return len(ends) == 1 or not any(map(is_named, ends))


def check_edge(from_key: str, to_key: str) -> None:
    if from_key == to_key:
        raise Refusal(f"a memory cannot be related to itself ({from_key}), so nothing was saved")
    if not may_relate(from_key, to_key):
        raise Refusal("a relation cannot cross spaces, so nothing was saved")


def add_edge(
    context: Context, transaction: Transaction, from_key: str, relation: str, to_key: str
) -> bool:
    """Whether the edge is new. The writer archives a superseded memory: receiving never writes."""
    check_edge(from_key, to_key)
    created = not _exists(transaction.db, from_key, relation, to_key)
    owner, field = relation_field(from_key, relation, to_key)
    if created:
        context.set_fields(transaction, owner, {field: True})
    if relation == SUPERSEDES and not (new := find_memory(transaction.db, from_key)).is_waiting:
        if new.archived and new.extra.get("superseded_by") == to_key:  # A change back.
            revived = {"archived": False, "meta:superseded": None, "meta:superseded_by": None}
            context.set_fields(transaction, from_key, revived)
        retire(context, transaction, to_key, from_key)
    return created


def remove_edge(
    context: Context, transaction: Transaction, from_key: str, relation: str, to_key: str
) -> bool:
    """Whether there was such an edge."""
    if exists := _exists(transaction.db, from_key, relation, to_key):
        owner, field = relation_field(from_key, relation, to_key)
        context.set_fields(transaction, owner, {field: False})
    return exists


def missing_edges(
    db: Db, old: Iterable[Edge], key_now: Callable[[str], str]
) -> tuple[dict[tuple[str, str], Edge], list[Edge]]:
    """What to write so that edges outlive a change of keys. Those that would cross spaces end.

    Returns the edges by their holder's key and field, and apart those whose holder is not here.
    """
    wanted = {}
    for edge in sorted(old, key=lambda edge: edge.created_at):
        start, end = key_now(edge.from_key), key_now(edge.to_key)
        if start != end and may_relate(start, end):
            wanted[relation_field(start, edge.type, end)] = edge
    held = changes.of_keys(db, {owner for owner, _ in wanted})
    holders = {key: folded for key, each in held.items() if (folded := fold(each))}
    missing = {
        (owner, field): edge
        for (owner, field), edge in wanted.items()
        if owner in holders and not holders[owner].fields.get(field)
    }
    return missing, [edge for (owner, _), edge in wanted.items() if owner not in held]


def retire(context: Context, transaction: Transaction, key: str, by: str | None) -> None:
    memory = find_memory(transaction.db, key)
    if by and is_local(by) and not is_local(key):  # A local memory's id never leaves this machine.
        by = None
    if not (
        memory.archived
        and memory.extra.get("superseded")
        and memory.extra.get("superseded_by") == by
    ):
        fields = {"archived": True, "meta:superseded": True, "meta:superseded_by": by}
        context.set_fields(transaction, key, fields)


def _exists(db: Db, from_key: str, relation: str, to_key: str) -> bool:
    found, _ = queries.edges_touching(db, [from_key])
    return any(
        (edge.from_key, edge.type, edge.to_key) == (from_key, relation, to_key) for edge in found
    )
