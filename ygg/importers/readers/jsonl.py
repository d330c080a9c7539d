"""Plain JSON Lines: one `{content, project?, type?, tags?, source?}` a line."""

from collections.abc import Iterator
from pathlib import Path

from ygg.domain import frontmatter
from ygg.errors import Refusal
from ygg.importers import jsonstream
from ygg.importers.record import Item, Row, SourceRecord, converted, present
from ygg.importers.report import Report


def read(path: Path, report: Report) -> Iterator[Item]:
    if path.is_dir():
        raise Refusal(f"{path} is a folder. Give a file of JSON Lines")
    return converted(jsonstream.rows(path, report), _record, report)


def _record(row: Row) -> SourceRecord:
    project, type, source = (
        row.required(name).strip() if name in row else "" for name in ("project", "type", "source")
    )
    if not (text := row.required("content")).strip():
        raise Refusal("its `content` is blank")
    if not isinstance(row.get("tags"), list | str | None):
        raise Refusal("its `tags` is neither a list nor text")
    return SourceRecord(
        text=text,
        project=project,
        type=type or "reference",
        tags=frontmatter.listed(row.get("tags")),
        created=row.time("created_at"),
        fields=present(source=source),
    )
