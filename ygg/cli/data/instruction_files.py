"""For agents that have only a shell and an instruction file."""

from pathlib import Path
from typing import Any

import click

from ygg.cli import options, output
from ygg.client import Client

# The marks and the lines that teach the commands take about this much.
_FEWEST_TOKENS = 200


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
    from ygg.mirrors.instructions.text import BlockContents

    name = (project or "").strip() or client.current_project()["name"]
    with client.in_process() as context:
        if remove:
            result = blocks.remove(context, out.expanduser())
        else:
            contents["include_global"] = contents["include_global"] or None
            choice = BlockContents(name, **contents)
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
