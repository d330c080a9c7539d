"""What search does after writes: renewing entries of another analysis, and forgetting vectors.

So after an update that changes how text is analysed, memories and chats are indexed again unasked.
"""

from ygg.search import semantic
from ygg.search.analysis import VERSION
from ygg.store.chats import index as chat_index
from ygg.store.chats.placing import CHATS_PER_WRITE
from ygg.store.context import Context
from ygg.store.log import changes
from ygg.store.projections import search_index, vocabulary
from ygg.store.projections.memories import Filter
from ygg.store.sqlite.sql import Db
from ygg.store.store import Store

_VERSION_MARK = "_v"
_MEMORIES_PER_STEP = 1000
_MOST_VERSIONS = 16


def follow(context: Context, deleted: list[str]) -> None:
    renew_index(context.store)
    if deleted and (embedding := context.resident.get(semantic.RESIDENT)):
        embedding.forget_deleted()


def other_versions(db: Db) -> set[str]:
    versions = vocabulary.starting_with(db, _VERSION_MARK, _MOST_VERSIONS)
    return versions.keys() - {_VERSION_MARK + VERSION}


def renew_index(store: Store) -> None:
    """Each entry names the analysis that made it, so an interrupted renewal carries on."""
    with store.read() as db:
        others = other_versions(db)
    step = CHATS_PER_WRITE if store.holds_chats else _MEMORIES_PER_STEP
    while others and not store.read_only:
        with store.write() as transaction:
            db = transaction.db
            rows = search_index.rows(db, search_index.any_of(others), step)
            if store.holds_chats:
                search_index.put(db, {}, rows)
                held = changes.of_keys(db, (row.key for row in chat_index.by_row(db, rows)))
                chat_index.update(db, held, store.analyse)
            else:
                found = search_index.entries(db, rows, Filter(archived=None))
                search_index.update(db, [memory for memory, _ in found], rows, store.analyse)
        if len(rows) < step:
            return
