"""What follows writes: updating the followers, paying erasures, and saving the use counts."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from ygg.errors import Busy, YggError, explain
from ygg.git_sync.caches import remove_caches
from ygg.mirrors.instructions import follower
from ygg.mirrors.vault.upkeep import follow_vault, remove_leftovers
from ygg.operations import handovers, hook_records, identity, spaces
from ygg.operations.delete import (
    remove_damaged_files,
    remove_drafts,
    remove_origins,
    remove_safety_copy,
)
from ygg.operations.review import proposals
from ygg.search import upkeep as search_upkeep
from ygg.store import erasure, turns
from ygg.store.context import Context
from ygg.store.recovery import damage
from ygg.store.writes import fencing
from ygg_sync.locks import Lock

Follower = Callable[[Context, list[str]], None]
"""Keeps something outside the database in step with it, and removes the given deleted keys there.

It raises YggError if deleted text may remain, so that the erasure stays owed.
"""

FOLLOWERS: tuple[Follower, ...] = (
    remove_damaged_files,
    spaces.follow,
    fencing.follow,
    remove_drafts,
    remove_origins,
    remove_safety_copy,
    remove_caches,
    proposals.remove_deleted,
    identity.follow,
    follower.follow,
    follow_vault,
    remove_leftovers,
    search_upkeep.follow,
    hook_records.follow,
)
_PATIENT_TURN_S = 60.0
_BRIEF_TURN_S = 1.0


def run(context: Context, lock: Path, followers: Sequence[Follower], *, patient: bool) -> None:
    busy = Busy("another ygg is still erasing. It or the next command will finish that")
    try:
        with (
            Lock(lock, _PATIENT_TURN_S if patient else _BRIEF_TURN_S, busy),
            turns.patience(turns.PATIENCE_S if patient else _BRIEF_TURN_S),
        ):
            _keep_up(context, followers, patient=patient)
    except OSError as error:
        raise YggError(f"upkeep failed: {explain(error)}") from None


def _keep_up(context: Context, followers: Sequence[Follower], *, patient: bool) -> None:
    store = context.store
    store.take_carried()
    store.mend()
    handovers.expire(context)
    with store.read() as db:
        settled = damage.settled(db)
    if settled:
        with store.write() as transaction:
            damage.forget(transaction.db, settled)
    mirrors = {
        f"{follow.__module__}.{follow.__name__}": partial(follow, context) for follow in followers
    }
    try:
        erasure.pay(store, mirrors, patient=patient)
    finally:
        if store.uses.has_unsaved:
            with store.write() as transaction:
                store.uses.save(transaction.db)
