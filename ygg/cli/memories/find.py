"""Verbs that search."""

import shlex
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import click

from ygg.cli import options, output
from ygg.cli.memories.browse import note_if_empty
from ygg.client import Client
from ygg.client.shapes import Hit
from ygg.domain import framing
from ygg.domain import hits as plain
from ygg.system.text import CUT_MARK, one_line

_TERMINAL_PREVIEW_CHARACTERS = 400

_limit = options.with_default(
    "--limit", type=click.IntRange(1), default=5, help="At most this many."
)
_query = click.option("--query", help="The query, in place of the argument.")
_searching = options.stacked(
    click.argument("words", metavar="QUERY", nargs=-1),
    _query,
    options.type_option(),
    options.tag_filter,
    click.option("--space", help="Search this space. Default: the project's own, and global."),
    options.written_filters,
    _limit,
    options.flag("--explain", help="Show what each score is made of."),
    options.json_option,
)


@click.command(cls=options.FreeText)
@_searching
@options.with_client
def recall(client: Client, **arguments: Any) -> None:
    """Search the memories of all projects.

    Any text is a valid query: a few words, a whole question, a path or a pasted error. It leaves
    out other projects that are private, or that you keep in another space. `ygg search` looks in
    one project, and `ygg chats search` in past conversations.

    \b
      ygg recall "socket token"
      ygg recall why does the nightly backup fail --type lesson
    """
    if not _find(client.recall, **arguments):
        note_if_empty(client)


@click.command(cls=options.FreeText)
@_searching
@options.project_option
@options.with_client
def search(client: Client, **filters: Any) -> None:
    """Search one project.

    \b
      ygg search "retry policy"
      ygg search deploy --project checkout-api --tag ci
      ygg search tabs --project global
    """
    if not _find(client.search, **filters) and filters["scope"] != "global":
        _suggest_project(client, filters["project"])


@options.client_command(cls=options.FreeText)
@click.argument("words", metavar="[QUERY]", nargs=-1)
@_query
@options.project_option
@_limit
def bootstrap(
    client: Client, words: tuple[str, ...], query: str | None, as_json: bool, **filters: Any
) -> None:
    """Show what to know first about a project.

    Matches for the query come first, then pins, the latest status, open follow-ups and the newest.
    """
    found = client.bootstrap(query=options.text_of("the query", words, query) or "", **filters)
    _print(found, as_json)
    if not found:
        _suggest_project(client, filters["project"])


def _find(
    operation: Callable[..., list[Hit]],
    words: tuple[str, ...],
    query: str | None,
    as_json: bool,
    explain: bool,
    **filters: Any,
) -> list[Hit]:
    query = options.text_of("the query", words, query)
    if query is None and all(filters[name] is None for name in ("since", "until", "by", "chat")):
        raise click.UsageError("give something to search for")
    highlights = output.is_terminal() and not as_json
    found = operation(query=query or "", explain=explain or highlights, **filters)
    _print(found, as_json, explain)
    return found


def _preview(hit: Mapping[str, Any]) -> str:
    """The part of the text around the first match, with the matches highlighted."""
    from ygg.search.highlight import spans

    matched = hit["explain"]["terms"] if "explain" in hit else []
    text = one_line(hit["content"])
    first = next(iter(spans(text, matched)), (0, 0))
    if first[1] > _TERMINAL_PREVIEW_CHARACTERS:
        text = CUT_MARK + text[max(0, first[0] - _TERMINAL_PREVIEW_CHARACTERS // 4) :]
    text = one_line(text, _TERMINAL_PREVIEW_CHARACTERS)
    return output.highlighted(text, spans(text, matched))


def _print(found: Sequence[Hit], as_json: bool, explain: bool = False) -> None:
    if as_json or not (found and output.is_terminal()):
        output.report(found, as_json, plain.as_text(found))
        return
    for hit in plain.with_newer(found):
        facts = [hit["project"], hit["type"], output.when(hit["stated_at"]), *hit["tags"]]
        facts += filter(
            None, [framing.EARLIER * ("earlier_than" in hit), framing.by(hit["teammate"])]
        )
        facts += [f"{path} {mark}" for path, mark in hit.get("file_marks", {}).items()]
        if hit.get("nearest"):
            facts.append("by meaning")
        output.say_styled("📌 " if hit["pinned"] else "", _preview(hit))
        if explain and "explain" in hit:
            output.say_styled("  ", output.style(plain.explanation(hit), dim=True))
        output.say_styled(
            "  ",
            output.style(hit["id"], fg="cyan"),
            "  ",
            output.style(one_line(" · ".join(facts)), dim=True),
            "\n",
        )


def _suggest_project(client: Client, project: str | None) -> None:
    note_if_empty(client)
    name = project or client.place().project
    for near in client.near_projects(project=name)[:1]:
        if name == client.place().project:
            name = client.current_project()["name"]
        output.note(
            f"There is also a project {near!r}. If the two are one: "
            f"ygg project merge {shlex.quote(name)} {shlex.quote(near)}"
        )
