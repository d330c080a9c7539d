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
    as_object,
    as_text,
    as_time,
    as_type,
    converted,
    present,
    required,
)
from ygg.importers.report import Report

DATABASE = "sqlite_vec.db"


def read(path: Path, report: Report) -> Iterator[Item]:
    rows = tables.rows(tables.file_in(path, DATABASE), report, ["memories"], needs="memories")
    return converted(rows, _record, report)


def _record(row: Row) -> SourceRecord:
    if row.get("deleted_at"):
        raise LeftOut("it was deleted in the source")
    kind = as_text(row.get("memory_type"))
    return SourceRecord(
        text=required(row, "content"),
        identity=as_text(row.get("content_hash")),
        type=as_type(kind),
        tags=frontmatter.listed(row.get("tags")),
        created=as_time(row.get("created_at")),
        updated=as_time(row.get("updated_at")),
        metadata=present(kind=kind, properties=as_object(row.get("metadata"))),
    )
