"""Verbs that delete for good."""

from typing import Any

import click

from ygg.cli import options, output
from ygg.cli.memories import bulk
from ygg.client import Client
from ygg.domain.jsontype import Json
from ygg.domain.shapes import ResetPlan, Shown
from ygg.errors import Refusal
from ygg.system.text import CUT_MARK, one_line, printable

# About one screen.
_SHOWN_CHARACTERS = 2000
# Well within the daemon's limit on a request's size.
_IDS_PER_REQUEST = 10_000


@options.client_command()
@bulk.with_selection
def delete(client: Client, selection: bulk.Selection, as_json: bool) -> None:
    """Erase memories and their history, here and wherever they sync to.

    Each other machine erases them when it next syncs. Only a backup can undo this. To hide a memory
    but keep it, use `ygg archive`.

    Give ids, or the filters of `ygg list`. On a terminal it shows the texts and asks. In a script,
    deleting by a filter needs --yes.
    """
    if not (id := selection.only_id):
        bulk.run(client, "delete", selection, as_json)
        return
    if not selection.yes and output.can_ask():
        shown = client.show(id)
        id = shown["id"]
        if _prefers_archiving(shown):
            output.report(client.archive(id), as_json, f"archived {id}")
            return
    result = client.delete(id)
    output.report(result, as_json, f"deleted {result['id']}")
    bulk.note_remains(result)


@options.client_command()
@click.option("--project", help="Those of this project.")
@click.option("--source", help="Those from this source, such as import:jsonl.")
@options.type_option("Those of this type.")
@options.flag("--all", help="All memories.")
@options.yes_option
@options.flag("--dry-run", help="Only count them.")
def reset(client: Client, yes: bool, dry_run: bool, as_json: bool, **filters: Any) -> None:
    """Erase many memories, on every machine.

    Filters combine. It never assumes the current project. Chats stay: see `ygg chats forget`.
    """
    if yes or dry_run:
        result = client.reset(dry_run=dry_run, **filters)
    else:
        plan = client.plan_reset(examples=output.MOST_LISTED, **filters)
        if plan["ids"] or plan["handovers"]:
            _confirm_reset(plan, client.settings["vault"])
        result = _reset_only(client, plan["ids"] + plan["handovers"], filters)
        result |= {"chats": plan["chats"]} if plan["chats"] else {}
        if plan["ids"] and (spared := client.reset(dry_run=True, **filters)["deleted"]):
            output.note(f"{output.memories(spared)} that arrived meanwhile stayed.")
    memories = _counted(result["deleted"], result.get("handovers", 0))
    output.report(result, as_json, f"{'would delete' if dry_run else 'deleted'} {memories}")
    if staying := result.get("chats"):
        output.note(f"Not erased: {output.chats(staying)}. `ygg chats forget` erases chats.")


def _reset_only(client: Client, shown: list[str], filters: Json) -> Json:
    starts = range(0, len(shown), _IDS_PER_REQUEST)
    done = [client.reset(only=shown[at : at + _IDS_PER_REQUEST], **filters) for at in starts]
    handed = sum(each.get("handovers", 0) for each in done)
    counted = {"handovers": handed} if handed else {}
    return {"deleted": sum(each["deleted"] for each in done), **counted, "dry_run": False}


def _counted(memories: int, handovers: int) -> str:
    also = f" and {output.count(handovers, 'hand-over')}" if handovers else ""
    return output.memories(memories) + also


def _prefers_archiving(shown: Shown) -> bool:
    """Asks. A no is a refusal."""
    text = shown["content"]
    output.note(f"{shown['id']}  [{one_line(shown['project'])}]")
    cut = CUT_MARK if len(text) > _SHOWN_CHARACTERS else ""
    click.echo(printable(text[:_SHOWN_CHARACTERS]) + cut, err=True)
    question = "Delete it for good, on every machine? [y]es, [a]rchive it instead, or [N]o"
    answer = click.prompt(question, default="no", show_default=False, err=True).strip().lower()
    if answer not in ("y", "yes", "d", "delete", "a", "archive"):
        raise Refusal("nothing was deleted")
    return answer in ("a", "archive")


def _confirm_reset(plan: ResetPlan, vault: str) -> None:
    warning = f"would delete {_counted(len(plan['ids']), len(plan['handovers']))}, on every machine"
    if plan["spaces"]:
        warning += f", for every member of {output.some_of(plan['spaces'])}"
    if vault:
        warning += f", and their notes in {vault}"
    if plan["chats"]:
        warning += f", but leave {output.chats(plan['chats'])}"
    if not output.can_ask():
        raise Refusal(f"this {warning}. Add --yes to do it")
    output.note(output.some_of([f"{name}: {count}" for name, count in plan["projects"].items()]))
    rows = [(each["id"], each["project"], each["content"]) for each in plan["newest"]]
    output.note(output.listing(rows, len(plan["ids"])))
    if click.prompt(f"This {warning}. Type delete to go on", err=True).strip() != "delete":
        raise Refusal("nothing was deleted")
