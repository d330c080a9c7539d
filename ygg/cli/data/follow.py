"""`ygg follow`."""

import click

from ygg.cli import options, output
from ygg.client import Client
from ygg.domain.shapes import FollowedNotes, FollowStatus
from ygg.errors import YggError
from ygg.importers.report import DELETED_SINCE, OFF
from ygg.system.text import one_line

_MEANING = (
    "Following imports the notes that your agents keep for themselves, and your instruction files "
    "such as CLAUDE.md, now and after each turn. Secrets are masked, and the files are never "
    "changed. Each note becomes a memory, so your other agents see it, and so does every machine "
    "and teammate that gets its project."
)


@click.group(invoke_without_command=True)
@options.json_option
@click.pass_context
def follow(ctx: click.Context, as_json: bool) -> None:
    """Keep importing the hosts' own memory and your instruction files.

    What Claude Code, Codex and Gemini CLI note for themselves then reaches every other agent and
    machine. By itself, this verb says whether that is on.
    """
    if ctx.invoked_subcommand is None:
        status = Client().follow_status()
        output.say_json(status) if as_json else show(status)


@options.client_command()
@options.flag("--dry-run", help="Show what would be imported, and who would get it.")
@options.yes_option
def on(client: Client, dry_run: bool, yes: bool, as_json: bool) -> None:
    """Import them now, and again when a conversation starts or a turn ends.

    It adds the hook at a turn's end to each host that lacks it. Exit 1 if a file could not be read.
    """
    from ygg.setup.installer import Setup

    hooks = Setup(client.home).turn_end_hooks()
    added = [f"{step.subject} gets a hook, in {step.path}." for step in hooks.steps]
    if dry_run:
        planned = client.follow_on(dry_run=True)
        lines = [*map(one_line, planned["sources"]), preview(client, planned), *added]
        output.report(planned, as_json, "\n".join(lines))
        return
    if not yes and client.settings["follow"] != "on":
        output.confirm("\n".join([preview(client, client.follow_on(True)), *added]), yes=False)
    elif not yes and added:
        output.confirm("\n".join(added), yes=False, is_required=False)
    done = client.follow_on()
    hooks.apply()
    output.report(done, as_json, outcome(done))
    for line in hooks.notes:
        output.note(line)
    for problem in hooks.problems:
        output.error(problem)
    check_whole(done)
    if hooks.problems:
        raise YggError("not every host has the hook, so its notes may be imported late")


@options.client_command()
@options.ignored_flag("-y", "--yes")
def off(client: Client, as_json: bool) -> None:
    """Stop importing them. Their memories stay."""
    output.report(client.follow_off(), as_json, "no longer following. The memories stay")


follow.add_command(on)
follow.add_command(off)


def show(status: FollowStatus) -> None:
    is_off = "the hosts' own notes are not followed. `ygg follow on` starts that"
    output.say("following the hosts' own notes" if status["on"] else is_off)
    note_problems(status["problems"])


def note_problems(problems: list[str]) -> None:
    for line in problems:
        output.note(f"Not imported: {one_line(line)}")


def preview(client: Client, planned: FollowedNotes) -> str:
    """Names every space that others hold, since later notes may go there too."""
    lines = [_MEANING]
    for space in client.spaces():
        count = planned["spaces"].get(space["name"], 0)
        readers = [*map(one_line, space["machines"] + space["repositories"])]
        if count or readers:
            where = f"sent to {', '.join(readers)}" if readers else "on this machine"
            lines.append(f"  {space['name']}: {output.memories(count)} now, {where}")
    return "\n".join(lines)


def outcome(done: FollowedNotes) -> str:
    counts = {"added": done["added"], "updated": done["updated"]}
    counts |= {"archived": done["archived"], "restored": done["restored"]}
    said = ", ".join(f"{count} {name}" for name, count in counts.items() if count)
    return f"following {output.count(len(done['sources']), 'source')}: {said or 'nothing new'}"


def check_whole(done: FollowedNotes) -> None:
    if kept := done["kept_local"]:
        output.note(f"{len(kept)} stay on this machine. For one, {kept[0]['reason']}.")
    for reason in (DELETED_SINCE, OFF):
        if count := sum(each["reason"] == reason for each in done["skipped"]):
            why = "you deleted them" if reason == DELETED_SINCE else "ygg is off in their project"
            output.note(f"{count} stayed out, since {why}.")
    failed = [each for each in done["skipped"] if each["unreadable"]]
    for each in failed:
        output.note(one_line(f"{each['file']}: {each['reason']}"))
    if failed:
        raise YggError(f"{output.count(len(failed), 'note')} could not be imported; the rest was")
