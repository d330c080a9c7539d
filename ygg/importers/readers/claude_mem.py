"""claude-mem: its database, or what its export script writes. Raw prompts are left out."""

from collections.abc import Iterator
from pathlib import Path

from ygg.importers.readers import tables
from ygg.importers.record import (
    Item,
    LeftOut,
    Row,
    SourceRecord,
    as_text,
    as_texts,
    as_time,
    as_type,
    bullets,
    converted,
    paragraphs,
    present,
    required,
)
from ygg.importers.report import Report

DATABASE = "claude-mem.db"
_SUMMARY_PARTS = ("investigated", "learned", "completed", "next_steps", "notes")


def read(path: Path, report: Report) -> Iterator[Item]:
    rows = tables.rows(
        tables.file_in(path, DATABASE),
        report,
        ("observations", "session_summaries", "summaries"),
        needs="observations",
        passed=("sessions", "prompts"),
    )
    return converted(rows, _record, report)


def _record(row: Row) -> SourceRecord:
    is_summary = "request" in row or "learned" in row
    record = _summary(row) if is_summary else _observation(row)
    record.created = as_time(row.get("created_at")) or as_time(row.get("created_at_epoch"))
    record.project = as_text(row.get("merged_into_project") or row.get("project"))
    if "id" in row and record.created:
        # Ids start at 1 on every machine, so the creation time is added to make them unique.
        record.identity = f"{is_summary}\n{row['id']}\n{round(record.created * 1000)}"
    return record


def _observation(row: Row) -> SourceRecord:
    required(row, "narrative", "text", "title")
    if row.get("type") == "sensitive":
        raise LeftOut("the source marks it as sensitive")
    prose = dict.fromkeys(as_text(row.get(name)) for name in ("subtitle", "narrative", "text"))
    return SourceRecord(
        text=paragraphs(*prose, bullets(as_texts(row.get("facts")))),
        title=as_text(row.get("title")),
        type=as_type(row.get("type")),
        tags=as_texts(row.get("concepts")),
        metadata=present(
            kind=as_text(row.get("type")),
            files_read=as_texts(row.get("files_read")),
            files_modified=as_texts(row.get("files_modified")),
        ),
    )


def _summary(row: Row) -> SourceRecord:
    parts = (
        f"{name.replace('_', ' ').capitalize()}: {text}"
        for name in _SUMMARY_PARTS
        if (text := as_text(row.get(name)).strip())
    )
    return SourceRecord(
        text=paragraphs(*parts),
        title=as_text(row.get("request")),
        metadata={"kind": "session summary"},
    )
