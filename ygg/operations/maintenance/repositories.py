"""The operations on repositories, for the daemon's clients."""

from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, TypeAlias

from ygg.domain.jsontype import Json
from ygg.errors import Refusal
from ygg.git_sync.records import GitHome, Records, forget
from ygg.git_sync.status import state_of
from ygg.operations.hooks.identity import sync_identity
from ygg.store.context import Context
from ygg.store.log import rejects
from ygg.store.log.replica import StoreHoldings
from ygg_sync import atomic

if TYPE_CHECKING:
    from os import PathLike

    from ygg.git_sync.admission import ThisMachine

    _Address: TypeAlias = str | PathLike[str]
else:  # The client turns a path into text, and arguments are checked as that.
    _Address = str


def repositories(context: Context) -> list[Json]:
    """The state of each repository and bundle, without running git or using the network."""
    held = StoreHoldings(context.store)
    return [state_of(each, held) for each in Records(context.home, context.settings).listed()]


def sync_repositories(
    context: Context,
    repo: _Address | None = None,
    bundle: _Address | None = None,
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
    folder: _Address | None = None,
) -> Json:
    """With the named place or all remembered ones, never prompting. Check `error` on each."""
    from ygg.git_sync import visit

    _refuse_throwaway(context)
    if not dry_run:
        sync_identity(context)
    request = visit.Request(
        location=visit.named(repo, bundle, folder),
        init=init,
        encrypt=encrypt,
        repair=repair,
        dry_run=dry_run,
        rekey=rekey,
        resume=resume,
        auto=auto,
        passphrase=passphrase,
        new_passphrase=new_passphrase,
        space=space,
    )
    return visit.sync(_machine(context), request)


def forget_repository(context: Context, location: str) -> Json:
    _refuse_throwaway(context)
    return forget(context.home, context.settings, location)


def pausing_git(context: Context) -> AbstractContextManager[None]:
    """A repair that ran while a space is erased would rebuild its repository from what is left."""
    return GitHome(context.home).turn()


def forget_repositories_of(context: Context, space: str) -> None:
    with pausing_git(context):
        records = Records(context.home, context.settings)
        gone = [each for each in records.all if each.space == space]
        atomic.remove_tree(GitHome(context.home).work)
        if gone:
            with context.store.write() as transaction:
                rejects.forget(transaction.db, [str(each.location) for each in gone])
            records.forget(gone)


def _refuse_throwaway(context: Context) -> None:
    if context.home.is_scratch:
        raise Refusal("a throwaway database is never synced")


def space_standing(context: Context, space: str) -> Json:
    """With this, a sync that has nothing to do need not open the store in its own process."""
    return dict(_machine(context).standing(space))


def _machine(context: Context) -> "ThisMachine":
    from ygg.git_sync.admission import ThisMachine

    return ThisMachine(context.home, context.settings, lambda: StoreHoldings(context.store))


def space_names(context: Context) -> dict[str, str]:
    """By id."""
    return StoreHoldings(context.store).names()
