"""Memories as the records that every entry point returns."""

import os
from collections.abc import Sequence
from hashlib import sha256

from ygg.domain.dismissals import is_dismissed
from ygg.domain.memory import Memory
from ygg.domain.origin import IMPORT_NODE, Origin
from ygg.domain.shapes import Record
from ygg.store.context import Context
from ygg.store.placing import directory, rosters
from ygg.store.placing.projects import Projects
from ygg.store.projections.finding import find_memory
from ygg.store.projections.memories import successor
from ygg.store.projections.usage import Use
from ygg.store.sqlite.sql import Db
from ygg.store.writes.applicability_fields import FILES_SEEN_AT, is_checkout_of
from ygg.system.places import git_state
from ygg_sync.change import is_local


def records(context: Context, db: Db, memories: Sequence[Memory]) -> list[Record]:
    uses = context.store.uses.of(db, [memory.key for memory in memories])
    names = directory.of(db).space_names
    marks = file_marks(context, db, memories)
    found = [_record(each, uses[each.key], names, marks.get(each.key, {})) for each in memories]
    for memory, each in zip(memories, found, strict=True):
        each["teammate"] = teammate_of(context, db, memory) or None
        each["outdated_by"] = successor(db, memory)
        if context.grant:
            scope = context.scope(db)
            each["metadata"] = scope.shown(db, each["metadata"])
            each["outdated_by"] = scope.shown(db, {"id": each["outdated_by"]}).get("id")
    return found


def teammate_of(context: Context, db: Db, memory: Memory) -> str:
    """The name of the machine that wrote its text, unless that is one of the person's own."""
    if memory.author in ("", IMPORT_NODE):
        return ""
    is_own = rosters.is_own_name(db, memory.space, memory.author, context.settings.machine_name())
    return "" if is_own else memory.author


def file_marks(
    context: Context,
    db: Db,
    memories: Sequence[Memory],
    projects: Projects | None = None,
    *,
    waits: bool = False,
) -> dict[str, dict[str, str]]:
    """By key: each file that differs in the checkout where the caller stands, with its mark."""
    anchored = [memory for memory in memories if memory.extra and any(memory.files.values())]
    if not (anchored and context.place and os.path.isdir(context.place.top)):
        return {}
    projects, found = projects or context.projects(db), {}
    for memory in anchored:
        if (place := projects.place_in(memory.project)) and is_checkout_of(memory, place):
            seen = str(memory.extra.get(FILES_SEEN_AT)), memory.created_at
            marks = {
                path: git_state.mark(context.home, place, path, was, *seen, waits=waits)
                for path, was in memory.files.items()
            }
            if any(marks.values()):
                found[memory.key] = {path: mark for path, mark in sorted(marks.items()) if mark}
    return found


def record(context: Context, db: Db, key: str) -> Record:
    return records(context, db, [find_memory(db, key)])[0]


def _record(memory: Memory, use: Use, space_names: dict[str, str], marks: dict[str, str]) -> Record:
    origin = Origin.parse(memory.origin)
    when_set = {
        "confidence": memory.confidence,
        "tags": memory.tags or None,
        "pinned": memory.pinned or None,
        "status": "archived" if memory.archived else None,
    }
    return {
        "id": memory.key,
        "content": memory.content,
        "memory": memory.content,
        "project": memory.project,
        "scope": memory.scope,
        "type": memory.type,
        "source": memory.source,
        "memory_type": memory.type,
        "tags": memory.tags,
        "user_id": memory.user_id,
        "namespace": memory.namespace,
        "confidence": memory.confidence,
        "importance": memory.importance,
        "created_at": memory.created_at,
        "updated_at": memory.updated_at,
        "access_count": use.times,
        "last_accessed_at": use.last_at,
        "pinned": memory.pinned,
        "archived": memory.archived,
        "conflict": memory.conflict,
        "local": is_local(memory.key),
        "space": space_names.get(memory.space, memory.space),
        "author": memory.author or None,
        "teammate": None,
        "by": origin.by,
        "host": origin.host or None,
        "stated_at": memory.stated_at,
        "subject": memory.subject or None,
        "outdated_by": None,
        "waits": memory.is_waiting and not is_dismissed([memory]),
        "when": memory.when or None,
        "files": sorted(memory.files),
        "file_marks": marks,
        "package": memory.package or None,
        "branch": memory.branch or None,
        "change": memory.text_change.hex(),
        "metadata": {
            **memory.extra,
            **{name: getattr(memory, name) for name in ("project", "scope", "type", "source")},
            "content_hash": sha256(memory.content.encode()).hexdigest(),
            "skip_extraction": True,
            **{name: value for name, value in when_set.items() if value is not None},
        },
    }
