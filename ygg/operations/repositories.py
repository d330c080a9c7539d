"""The operations on repositories, for the daemon's clients."""

from ygg.domain.jsontype import Json
from ygg.errors import Refusal
from ygg.git_sync.records import Records, state_of
from ygg.store import digests
from ygg.store.context import Context
from ygg.store.replica import StoreReplica


def repositories(context: Context) -> list[Json]:
    """Each remembered repository's state, without running git or using the network."""
    with context.store.read() as db:
        root = str(digests.root(db))
    remembered = Records(context.home, context.settings).remembered()
    return [state_of(record, root) for record in remembered]


def sync_repositories(context: Context) -> Json:
    """Sync with each of them, never prompting. Check `error` on each of `repositories`."""
    from ygg.git_sync import visit

    if context.store.path != context.home.database:
        raise Refusal("a throwaway database is never synced")
    return visit.sync(context.home, context.settings, StoreReplica(context.store), visit.Request())


def fingerprints(context: Context, nodes: list[int]) -> list[tuple[int, str]]:
    """Of these digest nodes. With them, a sync that has nothing to do need not open the store."""
    with context.store.read() as db:
        return [(each.size, each.total.hex()) for each in digests.read(db, nodes)]
