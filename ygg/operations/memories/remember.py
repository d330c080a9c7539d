"""Saving a new memory."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, cast

from ygg.domain import limits
from ygg.domain.jsontype import Json
from ygg.domain.memory import BRANCH, META, RELATION_TYPES, STATUS, Memory
from ygg.domain.shapes import Saved
from ygg.operations.memories.records import record
from ygg.operations.placing import project_lookup
from ygg.operations.review import replaced
from ygg.search import ranking
from ygg.store.context import Context
from ygg.store.placing import off_projects
from ygg.store.projections import memories, queries
from ygg.store.sqlite.sql import Db
from ygg.store.writes import applicability_fields
from ygg.store.writes.relating import add_edge
from ygg.store.writes.saving import new_fields, save
from ygg.system.places import anchors

DUPLICATE = "YGG_DUPLICATE_SKIP"
_SIMILAR_HINTS = 2


def remember(
    context: Context,
    content: str,
    project: str | None = None,
    type: str = "memory",
    scope: str | None = None,
    tags: Sequence[str] = (),
    source: str = "ygg-client",
    confidence: float | None = None,
    importance: float | None = None,
    pinned: bool = False,
    metadata: dict[str, Any] | None = None,
    solves: str | None = None,
    supersedes: str | None = None,
    contradicts: str | None = None,
    allow_secret: bool = False,
    hint_similar: bool = True,
    files: Sequence[str] = (),
    when: str = "",
    package: str | None = None,
) -> Saved:
    """An exact duplicate returns the memory that exists, which gains the new tags and relations."""
    off_projects.check(context, project)
    fields = new_fields(
        context,
        content=content,
        project=project,
        type=type,
        scope=scope,
        tags=tags,
        source=source,
        confidence=confidence,
        importance=importance,
        pinned=pinned,
        metadata=metadata,
    )
    limits.check_fields(fields, allow_secret=allow_secret)
    applies = _where_it_applies(context, fields, files, when, package)
    limits.check_fields(applies, allow_secret=allow_secret)
    fields |= applies
    wanted = zip(RELATION_TYPES, (solves, supersedes, contradicts), strict=True)
    with context.store.write() as transaction:
        db = transaction.db
        targets = [
            (relation, context.find(db, other)) for relation, other in wanted if other is not None
        ]
        key, is_new = save(context, transaction, fields)
        for relation, target in targets:
            add_edge(context, transaction, key, relation, target.key)
        result = cast(Saved, record(context, db, key))
        if note := _where_it_went(context, db, result["project"], is_local=result["local"]):
            result["note"] = note
    result["event"] = "ADD" if is_new else DUPLICATE
    if not is_new:
        result["content_hash"] = result["metadata"]["content_hash"]
    if targets:
        result["relations"] = [{"rel_type": name, "to_id": target.key} for name, target in targets]
    if hint_similar and is_new:
        with context.store.read() as db:
            _add_hints(context, db, result)
    return result


def _where_it_went(context: Context, db: Db, project: str, *, is_local: bool) -> str:
    """It names no space, since an agent reads it too."""
    scope = context.scope(db)
    if scope.projects.waiting_for(project):
        asking = "A teammate's space asks for this project: `ygg space list` shows it."
        return f"It stays on this machine. {asking}" if is_local else asking
    if is_local and scope.holds_back(project):
        return (
            "It stays on this machine, because its project belongs to a space that this machine "
            "does not sync. Join that space, or choose another with `ygg space move`."
        )
    return ""


def _where_it_applies(
    context: Context, fields: Json, files: Sequence[str], when: str, package: str | None
) -> Json:
    with context.store.read() as db:
        place = context.projects(db).place_in(fields["project"])
    if package is None:
        package = place.package if place else ""
    found = applicability_fields.file_fields(files, fields["content"], place)
    found |= applicability_fields.cue_fields(when) | applicability_fields.package_fields(package)
    if place and fields["type"] == STATUS:
        found[META + BRANCH] = place.branch or None
    return {name: value for name, value in found.items() if value is not None}


def _add_hints(context: Context, db: Db, saved: Saved) -> None:
    new = memories.get(db, saved["id"])
    if new is None:  # It was deleted or moved at once.
        return
    where = context.scope(db).of_project(new.project)
    hints: dict[str, Json] = {}
    if new.type in replaced.TYPES:
        earlier = [
            old
            for type in replaced.TYPES
            for old in queries.newest(db, replace(where, type=type), replaced.MOST_COMPARED)
        ]
        for old, why in replaced.by(new, earlier):
            hints[old.key] = _hint(old, replaced.likeness(new, old)) | {"replaced": why}
    for match in ranking.similar(db, new.content, where, _SIMILAR_HINTS + 1):
        old = match.memory
        if old.key != new.key and (old.package, old.branch) == (new.package, new.branch):
            hints.setdefault(old.key, _hint(old, match.score))
    saved["similar"] = sorted(
        hints.values(), key=lambda hint: ("replaced" not in hint, -hint["similarity"])
    )[:_SIMILAR_HINTS]
    if context.projects(db).place_in(new.project):
        unseen = (path for path, digest in new.files.items() if digest == anchors.UNSEEN)
        if missing := [path for path in unseen if not anchors.is_glob(path)]:
            saved["missing_files"] = missing
    if queries.count_up_to(db, where, 2) == 1:
        for name in project_lookup.near(context, db, context.projects(db), new.project)[:1]:
            saved["near_project"] = name


def _hint(old: Memory, similarity: float) -> Json:
    return {"id": old.key, "content": old.content, "similarity": round(similarity, 2)}
