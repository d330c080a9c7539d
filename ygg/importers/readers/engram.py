"""engram: its database, its export, or its sync folder. Raw prompts are left out."""

from collections.abc import Iterator
from pathlib import Path

from ygg.importers import jsonstream
from ygg.importers.readers import tables
from ygg.importers.record import (
    Item,
    LeftOut,
    Placed,
    Row,
    SourceRecord,
    SourceRelation,
    as_flag,
    converted,
)
from ygg.importers.report import Report
from ygg.system.projects import GLOBAL

DATABASE = "engram.db"
_TABLES = ("sessions", "observations", "mutations", "relations", "memory_relations")
_RELATIONS = {"supersedes": "SUPERSEDES", "conflicts_with": "CONTRADICTS"}


def sync_folder(path: Path) -> Path | None:
    for folder in (path, path / ".engram"):
        if (folder / "manifest.json").is_file() and (folder / "chunks").is_dir():
            return folder
    return None


def read(path: Path, report: Report) -> Iterator[Item]:
    """Reads the source twice: a row's session and its newest revision may both come after it."""
    projects: dict[str, str] = {}
    newest: dict[str, tuple[float, int]] = {}
    links: list[SourceRelation] = []
    for number, (row, place) in enumerate(_rows(path, Report())):
        if place["table"] == "sessions":
            projects[row.text("id")] = row.text("project")
        elif place["table"] == "observations":
            rank = (_changed_at(row), number)
            newest[_identity(row)] = max(rank, newest.get(_identity(row), rank))
        elif link := _link(row):
            links.append(link)
    wanted = {number for _, number in newest.values()}
    del newest
    rows = (
        (Row(row, project=row.get("project") or projects.get(row.text("session_id"))), at)
        for number, (row, at) in enumerate(_rows(path, report))
        if number in wanted or (at["table"] == "sessions" and row.get("summary"))
    )
    yield from converted(rows, _record, report)
    yield from links


def _rows(path: Path, report: Report) -> Iterator[Placed]:
    folder = None if (path / DATABASE).is_file() else sync_folder(path)
    for file in _chunks(folder, report) if folder else [tables.file_in(path, DATABASE)]:
        for row, place in tables.rows(
            file, report, _TABLES, needs="observations", passed=["prompts"]
        ):
            if place["table"] != "mutations":
                yield row, place
            elif (table := f"{row.get('entity')}s") in _TABLES:
                changed = Row({"sync_id": row.get("entity_key")} | row.object("payload"))
                if row.get("op") == "delete":
                    changed["deleted_at"] = changed.get("deleted_at") or True
                yield changed, place | {"table": table}


def _chunks(folder: Path, report: Report) -> Iterator[Path]:
    """In the manifest's order, then any that it does not list."""
    present = {path.name.partition(".")[0]: path for path in (folder / "chunks").glob("[!.]*.gz")}
    listed = jsonstream.rows(folder / "manifest.json", report, ["chunks"])
    for name in dict.fromkeys(row.text("id") for row, _ in listed if "id" in row):
        if name in present:
            yield present.pop(name)
        else:
            report.skip(folder / "chunks" / f"{name}.jsonl.gz", "it is in the manifest, but absent")
    yield from sorted(present.values())


def _identity(row: Row) -> str:
    names = ("sync_id",) if row.get("sync_id") else ("session_id", "id", "created_at")
    return "\n".join(row.text(name) for name in names)


def _changed_at(row: Row) -> float:
    if row.get("deleted_at"):
        return row.time("deleted_at") or float("inf")
    return row.time("updated_at") or row.time("created_at") or 0


def _record(row: Row) -> SourceRecord:
    if row.get("deleted_at"):
        raise LeftOut("it was deleted in the source")
    if "content" not in row and "summary" in row:
        return SourceRecord(
            text=row.text("summary"),
            identity=f"session\n{row.get('id')}\n{row.get('started_at')}",
            project=row.text("project"),
            created=row.time("started_at"),
            updated=row.time("ended_at"),
            metadata={"kind": "session summary"},
        )
    return row.record(
        "content",
        identity=_identity(row).strip(),
        title=row.text("title"),
        project=GLOBAL if row.get("scope") == "personal" else row.text("project"),
        kind=row.text("type"),
        metadata={"topic_key": row.text("topic_key")},
        fields={"pinned": as_flag(row.get("pinned"))},
    )


def _link(row: Row) -> SourceRelation | None:
    type = _RELATIONS.get(row.text("relation"))
    if not type or row.get("deleted_at") or row.get("judgment_status") not in (None, "judged"):
        return None
    return SourceRelation(row.text("source_id"), type, row.text("target_id"))
