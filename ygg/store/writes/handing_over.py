"""Writing hand-overs, and taking them along when their project moves."""

from collections.abc import Collection

from ygg.domain.handover import Handover, fields_to_write, first_key, handover_of
from ygg.store.context import Context
from ygg.store.log import changes, lineage
from ygg.store.projections import handovers
from ygg.store.sqlite.sql import Db
from ygg.store.transaction import Transaction
from ygg_sync.change import Change, tombstone
from ygg_sync.space_keys import space_of


def current(db: Db, handover: Handover, space: str) -> tuple[str, list[Change]]:
    """The key that its conversation has in the space, and that key's changes."""
    key = lineage.current(db, first_key(handover, space))
    return key, changes.of_key(db, key)


def following(
    db: Db, family: Collection[str], sources: Collection[str]
) -> list[tuple[str, Handover]]:
    """Those that a move of the project takes out of their space."""
    found = handovers.newest_first(db, family)
    return [(key, each) for key, each in found if space_of(key) in sources and not each.stays_local]


def move(
    context: Context, transaction: Transaction, old_key: str, handover: Handover, space: str
) -> None:
    """Only what it says now is written again: nobody reads a hand-over's history."""
    key, held = current(transaction.db, handover, space)
    there = handover_of(held)
    if not there or key == old_key or (there.at < handover.at and not there.is_withdrawn):
        context.set_fields(transaction, key, fields_to_write(handover, there))
    if key != old_key:
        transaction.add([tombstone(old_key)])
