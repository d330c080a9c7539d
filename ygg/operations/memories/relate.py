"""Relations between memories."""

from msgspec.structs import replace

from ygg.domain.jsontype import Json
from ygg.domain.memory import RELATION_TYPES
from ygg.domain.shapes import Record, Relations
from ygg.errors import Refusal
from ygg.operations.memories.records import record
from ygg.store.context import Context
from ygg.store.projections import queries
from ygg.store.projections.finding import find_memory
from ygg.store.sqlite.sql import Db
from ygg.store.writes import approval
from ygg.store.writes.relating import SUPERSEDES, add_edge, remove_edge, retire


def relate(context: Context, from_id: str, rel_type: str, to_id: str) -> Json:
    with context.store.write() as transaction:
        from_key, relation, to_key = _ends(transaction.db, from_id, rel_type, to_id)
        if relation == SUPERSEDES:
            check_succession(context, transaction.db, from_key, to_key)
        created = add_edge(context, transaction, from_key, relation, to_key)
    return {"from_id": from_key, "to_id": to_key, "rel_type": relation, "created": created}


def unrelate(context: Context, from_id: str, rel_type: str, to_id: str) -> Json:
    with context.store.write() as transaction:
        ends = _ends(transaction.db, from_id, rel_type, to_id)
        return {"removed": int(remove_edge(context, transaction, *ends))}


def supersede(context: Context, id: str, by: str | None = None) -> Record:
    """Archive a memory, and say which one replaces it."""
    with context.store.write() as transaction:
        old = find_memory(transaction.db, id)
        if by is None:
            approval.check_removal(context, old)
            retire(context, transaction, old.key, None)
        else:
            check_succession(context, transaction.db, by, old.key)
            add_edge(context, transaction, find_memory(transaction.db, by).key, SUPERSEDES, old.key)
        return record(context, transaction.db, old.key)


def check_succession(context: Context, db: Db, new_id: str, old_id: str) -> None:
    """Nothing stands or falls by it until a person approves, if the new one waits for that."""
    new, old = find_memory(db, new_id), find_memory(db, old_id)
    if not new.is_waiting:
        approval.check_removal(context, old)
        if new.archived:  # It may come back.
            approval.check_removal(context, replace(new, archived=False))


def relations(context: Context, id: str) -> Relations:
    with context.store.read() as db:
        return relations_of(db, find_memory(db, id).key)


def relations_of(db: Db, key: str) -> Relations:
    found, ends = queries.edges_touching(db, [key])
    both: Relations = {"outgoing": [], "incoming": []}
    for edge in found:
        outgoing = edge.from_key == key
        other = ends[edge.to_key if outgoing else edge.from_key]
        (both["outgoing"] if outgoing else both["incoming"]).append(
            {
                "rel_type": edge.type,
                "other_id": other.key,
                "other_content": other.content,
                "other_archived": other.archived,
                "created_at": edge.created_at,
            }
        )
    return both


def _ends(db: Db, from_id: str, rel_type: str, to_id: str) -> tuple[str, str, str]:
    relation = rel_type.strip().upper()
    if relation not in RELATION_TYPES:
        raise Refusal("a relation is one of solves, supersedes and contradicts")
    return find_memory(db, from_id).key, relation, find_memory(db, to_id).key
