"""Moving memories to another space: each history is written again under a new key."""

from collections.abc import Collection
from itertools import chain

from ygg.domain import history, keys
from ygg.domain.memory import Memory
from ygg.errors import Refusal
from ygg.store.context import Context
from ygg.store.log import changes, lineage
from ygg.store.projections import queries, usage, vectors
from ygg.store.recovery import damage
from ygg.store.sqlite.database import Damaged
from ygg.store.sqlite.sql import Db
from ygg.store.transaction import Transaction
from ygg.store.writes.relating import missing_edges
from ygg_sync.change import InvalidChange, marked_tombstones
from ygg_sync.space_keys import space_of


def move(
    context: Context,
    transaction: Transaction,
    moving: Collection[Memory],
    space: str,
    project: str,
) -> dict[str, str]:
    """The new key for each old one. No history names a project but `project` afterwards."""
    db = transaction.db
    _require_whole(context, db, [memory.key for memory in moving])
    new_keys = lineage.next_keys(db, (memory.key for memory in moving), space)
    if taken := changes.deleted_among(db, new_keys.values()):
        # Another member moved it first, and it was deleted there.
        transaction.delete([old for old, new in new_keys.items() if new in taken])
        new_keys = {old: new for old, new in new_keys.items() if new not in taken}
    edges, _ = queries.edges_touching(db, new_keys)
    embedded = vectors.of_rows(db, [memory.row for memory in moving])
    held = changes.of_keys(db, [*new_keys, *new_keys.values()])
    try:
        histories = [
            change
            for old, new in new_keys.items()
            for change in history.continued(held[old], new, project=project, held=held.get(new, ()))
        ]
    except InvalidChange as error:
        raise Refusal(f"a memory's history cannot be written again: {error}") from None
    usage.carry_over(db, new_keys)
    ends = [marked_tombstones(old, (each.id for each in held[old])) for old in new_keys]
    transaction.add(chain(histories, *ends))
    # The space may have had the memory from another machine's move, and keeps one of the two keys.
    merged = lineage.moved_among(db, new_keys.values())
    kin = lineage.live_kin(db, merged)
    for old, new in new_keys.items():
        there = (key for key in kin.get(keys.stem_of(new), ()) if space_of(key) == space)
        new_keys[old] = min(there, default=new) if new in merged else new
    vectors.put(db, {each.text_hash: embedded[each.row] for each in moving if each.row in embedded})
    missing, _ = missing_edges(db, edges, lambda key: new_keys.get(key, key))
    for owner, field in missing:
        context.set_fields(transaction, owner, {field: True})
    return new_keys


def _require_whole(context: Context, db: Db, moving: list[str]) -> None:
    """The old key's tombstone would erase the good copy of a damaged change on every machine."""
    if damaged := changes.damaged_among(db, moving):
        context.store.suspects.update(row.position for row in damaged)
        reason = damage.named(damaged[0].id, damage.key_of(damaged[0])).reason
        raise Damaged(f"{reason}, so it was not moved. Run `ygg repair`, then move it again")
