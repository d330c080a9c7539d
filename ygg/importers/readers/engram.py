"""engram: its database, its export, or its sync folder. Raw prompts are left out."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from ygg.domain.jsontype import Json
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
    as_flag,
    converted,
    present,
    superseded,
)
from ygg.importers.report import Report
from ygg.system.places.projects import GLOBAL

DATABASE = "engram.db"
_TABLES = ("sessions", "observations", "mutations", "relations", "memory_relations")
_RELATIONS = {"supersedes": "SUPERSEDES", "conflicts_with": "CONTRADICTS"}
_AS_METADATA = "ygg has no such kind of relation, so it is kept in its first memory's metadata"


def sync_folder(path: Path) -> Path | None:
    for folder in (path, path / ".engram"):
        if (folder / "manifest.json").is_file() and (folder / "chunks").is_dir():
            return folder
    return None


def read(path: Path, report: Report) -> Iterator[Item]:
    """Reads the source twice: a row's session and its newest revision may both come after it."""
    projects: dict[str, str] = {}
    directories: dict[str, str] = {}
    newest: dict[str, tuple[float, int]] = {}
    live: dict[str, bool] = {}
    relations: dict[str, Placed] = {}
    for number, (row, place) in enumerate(_rows(path, Report())):
        if place["table"] == "sessions":
            projects[row.text("id")] = row.text("project")
            directories[row.text("id")] = row.text("directory")
        elif place["table"] == "observations":
            name, rank = _identity(row), (_changed_at(row), number)
            if rank >= newest.get(name, rank):
                newest[name], live[name] = rank, not row.get("deleted_at")
        else:
            relations[row.text("sync_id") or f"row {number}"] = row, place
    wanted = {number for _, number in newest.values()}
    links, others = _links_and_others(relations.values(), live, report)
    replaced = {link.end for link in links if link.type == "SUPERSEDES" and live.get(link.start)}
    del newest, live
    rows = (
        (Row(row, project=row.get("project") or projects.get(row.text("session_id"))), at)
        for number, (row, at) in enumerate(_rows(path, report))
        if number in wanted or (at["table"] == "sessions" and row.get("summary"))
    )

    def convert(row: Row) -> SourceRecord:
        record = _record(row)
        if projects.get(session := row.text("session_id", "id")) == record.project:
            record.folder = directories[session]
        record.metadata |= present(relations=others.get(record.identity))
        return superseded(record) if record.identity in replaced else record

    yield from converted(rows, convert, report)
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
            elif table != "prompts":
                report.skip(
                    reason="it changes a kind of row that ygg does not know",
                    unreadable=False,
                    **place,
                )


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
        raise LeftOut(DELETED_THERE)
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
        project=GLOBAL if row.get("scope") in ("personal", "global") else row.text("project"),
        kind=row.text("type"),
        metadata={"topic_key": row.text("topic_key")},
        fields={"pinned": as_flag(row.get("pinned"))},
    )


def _links_and_others(
    rows: Iterable[Placed], live: dict[str, bool], report: Report
) -> tuple[list[SourceRelation], dict[str, list[Json]]]:
    """The relations of ygg's kinds, and the others as metadata of the memory that they start at."""
    links, others = [], defaultdict(list)
    for link in converted(rows, _link, report):
        assert isinstance(link, SourceRelation)
        if link.type in _RELATIONS.values():
            links.append(link)
            continue
        others[link.start].append({"relation": link.type, "target": link.end})
        is_whole = live.get(link.start) and live.get(link.end)
        reason = _AS_METADATA if is_whole else "it is a relation with a missing end"
        report.skip(reason=reason, unreadable=False, **link.where | {"id": " ".join(link[:3])})
    return links, others


def _link(row: Row) -> SourceRelation:
    """Its type is ygg's where there is one, and otherwise engram's."""
    if row.get("deleted_at"):
        raise LeftOut(DELETED_THERE)
    if row.get("judgment_status") not in (None, "judged", "orphaned"):
        raise LeftOut("it is a relation that was proposed, and not confirmed")
    verb = row.text("relation")
    start, end = row.text("source_id"), row.text("target_id")
    return SourceRelation(start, _RELATIONS.get(verb, verb), end)
