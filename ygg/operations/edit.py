"""Editing a memory, and its history."""

from collections.abc import Sequence
from typing import Any

from ygg.domain import guard
from ygg.domain.jsontype import Json
from ygg.domain.memory import TAG, Memory
from ygg.domain.shapes import HistoryEntry, Record
from ygg.errors import Refusal
from ygg.operations.records import record
from ygg.store import changes, off_projects, spaces
from ygg.store.context import Context
from ygg.store.finding import find_memory
from ygg.store.sql import Db
from ygg.store.transaction import Transaction
from ygg.store.writes import applying
from ygg.store.writes.claiming import space_for_new
from ygg.store.writes.editing import apply_edit, go_back, project_fields
from ygg.store.writes.moving import move
from ygg.store.writes.saving import metadata_fields
from ygg_sync import merge
from ygg_sync.change import Change
from ygg_sync.spaces import LOCAL, SHARED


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
    space: str | None = None,
    files: Sequence[str] | None = None,
    when: str | None = None,
    package: str | None = None,
    seen: Sequence[str] = (),
) -> Record:
    """None leaves a field alone, and `tags` and `files` replace all. See `apply_edit` for more.

    A shared memory follows `project` into a named space. Any other move needs `space` to name it.
    """
    off_projects.check(context, project)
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
        moves = _move_with(context, transaction.db, memory, project, space)
        if moves:
            del plain["project"]
        wanted: Json = {name: value for name, value in plain.items() if value is not None}
        wanted |= _tag_fields(memory, tags, tag, untag) | metadata_fields(metadata or {})
        place = context.projects(transaction.db).place_in(project or memory.project)
        new_text = None if content == memory.content else content
        wanted |= applying.file_fields(files, new_text, place, memory)
        wanted |= {} if when is None else applying.cue_fields(when)
        wanted |= {} if package is None else applying.package_fields(package)
        apply_edit(
            context,
            transaction,
            memory,
            wanted,
            base=base,
            resolve=resolve,
            seen=seen,
            allow_secret=allow_secret,
        )
        key = memory.key
        if moves:
            memory = find_memory(transaction.db, key)
            key = _move(context, transaction, memory, *moves)
        return record(context, transaction.db, key)


def _move_with(
    context: Context, db: Db, memory: Memory, project: str | None, space: str | None
) -> tuple[str, str] | None:
    """The space and the project that this edit takes the memory to, if that is another space."""
    if project is None and space is None:
        return None
    projects = context.projects(db)
    name = projects.resolve((memory.project if project is None else project).strip())
    guard.check_fields({"project": name})
    if space is None:
        follows = memory.space == SHARED and not projects.same(name, memory.project)
        is_claimed = follows and projects.named_spaces(name)
        return (projects.space_of(name), name) if is_claimed else None
    target = spaces.find(db, space)
    if target not in (LOCAL, *(projects.named_spaces(name) or [SHARED])):
        raise Refusal(
            f"the project {name!r} is in {projects.label(name)}. "
            "To move all of it: `ygg space move PROJECT SPACE`"
        )
    return None if target == memory.space else (target, name)


def _move(
    context: Context, transaction: Transaction, memory: Memory, space: str, project: str
) -> str:
    if space != LOCAL:
        space_for_new(context, transaction, context.projects(transaction.db), project)
    move(context, transaction, [memory], space, project)
    moved = find_memory(transaction.db, memory.key)
    apply_edit(context, transaction, moved, project_fields(project, memory))
    return moved.key


def revert(
    context: Context, id: str, change: str, text_only: bool = False, seen: Sequence[str] = ()
) -> Record:
    with context.store.write() as transaction:
        key = find_memory(transaction.db, id).key
        go_back(context, transaction, key, change, text_only=text_only, seen=seen)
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
