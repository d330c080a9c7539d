"""Verbs for the relations between memories."""

import click

from ygg.cli import options, output
from ygg.cli.memories.browse import relation_lines
from ygg.client import Client

_RELATIONS = click.Choice(["solves", "supersedes", "contradicts"], case_sensitive=False)


@options.client_command()
@click.option("--by", metavar="ID", help="The memory that replaces it.")
@options.with_id
def supersede(client: Client, id: str, by: str | None, as_json: bool) -> None:
    """Archive a memory that is out of date, and say what replaces it."""
    record = client.supersede(id, by=by)
    output.report(record, as_json, f"superseded {record['id']} (archived)")


_edge_options = options.stacked(
    click.argument("words", metavar="FROM RELATION TO", nargs=-1),
    click.option("--from", "from_id", metavar="ID", help="In place of FROM."),
    click.option("--rel", type=_RELATIONS, help="In place of RELATION."),
    click.option("--to", "to_id", metavar="ID", help="In place of TO."),
)


def _edge(
    words: tuple[str, ...], from_id: str | None, rel: str | None, to_id: str | None
) -> list[str]:
    """The arguments fill whichever of the three options are missing."""
    rest = list(words)
    edge = [given or (rest.pop(0) if rest else "") for given in (from_id, rel, to_id)]
    if rest or not all(edge):
        raise click.UsageError("give two ids and a relation")
    return edge


@options.client_command()
@_edge_options
def relate(client: Client, words: tuple[str, ...], as_json: bool, **given: str | None) -> None:
    """Record that one memory solves, supersedes or contradicts another.

    A superseded memory is archived, and a solved follow-up leaves the brief.

    \b
      ygg relate 3f2a solves 91c0
    """
    edge = client.relate(*_edge(words, **given))
    output.report(edge, as_json, f"linked: {edge['from_id']}  {edge['rel_type']}  {edge['to_id']}")


@options.client_command()
@_edge_options
def unrelate(client: Client, words: tuple[str, ...], as_json: bool, **given: str | None) -> None:
    """Remove a relation."""
    result = client.unrelate(*_edge(words, **given))
    output.report(result, as_json, "removed" if result["removed"] else "there was no such relation")


@options.client_command()
@options.with_id
def relations(client: Client, id: str, as_json: bool) -> None:
    """Show a memory's relations, both ways."""
    found = client.relations(id)
    output.report(found, as_json, "\n".join(relation_lines(found)) or "(no relations)")
