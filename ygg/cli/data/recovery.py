"""`ygg backup`, `ygg restore` and `ygg repair`."""

from collections import Counter
from pathlib import Path

import click

from ygg.cli import options, output
from ygg.client import Client
from ygg.domain.shapes import BackedUp, Repaired, Restoration, Restored
from ygg.errors import YggError
from ygg.system.text import one_line
from ygg_sync.space_keys import LOCAL, SHARED, is_chat

_SHOWN_CHARACTERS = 100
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
    from ygg.setup import schedule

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
    _explain_backup(done)
    if earlier and not (folder := Path(earlier[0]).parent).samefile(Path(done["path"]).parent):
        output.note(f"The backups in {folder} no longer age out. Remove them when you are done.")
    daily = None if once else _schedule(client, at)
    if as_json:
        output.say_json({**done, "daily_at": daily})
    elif daily:
        output.say(f"Another is written daily at {daily}. `ygg backup --off` stops that.")


def _schedule(client: Client, at: str | None) -> str | None:
    from ygg.setup import managers, schedule

    if at is None and not managers.native().is_available():
        output.note(
            "No service manager runs here, so this is a single run. --at HH:MM gives a cron line."
        )
        return None
    earlier = schedule.status(_JOB, client.home)
    time = at or (earlier["at"] if earlier else _JOB_TIME)
    return schedule.set_daily(_JOB, time, ["backup", "--once"], client.home)["at"]


def _explain_backup(done: BackedUp) -> None:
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


@options.client_command()
@click.argument("ids", metavar="[ID]...", nargs=-1)
@click.option("--id", "flag_ids", multiple=True, hidden=True)
@click.option("--from", "source", metavar="FILE|REPO|BUNDLE", help="Default: the kept backups.")
@click.option("--project", help="Those of this project.")
@options.flag("--all", help="All that could come back.")
@options.yes_option
@options.flag("--dry-run", help="Only list them.")
def restore(
    client: Client,
    ids: tuple[str, ...],
    flag_ids: tuple[str, ...],
    source: str | None,
    project: str | None,
    all: bool,
    yes: bool,
    dry_run: bool,
    as_json: bool,
) -> None:
    """Bring deleted memories back, whole, on every machine.

    With nothing named, it lists what could come back. The source is only read. Each memory gets a
    new id, in the space that its project has now. Missing chats come back, unless forgotten.

    \b
      ygg restore --project shop
      ygg restore --from /media/stick/ygg.git --all
    """
    from ygg.operations.restore.restore import Selection, prepare

    lines = [options.from_stdin(each) for each in (*ids, *flag_ids)]
    selection = Selection([word for each in lines for word in each.split() or [""]], project, all)
    with client.in_process() as context:
        ask = output.ask_passphrase if output.can_ask() else None
        prepared = prepare(context, source, selection, ask=ask)
        done = plan = prepared.preview()
        if not (dry_run or selection.is_listing):
            if plan["restored"] or plan["records"] or plan["chats"]:
                output.confirm(_warning(plan), yes=yes, is_required=not selection.ids)
            with output.progress("Restoring") as update:
                done = prepared.carry_out(lambda count: update(count, plan["restored"]))
            client.wake_link(wait=False)
    if as_json:
        output.say_json(done)
    else:
        _show_restored(done)
    _conclude_restore(done, is_named=bool(selection.ids) or project is not None)
    if done["chats_left_out"] and selection.ids:
        raise YggError(f"{_chats(sum(done['chats_left_out'].values()))} cannot come back")


def _chats(number: int) -> str:
    return output.count(number, "chat")


def _place(memory: Restored | dict[str, str]) -> str:
    return memory["project"] + ("" if memory["space"] == SHARED else f" in {memory['space']}")


def _on_purpose(deleted: int, total: int) -> str:
    return f"{'It' if total == 1 else f'{deleted} of them'} had been deleted on purpose."


def _warning(plan: Restoration) -> str:
    back = plan["memories"]
    is_local = all(each["space"] == LOCAL for each in back)
    whose = "its space" if len(back) == 1 else "their spaces"
    where = "this machine only" if back and is_local else f"every machine of {whose}"
    lines = [f"This brings back {output.memories(len(back))}, on {where}."]
    if deleted := sum(each["why"] == "deleted" for each in back):
        lines[0] += f" {_on_purpose(deleted, len(back))}"
    if len(back) > output.MOST_LISTED:
        places = Counter(map(_place, back)).most_common()
        lines.append(output.some_of([f"{place}: {count}" for place, count in places]))
    if back:
        rows = [(each["id"], _place(each), each["content"]) for each in back]
        lines.append(output.listing(rows, len(rows)))
    if chats := plan["chats"]:
        places = Counter(each["space"] for each in chats).most_common()
        counts = output.some_of([f"{count} in {space}" for space, count in places])
        lines = [*(lines if back else []), f"This brings back {_chats(len(chats))}: {counts}."]
    if plan["records"]:
        lines.append("It also brings what the store lacks about spaces, rules and project flags.")
    return "\n".join(lines)


def _show_restored(done: Restoration) -> None:
    rows = [
        (
            each["id"] if done["dry_run"] else each["new_id"],
            _place(each),
            one_line(each["content"], _SHOWN_CHARACTERS),
        )
        for each in done["memories"]
    ]
    rows += [
        (each["id"], _place(each), one_line(each["title"], _SHOWN_CHARACTERS))
        for each in done["chats"]
    ]
    if rows:
        output.table(("id", "project", "text"), rows)
    count, here = output.memories(done["restored"]), f"{done['already_here']} already here"
    if done["chats"] or done["chats_already_here"]:
        count += f" and {_chats(len(done['chats']))}"
        here = f"{done['already_here'] + done['chats_already_here']} already here"
    if done["dry_run"]:
        how = " Name their ids, --project or --all." if rows else ""
        output.note(f"{count} could come back; {here}.{how}")
        if deleted := sum(each["why"] == "deleted" for each in done["memories"]):
            output.note(_on_purpose(deleted, len(done["memories"])))
    else:
        output.say(f"restored {count}; {here}")


def _conclude_restore(done: Restoration, *, is_named: bool) -> None:
    if others := done["in_other_namespaces"]:
        output.note(f"Not included: {others} of other namespaces or users. Add --namespace NAME.")
    for each in done["failed"][: output.MOST_LISTED]:
        output.note(f"{each['id']}: {each['reason']}")
    for fault in done["faults"]:
        output.note(fault)
    for reason, count in done["chats_left_out"].items():
        output.note(f"Not included: {_chats(count)}, because {reason}.")
    if left := done["in_left_spaces"]:
        stayed_out = f"{output.memories(left)} stayed out, because this machine has left the space"
        if is_named:
            raise YggError(f"{stayed_out}. Join it again first")
        output.note(f"{stayed_out}.")
    if done["failed"]:
        raise YggError(f"{output.memories(len(done['failed']))} cannot come back")
    if done["faults"]:
        raise YggError("the source could be read only in part, so something may be missing")


@options.client_command()
@options.flag("--yes", "-y", help="On a store that is sound, remove what was set aside.")
def repair(client: Client, yes: bool, as_json: bool) -> None:
    """Salvage a damaged store, and fetch what it lost from backups, repositories and peers.

    The damaged file is kept aside until the next delete. Run this again to try the sources once
    more; it then offers to remove that file.
    """
    from ygg.store.store import chats_path_of

    result = client.repair()
    removed: list[str] = []
    if not as_json:
        _show_repaired(result)
    is_partial = bool(result["lost"] or result["unnamed_loss"])
    # Never in the run that set it aside, so that the person has seen what was lost.
    is_settled = not result["found"] and (is_partial or result["damaged_files"])
    if is_settled and (yes or (not as_json and _agrees(result))):
        removed, is_partial = client.remove_damaged(), False
        result["damaged_files"] = []
    if as_json:
        output.say_json({**result, "removed": removed})
    elif removed:
        output.say(f"removed {', '.join(removed)}")
    for path in result["damaged_files"]:
        is_of_chats = path.startswith(str(chats_path_of(client.home.database)))
        ending = "a chat is forgotten" if is_of_chats else "the next delete"
        output.note(f"{path} is kept until {ending}, or `ygg repair --yes`.")
    if is_partial:
        raise YggError(
            "not everything came back. Connect a machine, repository or backup that has the rest "
            "and run `ygg repair` again, or accept the loss with `ygg repair --yes`"
        )


def _show_repaired(result: Repaired) -> None:
    from ygg.domain.chat import id_of

    for finding in result["found"]:
        output.say(f"found: {finding}")
    for source, count in result["recovered"].items():
        output.say(f"took {output.count(count, 'change')} from {source}")
    for each in result["lost"]:
        rest = "the memory is there, with a gap in its history" if each["is_shown"] else "gone"
        name = each["key"] or "an unknown memory or chat"
        if is_chat(name):
            rest = "the chat is there, with turns missing" if each["is_shown"] else rest
            name = id_of(name)
        output.say(f"lost: change {each['change']} of {name} ({rest})")
    if result["unnamed_loss"]:
        output.say("lost: perhaps more, since the list of changes was damaged too")
    for warning in result["warnings"]:
        output.note(warning)
    state = "repaired" if result["found"] else "the store is sound"
    chats = f" and {_chats(result['chats'])}" if result["chats"] else ""
    output.say(f"{state}: {output.memories(result['memories'])}{chats}")


def _agrees(result: Repaired) -> bool:
    steps = [f"remove {path}" for path in result["damaged_files"]]
    if result["lost"] or result["unnamed_loss"]:
        steps.append("stop looking for what is lost")
    return output.can_ask() and click.confirm(f"Now {' and '.join(steps)}?", err=True)
