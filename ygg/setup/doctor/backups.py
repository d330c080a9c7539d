"""Whether there is a recent, readable backup."""

import time
from collections.abc import Iterator

from ygg.client import Client
from ygg.operations import kept_backups
from ygg.setup.doctor.check import Diagnosis, failed, ok, warning
from ygg.setup.install import schedule

_NAME = "backups"
_DAY_S = 86400
# A machine that was off for a weekend has missed nothing worth a warning.
_STALE_DAYS = 3


def backups(client: Client) -> Iterator[Diagnosis]:
    folder = kept_backups.folder_of(client.settings)
    if folder is None:
        yield ok(_NAME, "none, so a delete is final; `ygg backup --to DIR` keeps them")
        return
    kept = kept_backups.kept(client.home, client.settings)
    if not kept:
        fix = "Plug in its drive and run `ygg backup`, or choose another folder with --to"
        yield warning(_NAME, f"none is in {folder}", fix)
        return
    days = int((time.time() - kept[0].at) / _DAY_S)
    is_daily = schedule.job_of("backup", client.home) is not None
    if not kept_backups.is_intact(client.home, kept[0].path):
        fix = "Check that disk, and run `ygg backup`"
        yield failed(_NAME, f"{kept[0].path} has changed since it was written", fix)
    elif days >= _STALE_DAYS:
        yield warning(_NAME, f"the newest in {folder} is {days} days old", "Run `ygg backup`")
    else:
        yield ok(_NAME, f"{len(kept)} in {folder}" + ("" if is_daily else "; not scheduled"))
