"""`ygg restore`: bringing deleted memories back."""

from collections import Counter

import click

from ygg.cli import options, output
from ygg.client import Client
from ygg.domain.shapes import Restoration, Restored
from ygg.errors import YggError
from ygg.system.terminal import one_line
from ygg_sync.space_keys import LOCAL, SHARED

_SHOWN_CHARACTERS = 100


@options.client_command()
@click.argument("ids", metavar="[ID]...", nargs=-1)
@click.option("--id", "flag_ids", multiple=True, hidden=True)
@click.option("--from", "source", metavar="FILE|REPO|BUNDLE", help="Default: the kept backups.")
@click.option("--project", help="Those of this project.")
@options.flag("--all", help="All in this namespace.")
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
    new id, in the space that its project has now.

    \b
      ygg restore --project shop
      ygg restore --from /media/stick/ygg.git --all
    """
    from ygg.operations.restore.restore import Selection, prepare

    lines = [options.from_stdin(each) for each in (*ids, *flag_ids)]
    wish = Selection([word for each in lines for word in each.split() or [""]], project, all)
    with client.in_process() as context:
        ask = output.ask_passphrase if output.can_ask() else None
        prepared = prepare(context, source, wish, ask=ask)
        done = plan = prepared.preview()
        if not (dry_run or wish.is_listing):
            if plan["restored"] or plan["records"]:
                output.confirm(_warning(plan), yes=yes, is_required=not wish.ids)
            with output.progress("Restoring") as update:
                done = prepared.carry_out(lambda count: update(count, plan["restored"]))
            client.wake_link(wait=False)
    if as_json:
        output.say_json(done)
    else:
        _show(done)
    _conclude(done, is_named=bool(wish.ids) or project is not None)


def _place(memory: Restored) -> str:
    return memory["project"] + ("" if memory["space"] == SHARED else f" in {memory['space']}")


def _warning(plan: Restoration) -> str:
    back = plan["memories"]
    is_local = all(each["space"] == LOCAL for each in back)
    where = "this machine only" if back and is_local else "every machine of their spaces"
    lines = [f"This brings back {output.memories(len(back))}, on {where}."]
    if len(back) > output.MOST_LISTED:
        places = Counter(map(_place, back)).most_common()
        lines.append(output.some_of([f"{place}: {count}" for place, count in places]))
    if back:
        rows = [(each["id"], _place(each), each["content"]) for each in back]
        lines.append(output.listing(rows, len(rows)))
    if plan["records"]:
        lines.append("It also brings what the store lacks about spaces, rules and project flags.")
    return "\n".join(lines)


def _show(done: Restoration) -> None:
    rows = [
        (
            each["id"] if done["dry_run"] else each["new_id"],
            _place(each),
            one_line(each["content"], _SHOWN_CHARACTERS),
        )
        for each in done["memories"]
    ]
    if rows:
        output.table(("id", "project", "text"), rows)
    count, here = output.memories(done["restored"]), f"{done['already_here']} already here"
    if done["dry_run"]:
        how = " Name their ids, --project or --all." if rows else ""
        output.note(f"{count} could come back; {here}.{how}")
    else:
        output.say(f"restored {count}; {here}")


def _conclude(done: Restoration, *, is_named: bool) -> None:
    if others := done["in_other_namespaces"]:
        output.note(f"Not included: {others} of other namespaces or users. Add --namespace NAME.")
    for each in done["failed"][: output.MOST_LISTED]:
        output.note(f"{each['id']}: {each['reason']}")
    for fault in done["faults"]:
        output.note(fault)
    if left := done["in_left_spaces"]:
        stayed_out = f"{output.memories(left)} stayed out, because this machine has left the space"
        if is_named:
            raise YggError(f"{stayed_out}. Join it again first")
        output.note(f"{stayed_out}.")
    if done["failed"]:
        raise YggError(f"{output.memories(len(done['failed']))} cannot come back")
    if done["faults"]:
        raise YggError("the source could be read only in part, so something may be missing")
