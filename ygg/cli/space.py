"""`ygg space`."""

import os
from pathlib import Path
from typing import Any

import click

from ygg.cli import options, output
from ygg.client import Client
from ygg.domain.shapes import Leaving, Move, Peer, SpaceSummary
from ygg.errors import YggError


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
_machine = click.option(
    "--with", "machine", required=True, metavar="MACHINE", help="As `ygg link --list` names it."
)


@click.group()
def space() -> None:
    """Choose which projects go to which machines.

    A space is a set of projects that syncs by itself, only to the machines and repositories that
    were given it. Projects start in `shared`; `local` never leaves this machine.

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
            ", ".join(each["rules"] + (["local models only"] if each["local_models"] else [])),
            ", ".join(each["machines"] + each["repositories"]),
        ]
        for each in found
    ]
    output.table(["space", "memories", "projects", "rules", "synced with"], rows)


@options.client_command()
@click.argument("name")
@_rules
@options.flag("--local-models", help=_LOCAL_MODELS)
def new(client: Client, name: str, as_json: bool, **settings: Any) -> None:
    """Make a space. It goes to no machine until you grant it."""
    made = client.new_space(name, **settings)
    output.report(made, as_json, f"made the space {made['name']}")
    if not as_json:
        output.note(
            "Memories that exist stay where they are until `ygg space move PROJECT SPACE`. "
            "Grant it with `ygg link --space` or `ygg space share`."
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
@options.flag("--force", help="Move although a machine that holds the project is away.")
def move(client: Client, project: str, space: str, yes: bool, force: bool, as_json: bool) -> None:
    """Move a project, with its history, to a space, to `shared` or to `local`.

    Machines outside that space erase it. Old ids keep working. If it is cut short, run it again.
    """
    if not yes:
        plan = client.plan_move(project, space, force=force)
        output.confirm(_moving(plan), yes=False, is_required=bool(plan["memories"]))
    with output.progress("Moving") as update:
        done = client.move_project(project, space, force=force, progress=update)
    moved = output.memories(done["memories"])
    output.report(done, as_json, f"{done['project']} is in {done['space']}: moved {moved}")
    if not done["memories"]:
        for near in client.run.near_projects(project=done["project"])[:1]:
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
    """Grant a space to a machine that is linked already."""
    if output.can_ask() and not yes:
        output.confirm(f"{machine} will get:\n{contents(client.spaces(), [name])}", yes=False)
    peer = client.share_space(name, machine)
    syncs = _syncs(client, peer, name)
    state = "in sync" if syncs and peer["in_sync"] else "it is sent at the next contact"
    if peer["connected"] and not syncs:
        if as_json:
            output.say_json(peer)
        raise YggError(
            f"{name} is granted here, but {peer['name']} did not take it, since it holds or once "
            "held that space. Run `ygg space share` there too, or link again with "
            "`ygg link --space`"
        )
    output.report(peer, as_json, f"granted {name} to {peer['name']}; {state}")


@options.client_command()
@click.argument("name")
@_machine
@options.ignored_flag("--yes", "-y")
def unshare(client: Client, name: str, machine: str, as_json: bool) -> None:
    """Stop syncing a space with a linked machine. It keeps what it has."""
    peer = client.unshare_space(name, machine)
    output.report(peer, as_json, f"{name} no longer syncs with {peer['name']}")
    output.note("It keeps its copy until `ygg space leave` is run there.")


@options.client_command()
@click.argument("name")
@options.yes_option
def leave(client: Client, name: str, yes: bool, as_json: bool) -> None:
    """Erase a space from this machine. Nothing is deleted elsewhere, and it does not come back."""
    if not yes:
        was = client.leave_space(name, dry_run=True)
        output.confirm(f"This erases from this machine:\n{_line(was)}\n{_copies(was)}", yes=False)
    was = client.leave_space(name)
    output.report(was, as_json, f"left {was['name']}: erased {output.memories(was['memories'])}")
    output.note(f"{_copies(was)} Exports and backups made before now still hold it.")


for _verb in (list_spaces, new, set_space, move, share, unshare, leave):
    space.add_command(_verb)


def contents(held: list[SpaceSummary], names: list[str]) -> str:
    """What is in the spaces with these names or ids, a line each."""
    wanted = {name.strip().casefold() for name in names}
    return "\n".join(
        _line(each) for each in held if wanted.intersection((each["id"], each["name"].casefold()))
    )


def _line(summary: SpaceSummary) -> str:
    projects = f" in {output.some_of(summary['projects'])}" if summary["projects"] else ""
    return f"  {summary['name']}: {output.memories(summary['memories'])}{projects}"


def _copies(was: Leaving) -> str:
    if whole := [each for each in was["machines"] + was["repositories"] if each not in was["away"]]:
        return f"All of it is kept by {output.some_of(whole)}."
    if was["away"]:
        return f"{output.some_of(was['away'])} could not be reached, so what is unsent is lost."
    return "No machine or repository that this one knows holds a copy."


def _syncs(client: Client, peer: Peer, name: str) -> bool:
    labels = {each["id"]: each["name"] for each in client.spaces()}
    return labels.get(name, name).strip().casefold() in map(str.casefold, peer["spaces"])


def _moving(plan: Move) -> str:
    sources = f" from {output.some_of(plan['sources'])}" if plan["sources"] else ""
    moved = output.memories(plan["memories"])
    lines = [f"This moves {plan['project']} ({moved}){sources} to {plan['space']}."]
    for heading, names in (("Will get it", plan["gain"]), ("Will erase it", plan["erase"])):
        if names:
            lines.append(f"{heading}: {output.some_of(names)}.")
    return "\n".join(lines + _what_stays(plan))


def _what_stays(plan: Move) -> list[str]:
    lines = []
    if cut := plan["cut_relations"]:
        lines.append(
            f"Cut: {output.count(cut, 'relation')} to other projects, until those move there too."
        )
    if plan["stay_local"]:
        lines.append(f"Still local, as saved: {output.memories(plan['stay_local'])}.")
    return lines
