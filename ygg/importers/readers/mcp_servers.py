"""The stores of two MCP memory servers: the reference server, and mcp-memory-service."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

from ygg.domain import frontmatter
from ygg.importers import jsonstream
from ygg.importers.readers import tables
from ygg.importers.record import (
    DELETED_THERE,
    Item,
    LeftOut,
    Row,
    SourceRecord,
    SourceRelation,
    bullets,
    converted,
    present,
    superseded,
    unpacked,
)
from ygg.importers.report import Report

_SECTIONS = ("entities", "relations")
_TEXT_KEYS = ("content", "text", "observation", "value")

SERVICE_DATABASE = "sqlite_vec.db"
_ASSOCIATIONS = "memory_graph"


def read_graph(path: Path, report: Report) -> Iterator[Item]:
    """The reference server's: one memory for each entity, with its relations as text."""
    path = tables.file_in(path, "memory.jsonl", "memory.json")
    relations: dict[str, list[str]] = defaultdict(list)
    for row, _ in jsonstream.rows(path, Report(), _SECTIONS):
        if _is_relation(row) and "from" in row and "to" in row:
            start, verb, end = (row.text(name) for name in ("from", "relationType", "to"))
            relations[start].append(f"{start} {verb or 'relates to'} {end}")
    seen: Counter[int] = Counter()

    def convert(row: Row) -> SourceRecord | None:
        if _is_relation(row):
            row.required("from"), row.required("to")
            return None
        name, kind = row.required("name"), row.text("entityType")
        facts = _observations(row) + relations.pop(name, [])
        if not (name.strip() or facts):
            raise LeftOut("it has no text")
        seen[hash((name, kind))] += 1
        return _entity(name, kind, seen[hash((name, kind))], facts)

    yield from converted(jsonstream.rows(path, report, _SECTIONS), convert, report)
    for name, facts in relations.items():  # From entities that the graph lacks.
        record = _entity(name, "", 0, facts)
        record.where = {"file": str(path), "table": "relations"}
        yield record


def _observations(row: Row) -> list[str]:
    """Forks of the server keep each as an object, with its time beside the text."""

    def text_of(item: object) -> object:
        fields = item if isinstance(item, dict) else {}
        return next((fields[name] for name in _TEXT_KEYS if name in fields), item)

    items = unpacked(row.get("observations"))
    return Row(all=list(map(text_of, items if isinstance(items, list) else [items]))).texts("all")


def _is_relation(row: Row) -> bool:
    return row.get("type") == "relation" or "relationType" in row


def _entity(name: str, kind: str, occurrence: int, facts: list[str]) -> SourceRecord:
    return SourceRecord(
        text=f"{f'Type: {kind}' if kind else ''}\n{bullets(dict.fromkeys(facts))}".strip(),
        identity=f"{name}\n{kind}\n{occurrence}",
        unique="in its source",
        title=name,
        metadata=present(kind=kind),
    )


def read_service(path: Path, report: Report) -> Iterator[Item]:
    """mcp-memory-service's export or database."""
    path = tables.file_in(path, SERVICE_DATABASE)
    links, associations = [], 0
    for row, place in tables.rows(path, report, ["memories", _ASSOCIATIONS], needs="memories"):
        if place["table"] == _ASSOCIATIONS:
            associations += 1
            continue
        for item in converted([(row, place)], _service_record, report):
            if isinstance(item, SourceRecord) and (winner := _winner(row)):
                links.append(SourceRelation(winner, "SUPERSEDES", item.identity, item.where))
                superseded(item)
            yield item
    if associations:
        reason = f"ygg does not import its associations between memories ({associations})"
        report.skip(path, reason, unreadable=False, table=_ASSOCIATIONS)
    yield from links


def _winner(row: Row) -> str:
    """The hash of the memory that replaced this one. Some versions keep it in the metadata."""
    return row.text("superseded_by") or row.object("metadata").text("superseded_by")


def _service_record(row: Row) -> SourceRecord:
    if row.get("deleted_at"):
        raise LeftOut(DELETED_THERE)
    return row.record(
        "content",
        identity=row.text("content_hash"),
        kind=row.text("memory_type"),
        tags=frontmatter.listed(row.get("tags")),
        metadata={"properties": row.object("metadata")},
    )
