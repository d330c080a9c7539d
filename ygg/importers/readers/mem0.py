"""mem0: a saved `get_all` answer, its plugin's Markdown, or an export of its app OpenMemory."""

import gzip
import re
import zipfile
from collections.abc import Callable, Collection, Iterator
from functools import cache, partial
from pathlib import Path, PurePosixPath

from ygg.domain import frontmatter
from ygg.errors import Refusal
from ygg.importers import jsonstream
from ygg.importers.readers import tables
from ygg.importers.record import (
    DELETED_THERE,
    Item,
    LeftOut,
    Placed,
    Row,
    SourceRecord,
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

ZIP_MEMBERS = ("memories.jsonl.gz", "memories.json")
ZIP_MAGIC = b"PK\x03\x04"
_OPENMEMORY_SECTIONS = (
    "memories",
    "apps",
    "memory_categories",
    "status_history",
    "access_controls",
)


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
        raise Refusal("its header is cut short")
    metadata = row.object("metadata")
    owners = {name: row.text(name) for name in ("user_id", "agent_id", "run_id")}
    return row.record(
        "memory",
        identity=_uuid_of(row),
        project=as_text(row.get("project") or metadata.get("project")),
        kind=as_text(row.get("type") or metadata.get("type")),
        tags=frontmatter.listed(row.get("categories")),
        metadata={"properties": metadata | present(**owners)},
        fields=present(confidence=as_fraction(row.get("confidence"))),
    )


def _uuid_of(row: Row) -> str:
    """Empty for a short id, such as 1 or 2, which another file may use too."""
    return found if len(found := row.text("id")) >= 16 else ""


def read_openmemory(path: Path, report: Report) -> Iterator[Item]:
    """The zip, or either of the two files in it, which hold the same memories."""
    path = tables.file_in(path, *ZIP_MEMBERS)
    rows = _zipped if jsonstream.starts_with(path, ZIP_MAGIC) else jsonstream.rows

    @cache
    def category_names() -> dict[str, str]:
        """Only `memories.json` refers to categories by id."""
        found = rows(path, Report(), (*_OPENMEMORY_SECTIONS, "categories"))
        categories = (row for row, place in found if place.get("table") == "categories")
        return {row.text("id"): row.text("name") for row in categories}

    every = rows(path, report, _OPENMEMORY_SECTIONS)
    memories = (each for each in every if each[1].get("table", "memories") == "memories")
    return converted(memories, partial(_openmemory_record, category_names), report)


def _zipped(path: Path, report: Report, sections: Collection[str]) -> Iterator[Placed]:
    try:
        with zipfile.ZipFile(path) as archive:
            found = {PurePosixPath(name).name: name for name in archive.namelist()}
            member = next((found[name] for name in ZIP_MEMBERS if name in found), None)
            if member is None:
                raise Refusal(f"{path} is no OpenMemory export. Unpack it and import the folder")
            with archive.open(member) as packed:
                file = gzip.open(packed) if member.endswith(".gz") else packed  # noqa: SIM115
                yield from jsonstream.RowReader(file, f"{path}/{member}", report, sections)  # type: ignore[arg-type]
    except (zipfile.BadZipFile, RuntimeError, *jsonstream.DAMAGE):
        report.skip(path, "the zip file is damaged or encrypted")


def _openmemory_record(category_names: Callable[[], dict[str, str]], row: Row) -> SourceRecord:
    if row.get("state") == "deleted":
        raise LeftOut(DELETED_THERE)
    by_id = [category_names().get(each, "") for each in row.texts("category_ids")]
    return row.record(
        "content",
        identity=_uuid_of(row),
        tags=frontmatter.listed(row.get("categories")) + by_id,
        metadata=present(properties=row.object("metadata")),
        # A paused memory is one that its owner hid from every app.
        fields={"archived": row.get("state") in ("archived", "paused")},
    )
