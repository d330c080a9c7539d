"""Saving a new memory."""

from collections.abc import Sequence
from typing import Any, cast

from ygg.domain import limits
from ygg.domain.jsontype import Json
from ygg.domain.memory import BRANCH, DEFAULTS, META, RELATION_TYPES, STATUS, WHEN, Memory
from ygg.domain.shapes import Saved
from ygg.operations.hooks import recent_failures
from ygg.operations.memories import successors
from ygg.operations.memories.records import record
from ygg.operations.memories.relate import check_succession
from ygg.operations.placing import project_lookup
from ygg.search import rivals
from ygg.search.statements import worths_of
from ygg.store.context import Context
from ygg.store.placing import off_projects
from ygg.store.projections import memories, queries
from ygg.store.projections.finding import find_memory
from ygg.store.projections.memories import Filter
from ygg.store.sqlite.sql import Db
from ygg.store.transaction import Transaction
from ygg.store.writes import applicability_fields, approval
from ygg.store.writes.editing import restate
from ygg.store.writes.relating import SUPERSEDES, add_edge
from ygg.store.writes.saving import new_fields, save, subject_fields
from ygg.system.places import anchors

DUPLICATE = "YGG_DUPLICATE_SKIP"
_SIMILAR_HINTS = 3
# For other types: the share of their words that two texts have in common.
_SIMILAR_FROM = 0.5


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
    subject: str = "",
) -> Saved:
    """An exact duplicate returns the memory that exists, which gains the new tags and relations.

    If a newer memory had overturned that one, it is the newest again.
    """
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
    applies |= subject_fields(subject) if subject.strip() else {}
    limits.check_fields(applies, allow_secret=allow_secret)
    fields |= applies
    error = ""
    if context.agent and not context.grant and type == "fix":
        error = recent_failures.for_fix(context, fields["project"], f"{content}\n{when}")
    if error and not limits.secret_in(error):
        fields[META + WHEN] = "; ".join(filter(None, [fields.get(META + WHEN), error]))
    wanted = zip(RELATION_TYPES, (solves, supersedes, contradicts), strict=True)
    with context.store.write() as transaction:
        db = transaction.db
        targets = [
            (relation, context.find(db, other)) for relation, other in wanted if other is not None
        ]
        key, is_new = save(context, transaction, fields)
        for relation, target in targets:
            if relation == SUPERSEDES:
                check_succession(context, db, key, target.key)
            add_edge(context, transaction, key, relation, target.key)
        is_news = is_new or _restate_if_overturned(context, transaction, key)
        if subject:
            approval.check_subject(context, db, key)
        result = cast(Saved, record(context, db, key))
        if note := _where_it_went(context, db, result["project"], is_local=result["local"]):
            result["note"] = note
    if result["waits"]:
        result["note"] = approval.note(context)
    if error and error in (result["when"] or ""):
        result["error"] = error
        recent_failures.drop(context, error)
    result["event"] = "ADD" if is_new else DUPLICATE
    if not is_new:
        result["content_hash"] = result["metadata"]["content_hash"]
    if targets:
        result["relations"] = [{"rel_type": name, "to_id": target.key} for name, target in targets]
    if hint_similar and is_news:
        with context.store.read() as db:
            _add_hints(context, db, result)
    return result


def _restate_if_overturned(context: Context, transaction: Transaction, key: str) -> bool:
    memory = find_memory(db := transaction.db, key)
    if not (memories.successor(db, memory) or successors.rivals_of(context, db, [memory])):
        return False
    if approval.is_needed(context, approval.fields_of(memory)):
        return False
    restate(context, transaction, memory)
    return True


def _where_it_went(context: Context, db: Db, project: str, *, is_local: bool) -> str:
    """It names no space, since an agent reads it too."""
    scope = context.scope(db)
    if scope.projects.waiting_for(project) and not scope.grant:
        asking = "A teammate's space asks for this project: `ygg space list` shows it."
        return f"It stays on this machine. {asking}" if is_local else asking
    if is_local and scope.holds_back(project):
        return (
            "It stays on this machine, because its project belongs to a space that this machine "
            "does not sync, or was made local on another machine. To sync it, join that space or "
            "run `ygg space move`."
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
    saved["similar"] = _nearest(db, new, where)
    older = list(filter(context.scope(db).sees, memories.predecessors(db, new)))
    if older and not new.archived:
        saved["replaces"] = [each.key for each in older[:_SIMILAR_HINTS]]
    if context.projects(db).place_in(new.project):
        unseen = (path for path, digest in new.files.items() if digest == anchors.UNSEEN)
        if missing := [path for path in unseen if not anchors.is_glob(path)]:
            saved["missing_files"] = missing
    if queries.count_up_to(db, where, 2) == 1:
        for name in project_lookup.near(context, db, context.projects(db), new.project)[:1]:
            saved["near_project"] = name


def _nearest(db: Db, new: Memory, where: Filter) -> list[Json]:
    """A rule, decision or lesson always gets the nearest of its kind, for its writer to judge."""
    is_changeable = new.type in rivals.TYPES
    hints: list[tuple[tuple[bool, bool, int], Json]] = []
    for old in rivals.neighbours(db, [new], where):
        if old.key == new.key or (old.package, old.branch) != (new.package, new.branch):
            continue
        ours, theirs = (worths_of(each.content).keys() for each in (old, new))
        similarity = len(ours & theirs) / (len(ours | theirs) or 1)
        verdict = rivals.judge(old, new) if is_changeable else None
        hint: Json = {"id": old.key, "content": old.content, "similarity": round(similarity, 2)}
        hint |= {"stated_at": old.stated_at}
        hint |= {"replaced": verdict.reason} if verdict and verdict.reason else {}
        is_asked = is_changeable and new.type != DEFAULTS["type"]
        if is_asked or "replaced" in hint or similarity >= _SIMILAR_FROM:
            # They come nearest first. One on the same subject moves up two places.
            is_other_kind = (old.type in rivals.BINDING) != (new.type in rivals.BINDING)
            hints.append(
                (("replaced" not in hint, is_other_kind, len(hints) - 2 * bool(verdict)), hint)
            )
    return [hint for _, hint in sorted(hints, key=lambda each: each[0])[:_SIMILAR_HINTS]]
