"""The operations on repositories, for the daemon's clients."""

from contextlib import AbstractContextManager

from ygg.domain.jsontype import Json
from ygg.errors import Refusal
from ygg.git_sync.caches import GitHome
from ygg.git_sync.records import Records
from ygg.git_sync.status import state_of
from ygg.operations.hooks.identity import sync_identity
from ygg.store.context import Context
from ygg.store.log import digests, rejects
from ygg.store.log.replica import StoreHoldings, StoreReplica
from ygg_sync import atomic
from ygg_sync.space_keys import SHARED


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
    resume: bool = False,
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
        Options(encrypt=encrypt, repair=repair, dry_run=dry_run, rekey=rekey, resume=resume),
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


def pausing_git(context: Context) -> AbstractContextManager[None]:
    """A repair that ran while a space is erased would rebuild its repository from what is left."""
    return GitHome(context.home).turn()


def forget_repositories_of(context: Context, space: str) -> None:
    with pausing_git(context):
        records = Records(context.home, context.settings)
        gone = [each for each in records.all if each.space == space]
        atomic.remove_tree(GitHome(context.home).work)
        if gone:
            is_the_setting = records.from_setting() in [each.location for each in gone]
            if is_the_setting and context.settings.lookup("sync_repo")[1] == "config":
                context.settings.set("sync_repo", None)
            with context.store.write() as transaction:
                rejects.forget(transaction.db, [str(each.location) for each in gone])
            records.forget(gone)


def _refuse_throwaway(context: Context) -> None:
    if context.home.is_scratch:
        raise Refusal("a throwaway database is never synced")


def store_position(context: Context, space: str = SHARED) -> tuple[int, int, str]:
    """The position, and the root's size and sum. Like `fingerprints`, for a sync's own process."""
    position, root = StoreReplica(context.store, space).position()
    return position, root.size, root.total.hex()


def space_names(context: Context) -> dict[str, str]:
    """By id. Also for a sync's own process."""
    return StoreHoldings(context.store).names()


def roster_lines(context: Context) -> dict[str, list[str]]:
    """By space. Also for a sync's own process."""
    held = StoreHoldings(context.store).rosters()
    return {id: [change.line.decode() for change in each.changes] for id, each in held.items()}


def fingerprints(context: Context, nodes: list[int], space: str = SHARED) -> list[tuple[int, str]]:
    """Of these digest nodes. With them, a sync that has nothing to do need not open the store."""
    with context.store.read() as db:
        return [(each.size, each.total.hex()) for each in digests.read(db, nodes, space)]
