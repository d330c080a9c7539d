"""Writing backups and restoring from them.

It all runs in the caller's process, which has the caller's files and credentials.
"""

import os

from ygg.client.dispatcher import Dispatcher
from ygg.domain.shapes import BackedUp, Exported, Restoration

PathLike = str | os.PathLike[str]


def export(
    client: Dispatcher, out: PathLike, *, space: str | None = None, force: bool = False
) -> Exported:
    """Write every change to a file. Only `force` replaces an export that holds more."""
    from ygg.operations.maintenance import backups

    with client.in_process() as context:
        return backups.export_file(context, os.fspath(out), space, force=force)


def backup(client: Dispatcher, to: PathLike | None = None, *, keep: int | None = None) -> BackedUp:
    """Write one dated backup. `to` and `keep` are remembered; `ygg backup` makes it daily."""
    from ygg.operations.maintenance import backups

    with client.in_process() as context:
        return backups.back_up(context, None if to is None else os.fspath(to), keep)


def backups(client: Dispatcher) -> list[str]:
    """The paths of this home's dated backups, newest first."""
    from ygg.operations.maintenance import kept_backups

    return [str(each.path) for each in kept_backups.kept(client.home, client.settings)]


def restore(
    client: Dispatcher,
    *ids: str,
    source: PathLike | None = None,
    project: str | None = None,
    all: bool = False,
    dry_run: bool = False,
    passphrase: str = "",
) -> Restoration:
    """As `ygg restore`, but it never asks. Check `failed` and `faults`."""
    from ygg.operations.restore.restore import Selection, prepare

    given, wish = None if source is None else os.fspath(source), Selection(ids, project, all)
    with client.in_process() as context:
        prepared = prepare(context, given, wish, passphrase=passphrase)
        if dry_run or wish.is_listing:
            return prepared.preview()
        done = prepared.carry_out()
    client.wake_link(wait=False)
    return done
