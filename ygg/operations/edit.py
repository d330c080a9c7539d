"""Editing a memory, and its history."""

from collections.abc import Sequence
from typing import Any

from ygg.domain import guard
from ygg.domain.jsontype import Json
from ygg.domain.memory import TAG, Memory
from ygg.domain.shapes import HistoryEntry, Record
from ygg.operations.records import record
from ygg.store import changes
from ygg.store.context import Context, find_memory
from ygg.store.writes.editing import apply_edit, go_back
from ygg.store.writes.saving import metadata_fields
from ygg_sync import merge
from ygg_sync.change import Change


def edit(
    context: Context,
    id: str,
    content: str | None = None,
    base: str | None = None,
    type: str | None = None,
    project: str | None = None,
    scope: str | None = None,
    source: str | None = None,
    confidence: float | None = None,
    importance: float | None = None,
    tags: Sequence[str] | None = None,
    tag: Sequence[str] = (),
    untag: Sequence[str] = (),
    pinned: bool | None = None,
    archived: bool | None = None,
    metadata: dict[str, Any] | None = None,
    resolve: bool = False,
    allow_secret: bool = False,
) -> Record:
    """None leaves a field alone, and `tags` replaces all tags. See `apply_edit` for the rest."""
    plain = {
        "content": content,
        "project": project,
        "type": type,
        "scope": scope,
        "source": source,
        "confidence": confidence,
        "importance": importance,
        "pinned": pinned,
        "archived": archived,
    }
    with context.store.write() as transaction:
        memory = find_memory(transaction.db, id)
        wanted: Json = {name: value for name, value in plain.items() if value is not None}
        wanted |= _tag_fields(memory, tags, tag, untag) | metadata_fields(metadata or {})
        apply_edit(
            context,
            transaction,
            memory,
            wanted,
            base=base,
            resolve=resolve,
            allow_secret=allow_secret,
        )
        return record(context, transaction.db, memory.key)


def revert(context: Context, id: str, change: str) -> Record:
    with context.store.write() as transaction:
        key = find_memory(transaction.db, id).key
        go_back(context, transaction, key, change)
        return record(context, transaction.db, key)


def history(context: Context, id: str) -> list[HistoryEntry]:
    with context.store.read() as db:
        return [
            history_entry(change)
            for change in merge.in_order(changes.of_key(db, find_memory(db, id).key))
        ]


def history_entry(change: Change) -> HistoryEntry:
    entry: HistoryEntry = {
        "change": change.id.hex(),
        "at": change.stamp / 1000,
        "node": change.node,
        "set": dict(change.set),
    }
    if change.replaces:
        entry["replaces"] = [earlier.hex() for earlier in change.replaces]
    return entry


def _tag_fields(
    memory: Memory, tags: Sequence[str] | None, add: Sequence[str], remove: Sequence[str]
) -> Json:
    start = memory.tags if tags is None else guard.clean_tags(tags)
    final = {*start, *guard.clean_tags(add)} - set(guard.clean_tags(remove))
    return {TAG + name: name in final for name in final | set(memory.tags)}
