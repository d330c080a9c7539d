"""Writing hand-overs, and taking them along when their project moves."""

from collections.abc import Collection

import msgspec

from ygg.domain import keys
from ygg.domain.handover import Handover, fields_to_write, first_key, handover_of
from ygg.store import changes, handovers
from ygg.store.context import Context
from ygg.store.sql import Db
from ygg.store.transaction import Transaction
from ygg_sync.change import Change, tombstone
from ygg_sync.spaces import space_of


def current(db: Db, handover: Handover, space: str) -> tuple[str, list[Change]]:
    """The key that its conversation has in the space, and that key's changes."""
    key = first_key(handover, space)
    while changes.deleted_among(db, [key]):  # It expired, was erased, or moved out once.
        key = keys.successor(key)
    return key, changes.of_key(db, key)


def move(
    context: Context,
    transaction: Transaction,
    family: Collection[str],
    sources: Collection[str],
    space: str,
    project: str,
) -> None:
    """Only what each says now is written again: nobody reads a hand-over's history."""
    for old_key, handover in list(handovers.newest_first(transaction.db, family)):
        if space_of(old_key) in sources and not handover.stays_local:
            key, held = current(transaction.db, handover, space)
            there = handover_of(held)
            if not there or there.at < handover.at:
                moved = msgspec.structs.replace(handover, project=project)
                context.set_fields(transaction, key, fields_to_write(moved, there))
            transaction.add([tombstone(old_key)])
