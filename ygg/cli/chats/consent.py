"""The verbs that start and stop the recording of chats, and erase them."""

from collections.abc import Sequence

import click

from ygg.cli import options, output
from ygg.client import Client
from ygg.domain import chat_status
from ygg.domain.shapes import ChatsRead, SpaceSummary
from ygg.errors import NotFound, Refusal, YggError
from ygg.system.text import one_line

MEANING = (
    "With chats on, ygg reads past and new conversations, so that you and your agents can search "
    "them. It keeps the prompts, answers, commands and names of edited files, with secrets masked, "
    "even after the agent has deleted its own copy. It uses no model. They are not synced to "
    "another machine unless you run `ygg chats on --sync SPACE`."
)


@options.client_command()
@click.option(
    "--sync",
    metavar="SPACE",
    multiple=True,
    help="Also send this machine's chats within this space, such as shared. Repeatable.",
)
@options.yes_option
def on(client: Client, sync: tuple[str, ...], yes: bool, as_json: bool) -> None:
    """Read this machine's conversations, and keep up from now on.

    It adds the hook at a turn's end to each host that lacks it. Run again, it reads what is new and
    changes no earlier choice. Exit 1 if something could not be read.
    """
    from ygg.setup.installer import Setup

    hooks, is_new = Setup(client.home).turn_end_hooks(), client.settings["chats"] != "on"
    if not yes:
        asked = [f"{found_line(found())} {MEANING}"] if is_new else []
        earlier = client.chats_status()["sync"] if is_new else []
        asked += _readers(client.spaces(), [*earlier, *sync]) if sync or earlier else []
        asked += [f"{step.subject} gets a hook, in {step.path}." for step in hooks.steps]
        if asked:
            output.confirm("\n".join(asked), yes=False, is_required=is_new or bool(sync))
    done = read(client, sync)
    hooks.apply()
    output.report(done, as_json, outcome(done))
    if sync and done["local"]:
        output.note(
            "A chat stays local if its project is in another space, if the conversation also "
            "worked in another space or a private project, or if its folder no longer exists."
        )
    added = [f"{step.subject} got a hook, in {step.path}." for step in hooks.steps if step.done]
    for line in (*added, *hooks.notes):
        output.note(line)
    for problem in hooks.problems:
        output.error(problem)
    check_whole(done)
    if hooks.problems:
        raise YggError("not every host has the hook, so new conversations may be read late")


@options.client_command()
@options.flag("--erase", help="Also erase the chats that this machine made, on every machine.")
@options.yes_option
def off(client: Client, erase: bool, yes: bool, as_json: bool) -> None:
    """Stop reading this machine's conversations.

    After --erase, `ygg chats on` reads the transcripts that are still here again, and sends none
    until it is told to.
    """
    if erase and not yes and (doomed := client.chats_off(erase=True, dry_run=True)):
        _confirm_erasing(client, doomed, "Those whose transcripts are gone cannot be read again.")
    erased = client.chats_off(erase=erase)
    status = client.chats_status()
    first = f"erased {output.chats(len(erased))}\n" if erase else ""
    output.report({**status, "erased": len(erased)}, as_json, first + chat_status.line(status))


@options.client_command()
@click.argument("ids", metavar="[ID]...", nargs=-1)
@click.option("--project", help="Those of this project.")
@options.time_option("--until", "Those that ended by then.")
@options.yes_option
def forget(
    client: Client,
    ids: tuple[str, ...],
    project: str | None,
    until: float | None,
    yes: bool,
    as_json: bool,
) -> None:
    """Erase chats on every machine, never to be read again.

    Their hand-overs go too. The hosts' own transcripts, and backups made before now, stay.
    """
    named = [id for each in ids for id in options.from_stdin(each).split() or [each]]
    doomed = client.forget_chats(named, project, until, dry_run=True)
    if project and not client.chats(project=project, limit=1):
        raise NotFound(f"the project {one_line(project, 64)!r} has no chats. See `ygg chats list`")
    if doomed and not yes:
        _confirm_erasing(client, doomed, "They are never read again.")
    erased = client.forget_chats(doomed) if doomed else []
    result = {"forgotten": len(erased), "ids": erased}
    output.report(result, as_json, f"forgot {output.chats(len(erased))}")
    if erased and not as_json:
        output.note("The hosts' own transcripts stay, and so do backups made before now.")


def found() -> int:
    from ygg.importers.transcripts import files

    return files.count_by_name()


def found_line(count: int) -> str:
    return f"Found about {output.count(count, 'conversation')} on this machine."


def read(client: Client, sync: Sequence[str] = ()) -> ChatsRead:
    with output.progress("Reading conversations") as update:
        done = client.chats_on(sync, update)
    if done["sync"]:
        client.wake_link(wait=False)
    return done


def outcome(done: ChatsRead) -> str:
    counts = f"{done['added']} added, {done['updated']} updated"
    return (
        f"found {output.count(done['found'], 'conversation')}: {counts}\n{chat_status.line(done)}"
    )


def check_whole(done: ChatsRead) -> None:
    """Names each file that could not be read whole, with the first reason, and then fails."""
    first = {each["file"]: each for each in reversed(done["skipped"]) if each["unreadable"]}
    for file, each in sorted(first.items()):
        line = f", line {each['line']}" if "line" in each else ""
        output.note(one_line(f"{file}{line}: {each['reason']}"))
    if first:
        raise YggError(f"{output.count(len(first), 'file')} could not be read whole; the rest was")


def _readers(held: list[SpaceSummary], names: list[str]) -> list[str]:
    from ygg_sync.space_keys import LOCAL, called

    labels = {each["id"]: each["name"] for each in held if each["id"] != LOCAL}
    if unknown := [name for name in names if not called(labels, name)]:
        raise Refusal(f"no space {unknown[0][:64]!r} can be synced. `ygg space list` shows them")
    wanted = {id for name in names for id in called(labels, name)}
    return [
        f"The chats of the projects in {each['name']}, past and future, are sent to "
        + "".join(f"{one_line(reader)}, " for reader in each["machines"] + each["repositories"])
        + "any repository that a member syncs it with, and whoever joins that space."
        for each in held
        if each["id"] in wanted
    ]


def _confirm_erasing(client: Client, ids: list[str], consequence: str) -> None:
    wanted = set(ids)
    doomed = [each for each in client.chats(limit=0) if each["id"] in wanted]
    lines = [
        f"  {each['id']}  {output.when(each['ended_at'])}  "
        + one_line(f"[{each['project']}] {each['title']}", 70)
        for each in doomed[: output.MOST_LISTED]
    ]
    lines += [f"  and {len(ids) - len(lines)} more"] if len(ids) > len(lines) else []
    where = "on every machine"
    if named := sorted({each["space"] for each in doomed} - {"shared", "local"}):
        where += f", for every member of {output.some_of(named)}"
    lines.append(f"This erases {output.chats(len(ids))}, {where}. {consequence}")
    output.confirm("\n".join(lines), yes=False)
