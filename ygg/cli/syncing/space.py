"""`ygg space`."""

import os
from pathlib import Path
from typing import Any

import click

from ygg.cli import options, output
from ygg.client import Client
from ygg.domain.shapes import Leaving, Move, SpaceSummary
from ygg.errors import Refusal, YggError
from ygg.operations.placing.space_jobs import why_not_kept
from ygg.system.text import one_line
from ygg_sync.space_keys import called


def _portable(_context: object, _option: object, folders: tuple[str, ...]) -> list[str]:
    """A folder in the user's home is kept as `~/...`, which holds on every machine."""
    paths = [Path(os.path.abspath(os.path.expanduser(folder))) for folder in folders]
    home = Path.home()
    return [
        ("~" / path.relative_to(home) if path.is_relative_to(home) else path).as_posix()
        for path in paths
    ]


_rules = options.stacked(
    click.option(
        "--remote",
        "remotes",
        multiple=True,
        metavar="GLOB",
        help="Take projects with such a git remote, as in 'github.com/acme/*'.",
    ),
    click.option(
        "--folder",
        "folders",
        multiple=True,
        metavar="DIR",
        callback=_portable,
        help="Take projects in this folder.",
    ),
)
_LOCAL_MODELS = "Its text goes to no model on another machine."
_FLAGS = {"local_models": "local models only", "sends_chats": "this machine's chats are sent"}
_machine = click.option(
    "--with", "machine", required=True, metavar="MACHINE", help="As `ygg machines` names it."
)


@click.group()
def space() -> None:
    """Choose which projects go to which machines.

    A space is a set of projects, with a list of the machines that may have them. Projects start in
    the space `shared`, which goes to your own machines. The space `local` is never synced. Make
    another space to keep work apart, or to share some projects with a team.

    \b
      ygg space new work --remote 'github.com/acme/*'
      ygg link --space work
      ygg space move billing work
    """


@options.client_command("list")
def list_spaces(client: Client, as_json: bool) -> None:
    """List the spaces on this machine, and who else holds each."""
    found = client.spaces()
    if as_json:
        output.say_json(found)
        return
    names = [each["name"] for each in found]
    rows = [
        [
            each["name"] if names.count(each["name"]) == 1 else f"{each['name']} ({each['id']})",
            each["memories"],
            output.some_of(each["projects"]),
            ", ".join(each["rules"] + [text for flag, text in _FLAGS.items() if each.get(flag)]),
            ", ".join(_holders(each)),
        ]
        for each in found
    ]
    output.table(["space", "memories", "projects", "rules", "synced with"], rows)
    for each in found:
        for line in _standing(each):
            output.note(line)


@options.client_command()
@click.argument("name")
@_rules
@options.flag("--local-models", help=_LOCAL_MODELS)
@click.option("--like", metavar="SPACE", help="Start with the members of this space.")
def new(client: Client, name: str, as_json: bool, **settings: Any) -> None:
    """Make a space. It goes to no machine until you share it."""
    made = client.new_space(name, **settings)
    members = f", with {output.some_of(made['machines'])}" if made["machines"] else ""
    output.report(made, as_json, f"made the space {made['name']}{members}")
    if not as_json:
        output.note(
            "Memories that exist stay where they are until `ygg space move PROJECT SPACE`. "
            "Share it with `ygg link --space` or `ygg space share`."
        )


@options.client_command("set")
@click.argument("space", metavar="NAME")
@click.option("--name", metavar="NEW", help="Rename it.")
@_rules
@click.option("--drop-rule", "drop_rules", multiple=True, metavar="RULE", help="Remove a rule.")
@click.option("--local-models/--any-models", default=None, help=_LOCAL_MODELS)
def set_space(client: Client, space: str, as_json: bool, **settings: Any) -> None:
    """Change a space's name or rules, for every member."""
    now = client.set_space(space, **settings)
    output.report(now, as_json, f"{now['name']}: {', '.join(now['rules']) or 'no rules'}")


@options.client_command()
@click.argument("project")
@click.argument("space")
@options.yes_option
@options.ignored_flag("--force")
def move(client: Client, project: str, space: str, yes: bool, as_json: bool) -> None:
    """Move a project, with its history, to a space, to `shared` or to `local`.

    Machines outside that space erase it. Old ids keep working. If it is cut short, run it again.
    A machine that is away loses no edit.
    """
    if not yes:
        plan = client.plan_move(project, space)
        opens = any(each.startswith("the token ") for each in plan["gain"])
        is_required = bool(plan["memories"] or plan["local_chats"] or opens)
        output.confirm(_moving(plan), yes=False, is_required=is_required)
    with output.progress("Moving") as update:
        done = client.move_project(project, space, progress=update)
    moved = output.memories(done["memories"])
    output.report(done, as_json, f"{done['project']} is in {done['space']}: moved {moved}")
    if not done["memories"]:
        for near in client.near_projects(project=done["project"])[:1]:
            output.note(f"If you meant {near!r}, that one has not moved.")
    for line in _what_stays(done):
        output.note(line)
    if done["away"]:
        output.note(f"{output.some_of(done['away'])} will hear of this at the next sync.")


@options.client_command()
@click.argument("name")
@_machine
@options.yes_option
def share(client: Client, name: str, machine: str, yes: bool, as_json: bool) -> None:
    """Make a machine a member of a space. It gets it from any member that it is linked with."""
    if output.can_ask() and not yes:
        output.confirm(f"{machine} will get:\n{contents(client.spaces(), [name])}", yes=False)
    peer = client.share_space(name, machine)
    shared = peer["space"]
    syncs = shared["id"] in peer["space_ids"]
    if peer["connected"] and not syncs:
        if as_json:
            output.say_json(peer)
        raise YggError(
            f"{peer['name']} is a member of {shared['name']} here, but did not take it up. If it "
            "holds that space already, run `ygg space share` there too"
        )
    later = (
        "at the next contact"
        if peer["address"]
        else "by a member that it is linked with, or a repository"
    )
    state = "in sync" if syncs and peer["in_sync"] else f"it is sent {later}"
    output.report(peer, as_json, f"shared {shared['name']} with {peer['name']}; {state}")


@options.client_command()
@click.argument("name")
@_machine
@options.ignored_flag("--yes", "-y")
def unshare(client: Client, name: str, machine: str, as_json: bool) -> None:
    """Take a machine out of a space, for every member. It keeps what it has."""
    peer = client.unshare_space(name, machine)
    space = peer["space"]
    output.report(peer, as_json, f"{peer['name']} is no longer a member of {space['name']}")
    output.note("It keeps its copy until `ygg space leave --force` is run there.")
    if space["machines"]:
        output.note("A member that is away goes on syncing with it until it has heard of this.")
    for place in space["repositories"]:
        output.note(f"If it can reach {place}, run `ygg sync` now, and take its access away.")


@options.client_command()
@click.argument("name")
@options.yes_option
def accept(client: Client, name: str, yes: bool, as_json: bool) -> None:
    """Agree to a teammate's rules that would take your projects into a space.

    A teammate's rule or claim has no effect here until you accept it, if it would take `global`, a
    folder, or a project that has memories in another space.
    """
    held = client.accept_space(name, only=[])
    if waiting := held["waiting"]:
        readers = output.some_of(_holders(held)) or "its members"
        asked = "".join(f"\n  {one_line(each)}" for each in waiting.values())
        output.confirm(f"From now on, saves in these go to {readers}:{asked}", yes=yes)
        held = client.accept_space(held["id"], only=list(waiting))
    taken = f"accepted {output.some_of(list(waiting.values()))}" if waiting else "nothing waits"
    output.report(held, as_json, f"{held['name']}: {taken}")


@options.client_command()
@click.argument("name")
@options.yes_option
@options.flag("--force", help="Leave although nobody else has confirmed having all of it.")
def leave(client: Client, name: str, yes: bool, force: bool, as_json: bool) -> None:
    """Erase a space from this machine. Nothing is deleted elsewhere."""
    if not yes:
        was = client.leave_space(name, dry_run=True)
        if was["kept_by"] or force:
            doomed = _line(was, was["local_chats"])
            output.confirm(f"This erases from this machine:\n{doomed}\n{_copies(was)}", yes=False)
        else:
            raise Refusal(f"nothing was erased: {why_not_kept(was)}. To leave anyway, add --force")
    was = client.leave_space(name, force=force)
    erased = _counted(was["memories"], was["chats"] + was["local_chats"])
    output.report(was, as_json, f"left {was['name']}: erased {erased}")
    output.note(f"{_copies(was)} Exports and backups made before now still hold it.")


for _verb in (list_spaces, new, set_space, move, share, unshare, accept, leave):
    space.add_command(_verb)


def contents(held: list[SpaceSummary], names: list[str]) -> str:
    """What is in the spaces with these names or ids, a line each."""
    labels = {each["id"]: each["name"] for each in held}
    wanted = {id for name in names for id in called(labels, name)}
    return "\n".join(_line(each) for each in held if each["id"] in wanted)


def _holders(summary: SpaceSummary) -> list[str]:
    pending = summary["pending"]
    machines = [f"{each} (pending)" if each in pending else each for each in summary["machines"]]
    return machines + summary["repositories"]


def _standing(summary: SpaceSummary) -> list[str]:
    name = summary["name"]
    lines = {
        "holds": [],
        "leaving": [f"{name} is being left, and its projects save locally. Run the leave again."],
        "removed": [f"This machine was taken out of {name}, and no longer syncs it."],
    }[summary["state"]]
    if cut_off := summary["cut_off"]:
        lines.append(
            f"{name} no longer syncs with, but may still be on: {output.some_of(cut_off)}."
        )
    if waiting := list(summary["waiting"].values()):
        lines.append(
            f"{name} would also take {output.some_of(waiting)}, if you run `ygg space accept`."
        )
    return lines


def _line(summary: SpaceSummary, more_chats: int = 0) -> str:
    projects = f" in {output.some_of(summary['projects'])}" if summary["projects"] else ""
    held = _counted(summary["memories"], summary["chats"] + more_chats)
    return f"  {summary['name']}: {held}{projects}"


def _counted(memories: int, chats: int) -> str:
    return output.memories(memories) + (f" and {output.chats(chats)}" if chats else "")


def _copies(was: Leaving) -> str:
    if was["kept_by"]:
        return f"All of it is kept by {output.some_of(was['kept_by'])}."
    return f"What only this machine has of it is lost: {why_not_kept(was)}."


def _moving(plan: Move) -> str:
    sources = f" from {output.some_of(plan['sources'])}" if plan["sources"] else ""
    moved = output.memories(plan["memories"])
    lines = [f"This moves {plan['project']} ({moved}){sources} to {plan['space']}."]
    for heading, names in (
        ("Will get it", plan["gain"]),
        ("Will erase it", plan["erase"]),
        ("No longer synced, and may keep an old copy", plan["keep"]),
    ):
        if names:
            lines.append(f"{heading}: {', '.join(names)}.")
    if plan["erase"]:
        lines.append("A machine with an edit that has not arrived here keeps that memory, locally.")
    return "\n".join(lines + _what_stays(plan))


def _what_stays(plan: Move) -> list[str]:
    lines = []
    if cut := plan["cut_relations"]:
        lines.append(
            f"Cut: {output.count(cut, 'relation')} to other projects, until those move there too."
        )
    if along := plan["handovers"]:
        lines.append(f"Along with it, to no new reader: {output.count(along, 'hand-over')}.")
    if kept := plan["local_handovers"]:
        lines.append(f"Kept on this machine only: {output.count(kept, 'hand-over')}.")
    if chats := plan["local_chats"]:
        lines.append(
            f"It stops syncing {output.chats(chats)}, until you run `ygg chats on --sync SPACE`. "
            "This machine and the one that recorded a chat keep it, and the others erase it."
        )
    if lapsing := plan["lapsing_tokens"]:
        lines.append(f"Tokens that stop working, and must be made anew: {', '.join(lapsing)}.")
    if plan["stay_local"]:
        lines.append(f"Still local, as saved: {output.memories(plan['stay_local'])}.")
    return lines
