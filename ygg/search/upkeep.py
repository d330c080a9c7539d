"""What search does after writes: renewing entries of another analysis, and forgetting vectors.

So after an update that changes how text is analysed, the memories are indexed again unasked.
"""

from ygg.search import semantic
from ygg.search.analysis import VERSION
from ygg.store.context import Context
from ygg.store.reads import search_index, vocabulary
from ygg.store.reads.memories import Filter
from ygg.store.store import Store

_VERSION_MARK = "_v"
_MEMORIES_PER_STEP = 1000
_MOST_VERSIONS = 16


def follow(context: Context, deleted: list[str]) -> None:
    renew_index(context.store)
    if deleted and (embedding := context.resident.get(semantic.RESIDENT)):
        embedding.forget_deleted()


def renew_index(store: Store) -> None:
    """Each entry names the analysis that made it, so an interrupted renewal carries on."""
    with store.read() as db:
        versions = vocabulary.starting_with(db, _VERSION_MARK, _MOST_VERSIONS)
    others = versions.keys() - {_VERSION_MARK + VERSION}
    while others and not store.read_only:
        with store.write() as transaction:
            db = transaction.db
            rows = search_index.rows(db, search_index.any_of(others), _MEMORIES_PER_STEP)
            live = [memory for memory, _ in search_index.entries(db, rows, Filter(archived=None))]
            search_index.update(db, live, rows, store.analyse)
        if len(rows) < _MEMORIES_PER_STEP:
            return
