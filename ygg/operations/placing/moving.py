"""Moving a project to another space."""

from msgspec.structs import replace

from ygg.domain import fences, guard, shapes
from ygg.domain.handover import Handover
from ygg.domain.memory import Memory, fold
from ygg.operations.placing.audience import Audience
from ygg.store.context import Context
from ygg.store.log import changes
from ygg.store.placing import spaces
from ygg.store.placing.projects import Projects
from ygg.store.reads import memories, queries
from ygg.store.reads.memories import Filter
from ygg.store.sqlite.sql import Db
from ygg.store.transaction import MEMORIES_PER_WRITE, Transaction
from ygg.store.writes import fencing, handing_over
from ygg.store.writes.claiming import note_traces, set_record
from ygg.store.writes.moving import move
from ygg.store.writes.relating import may_relate
from ygg_sync.change import tombstone
from ygg_sync.space_keys import LOCAL, SHARED, key_in, space_of


def plan_move(context: Context, project: str, space: str) -> shapes.MovePlan:
    guard.check_fields({"project": project})
    with context.store.read() as db:
        projects, target, names = context.projects(db), spaces.find(db, space), spaces.names(db)
        name = projects.resolve(project.strip())
        moving = set(memories.keys(db, _to_move(projects, name, target)))
        local = Filter(projects=projects.family(name), archived=None, spaces=[LOCAL])
        staying = [] if target == LOCAL else set(memories.keys(db, local)) - moving
        edges, _ = queries.edges_touching(db, moving)
        audience = Audience(context, db)
        handed = [space for *_, space in _handovers(db, audience, projects, name, target)]
    there = key_in(target, "ygg_", "0" * 32)
    sources = set(map(space_of, moving))
    return {
        "project": name,
        "space": names[target],
        "memories": len(moving),
        "sources": sorted(names[source] for source in sources),
        "space_ids": sorted({*sources, target}),
        "handovers": handed.count(target),
        "local_handovers": len(handed) - handed.count(target),
        "stay_local": len(staying),
        "cut_relations": sum(
            not may_relate(
                *(there if key in moving else key for key in (each.from_key, each.to_key))
            )
            for each in edges
        ),
        **audience.of_move(sources, target),
    }


def plan_joining(context: Context, id: str, project: str) -> shapes.Joining | None:
    """What follows if a shared memory joins this project. None if it can stay where it is."""
    guard.check_fields({"project": project})
    with context.store.read() as db:
        projects, names = context.projects(db), spaces.names(db)
        name = projects.resolve(project.strip())
        if context.find(db, id).space != SHARED or not projects.named_spaces(name):
            return None
        target = projects.space_of(name)
        return {"space": names[target], **Audience(context, db).of_move([SHARED], target)}


def move_some(context: Context, project: str, space: str) -> shapes.MoveStep:
    """Claim the project, and move one batch. Call again until none is `left`.

    Each batch is one transaction, so after a crash every memory is in one space or the other.
    """
    guard.check_fields({"project": project})
    fencing.before_move(context, project.strip(), space)
    with context.store.write() as transaction:
        db = transaction.db
        projects, target = context.projects(db), spaces.find(db, space)
        name = projects.resolve(project.strip())
        where = _to_move(projects, name, target)
        for each in {target, *projects.named_spaces(name)}:
            fencing.consent(context, transaction, each, [fences.claim_of(name)])
        batch = _with_related(db, memories.by_age(db, where, MEMORIES_PER_WRITE), where)
        move(context, transaction, batch, target, name)
        left = memories.count(db, where)
        # New saves go to the target at once, unless that would strand local memories half-way.
        if not left or LOCAL not in (where.spaces or ()):
            for key, handover, kept_in in _handovers(
                db, Audience(context, db), projects, name, target
            ):
                moved = replace(handover, project=name, stays_local=kept_in != target)
                handing_over.move(context, transaction, key, moved, kept_in)
            _move_records(context, transaction, projects, name, target)
            note_traces(context, transaction, projects, name, target)
    return {"moved": len(batch), "left": left}


def _to_move(projects: Projects, name: str, target: str) -> Filter:
    """A local memory of a project that is not local was kept back on purpose, so it stays.

    So does what a teammate has saved under the same name, while their claim waits.
    """
    own = set(map(fences.claim_of, projects.family(name)))
    theirs = {each.space for each in projects.directory.waiting if each.item in own}
    sources = {SHARED, *projects.spaces, *([LOCAL] if projects.is_local(name) else [])}
    spaces = sorted(sources - theirs - {target})
    return Filter(projects=projects.family(name), archived=None, spaces=spaces)


def _handovers(
    db: Db, audience: Audience, projects: Projects, name: str, target: str
) -> list[tuple[str, Handover, str]]:
    """Each with its key and its next space. They quote prompts, so none gets a new reader.

    A space that has no other holder yet is most likely about to get some.
    """
    readers, sources = audience.of(target).syncing, _to_move(projects, name, target).spaces or ()
    safe = {space for space in sources if readers and readers <= audience.of(space).syncing}
    return [
        (key, each, target if space_of(key) in safe else LOCAL)
        for key, each in handing_over.following(db, projects.family(name), sources)
    ]


def _with_related(db: Db, batch: list[Memory], where: Filter) -> list[Memory]:
    """An edge between a local and a shared memory survives only if both move at once."""
    found = {memory.key: memory for memory in batch}
    while batch:
        edges, ends = queries.edges_touching(db, [memory.key for memory in batch])
        pairs = [(ends[edge.from_key], ends[edge.to_key]) for edge in edges]
        batch = [
            end
            for pair in pairs
            for end in pair
            if pair[0].space != pair[1].space and end.key not in found
            if end.project_key in (where.projects or ()) and end.space in (where.spaces or ())
        ]
        found |= {memory.key: memory for memory in batch}
    return list(found.values())


def _move_records(
    context: Context,
    transaction: Transaction,
    projects: Projects,
    name: str,
    target: str,
) -> None:
    for each in projects.family(name):
        old = [key for key in projects.records(each) if space_of(key) != target]
        for held in changes.of_keys(transaction.db, old).values():
            if folded := fold(held):
                # Only what is set: a flag that is off in one record must not clear another's.
                fields = {field: value for field, value in folded.fields.items() if value}
                set_record(context, transaction, fields["name"], target, fields)
        transaction.add(map(tombstone, old))
    if target not in Projects(transaction.db).claims(name):
        set_record(context, transaction, name, target, {"claimed": True})
