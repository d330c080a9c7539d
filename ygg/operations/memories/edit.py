"""Editing a memory, and its history."""

from collections.abc import Sequence
from typing import Any

from ygg.domain import limits, origin
from ygg.domain.history import TRAIL_NODE
from ygg.domain.jsontype import Json
from ygg.domain.memory import BY_EDIT, STATED_AT, TAG, Memory
from ygg.domain.origin import Origin
from ygg.domain.shapes import HistoryEntry, Record
from ygg.errors import Refusal
from ygg.operations.memories import successors
from ygg.operations.memories.records import record
from ygg.search.statements import compare
from ygg.store.context import Context
from ygg.store.log import changes, lineage
from ygg.store.placing import off_projects, spaces
from ygg.store.projections import memories
from ygg.store.projections.finding import find_memory
from ygg.store.sqlite.sql import Db
from ygg.store.transaction import Transaction
from ygg.store.writes import applicability_fields, approval
from ygg.store.writes.claiming import space_for_new
from ygg.store.writes.editing import apply_edit, fits, go_back, project_fields
from ygg.store.writes.moving import move
from ygg.store.writes.saving import metadata_fields, subject_fields
from ygg_sync import merge
from ygg_sync.change import Change
from ygg_sync.space_keys import LOCAL, SHARED

_MOSTLY_AS_IT_WAS = 0.7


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
    subject: str | None = None,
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
        memory = context.find(transaction.db, id)
        off_projects.check(context, memory.project)
        if memory.exact_subject and subject is not None:
            if subject != memory.exact_subject:
                raise Refusal(
                    "nothing was changed: a framework finds this memory by its subject. "
                    "Rename it there, or archive it"
                )
            subject = None
        noted = {} if when is None else applicability_fields.cue_fields(when)
        noted |= {} if subject is None else subject_fields(subject)
        noted |= {} if package is None else applicability_fields.package_fields(package)
        if proposed := _propose(context, transaction, memory, plain | noted):
            return {**record(context, transaction.db, proposed), "note": approval.note(context)}
        was_in = memory.space
        moves = _move_with(context, transaction.db, memory, project, space)
        if not moves and (content not in (None, memory.content) or when or subject):
            moves = _move_for_text(context, transaction.db, memory)
        if moves:
            plain["project"] = None
            stamps = {
                each.id.hex(): each.stamp for each in changes.of_key(transaction.db, memory.key)
            }
            memory = _move(context, transaction, memory, *moves, is_asked_for=space is not None)
            base, *seen = _same_changes(transaction.db, memory, stamps, [base, *seen])
        wanted: Json = {name: value for name, value in plain.items() if value is not None}
        wanted |= _tag_fields(memory, tags, tag, untag) | metadata_fields(metadata or {})
        place = context.projects(transaction.db).place_in(project or memory.project)
        new_text = None if content == memory.content else content
        wanted |= applicability_fields.file_fields(files, new_text, place, memory)
        wanted |= noted
        if new_text and _is_still_outdated(context, transaction.db, memory, new_text):
            wanted[STATED_AT] = memory.stated_at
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
        if subject:
            approval.check_subject(context, transaction.db, memory.key)
        edited = record(context, transaction.db, memory.key)
    if memory.kept_here == BY_EDIT and was_in != LOCAL:
        edited["note"] = (
            "The edit is in a copy that stays on this machine, because its project belongs to a "
            "space that this machine does not sync. The shared memory is as it was."
        )
    elif memory.space != was_in:
        edited["note"] = f"It has moved to {edited['space']}. Machines outside that space erase it."
    elif edited["outdated_by"] and not edited["archived"]:
        edited["note"] = (
            f"It is not current: {edited['outdated_by']} is newer, and has that subject."
        )
    return edited


def _is_still_outdated(context: Context, db: Db, memory: Memory, text: str) -> bool:
    """Mending a slip in an overturned rule must not make it the newest."""
    change = compare(memory.content, text, is_rule=True)
    if not change or change.reason or change.overlap < _MOSTLY_AS_IT_WAS:
        return False
    rival = successors.rivals_of(context, db, [memory]).get(memory.key)
    return bool((rival and rival.reason) or memories.successor(db, memory))


def _propose(context: Context, transaction: Transaction, memory: Memory, given: Json) -> str | None:
    """An edit that needs a person's approval becomes a copy that waits. Returns the copy's key."""
    was = approval.fields_of(memory)
    new = was | {name: value for name, value in given.items() if value is not None}
    new |= project_fields(new["project"], memory) if given["project"] else {}
    if new["archived"] or not approval.is_needed(context, new):
        approval.check_removal(context, memory)
        return None
    if memory.is_waiting or all(value == was.get(name) for name, value in new.items()):
        return None
    limits.check_fields(new)
    scope = context.scope(transaction.db)
    is_at_home = fits(memory, scope.projects, new["project"])
    space = scope.space_for_edit(memory) if is_at_home else scope.space_for(new["project"])
    return approval.propose(context, transaction, new, space, memory)


def _move_with(
    context: Context, db: Db, memory: Memory, project: str | None, space: str | None
) -> tuple[str, str] | None:
    """The space and the project that this edit takes the memory to, if that is another space."""
    if project is None and space is None:
        return None
    projects = context.projects(db)
    name = projects.resolve((memory.project if project is None else project).strip())
    limits.check_fields({"project": name})
    if space is None:
        follows = memory.space == SHARED
        return (
            (projects.space_of(name), name) if follows and projects.has_left_shared(name) else None
        )
    target = spaces.find(db, space)
    if target not in (LOCAL, *(projects.named_spaces(name) or [SHARED])):
        raise Refusal(
            f"the project {name!r} is in {projects.label(name)}. "
            "To move all of it: `ygg space move PROJECT SPACE`"
        )
    return None if target == memory.space else (target, name)


def _move_for_text(context: Context, db: Db, memory: Memory) -> tuple[str, str] | None:
    scope = context.scope(db)
    space = scope.space_for_edit(memory)
    return None if space == memory.space else (space, scope.projects.resolve(memory.project))


def ready_for_text(context: Context, transaction: Transaction, memory: Memory) -> Memory:
    """The memory, moved or copied first if its project has left the space that it is in."""
    moves = _move_for_text(context, transaction.db, memory)
    return _move(context, transaction, memory, *moves, is_asked_for=False) if moves else memory


def _move(
    context: Context,
    transaction: Transaction,
    memory: Memory,
    space: str,
    project: str,
    *,
    is_asked_for: bool,
) -> Memory:
    """Unasked, a memory is copied to this machine, and never taken from all the others."""
    db = transaction.db
    if space == LOCAL and not is_asked_for:
        key, copy = lineage.local_copy(
            db, changes.of_key(db, memory.key), BY_EDIT, is_asked_for=True
        )
        transaction.add(copy)
    else:
        if space != LOCAL:
            space_for_new(context, transaction, context.projects(db), project)
        key = move(context, transaction, [memory], space, project).get(memory.key, memory.key)
    moved = find_memory(db, key)
    if not context.projects(db).same(project, memory.project):
        apply_edit(context, transaction, moved, project_fields(project, memory))
    return find_memory(db, key)


def _same_changes(
    db: Db, memory: Memory, stamps: dict[str, int], named: list[str | None]
) -> list[Any]:
    """The ids that these changes have after a move, which keeps their stamps."""
    held = (each for each in changes.of_key(db, memory.key) if each.node != TRAIL_NODE)
    new = {each.stamp: each.id.hex() for each in held}
    found = ([s for old, s in stamps.items() if each and old.startswith(each)] for each in named)
    return [
        new.get(at[0], each) if len(at) == 1 else each
        for each, at in zip(named, found, strict=True)
    ]


def revert(
    context: Context, id: str, change: str, text_only: bool = False, seen: Sequence[str] = ()
) -> Record:
    with context.store.write() as transaction:
        key = context.find(transaction.db, id).key
        go_back(context, transaction, key, change, text_only=text_only, seen=seen)
        return record(context, transaction.db, key)


def history(context: Context, id: str) -> list[HistoryEntry]:
    with context.store.read() as db:
        held = merge.in_order(changes.of_key(db, context.find(db, id).key))
        scope, is_open, entries = context.scope(db), True, []
        for change in held:
            # What it said in a project that the caller's token does not open stays there.
            is_open = (
                scope.opens(str(change.set["project"])) if "project" in change.set else is_open
            )
            if is_open and change.node != TRAIL_NODE:
                entries.append(entry := history_entry(change))
                entry["set"] = scope.shown(db, entry["set"])
        return entries


def history_entry(change: Change) -> HistoryEntry:
    entry: HistoryEntry = {
        "change": change.id.hex(),
        "at": change.stamp / 1000,
        "node": change.node,
        "set": {name: value for name, value in change.set.items() if name != origin.FIELD},
    }
    if origin.FIELD in change.set:
        entry["by"], entry["host"], _ = Origin.parse(origin.written_in(change))
    if change.replaces:
        entry["replaces"] = [earlier.hex() for earlier in change.replaces]
    return entry


def _tag_fields(
    memory: Memory, tags: Sequence[str] | None, add: Sequence[str], remove: Sequence[str]
) -> Json:
    start = memory.tags if tags is None else limits.clean_tags(tags)
    final = {*start, *limits.clean_tags(add)} - set(limits.clean_tags(remove))
    return {TAG + name: name in final for name in final | set(memory.tags)}
