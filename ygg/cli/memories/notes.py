"""Verbs that write memories as Markdown: a note, a vault, or a block in an instruction file."""

import os
from pathlib import Path
from typing import Any

import click

from ygg.cli import options, output
from ygg.client import Client
from ygg.errors import Refusal, YggError
from ygg.system.text import one_line

_LISTED_PROBLEMS = 20
# The marks and the lines that teach the commands take about this much.
_FEWEST_TOKENS = 200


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
    written = client.write_note(id=id, project=project, output_dir=_absolute(output_dir))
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
    before = client.vault_status()["path"] if folder or off or spaces else None
    if spaces and not (folder := folder or before):
        raise Refusal("there is no vault. Start one with: ygg vault DIR --space NAME")
    if folder and not yes and os.path.realpath(_absolute(folder)) != before:
        _confirm(Path(_absolute(folder)))
    if folder or off:
        state = client.set_vault(folder=folder and _absolute(folder), spaces=spaces)
    else:
        state = client.sync_vault()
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


@options.client_command("export-native")
@options.project_option
@options.with_default(
    "--out",
    type=click.Path(dir_okay=False, path_type=Path),
    default="AGENTS.md",
    help="The instruction file.",
)
@options.type_option()
@options.with_default(
    "--limit", type=click.IntRange(1, 100_000), default=1000, help="At most this many memories."
)
@options.with_default(
    "--tokens",
    type=click.IntRange(_FEWEST_TOKENS),
    default=2000,
    help="About how long the block may be.",
)
@options.flag("--include-private", help="Also memories of local and private projects.")
@options.flag("--include-global", help="Also global memories, in a file that git would commit.")
@options.flag("--remove", help="Take the block out, and stop refreshing it.")
def export_native(
    client: Client, project: str | None, out: Path, remove: bool, as_json: bool, **contents: Any
) -> None:
    """Keep a block of memories in an instruction file.

    It holds the project's brief, lines that teach `ygg recall` and `ygg remember` and, unless git
    would commit the file, your global memories. The rest of the file is kept, and the block
    follows its memories from now on.

    \b
      ygg export-native
      ygg export-native --out GEMINI.md --tokens 600
    """
    from ygg.mirrors.instructions import blocks

    name = (project or "").strip() or client.current_project()["name"]
    with client.in_process() as context:
        if remove:
            result = blocks.remove(context, out.expanduser())
        else:
            contents["include_global"] = contents["include_global"] or None
            choice = blocks.BlockContents(name, **contents)
            # Refuse a --project that has no memories: it is probably a typo.
            result = blocks.export(context, out.expanduser(), choice, allow_empty=not project)
    output.report(result, as_json, f"{result['status']}: {out}")
    if withheld := result.get("withheld_global"):
        output.note(
            f"Left out {output.count(withheld, 'global memory', 'global ones')}, since git would "
            "commit this file. --include-global adds them."
        )
    if withheld := result.get("withheld"):
        output.note(
            f"Left out {output.count(withheld, 'local or private memory', 'local or private ones')}"
            ", since such files get committed. --include-private adds them."
        )
