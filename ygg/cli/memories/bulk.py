"""Changing many memories: choosing them, asking, reporting, and the verbs `tag` and `undo`."""

import functools
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from ygg.cli import options, output
from ygg.client import Client
from ygg.domain.shapes import Changed, Skipped, Undone
from ygg.errors import Refusal, YggError
from ygg.system.text import one_line
from ygg_sync.change import is_key
from ygg_sync.space_keys import LOCAL, SHARED

if TYPE_CHECKING:
    from ygg.operations.memories.bulk import Action

HOW_TO_SELECT = (
    "Give ids, or the filters of `ygg list`. With filters it shows what matches and asks; --yes "
    "skips that. `ygg undo` takes back a change of several."
)
_FILTERS = ("project", "type", "tag", "space", "since", "until", "by", "chat", "subject")
_WORDS = {
    "archive": ("archive", "archived"),
    "unarchive": ("unarchive", "restored"),
    "pin": ("pin", "pinned"),
    "unpin": ("unpin", "unpinned"),
    "tag": ("tag", "tagged"),
    "untag": ("untag", "untagged"),
    "rename_tag": ("retag", "retagged"),
    "delete": ("delete", "deleted"),
}


class Selection(NamedTuple):
    ids: list[str]
    filters: dict[str, Any]
    """Those that were given."""
    archived: bool
    yes: bool
    dry_run: bool

    @property
    def only_id(self) -> str:
        """Empty unless all that was asked for is one memory."""
        return self.ids[0] if len(self.ids) == 1 and not (self.filters or self.dry_run) else ""


def with_selection(verb: options.Verb) -> options.Verb:
    @click.argument("ids", metavar="[ID]...", nargs=-1)
    @click.option("--id", "flag_ids", multiple=True, hidden=True)
    @click.option("--project", help="Those of this project.")
    @options.type_option()
    @options.tag_filter
    @options.space_filter
    @options.written_filters
    @options.subject_filter
    @options.flag("--archived", help="With filters: include archived memories.")
    @options.flag("--dry-run", help="Only list what would change.")
    @options.yes_option
    @functools.wraps(verb)
    def selecting(*leading: Any, **given: Any) -> None:
        named = (*given.pop("ids"), *given.pop("flag_ids"))
        ids = [id for each in named for id in options.from_stdin(each).split() or [""]]
        if "" in ids:
            raise Refusal("the id is empty. `ygg list` shows ids")
        filters = {name: value for name in _FILTERS if (value := given.pop(name)) is not None}
        flags = (given.pop(name) for name in ("archived", "yes", "dry_run"))
        verb(*leading, selection=Selection(ids, filters, *flags), **given)

    return selecting


def run(
    client: Client, action: "Action", selection: Selection, as_json: bool, **values: Any
) -> None:
    ids, filters, archived, yes, dry_run = selection
    if not (ids or filters):
        raise click.UsageError("give the memory's id, several ids, or filters; see `ygg list`")
    values |= filters | {"archived": archived}
    hidden = 0
    if action == "delete" and not (ids or archived):
        hidden = len(client.list(**filters, archived=True, limit=0)) - len(
            client.list(**filters, limit=0)
        )
    asks = not (yes or dry_run) and (not ids or (action == "delete" and output.can_ask()))
    done = client.change_many(action, ids or None, dry_run=asks or dry_run, **values)
    if asks:
        plan = done
        if plan["changed"]:
            output.confirm(_preview(plan), yes=False)
        shown = plan["changed"] + plan["unchanged"]  # And not what has arrived meanwhile.
        done = client.change_many(action, shown, **values)
        done["skipped"] += plan["skipped"]
    same = f"; {len(done['unchanged'])} needed no change" if done["unchanged"] else ""
    outcome = f"{_WORDS[action][1]} {output.memories(len(done['changed']))}"
    output.report(done, as_json, (_preview(done) if dry_run else outcome) + same)
    if done["undo"] and not as_json:
        output.note(f"To take it back: ygg undo {done['undo']}")
    if action == "delete" and not dry_run:
        note_remains(done)
    if hidden:
        output.note(f"{hidden} archived or earlier ones match too. Add --archived to take them.")
    note_skipped(done["skipped"])
    if done["skipped"]:
        raise YggError(
            f"{len(done['skipped'])} of them {'would be' if dry_run else 'were'} skipped"
        )


def _preview(plan: Changed) -> str:
    rows = [(each["id"], each["project"], each["content"]) for each in plan["examples"]]
    what = f"This would {_WORDS[plan['action']][0]} {output.memories(len(plan['changed']))}"
    if plan["action"] == "delete" and rows:
        what += " for good, on " + (
            "this machine" if plan["spaces"] == [LOCAL] else "every machine"
        )
        if named := [name for name in plan["spaces"] if name not in (SHARED, LOCAL)]:
            what += f", for every member of {output.some_of(named)}"
        if quoting := len(plan["handovers"]):
            what += f", with {output.count(quoting, 'hand-over')}"
        what += ". It cannot be undone"
    return f"{output.listing(rows, len(plan['changed']))}\n{what}".lstrip("\n")


def note_skipped(skipped: list[Skipped]) -> None:
    for each in skipped[: output.MOST_LISTED]:
        # What is not an id may be a memory's text, given in the wrong place.
        is_named = is_key(each["id"]) and each["id"] not in each["reason"]
        output.note(one_line(f"{each['id']}: {each['reason']}" if is_named else each["reason"]))


def note_remains(deleted: Mapping[str, Any]) -> None:
    """Where a deleted text also was."""
    if erased := len(deleted["handovers"]):
        output.note(f"Also erased: {output.count(erased, 'hand-over')} that quoted it.")
    if copies := deleted["copies"]:
        output.note(f"The same text is also in {output.some_of(copies)}, which was not deleted.")
    if older := deleted.get("archived"):
        output.note(
            f"Earlier values of its key were archived, not erased: {output.some_of(older)}."
        )
    if (quoting := deleted.get("chats", [])) is None:
        output.note("Chats may still quote it. `ygg chats search` finds them.")
    elif quoting:
        output.note(
            f"It is still quoted in {output.chats(len(quoting))}. To erase that too:\n"
            f"  ygg chats forget {' '.join(quoting)}"
        )


def report_undone(undone: Undone, as_json: bool) -> None:
    count = output.memories(len(undone["restored"]))
    action = undone["batch"].rpartition("-")[0].replace("_", " ") or "a step of a review"
    said = f"undone: {action}, for {count}" if undone["restored"] else "nothing was changed back"
    output.report(undone, as_json, said)
    note_skipped(undone["skipped"])
    if undone["skipped"]:
        raise YggError(f"it was not undone for {output.memories(len(undone['skipped']))}")


@options.client_command()
@click.argument("step", required=False)
def undo(client: Client, step: str | None, as_json: bool) -> None:
    """Take back a change of several memories, or a step of a review.

    By default it is the latest such step on this machine, from the web page too. A delete, or a
    change of one memory by its id, is no such step. What was changed since stays as it is, and the
    exit code is then 1.
    """
    report_undone(client.undo(step), as_json)


@click.group()
def tag() -> None:
    """Add, remove or rename a tag on many memories.

    Give ids, or the filters of `ygg list`. With neither, `remove` and `rename` take every memory
    that has the tag, archived ones too. `ygg undo` takes it back.

    \b
      ygg tag add payments --project shop --type fix --yes
      ygg tag rename API api
    """


def _or_all(selection: Selection) -> Selection:
    is_given = selection.ids or selection.filters
    return selection if is_given else selection._replace(filters={"all": True}, archived=True)


@options.client_command()
@click.argument("name")
@with_selection
def add(client: Client, name: str, selection: Selection, as_json: bool) -> None:
    """Give memories a tag."""
    run(client, "tag", selection, as_json, name=name)


@options.client_command()
@click.argument("name")
@with_selection
def remove(client: Client, name: str, selection: Selection, as_json: bool) -> None:
    """Take a tag away."""
    run(client, "untag", _or_all(selection), as_json, name=name)


@options.client_command()
@click.argument("old")
@click.argument("new")
@with_selection
def rename(client: Client, old: str, new: str, selection: Selection, as_json: bool) -> None:
    """Give a tag another name, or merge it into another."""
    run(client, "rename_tag", _or_all(selection), as_json, name=old, to=new)


for _verb in (add, remove, rename):
    tag.add_command(_verb)
