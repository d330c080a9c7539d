"""The operations on repositories, for the daemon's clients."""

from ygg.domain.jsontype import Json
from ygg.errors import Refusal
from ygg.git_sync.records import Records
from ygg.git_sync.standing import state_of
from ygg.store import digests
from ygg.store.context import Context
from ygg.store.replica import StoreReplica


def repositories(context: Context) -> list[Json]:
    """The state of each repository and bundle, without running git or using the network."""
    replica = StoreReplica(context.store)
    return [state_of(each, replica) for each in Records(context.home, context.settings).listed()]


def sync_repositories(
    context: Context,
    repo: str | None = None,
    bundle: str | None = None,
    init: bool = False,
    encrypt: bool = False,
    repair: bool = False,
    dry_run: bool = False,
    rekey: bool = False,
    auto: bool | None = None,
    passphrase: str = "",
    new_passphrase: str = "",
) -> Json:
    """With the named place or all remembered ones, never prompting. Check `error` on each."""
    from ygg.git_sync import visit
    from ygg_sync.git.sync import Options

    _refuse_throwaway(context)
    request = visit.Request(
        visit.named(repo, bundle),
        init,
        Options(encrypt=encrypt, repair=repair, dry_run=dry_run, rekey=rekey),
        auto=auto,
        passphrase=passphrase,
        new_passphrase=new_passphrase,
    )
    return visit.sync(context.home, context.settings, StoreReplica(context.store), request)


def forget_repository(context: Context, location: str) -> Json:
    from ygg.git_sync import visit

    _refuse_throwaway(context)
    return visit.forget(context.home, context.settings, location)


def _refuse_throwaway(context: Context) -> None:
    if context.store.path != context.home.database:
        raise Refusal("a throwaway database is never synced")


def store_position(context: Context) -> tuple[int, int, str]:
    """The position, and the root's size and sum. Like `fingerprints`, for a sync's own process."""
    position, root = StoreReplica(context.store).position()
    return position, root.size, root.total.hex()


def fingerprints(context: Context, nodes: list[int]) -> list[tuple[int, str]]:
    """Of these digest nodes. With them, a sync that has nothing to do need not open the store."""
    with context.store.read() as db:
        return [(each.size, each.total.hex()) for each in digests.read(db, nodes)]
