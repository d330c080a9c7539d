"""mem0: a saved `get_all` answer, or the plugin's Markdown export."""

import re
from collections.abc import Iterator
from pathlib import Path

from ygg.domain import frontmatter
from ygg.importers import jsonstream
from ygg.importers.readers import tables
from ygg.importers.record import (
    Item,
    Placed,
    Row,
    SourceRecord,
    Unusable,
    as_fraction,
    as_text,
    converted,
    present,
)
from ygg.importers.report import Report
from ygg.system.files import textfiles

# The keys tell the start of a memory from a `---` ruler inside one.
BLOCK = re.compile(r"^---[ \t]*\n(?=id:.*\ncreated_at:)", re.M)
_EXPORT_NAME = re.compile(r"mem0-export-(.+)-\d{4}-\d\d-\d\d\b")


def read(path: Path, report: Report) -> Iterator[Item]:
    path = tables.file_in(path, "memories.json")
    is_markdown = BLOCK.search(textfiles.decode(jsonstream.start_of(path, 4096)))
    sections = ("results", "memories", "relations")
    page = Row()
    rows = (
        _blocks(path, report)
        if is_markdown
        else jsonstream.rows(path, report, sections, others=page)
    )
    seen = 0
    for row, place in rows:
        if place.get("table") == "relations":
            report.skip(reason="it relates two entities, not memories", unreadable=False, **place)
        else:
            seen += 1
            yield from converted([(row, place)], _record, report)
    total = page["count"] if isinstance(page.get("count"), int) else 0
    if page.get("next") or total > seen:
        size = f", with {seen} of {total} memories" if total > seen else ""
        reason = f"it is one page of an answer{size}. More pages exist: save and import each one"
        report.skip(path, reason, unreadable=False)


def _blocks(path: Path, report: Report) -> Iterator[Placed]:
    named = _EXPORT_NAME.match(path.name)
    try:
        with jsonstream.open_plain(path) as file:
            preamble, *blocks = BLOCK.split(textfiles.decode_prose(file.read()))
    except jsonstream.DAMAGE:
        report.skip(path, "the file is damaged or cut short")
        return
    if preamble.strip():
        report.skip(path, "it comes before the first memory", unreadable=False, line=1)
    line = preamble.count("\n") + 1
    for block in blocks:
        note = frontmatter.split(f"---\n{block}")
        row = Row(note.fields, memory=note.body.strip())
        row["metadata"] = present(**{name: row.get(name) for name in ("branch", "files")})
        row |= {"project": named[1] if named else "", "is_cut": note.broken and not note.fields}
        if textfiles.UNDECODED.search(block):
            report.skip(path, f"it {textfiles.NOT_UTF8}", line=line)
        else:
            yield row, {"file": str(path), "line": line}
        line += block.count("\n") + 1


def _record(row: Row) -> SourceRecord:
    if row.get("is_cut"):
        raise Unusable("its header is cut short")
    metadata = row.object("metadata")
    owners = {name: row.text(name) for name in ("user_id", "agent_id", "run_id")}
    return row.record(
        "memory",
        identity=uuid_of(row),
        project=as_text(row.get("project") or metadata.get("project")),
        kind=as_text(row.get("type") or metadata.get("type")),
        tags=frontmatter.listed(row.get("categories")),
        metadata={"properties": metadata | present(**owners)},
        fields=present(confidence=as_fraction(row.get("confidence"))),
    )


def uuid_of(row: Row) -> str:
    """Empty for a short id, such as 1 or 2, which another file may use too."""
    return found if len(found := row.text("id")) >= 16 else ""
