"""Verbs that show memories without a query."""

from typing import Any

import click

from ygg.cli import options, output
from ygg.client import Client
from ygg.client.shapes import Record, Relations
from ygg.domain.hits import PREVIEW_CHARACTERS, applies_lines
from ygg.domain.memory import EXACT_SUBJECT
from ygg.system.text import one_line

# `ygg_` and twelve digits stay unique far beyond a million memories.
SHORT_ID_CHARACTERS = 16


@options.client_command("list")
@options.project_filter
@options.type_option()
@options.tag_filter
@options.space_filter
@options.written_filters
@options.subject_filter
@options.flag("--archived", help="Include memories that were archived or replaced.")
@options.with_default("--limit", type=click.IntRange(0), default=20, help="0 for all.")
def list_memories(client: Client, as_json: bool, limit: int, **filters: Any) -> None:
    """List memories, newest first.

    \b
      ygg list --by agent --since today
    """
    found = client.list(limit=limit and limit + 1, **filters)
    shown = found[: limit or None]
    if as_json:
        output.say_json(shown)
    elif shown:
        output.table(["id", "saved", "project", "type", "text"], [_row(record) for record in shown])
    elif not note_if_empty(client):
        output.note("No memory matches. Try fewer filters, or add --archived.")
    if len(found) > len(shown) and not as_json:
        output.note(f"These are the newest {limit}; --limit 0 shows all.")


def note_if_empty(client: Client) -> bool:
    """After an empty result: says how to begin, if there is no memory at all."""
    if is_empty := not client.list(limit=1, archived=True):
        output.note(
            'No memories yet. Ask your agent to remember something, or run `ygg remember "TEXT"`.'
        )
    return is_empty


@options.client_command()
@options.with_id
def show(client: Client, id: str, as_json: bool) -> None:
    """Show one memory in full, with the memories that are related to it.

    `ygg list` and `ygg recall` print ids. The first few characters of an id are enough, in every
    verb, as long as no other id starts with them.
    """
    shown = client.show(id)
    if as_json:
        output.say_json(shown)
        return
    facts = [shown["project"], shown["type"], *_marks(shown), *(f"#{tag}" for tag in shown["tags"])]
    output.say_styled(output.style(shown["id"], fg="cyan"), "  ", one_line(" · ".join(facts)))
    by = one_line(" in ".join(filter(None, [shown["by"], shown["host"]])))
    times = f"saved {output.when(shown['created_at'])}, changed {output.when(shown['updated_at'])}"
    output.say_styled(
        output.style(f"{times}, from {one_line(shown['source']) or '?'}, by {by}", dim=True)
    )
    for line in applies_lines(shown):
        output.say(line)
    output.say(f"\n{shown['content']}")
    if newer := shown["outdated_by"] or shown.get("earlier_than"):
        how = "has the same subject" if shown["outdated_by"] else "seems to replace it"
        output.say(f"\nThe newer {newer} {how}.")
    if lines := relation_lines(shown["relations"]):
        output.say("\n" + "\n".join(lines))
    if versions := shown.get("versions"):
        output.say(
            "\nconflict: the text was edited in two places. The later edit shows; all are kept:"
        )
        for version in versions:
            text = one_line(version["set"]["content"], 100)
            output.say(f"  {version['change'][:12]}  {one_line(version['node'])}: {text}")
        output.say(f"Keep one with: ygg revert {shown['id']} CHANGE")


def relation_lines(relations: Relations) -> list[str]:
    return [
        f"{arrow} {edge['rel_type']}  {edge['other_id'][:SHORT_ID_CHARACTERS]}"
        f"{'  (archived)' if edge['other_archived'] else ''}"
        f"  {one_line(edge['other_content'], 80)}"
        for arrow, edges in (("->", relations["outgoing"]), ("<-", relations["incoming"]))
        for edge in edges
    ]


def _marks(record: Record) -> list[str]:
    flags = {name: record.get(name) for name in ("pinned", "archived", "conflict", "local")}
    marks = [name for name, is_set in flags.items() if is_set]
    marks += ["waits in review"] * record["waits"] + ["outdated"] * bool(record["outdated_by"])
    marks += sorted(set(record.get("file_marks", {}).values()))
    if record.get("author"):
        marks.append(one_line(f"{record['space']}, by {record['author']}"))
    return marks


def _row(record: Record) -> list[str]:
    marks = "".join(f"[{mark}] " for mark in _marks(record))
    if key := record["metadata"].get(EXACT_SUBJECT):
        marks += f"{one_line(str(key), PREVIEW_CHARACTERS)}: "
    return [
        record["id"][: SHORT_ID_CHARACTERS if output.is_terminal() else None],
        output.when(record["created_at"]),
        record["project"],
        record["type"],
        marks + one_line(record["content"], PREVIEW_CHARACTERS),
    ]
