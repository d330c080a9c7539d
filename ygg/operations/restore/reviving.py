"""Importing a backup. With `revive`, what was deleted since comes back as in a restore."""

from pathlib import Path

from ygg.importers import backup
from ygg.importers.report import DELETED_SINCE, LEFT, Progress, Report
from ygg.operations.restore import writing
from ygg.operations.restore.planning import RestorePlan
from ygg.operations.restore.source import RestoreSource
from ygg.operations.restore.tracing import live_keys
from ygg.store.context import Context


def import_backup(
    context: Context, path: Path, progress: Progress, *, dry_run: bool = False, revive: bool = False
) -> Report:
    """The union with a backup, deletes included."""
    if revive:
        return _revive(context, path, progress, dry_run=dry_run)
    report = backup.unite(context, str(path), progress, dry_run=dry_run)
    if refused := {each["id"] for each in report.skipped if each["reason"] == DELETED_SINCE}:
        # Some of them may only have moved.
        report.skipped = [each for each in report.skipped if each["reason"] != DELETED_SINCE]
        for fate in _plan(context, path).fates:
            if refused.isdisjoint(fate.trail.keys):
                continue
            if fate.trail.alive_as:
                report.duplicates += 1
            else:
                reason = fate.obstacle or DELETED_SINCE
                report.skip("", reason, unreadable=False, id=fate.memory.key)
    return report


def _revive(context: Context, path: Path, progress: Progress, *, dry_run: bool) -> Report:
    plan = _plan(context, path)
    rekeyed = [fate for fate in plan.fates if fate.key != fate.memory.key]
    old_keys = {key for fate in rekeyed for key in fate.trail.keys}
    report = backup.unite(context, str(path), progress, dry_run=dry_run, without=old_keys)
    if not dry_run:
        returning = [fate for fate in rekeyed if fate.can_return]
        writing.write(context, plan, [], returning, lambda _: None)
    for fate in rekeyed:
        if fate.obstacle:
            report.skip("", fate.obstacle, unreadable=fate.obstacle != LEFT, id=fate.memory.key)
        elif fate.trail.alive_as:
            report.duplicates += 1
        else:
            report.added += 1
    return report


def _plan(context: Context, path: Path) -> RestorePlan:
    """As if the backup's deletes were taken: a key that it ends does not count as alive."""
    ended = {change.key for change in backup.read(str(path), Report()) if change.deleted}
    with context.store.read() as db:
        live = live_keys(db) - ended
        source = RestoreSource(live, ended)
        source.add(backup.read(str(path), Report()))
        return RestorePlan(context, db, source, live, source.histories)
