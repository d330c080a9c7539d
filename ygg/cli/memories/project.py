"""`ygg project`."""

import shlex

import click

from ygg.cli import options, output
from ygg.cli.memories.browse import note_if_empty
from ygg.client import Client
from ygg.domain.shapes import Project
from ygg.system.places import off_list
from ygg.system.places.projects import Place
from ygg.system.text import one_line


@click.group(invoke_without_command=True)
@options.json_option
@click.pass_context
def project(ctx: click.Context, as_json: bool) -> None:
    """Show the current project, or make a project private or local.

    Each memory belongs to a project, which is usually the git repository that you are in. Outside
    a repository, it is the folder that the agent has open, or else the current folder. To choose
    the name yourself, set YGG_PROJECT, or write it in a file .ygg-project here or above.
    """
    if ctx.invoked_subcommand is not None:
        return
    found = Client().current_project()
    output.report(found, as_json, one_line(found["name"]))
    facts = {
        "because": found["why"],
        "package": found["package"],
        "branch": found["branch"],
        "inside": ", ".join(found["inside"]),
        "remotes": ", ".join(found["remotes"]),
        "off": "nothing is saved or recorded here, until `ygg on`" if found["off"] else "",
    }
    for name, fact in facts.items():
        if fact and not as_json:
            output.note(f"{name}: {one_line(fact)}")


@project.command()
@click.argument("name", required=False)
@options.json_option
@options.with_client
def part(client: Client, name: str | None, as_json: bool) -> None:
    """Make this repository a project of its own, called NAME or after its origin.

    For two that were taken for one, such as repositories from one template. It keeps the space and
    the flags. No memory moves, and `ygg project merge` joins them again.
    """
    done = client.part_project(name)
    new, old = one_line(done["project"]), one_line(done["parted_from"])
    output.report(done, as_json, f"this repository is now {new}, apart from {old}")
    if done["stayed"]:
        output.note(
            f"{old} keeps its {output.memories(done['stayed'])}. "
            f"To bring one along: ygg edit ID --project {shlex.quote(new)}"
        )


@project.command("list")
@options.json_option
@options.with_client
def list_projects(client: Client, as_json: bool) -> None:
    """List the projects, largest first."""
    found = client.projects()
    if as_json:
        output.say_json(found)
    elif found or not note_if_empty(client):
        rows = [[entry["name"], entry["memories"], _flags(entry)] for entry in found]
        output.table(["project", "memories", ""], rows)


@project.command()
@click.argument("old")
@click.argument("new")
@options.json_option
@options.with_client
def merge(client: Client, old: str, new: str, as_json: bool) -> None:
    """Move OLD's memories into NEW, and read the name OLD as NEW from now on.

    If either was private or local, the merged project is.
    """
    result = client.merge_projects(old, new)
    moved = output.memories(result["moved"])
    output.report(result, as_json, f"moved {moved} from {result['project']} to {result['into']}")
    if flags := [flag for flag in ("private", "local") if result[flag]]:
        output.note(f"{result['into']} is {' and '.join(flags)}. `ygg project set` changes that.")


@project.command("set")
@click.argument("name")
@click.option(
    "--private/--no-private", default=None, help="Hide it from searches made in other projects."
)
@click.option("--local/--no-local", default=None, help="Do not sync its new memories.")
@options.json_option
@options.with_client
def set_project(
    client: Client, name: str, private: bool | None, local: bool | None, as_json: bool
) -> None:
    """Make a project private or local.

    A private project still syncs, and is private on all your machines. Making a project local
    affects only what you save on this machine from now on. `ygg space move NAME local` also takes
    its earlier memories off the other machines.
    """
    entry = client.set_project(name, private=private, local=local)
    output.report(entry, as_json, f"{entry['name']}: {_flags(entry) or 'shared'}")
    if not entry["memories"]:
        near = client.near_projects(project=name)
        slip = f" If you meant {near[0]!r}, that one is unchanged." if near else ""
        output.note(f"This project has no memories yet.{slip}")
    if local is not None:
        output.note(
            "This applies to new memories. Each earlier one stays shared or local, as it was saved."
        )


def _flags(entry: Project) -> str:
    flags = [flag for flag in ("private", "local") if entry.get(flag)]
    return ", ".join([*flags, *([entry["space"]] if "space" in entry else [])])


@options.client_command()
def off(client: Client, as_json: bool) -> None:
    """Keep ygg out of this project, on this machine.

    Agents get no memories here, and nothing is saved or recorded, until you run `ygg on`. That also
    applies in the project's subfolders, worktrees and other clones. What was saved before stays.
    Nothing is written into the project.
    """
    done = client.off()
    output.report(done, as_json, off_list.as_line(Place(done["project"], top=done["folder"])))
    if not as_json:
        output.note("What was saved before stays; `ygg reset` erases it. `ygg on` undoes this.")
        if client.settings["chats"] == "on":
            output.note("Its chats stay too; `ygg chats forget --project` erases them.")


@options.client_command()
def on(client: Client, as_json: bool) -> None:
    """Undo `ygg off` in this project."""
    done = client.on()
    output.report(done, as_json, f"ygg is on in {one_line(done['project'])}")
