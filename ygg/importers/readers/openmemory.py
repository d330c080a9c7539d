"""OpenMemory's export: the zip, or either of the two files in it, which hold the same memories."""

import gzip
import zipfile
from collections.abc import Callable, Collection, Iterator
from functools import cache, partial
from pathlib import Path, PurePosixPath

from ygg.domain import frontmatter
from ygg.errors import Refusal
from ygg.importers import jsonstream
from ygg.importers.readers import mem0, tables
from ygg.importers.record import (
    Item,
    LeftOut,
    Placed,
    Row,
    SourceRecord,
    converted,
    present,
)
from ygg.importers.report import Report

MEMBERS = ("memories.jsonl.gz", "memories.json")
ZIP_MAGIC = b"PK\x03\x04"
_SECTIONS = ("memories", "apps", "memory_categories", "status_history", "access_controls")


def read(path: Path, report: Report) -> Iterator[Item]:
    path = tables.file_in(path, *MEMBERS)
    rows = _zipped if jsonstream.starts_with(path, ZIP_MAGIC) else jsonstream.rows

    @cache
    def category_names() -> dict[str, str]:
        """Only `memories.json` refers to categories by id."""
        found = rows(path, Report(), (*_SECTIONS, "categories"))
        categories = (row for row, place in found if place.get("table") == "categories")
        return {row.text("id"): row.text("name") for row in categories}

    every = rows(path, report, _SECTIONS)
    memories = (each for each in every if each[1].get("table", "memories") == "memories")
    return converted(memories, partial(_record, category_names), report)


def _zipped(path: Path, report: Report, sections: Collection[str]) -> Iterator[Placed]:
    try:
        with zipfile.ZipFile(path) as archive:
            found = {PurePosixPath(name).name: name for name in archive.namelist()}
            member = next((found[name] for name in MEMBERS if name in found), None)
            if member is None:
                raise Refusal(f"{path} is no OpenMemory export. Unpack it and import the folder")
            with archive.open(member) as packed:
                file = gzip.open(packed) if member.endswith(".gz") else packed  # noqa: SIM115
                yield from jsonstream.RowReader(file, f"{path}/{member}", report, sections)  # type: ignore[arg-type]
    except (zipfile.BadZipFile, RuntimeError, *jsonstream.DAMAGE):
        report.skip(path, "the zip file is damaged or encrypted")


def _record(category_names: Callable[[], dict[str, str]], row: Row) -> SourceRecord:
    if row.get("state") == "deleted":
        raise LeftOut("it was deleted in the source")
    by_id = [category_names().get(each, "") for each in row.texts("category_ids")]
    return row.record(
        "content",
        identity=mem0.uuid_of(row),
        tags=frontmatter.listed(row.get("categories")) + by_id,
        metadata=present(properties=row.object("metadata")),
        # A paused memory is one that its owner hid from every app.
        fields={"archived": row.get("state") in ("archived", "paused")},
    )
