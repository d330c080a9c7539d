"""Verbs that write memories as Markdown."""

import os
from pathlib import Path

import click

from ygg.cli import options, output
from ygg.client import Client
from ygg.errors import Refusal, YggError
from ygg.system.terminal import one_line

_LISTED_PROBLEMS = 20


@options.client_command()
@click.option("--project", help="Refuse unless the memory is in this project.")
@options.with_default(
    "--output-dir", metavar="DIR", default="vault/04-learnings", help="Where to write it."
)
@options.with_id
def materialize(
    client: Client, id: str, project: str | None, output_dir: str, as_json: bool
) -> None:
    """Write one memory as a Markdown note, and print its path.

    The note is a copy: edits to it are not read back, and it is removed if the memory is deleted.
    """
    written = client.run.materialize(id=id, project=project, output_dir=_absolute(output_dir))
    output.report(written, as_json, written["path"])


@options.command()
@click.argument("folder", metavar="[DIR]", required=False, type=click.Path(file_okay=False))
@click.option(
    "--space",
    "spaces",
    multiple=True,
    metavar="NAME",
    help="Hold exactly these spaces. Default: shared and local.",
)
@options.flag("--off", help="Stop keeping notes. They stay where they are.")
@options.flag("--yes", help="Do not ask before taking in the notes that DIR holds.")
def vault(folder: str | None, spaces: tuple[str, ...], off: bool, yes: bool, as_json: bool) -> None:
    """Keep one Markdown note for each memory in DIR, both ways.

    Editing a note edits its memory, and a new note becomes one. Removing a note deletes nothing.
    Without DIR, it brings the vault up to date and names the notes that it had to leave alone.

    \b
      ygg vault ~/Obsidian/Memory
    """
    if folder == "" or (off and (folder or spaces)):
        raise click.UsageError("give either a folder or --off")
    client = Client()
    before = client.run.vault_status()["path"] if folder or off or spaces else None
    if spaces and not (folder := folder or before):
        raise Refusal("there is no vault. Start one with: ygg vault DIR --space NAME")
    if folder and not yes and os.path.realpath(_absolute(folder)) != before:
        _confirm(Path(_absolute(folder)))
    if folder or off:
        state = client.run.set_vault(folder=folder and _absolute(folder), spaces=spaces)
    else:
        state = client.run.sync_vault()
    summary = f"{output.count(state['notes'], 'note')} in {state['path']}"
    if state.get("spaces") not in (None, ["shared", "local"]):
        summary += f", of {output.some_of(state['spaces']) or 'no space'}"
    if not state["path"]:
        stopped = f"Stopped keeping notes in {before}. They stay there."
        summary = stopped if before else "There is no vault. Start one with: ygg vault DIR"
    output.report(state, as_json, summary)
    if state["path"] and not (client.engine_url or client.home.daemon_address()):
        output.note(
            "The daemon is not running, so edits are read at the next write or `ygg vault`."
        )
    if problems := state["problems"]:
        listed = [f"\n  {one_line(each['path'])}: {each['reason']}" for each in problems]
        more = "\n  --json lists them all." if len(listed) > _LISTED_PROBLEMS else ""
        raise YggError(f"{len(listed)} left alone:{''.join(listed[:_LISTED_PROBLEMS])}{more}")


def _absolute(folder: str) -> str:
    return os.path.abspath(os.path.expanduser(folder))


def _confirm(root: Path) -> None:
    from ygg.mirrors.vault.index import count_foreign

    # The home and the folders above it are refused anyway, and would take long to count.
    if Path.home().is_relative_to(root) or not (count := count_foreign(root)):
        return
    warning = (
        f"{one_line(str(root))} holds {output.count(count, 'note')} that ygg did not write. Each "
        "would become a memory, reach linked machines and be rewritten with front matter; deleting "
        "the memory would remove the file. To leave them alone, give a subfolder, such as "
        f"{one_line(str(root / 'ygg'))}"
    )
    if not output.can_ask():
        raise Refusal(f"{warning}. To take them in, add --yes")
    if not click.confirm(f"{warning}.\nTake them in?", err=True):
        raise Refusal("nothing was changed")
