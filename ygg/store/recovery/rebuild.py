"""Making every projection anew from the changes alone, in short transactions."""

from collections import defaultdict

from sqlalchemy import delete, select, union_all

from ygg.store.log import changes, digests, long_histories, projection
from ygg.store.placing import placements, spaces
from ygg.store.projections import search_index, vectors
from ygg.store.recovery import damage
from ygg.store.sqlite import state, tables
from ygg.store.sqlite.sql import Db, Prepared
from ygg.store.sqlite.tables import changes as change_rows
from ygg.store.sqlite.tables import ended_keys, handovers, memories, projects, relations, tags
from ygg.store.store import Store
from ygg_sync import digest
from ygg_sync.change import Change, Rejected, parse
from ygg_sync.space_keys import LOCAL, SHARED

_CHANGES_PER_STEP = 2000
# A change of a chat has dozens of turns.
_CHAT_CHANGES_PER_STEP = 200
_known = select(change_rows.c.key)
_shown = [select(key).where(key.not_in(_known)) for key in (memories.c.key, tables.chats.c.key)]
_ORPHANS = Prepared(union_all(*_shown))
_DROP_ORPHANS = [
    Prepared(delete(column.table).where(column.not_in(owners)))
    for column, owners in (
        (projects.c.key, _known),
        (handovers.c.key, _known),
        (ended_keys.c.key, _known),
        (tags.c.row, select(memories.c.row)),
        (relations.c.owner, select(memories.c.key)),
        (tables.chat_counts.c.row, select(tables.chats.c.row)),
        (tables.cures.c.row, select(tables.chats.c.row)),
    )
]


def rebuild(store: Store, *, seems_sound: bool = False) -> list[Rejected]:
    """Returns the stored changes that were damaged. They are dropped, so a peer can resend them.

    In a store that `seems_sound` after the checks of `check.py`, only what is wrong is written.
    """
    # First, while the projections still hold what a damaged change said.
    with store.read() as db:
        store.suspects.update(() if seems_sound else (r.position for r in changes.find_damaged(db)))
    damaged = [damage.named(each.id, each.key) for each in store.mend()]
    with store.write() as transaction:
        for statement in _DROP_ORPHANS:  # Before the fold, which may give their rows to others.
            statement.run(transaction.db)
        if not (seems_sound := seems_sound and search_index.is_sound(transaction.db)):
            search_index.rebuild(transaction.db)
        search_index.recount(transaction.db)
        state.clear(transaction.db, long_histories.TOPIC)
        named = changes.named_spaces(transaction.db)
        spaces.note(transaction.db, named)
        totals = {space: changes.count(transaction.db, space) for space in (LOCAL, SHARED, *named)}
    step = _CHAT_CHANGES_PER_STEP if store.holds_chats else _CHANGES_PER_STEP
    for space, total in totals.items():
        width = max(1, min(digest.BUCKETS, digest.BUCKETS * step // max(total, 1)))
        for first in range(0, digest.BUCKETS, width):
            with store.write() as transaction:
                buckets = changes.ALL_BUCKETS[first : first + width]
                _refold(store, transaction.db, space, buckets, seems_sound)
    with store.write() as transaction:
        _drop_orphans(store, transaction.db)
        for space in (SHARED, *named):
            _sum_leaves(transaction.db, space)
    return damaged


def _refold(store: Store, db: Db, space: str, buckets: range, seems_sound: bool) -> None:
    by_key: dict[str, list[Change]] = defaultdict(list)
    ids: dict[int, list[bytes]] = {bucket: [] for bucket in buckets}
    for held in list(changes.stream(db, space, buckets)):
        by_key[held.key].append(parse(held.line))
        ids[digest.bucket_of(held.key)].append(held.id)
    for key in projection.right_already(db, by_key) if seems_sound else ():
        del by_key[key]
    projection.update(db, by_key, store.analyse, known=by_key.keys())
    leaves = {
        digest.FIRST_LEAF + bucket: digest.fingerprint_of(held_ids) if held_ids else digest.EMPTY
        for bucket, held_ids in ids.items()
    }
    if space != LOCAL:
        digests.correct(db, leaves, space)


def _drop_orphans(store: Store, db: Db) -> None:
    orphans = _ORPHANS.column(db)
    projection.update(db, {key: [] for key in orphans}, store.analyse, known=orphans)
    vectors.drop_outdated(db)
    placements.rebuild(db)


def _sum_leaves(db: Db, space: str) -> None:
    leaves = digests.read(db, range(digest.FIRST_LEAF, digest.NODES), space)
    sums = digest.spread(
        {bucket: (leaf.size, int.from_bytes(leaf.total)) for bucket, leaf in enumerate(leaves)}
    )
    digests.correct(db, {node: digest.EMPTY.plus(*summed) for node, summed in sums.items()}, space)
