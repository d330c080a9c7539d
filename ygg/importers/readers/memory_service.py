"""mcp-memory-service: its export or its database."""

from collections.abc import Iterator
from pathlib import Path

from ygg.domain import frontmatter
from ygg.importers.readers import tables
from ygg.importers.record import Item, LeftOut, Row, SourceRecord, converted
from ygg.importers.report import Report

DATABASE = "sqlite_vec.db"


def read(path: Path, report: Report) -> Iterator[Item]:
    rows = tables.rows(tables.file_in(path, DATABASE), report, ["memories"], needs="memories")
    return converted(rows, _record, report)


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
