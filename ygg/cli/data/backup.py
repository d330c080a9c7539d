"""`ygg backup`: dated backups, now and daily."""

from pathlib import Path

import click

from ygg.cli import options, output
from ygg.client import Client
from ygg.domain.shapes import BackedUp
from ygg.setup import managers, schedule

_JOB = "backup"
# A laptop is more often awake, and its drive plugged in, by day than by night.
_JOB_TIME = "12:30"


@options.client_command()
@click.option("--to", metavar="DIR", help="The folder, best on another disk. It is remembered.")
@click.option("--keep", type=int, metavar="N", help="How many to keep. Default: 14.")
@click.option("--at", metavar="HH:MM", help=f"When the daily one runs. Default: {_JOB_TIME}.")
@options.flag("--once", help="Write one, and leave the schedule as it is.")
@options.flag("--off", help="Stop the daily backup. The files stay.")
def backup(
    client: Client,
    to: str | None,
    keep: int | None,
    at: str | None,
    once: bool,
    off: bool,
    as_json: bool,
) -> None:
    """Write a dated backup now, and daily from then on.

    `ygg restore` brings deleted memories back from them. So deleted text stays in that folder,
    unencrypted, until its last backup has aged out.

    \b
      ygg backup --to /media/disk/ygg --keep 30
    """
    if off:
        if once or (to, keep, at) != (None, None, None):
            raise click.UsageError("--off goes with no other option")
        was_on = schedule.remove(_JOB, client.home)
        stopped = "stopped the daily backup" if was_on else "there was no daily backup"
        output.report({"unscheduled": was_on}, as_json, f"{stopped}; the files stay")
        return
    if once and at is not None:
        raise click.UsageError("--at does not go with --once")
    if at is not None:
        schedule.time_of_day(at)
    earlier = client.backups()
    done = client.backup(to, keep=keep)
    summary = f"wrote {output.count(done['changes'], 'change')} to {done['path']}"
    if not as_json:
        output.say(f"{summary}; {output.count(done['kept'], 'backup')} kept")
    _explain(done)
    if earlier and not (folder := Path(earlier[0]).parent).samefile(Path(done["path"]).parent):
        output.note(f"The backups in {folder} no longer age out. Remove them when you are done.")
    daily = None if once else _schedule(client, at)
    if as_json:
        output.say_json({**done, "daily_at": daily})
    elif daily:
        output.say(f"Another is written daily at {daily}. `ygg backup --off` stops that.")


def _schedule(client: Client, at: str | None) -> str | None:
    if at is None and not managers.native().is_available():
        output.note(
            "No service manager runs here, so this is a single run. --at HH:MM gives a cron line."
        )
        return None
    earlier = schedule.status(_JOB, client.home)
    time = at or (earlier["at"] if earlier else _JOB_TIME)
    return schedule.set_daily(_JOB, time, ["backup", "--once"], client.home)["at"]


def _explain(done: BackedUp) -> None:
    for path in done["held_back"]:
        output.note(
            f"{path} stays: it holds what the store lacks and nobody deleted. "
            "`ygg import` it, or remove it."
        )
    if done["of_other_homes"]:
        output.note(
            f"The folder also has {output.count(done['of_other_homes'], 'backup')} of another "
            "home. ygg never removes those; `ygg restore --from DIR` reads them."
        )
