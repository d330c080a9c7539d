"""The operations on repositories, for the daemon's clients."""

from collections.abc import Iterator
from contextlib import contextmanager

from ygg.domain.jsontype import Json
from ygg.errors import Refusal
from ygg.git_sync.caches import GitHome
from ygg.git_sync.records import Records
from ygg.git_sync.standing import state_of
from ygg.operations.identity import sync_identity
from ygg.store import digests, rejects
from ygg.store.context import Context
from ygg.store.replica import StoreHoldings, StoreReplica
from ygg_sync import atomic
from ygg_sync.spaces import SHARED


def repositories(context: Context) -> list[Json]:
    """The state of each repository and bundle, without running git or using the network."""
    held = StoreHoldings(context.store)
    return [state_of(each, held) for each in Records(context.home, context.settings).listed()]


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
    space: str | None = None,
) -> Json:
    """With the named place or all remembered ones, never prompting. Check `error` on each."""
    from ygg.git_sync import visit
    from ygg_sync.git.sync import Options

    _refuse_throwaway(context)
    if not dry_run:
        sync_identity(context)
    request = visit.Request(
        visit.named(repo, bundle),
        init,
        Options(encrypt=encrypt, repair=repair, dry_run=dry_run, rekey=rekey),
        auto=auto,
        passphrase=passphrase,
        new_passphrase=new_passphrase,
        space=space,
    )
    return visit.sync(context.home, context.settings, StoreHoldings(context.store), request)


def forget_repository(context: Context, location: str) -> Json:
    from ygg.git_sync import visit

    _refuse_throwaway(context)
    return visit.forget(context.home, context.settings, location)


@contextmanager
def forgetting_space(context: Context, space: str) -> Iterator[None]:
    """Forget its repositories, and let no sync run during the block.

    A repair that ran while the space is erased would rebuild its repository from what is left.
    """
    if context.store.path != context.home.database:
        yield
        return
    git = GitHome(context.home)
    with git.turn():
        records = Records(context.home, context.settings)
        gone = [each for each in records.all if each.space == space]
        atomic.remove_tree(git.work)
        if gone:
            is_the_setting = records.from_setting() in [each.location for each in gone]
            if is_the_setting and context.settings.lookup("sync_repo")[1] == "config":
                context.settings.set("sync_repo", None)
            with context.store.write() as transaction:
                rejects.forget(transaction.db, [str(each.location) for each in gone])
            records.forget(gone)
        yield


def _refuse_throwaway(context: Context) -> None:
    if context.store.path != context.home.database:
        raise Refusal("a throwaway database is never synced")


def store_position(context: Context, space: str = SHARED) -> tuple[int, int, str]:
    """The position, and the root's size and sum. Like `fingerprints`, for a sync's own process."""
    position, root = StoreReplica(context.store, space).position()
    return position, root.size, root.total.hex()


def space_names(context: Context) -> tuple[dict[str, str], list[str]]:
    """The names by id, and the ids of the spaces that were left. Also for a sync's own process."""
    held = StoreHoldings(context.store)
    return held.names(), sorted(held.left())


def fingerprints(context: Context, nodes: list[int], space: str = SHARED) -> list[tuple[int, str]]:
    """Of these digest nodes. With them, a sync that has nothing to do need not open the store."""
    with context.store.read() as db:
        return [(each.size, each.total.hex()) for each in digests.read(db, nodes, space)]
