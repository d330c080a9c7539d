"""Verbs that change one memory, and its history."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, cast

import click

from ygg.cli import options, output
from ygg.cli.memories import bulk
from ygg.client import Client
from ygg.client.shapes import HistoryEntry, Record
from ygg.operations.memories import shortcuts
from ygg.system import caller
from ygg.system.text import one_line

if TYPE_CHECKING:
    from ygg.operations.memories.bulk import Action


@options.client_command(cls=options.TextToSave)
@options.with_id
@click.argument("words", metavar="[TEXT]", nargs=-1)
@click.option("--content", help="The new text, in place of the argument.")
@click.option(
    "--base",
    metavar="CHANGE",
    help="The change that you started from. A text written since then is kept as a conflict.",
)
@options.type_option("A new type.")
@click.option("--project", help="Move it to this project.")
@click.option("--space", help="Move it to its project's space, or to `local`.")
@click.option("--tag", multiple=True, help="Add a tag.")
@click.option("--untag", multiple=True, help="Remove a tag.")
@click.option("--subject", help="Its topic, as in `ygg remember`. '' removes it.")
@click.option("--when", help="The task in which it matters. '' removes it.")
@click.option(
    "--about",
    "files",
    metavar="PATH",
    multiple=True,
    help="The files that it is about. '' removes them.",
)
@click.option(
    "--package", metavar="DIR", help="In a monorepo, the package that it is for, or . for all."
)
@options.flag("--resolve", help="End a conflict with this text.")
@click.option(
    "--seen", metavar="CHANGE", multiple=True, help="With --resolve: replace only these texts."
)
@options.allow_secret_option
def edit(
    client: Client,
    id: str,
    words: tuple[str, ...],
    content: str | None,
    as_json: bool,
    **fields: Any,
) -> None:
    """Change a memory's text, type, project or tags.

    With no option, it opens the text in $EDITOR. `ygg history` shows the earlier texts, and
    `ygg revert` brings one back. If you edit a secret out of a memory, also run
    `ygg history ID --erase`.

    \b
      ygg edit 3f2a --content "Refresh the token 30 s before it expires"
      ygg edit 3f2a --type convention --tag auth
    """
    if fields["seen"] and not fields["resolve"]:
        raise click.UsageError("--seen goes with --resolve")
    if fields["base"] == "":
        raise click.UsageError("--base is empty. `ygg history ID` lists the changes")
    text = options.text_of("the text", words, content)
    before = client.show(id)
    if fields["resolve"] and not (fields["seen"] or fields["base"]):
        versions = [version["change"] for version in before.get("versions", ())]
        fields["seen"] = versions or [before["change"]]
    fields["files"] = fields["files"] or None
    changing = ("type", "project", "space", "tag", "untag", "subject", "when", "files", "package")
    if text is None and all(fields[name] in (None, ()) for name in changing):
        caller.needs_own_process()
        from ygg.cli.memories.editor import edited

        fields["base"] = fields["base"] or before["change"]
        with edited(client.home, before["content"], f"{before['id']}.md") as text:
            unchanged = text == before["content"].replace("\r\n", "\n").rstrip("\n")
            after = client.edit(before["id"], None if unchanged else text, **fields)
    else:
        after = client.edit(before["id"], text, **fields)
    is_same = (after["id"], after["updated_at"]) == (before["id"], before["updated_at"])
    _report(after, as_json, "unchanged" if is_same else "edited")
    if after["content"] != before["content"] and not after["waits"]:
        output.note("`ygg history ID` still has the earlier text. Its --erase removes that.")
    if after["conflict"]:
        output.note(
            f"It was also edited elsewhere. Both texts are kept: see `ygg show {after['id']}`."
        )


@options.client_command()
@options.with_id
@options.flag(
    "--erase", help="Erase all but its present state, on every machine. It gets a new id."
)
@options.yes_option
def history(client: Client, id: str, erase: bool, yes: bool, as_json: bool) -> None:
    """List every change to a memory, oldest first."""
    if erase:
        _erase_history(client, id, yes=yes, as_json=as_json)
        return
    entries = client.history(id)
    if as_json:
        output.say_json(entries)
        return
    for entry in entries:
        by = f" ({entry['host'] or entry['by']})" if "by" in entry else ""
        facts = (
            f"  {output.when(entry['at'])}  {one_line(entry['node'] + by)}  {_other_fields(entry)}"
        )
        output.say_styled(output.style(entry["change"], fg="cyan"), facts.rstrip())
        for line in str(entry["set"].get("content", "")).splitlines():
            output.say(f"    {line}")


@options.client_command()
@click.argument("ids", metavar="ID CHANGE", nargs=-1)
@click.option("--id", "flag_id", hidden=True)
@options.flag("--text-only", help="Leave tags, type and pin as they are.")
def revert(
    client: Client, ids: tuple[str, ...], flag_id: str | None, text_only: bool, as_json: bool
) -> None:
    """Bring back an earlier version. The project stays as it is.

    CHANGE comes from `ygg history`. The revert is a new change, so it can be reverted too.
    Reverting to one side of a conflict ends the conflict.
    """
    given = [flag_id, *ids] if flag_id else ids
    if len(given) != 2:
        raise click.UsageError("give the memory's id, and a change from `ygg history ID`")
    record = client.revert(given[0], given[1], text_only=text_only)
    output.report(record, as_json, f"reverted {record['id']}")


def _erase_history(client: Client, id: str, *, yes: bool, as_json: bool) -> None:
    caller.needs_own_process()  # The thin client takes `history` for a read, and may repeat it.
    now = client.get(id)
    texts = output.count(client.erase_history(id, dry_run=True)["texts"], "earlier text")
    output.confirm(
        f"This erases the history of {now['id']}, with {texts}, on every machine. An edit that has "
        "not arrived here goes too. Backups made before now keep it.",
        yes=yes,
    )
    done = client.erase_history(now["id"], base=now["change"])
    output.report(done, as_json, f"erased {texts}; its id is now {done['id']}")
    bulk.note_remains(done)


def _report(record: Record, as_json: bool, done: str) -> None:
    output.report(record, as_json, f"{'waits:' if record['waits'] else done} {record['id']}")
    if "note" in record:
        output.note(record["note"])


def _other_fields(entry: HistoryEntry) -> str:
    fields = {name: value for name, value in entry["set"].items() if name != "content"}
    if "project" in fields and (fields.get("scope") == "global") == (fields["project"] == "global"):
        fields.pop("scope", None)  # It only repeats what the project says.
    return one_line(" ".join(f"{name}={value}" for name, value in fields.items()))


def _flag_verb(method: Callable[[Client, str], Record], done: str, help: str) -> click.Command:
    name = cast("Action", method.__name__)

    @options.client_command(name, help=f"{help}\n\n{bulk.HOW_TO_SELECT}")
    @bulk.with_selection
    def verb(client: Client, selection: bulk.Selection, as_json: bool) -> None:
        if selection.only_id:
            _report(method(client, selection.only_id), as_json, done)
        else:
            bulk.run(client, name, selection, as_json)

    return verb


pin = _flag_verb(shortcuts.pin, "pinned", "Put memories first in their project's brief.")
unpin = _flag_verb(shortcuts.unpin, "unpinned", "Take the pins of memories away.")
archive = _flag_verb(shortcuts.archive, "archived", "Hide memories from recall, but keep them.")
unarchive = _flag_verb(shortcuts.unarchive, "restored", "Bring archived memories back.")
