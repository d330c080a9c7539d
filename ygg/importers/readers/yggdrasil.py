"""A store of yggdrasil-memory: its database, or the folder that its git sync writes."""

import itertools
from collections.abc import Iterator
from pathlib import Path

from ygg.domain import frontmatter
from ygg.domain.memory import DEFAULTS, RELATION_TYPES, SHARED_PREFIX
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
    SourceRelation,
    Tombstone,
    as_flag,
    as_fraction,
    as_text,
    converted,
)
from ygg.importers.report import Report
from ygg.system.places.projects import GLOBAL
from ygg_sync.change import is_key

DATABASES = ("data/memory.sqlite", "memory.sqlite")
_OLD_NAMES = {"user_id": "demo-user", "namespace": "yggdrasil-demo"}


def is_git_layout(folder: Path) -> bool:
    has_lists = (folder / "relations.jsonl").is_file() or (folder / "tombstones.json").is_file()
    return has_lists or any((folder / "memories").glob("ygg_*.json"))


def read(path: Path, report: Report) -> Iterator[Item]:
    if path.is_dir() and is_git_layout(path):
        rows = _files(path, report)
    elif tables.is_database(path := tables.file_in(path, *DATABASES)):
        rows = tables.rows(path, report, ("tombstones", "memories", "relations"), needs="memories")
    else:
        raise Refusal(f"{path} is no database. Give memory.sqlite, or the folder of a git sync")
    deleted: set[str] = set()

    def memory(row: Row) -> Item:
        if _id(row, "id") in deleted:
            raise LeftOut(DELETED_THERE)
        return _record(row)

    def relation(row: Row) -> Item:
        link = _link(row)
        if deleted & {link.start, link.end}:
            raise LeftOut("it is a relation with an end that was deleted in the source")
        return link

    def tombstone(row: Row) -> Item:
        deleted.add(_id(row, "id"))
        return Tombstone(_id(row, "id"))

    converters = {"tombstones": tombstone, "memories": memory, "relations": relation}
    for table, group in itertools.groupby(rows, lambda entry: entry[1]["table"]):
        yield from converted(group, converters[table], report)


def _files(folder: Path, report: Report) -> Iterator[Placed]:
    def of(table: str, path: Path) -> Iterator[Placed]:
        if not path.exists():
            return
        if path.suffix == ".json" and not path.stat().st_size:  # A list of lines may be empty.
            report.skip(path, "the file is empty")
        for row, place in jsonstream.rows(path, report):
            yield row, place | {"table": table}

    for times, place in of("tombstones", folder / "tombstones.json"):
        yield from ((Row(id=key), place) for key in times)
    for name in sorted(path.name for path in (folder / "memories").glob("[!.]*.json")):
        yield from of("memories", folder / "memories" / name)
    yield from of("relations", folder / "relations.jsonl")


def _id(row: Row, name: str) -> str:
    """An id that looks like a project's or a local key gets a prefix, so it is not used as one."""
    if not (found := row.required(name)):
        raise Refusal(f"its `{name}` is blank")
    return found if found.startswith(SHARED_PREFIX) or not is_key(found) else f"id {found}"


def _record(row: Row) -> SourceRecord:
    identity, metadata = _id(row, "id"), row.object("metadata_json")
    if not metadata and row.text("metadata_json").strip() not in ("", "{}", "null"):
        metadata = Row(unreadable_metadata=row.text("metadata_json"))

    def either(name: str) -> str:
        return as_text(row.get(name) or metadata.get(name)).strip()

    owner = {
        name: DEFAULTS[name] if either(name) in ("", old) else either(name)
        for name, old in _OLD_NAMES.items()
    }
    return SourceRecord(
        text=row.required("content"),
        identity=identity,
        key=identity if is_key(identity) else "",
        project=either("project") or GLOBAL,
        type=either("type") or DEFAULTS["type"],
        tags=frontmatter.listed(metadata.get("tags")),
        created=row.time("created_at"),
        updated=row.time("updated_at"),
        metadata=metadata,
        fields={
            **owner,
            "scope": either("scope") if either("scope") in ("project", "global") else None,
            "source": either("source"),
            "confidence": as_fraction(row.get("confidence")),
            "importance": as_fraction(row.get("importance")),
            "pinned": as_flag(metadata.get("pinned")),
            "archived": as_flag(row.get("archived")) or metadata.get("status") == "archived",
        },
    )


def _link(row: Row) -> SourceRelation:
    if (type := row.required("rel_type").upper()) not in RELATION_TYPES:
        raise Refusal("it is a relation of an unknown type")
    return SourceRelation(_id(row, "from_id"), type, _id(row, "to_id"))
