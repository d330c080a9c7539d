"""claude-mem: its database, or what its export script writes. Raw prompts are left out."""

from collections.abc import Iterator
from pathlib import Path

from ygg.importers.readers import tables
from ygg.importers.record import (
    Item,
    LeftOut,
    Row,
    SourceRecord,
    as_type,
    bullets,
    converted,
    paragraphs,
    present,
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
    record.created = row.time("created_at") or row.time("created_at_epoch")
    record.project = row.text("merged_into_project", "project")
    if "id" in row and record.created:
        # Ids start at 1 on every machine, so the creation time is added to make them unique.
        record.identity = f"{is_summary}\n{row['id']}\n{round(record.created * 1000)}"
    return record


def _observation(row: Row) -> SourceRecord:
    row.required("narrative", "text", "title")
    if row.get("type") == "sensitive":
        raise LeftOut("the source marks it as sensitive")
    prose = dict.fromkeys(row.text(name) for name in ("subtitle", "narrative", "text"))
    return SourceRecord(
        text=paragraphs(*prose, bullets(row.texts("facts"))),
        title=row.text("title"),
        type=as_type(row.get("type")),
        tags=row.texts("concepts"),
        metadata=present(
            kind=row.text("type"),
            files_read=row.texts("files_read"),
            files_modified=row.texts("files_modified"),
        ),
    )


def _summary(row: Row) -> SourceRecord:
    parts = (
        f"{name.replace('_', ' ').capitalize()}: {text}"
        for name in _SUMMARY_PARTS
        if (text := row.text(name).strip())
    )
    return SourceRecord(
        text=paragraphs(*parts),
        title=row.text("request"),
        metadata={"kind": "session summary"},
    )
