"""mcp-memory-service: its export or its database."""

from collections.abc import Iterator
from pathlib import Path

from ygg.domain import frontmatter
from ygg.importers.readers import tables
from ygg.importers.record import (
    Item,
    LeftOut,
    Row,
    SourceRecord,
    SourceRelation,
    converted,
    superseded,
)
from ygg.importers.report import Report

DATABASE = "sqlite_vec.db"
_GRAPH = "memory_graph"


def read(path: Path, report: Report) -> Iterator[Item]:
    path = tables.file_in(path, DATABASE)
    links, associations = [], 0
    for row, place in tables.rows(path, report, ["memories", _GRAPH], needs="memories"):
        if place["table"] == _GRAPH:
            associations += 1
            continue
        for item in converted([(row, place)], _record, report):
            if isinstance(item, SourceRecord) and (winner := _winner(row)):
                links.append(SourceRelation(winner, "SUPERSEDES", item.identity, item.where))
                superseded(item)
            yield item
    if associations:
        reason = f"ygg does not import its associations between memories ({associations})"
        report.skip(path, reason, unreadable=False, table=_GRAPH)
    yield from links


def _winner(row: Row) -> str:
    """The hash of the memory that replaced this one. Some versions keep it in the metadata."""
    return row.text("superseded_by") or row.object("metadata").text("superseded_by")


def _record(row: Row) -> SourceRecord:
    if row.get("deleted_at"):
        raise LeftOut("it was deleted in the source")
    return row.record(
        "content",
        identity=row.text("content_hash"),
        kind=row.text("memory_type"),
        tags=frontmatter.listed(row.get("tags")),
        metadata={"properties": row.object("metadata")},
    )
