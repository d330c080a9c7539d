"""One action on many memories, in one transaction. A dry run makes the same plan, and stops."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Literal

from ygg.domain import limits, shapes
from ygg.domain.jsontype import Json
from ygg.domain.memory import TAG, Memory
from ygg.domain.origin import By
from ygg.domain.shapes import Changed, Skipped
from ygg.errors import Refusal
from ygg.operations.memories import delete
from ygg.operations.memories.listing import Only, selected
from ygg.operations.memories.records import records
from ygg.operations.placing.audience import Audience
from ygg.operations.placing.moving import cut_relations
from ygg.operations.review import journal
from ygg.store.context import Context
from ygg.store.placing import off_projects, spaces
from ygg.store.placing.projects import Projects
from ygg.store.projections import memories
from ygg.store.projections.memories import Filter
from ygg.store.sqlite.sql import Db
from ygg.store.transaction import Transaction
from ygg.store.writes import approval
from ygg.store.writes.claiming import space_for_new
from ygg.store.writes.editing import UNARCHIVED, project_fields
from ygg.store.writes.moving import move
from ygg_sync.space_keys import LOCAL, space_of

Action = Literal[
    "archive", "unarchive", "pin", "unpin", "tag", "untag", "rename_tag", "move", "delete"
]
# No other write gets through meanwhile, and an agent's save waits only seven seconds.
MAX_MEMORIES = 10_000
# Each of these has its whole history written again.
MAX_CROSSING = 2_500
_EXAMPLES = 20
_FLAGS = {
    "archive": ("archived", True),
    "unarchive": ("archived", False),
    "pin": ("pinned", True),
    "unpin": ("pinned", False),
}
_NOBODY = shapes.Audience(gain=[], erase=[], keep=[])
_NEEDED = {"tag": ["name"], "untag": ["name"], "rename_tag": ["name", "to"], "move": ["to"]}


@dataclass
class _Plan:
    changing: list[Memory] = field(default_factory=list)
    fields: dict[str, Json] = field(default_factory=dict)
    """What to set, by key."""
    unchanged: list[str] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)
    crossing: list[Memory] = field(default_factory=list)
    """Those that a move takes to another space."""


def change_many(
    context: Context,
    action: Action,
    ids: Sequence[str] | None = None,
    name: str = "",
    to: str = "",
    to_space: str | None = None,
    dry_run: bool = False,
    all: bool = False,
    project: str | None = None,
    type: str | None = None,
    tag: str | None = None,
    archived: bool = False,
    space: str | None = None,
    only: Only | None = None,
    since: float | None = None,
    until: float | None = None,
    by: By | None = None,
    chat: str | None = None,
    subject: str | None = None,
) -> Changed:
    """On `ids`, on what `list` gives for the filters, or on those of `ids` that still match them.

    `name` is the tag, and `to` the tag's new name or the project to move to. A move to another
    space needs `to_space` to name that space, which a dry run gives.
    """
    name, to = name.strip(), to.strip()
    _check_values(context, action, name, to)
    filters: Json = {"project": project, "type": type, "tag": tag, "space": space, "only": only}
    filters |= {"since": since, "until": until, "by": by, "chat": chat, "subject": subject}
    is_filtered = all or any(value is not None for value in filters.values())
    if "" in filters.values() or not (is_filtered or ids is not None):
        raise Refusal("say which memories: give their ids, or filters that are not empty")
    if action == "unarchive":
        archived, filters["only"] = True, only or "archived"
    elif action in ("untag", "rename_tag") and tag is None:
        filters["tag"] = name

    def plan_in(db: Db) -> tuple[_Plan, Changed]:
        where = selected(context, db, archived=archived, **filters) if is_filtered else None
        plan = _plan(context, db, action, name, to, ids, where)
        return plan, _report(context, db, action, to, plan, dry_run=dry_run)

    if dry_run:
        with context.store.read() as db:
            plan, report = plan_in(db)
    else:
        with context.store.write() as transaction:
            plan, report = plan_in(transaction.db)
            if action == "delete":
                report["archived"] = delete.erase(context, transaction, plan.changing)
            elif plan.crossing:
                report["changed"] = _move(context, transaction, plan, to, to_space)
            elif plan.fields:
                if action == "move":
                    _claim(context, transaction, plan, to)
                report["undo"] = journal.write_each(context, transaction, action, plan.fields)
    if action == "delete":
        report["chats"] = delete.quoting_chats(context, {each.content for each in plan.changing})
    return report


def _check_values(context: Context, action: Action, name: str, to: str) -> None:
    needed = _NEEDED.get(action, [])
    if [each for each, value in (("name", name), ("to", to)) if value] != needed:
        what = "a project" if action == "move" else "a tag" if needed else "no name"
        raise Refusal(f"this step takes {what}" + (" and its new name" if needed[1:] else ""))
    if action == "move":
        limits.check_fields({"project": to})
    elif action in ("tag", "rename_tag"):
        limits.check_fields({TAG + (to or name): True})
    if action != "delete":
        off_projects.check(context, to if action == "move" else None)


def _plan(
    context: Context,
    db: Db,
    action: Action,
    name: str,
    to: str,
    ids: Sequence[str] | None,
    where: Filter | None,
) -> _Plan:
    plan, projects = _Plan(), context.projects(db)
    to = projects.resolve(to) if action == "move" else to
    target = projects.space_of(to) if action == "move" else None
    is_off = cache(lambda project: off_projects.find(context, context.place, project))
    for memory in _chosen(context, db, ids, where, plan.skipped):
        crosses = target not in (None, memory.space) and not _stays_local(projects, memory)
        fields = _fields(action, name, to, memory)
        if action == "delete":
            plan.changing.append(memory)
        elif not (fields or crosses):
            plan.unchanged.append(memory.key)
        elif is_off(memory.project):
            plan.skipped.append({"id": memory.key, "reason": "ygg is off in its project"})
        elif reason := _obstacle(context, memory, fields):
            plan.skipped.append({"id": memory.key, "reason": reason})
        else:
            plan.changing.append(memory)
            plan.fields[memory.key] = fields
            plan.crossing += [memory] if crosses else []
    if len(plan.crossing) > MAX_CROSSING:
        raise Refusal(
            f"nothing was moved: one step takes at most {MAX_CROSSING} memories to another space. "
            "Choose fewer, or move their whole project"
        )
    return plan


def _chosen(
    context: Context,
    db: Db,
    ids: Sequence[str] | None,
    where: Filter | None,
    skipped: list[Skipped],
) -> list[Memory]:
    matching = None if where is None else memories.newest_keys(db, where)
    wanted = list(matching or ()) if ids is None else ids
    if len(wanted) > MAX_MEMORIES:
        raise Refusal(
            f"nothing was changed: that is {len(wanted)} memories, and one step takes at most "
            f"{MAX_MEMORIES}. Choose fewer, such as one project or one type"
        )
    scope = context.scope(db)
    whole = {} if scope.reach else memories.get_many(db, wanted)
    found = {}
    for id in wanted:
        try:
            memory = whole.get(id)
            if memory is None or memory.space in scope.projects.directory.left:
                memory = context.find(db, id)
            found[memory.key] = memory
        except Refusal as error:
            skipped.append({"id": id, "reason": str(error)})
    gone = set() if matching is None else found.keys() - matching
    skipped += [{"id": key, "reason": "it does not match the filters"} for key in sorted(gone)]
    return [memory for key, memory in found.items() if key not in gone]


def _stays_local(projects: Projects, memory: Memory) -> bool:
    """As when a project moves: a local memory of a project that syncs was kept back on purpose."""
    return memory.space == LOCAL and not projects.is_local(memory.project)


def _fields(action: Action, name: str, to: str, memory: Memory) -> Json:
    """Only those that differ, since rewriting an equal one could override a peer's edit."""
    if action in _FLAGS:
        flag, value = _FLAGS[action]
        if getattr(memory, flag) == value:
            return {}
        if action == "unarchive" and memory.extra.get("superseded"):
            return dict(UNARCHIVED)
        return {flag: value}
    if action == "move":
        return {} if memory.project == to else project_fields(to, memory)
    if action == "delete" or (action == "rename_tag" and name not in memory.tags):
        return {}
    wanted = {name: action == "tag"} | ({to: True} if to else {})
    return {TAG + tag: is_on for tag, is_on in wanted.items() if is_on != (tag in memory.tags)}


def _obstacle(context: Context, memory: Memory, fields: Json) -> str:
    if memory.is_waiting and "archived" in fields:
        return "it waits for approval, which is given one at a time in review"
    added = sum(1 if is_on else -1 for name, is_on in fields.items() if name.startswith(TAG))
    if added > 0 and len(memory.tags) + added > limits.MAX_TAGS:
        return f"a memory takes at most {limits.MAX_TAGS} tags"
    return approval.obstacle(context, memory, fields)


def _report(
    context: Context, db: Db, action: Action, to: str, plan: _Plan, *, dry_run: bool
) -> Changed:
    names = spaces.names(db)
    report = Changed(
        action=action,
        dry_run=dry_run,
        changed=[memory.key for memory in plan.changing],
        unchanged=plan.unchanged,
        skipped=plan.skipped,
        examples=records(context, db, plan.changing[:_EXAMPLES]),
        spaces=sorted(names[id] for id in {memory.space for memory in plan.changing}),
        can_undo=action != "delete" and not plan.crossing,
        undo=None,
    )
    if action == "delete":
        report["copies"], report["handovers"] = delete.other_holders(db, plan.changing)
    elif action == "move":
        report["move"] = _joining(context, db, to, plan)
    return report


def _joining(context: Context, db: Db, to: str, plan: _Plan) -> shapes.Joining:
    projects, audience = context.projects(db), Audience(context, db)
    project = projects.resolve(to)
    target, sources = projects.space_of(project), {each.space for each in plan.crossing}
    readers = audience.of_move(project, sources, target) if sources else _NOBODY
    gain = [*readers["gain"], *audience.of_joining(project, plan.changing, target)]
    staying = [each for each in plan.changing if _stays_local(projects, each)]
    return {
        **readers,
        "gain": list(dict.fromkeys(gain)),
        "space": spaces.names(db)[target],
        "space_id": target,
        "memories": len(plan.crossing),
        "stay_local": 0 if target == LOCAL else len(staying),
        "cut_relations": cut_relations(db, {each.key for each in plan.crossing}, target),
    }


def _claim(context: Context, transaction: Transaction, plan: _Plan, to: str) -> None:
    """A space that takes the project by a rule claims it once a memory of it is there."""
    projects = context.projects(transaction.db)
    if plan.crossing or any(space_of(key) != LOCAL for key in plan.fields):
        space_for_new(context, transaction, projects, projects.resolve(to))


def _move(
    context: Context, transaction: Transaction, plan: _Plan, to: str, to_space: str | None
) -> list[str]:
    """Returns the keys that the memories have afterwards."""
    db = transaction.db
    projects = context.projects(db)
    project = projects.resolve(to)
    target = projects.space_of(project)
    if to_space is None or spaces.find(db, to_space) != target:
        raise Refusal(
            f"nothing was moved: {project!r} is in the space {spaces.names(db)[target]}, which "
            "this call did not name. A dry run says who would get the memories"
        )
    _claim(context, transaction, plan, to)
    new_keys = move(context, transaction, plan.crossing, target, project)
    now = memories.get_many(db, (new_keys.get(key, key) for key in plan.fields))
    lacking = {
        memory.key: {name: value for name, value in own.items() if getattr(memory, name) != value}
        for key, own in plan.fields.items()
        if (memory := now.get(new_keys.get(key, key)))
    }
    context.set_each(transaction, lacking)
    return list(lacking)
