"""Verbs that delete for good."""

from typing import Any

import click

from ygg.cli import options, output
from ygg.client import Client
from ygg.errors import Refusal


@options.client_command()
@options.ignored_flag("--yes", "-y")
@options.with_id
def delete(client: Client, id: str, as_json: bool) -> None:
    """Erase a memory and its history, on every machine.

    This cannot be undone. To hide a memory but keep it, use `ygg archive`.
    """
    result = client.delete(id)
    output.report(result, as_json, f"deleted {result['id']}")
    for copy in result["copies"]:
        output.note(f"The same text is also in {copy}, which was not deleted.")


@options.client_command()
@click.option("--project", help="Those of this project.")
@click.option("--source", help="Those from this source, such as import:jsonl.")
@options.type_option("Those of this type.")
@options.flag("--all", help="All in this namespace.")
@options.yes_option
@options.flag("--dry-run", help="Only count them.")
def reset(client: Client, yes: bool, dry_run: bool, as_json: bool, **filters: Any) -> None:
    """Erase many memories, on every machine.

    Filters combine. It never assumes the current project.
    """
    result = client.reset(dry_run=dry_run or not yes, **filters)
    memories = output.memories(result["deleted"])
    if not (yes or dry_run) and result["deleted"]:
        warning = f"would delete {memories}, on every machine"
        if vault := client.settings["vault"]:
            warning += f", and their notes in {vault}"
        if not output.can_ask():
            raise Refusal(f"this {warning}. Add --yes to do it")
        if click.prompt(f"This {warning}. Type delete to go on", err=True).strip() != "delete":
            raise Refusal("nothing was deleted")
        result = client.reset(**filters)
        memories = output.memories(result["deleted"])
    output.report(result, as_json, f"{'would delete' if dry_run else 'deleted'} {memories}")
