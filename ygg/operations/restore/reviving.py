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
    report = backup.unite(context, str(path), progress, dry_run=dry_run)
    refused = {each["id"] for each in report.skipped if each["reason"] == DELETED_SINCE}
    if not refused:
        return report
    report.skipped = [each for each in report.skipped if each["reason"] != DELETED_SINCE]
    with context.store.read() as db:
        live = live_keys(db)
    source = RestoreSource(live)
    source.add(backup.read(str(path), Report()))
    with context.store.read() as db:
        plan = RestorePlan(context, db, source, live)
    fates = [fate for fate in plan.fates if not refused.isdisjoint(fate.trail.keys)]
    if revive and not dry_run:
        writing.write(context, plan, [], [fate for fate in fates if fate.can_return], progress)
    for fate in fates:
        if fate.trail.alive_as:
            report.duplicates += 1
        elif revive and fate.can_return:
            report.added += 1
        else:
            failed = revive and fate.obstacle != LEFT
            report.skip("", fate.obstacle or DELETED_SINCE, unreadable=failed, id=fate.memory.key)
    return report
