"""The verb that shows where recent conversations left their work."""

import click
import msgspec

from ygg.cli import options, output
from ygg.client import Client
from ygg.domain.handover import Work
from ygg.domain.handover_text import details, git_line
from ygg.domain.shapes import ListedHandover
from ygg.errors import Refusal
from ygg.system.text import one_line


@options.client_command()
@options.project_option
@options.flag("--all", "everywhere", help="Those of all projects.")
@options.with_default("--limit", type=click.IntRange(0), default=5, help="0 for all.")
@options.flag("--erase", help="Erase them, on every machine.")
@options.yes_option
def handover(
    client: Client,
    project: str | None,
    everywhere: bool,
    limit: int,
    erase: bool,
    yes: bool,
    as_json: bool,
) -> None:
    """Show where recent conversations left their work.

    A hand-over quotes prompts, so none is written until `ygg config set handover on`. The next
    agent in the project gets the latest in its brief, on any machine. Each expires in two weeks.
    """
    if project is not None and (everywhere or not project.strip()):
        raise Refusal("give --project with a name, or --all, or neither for this folder's project")
    if erase:
        if doomed := client.erase_handovers(project, all=everywhere, dry_run=True):
            what = f"This erases {output.count(len(doomed), 'hand-over')}, on every machine."
            output.confirm(what, yes=yes)
        count = len(client.erase_handovers(project, all=everywhere)) if doomed else 0
        output.report({"erased": count}, as_json, f"erased {output.count(count, 'hand-over')}")
        return
    found = client.handovers(project, all=everywhere, limit=limit)
    output.report(found, as_json, "\n\n".join(map(_described, found)) or "no hand-overs")
    if not (found or as_json) and client.settings["handover"] != "on":
        output.note("This machine writes none until you run `ygg config set handover on`.")


def _described(listed: ListedHandover) -> str:
    where = [listed["project"], listed["branch"], f"{listed['host']} on {listed['machine']}"]
    heading = "  ".join([output.when(listed["at"]), *map(one_line, filter(None, where))])
    lines = details(msgspec.convert(listed, Work))
    lines += git_line(listed["commit"], listed["machine"], is_uncommitted=listed["is_uncommitted"])
    return "\n".join([heading, *(f"  {one_line(line)}" for line in lines)])
