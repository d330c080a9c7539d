"""Moving a project to another space."""

from msgspec.structs import replace

from ygg.domain import fences, keys, limits, shapes
from ygg.domain.handover import Handover
from ygg.domain.memory import Memory, fold
from ygg.operations.placing import chat_census
from ygg.operations.placing.audience import Audience
from ygg.store.context import Context
from ygg.store.log import changes, lineage
from ygg.store.placing import spaces
from ygg.store.placing.projects import Projects
from ygg.store.projections import memories, queries
from ygg.store.projections.memories import Filter
from ygg.store.sqlite.sql import Db
from ygg.store.transaction import MEMORIES_PER_WRITE, Transaction
from ygg.store.writes import fencing, handing_over
from ygg.store.writes.claiming import note_traces, set_record
from ygg.store.writes.moving import move
from ygg.store.writes.relating import may_relate
from ygg_sync.change import tombstone
from ygg_sync.space_keys import LOCAL, SHARED, key_in, space_of


def plan_move(context: Context, project: str, space: str) -> shapes.MovePlan:
    limits.check_fields({"project": project})
    with context.store.read() as db:
        projects, target, names = context.projects(db), spaces.find(db, space), spaces.names(db)
        name = projects.resolve(project.strip())
        audience = Audience(context, db)
        where = _to_move(projects, name, target, _waiting_claims(db, audience, projects, name))
        moving = set(memories.keys(db, where))
        local = Filter(projects=projects.family(name), archived=None, spaces=[LOCAL])
        staying = [] if target == LOCAL else set(memories.keys(db, local)) - moving
        cut = cut_relations(db, moving, target)
        lapsing = audience.lapsing_tokens(name, target)
        handed = [space for *_, space in _handovers(db, audience, where, target)]
    sources = set(map(space_of, moving))
    chats = chat_census.take(context, projects.family(name)).held
    del chats[LOCAL], chats[target]
    return {
        "project": name,
        "space": names[target],
        "memories": len(moving),
        "sources": sorted(names[source] for source in sources),
        "space_ids": sorted({*sources, *chats, target}),
        "handovers": handed.count(target),
        "local_handovers": len(handed) - handed.count(target),
        "local_chats": chats.total(),
        "stay_local": len(staying),
        "cut_relations": cut,
        "lapsing_tokens": lapsing,
        **audience.of_move(name, sources, target),
    }


def cut_relations(db: Db, moving: set[str], target: str) -> int:
    """How many would cross spaces if these memories moved."""
    edges, there = queries.edges_touching(db, moving)[0], key_in(target, "ygg_", "0" * 32)
    return sum(
        not may_relate(*(there if key in moving else key for key in (each.from_key, each.to_key)))
        for each in edges
    )


def move_some(context: Context, project: str, space: str) -> shapes.MoveStep:
    """Claim the project, and move one batch. Call again until none is `left`.

    Each batch is one transaction, so after a crash every memory is in one space or the other.
    """
    limits.check_fields({"project": project})
    fencing.before_move(context, project.strip(), space)
    with context.store.write() as transaction:
        db = transaction.db
        projects, target = context.projects(db), spaces.find(db, space)
        name = projects.resolve(project.strip())
        audience = Audience(context, db)
        waiting = _waiting_claims(db, audience, projects, name)
        where = _to_move(projects, name, target, waiting)
        for each in {target, *projects.named_spaces(name)}:
            fencing.consent(context, transaction, each, [fences.claim_of(name)])
        batch = _with_related(db, memories.by_age(db, where, MEMORIES_PER_WRITE), where)
        move(context, transaction, batch, target, name)
        left = memories.count(db, where)
        # New saves go to the target at once, unless that would strand local memories half-way.
        if not left or LOCAL not in (where.spaces or ()):
            for key, handover, kept_in in _handovers(db, audience, where, target):
                moved = replace(handover, project=name, stays_local=kept_in != target)
                handing_over.move(context, transaction, key, moved, kept_in)
            own = [key for key, is_own in waiting.items() if is_own]
            _move_records(context, transaction, projects, name, target, own)
            note_traces(context, transaction, projects, name, target)
    return {"moved": len(batch), "left": left}


def _waiting_claims(db: Db, audience: Audience, projects: Projects, name: str) -> dict[str, bool]:
    """The records whose claim has no consent here, each with whether it is this person's own.

    A claim travels in its space and its consent in `shared`, so an own claim can arrive first.
    """
    records = [
        lineage.current(db, keys.project_record_key(each, waiting.space))
        for each in projects.family(name)
        for waiting in projects.directory.waiting
        if waiting.item == fences.claim_of(each)
    ]
    return {
        key: any(
            change.set.get("claimed") and audience.is_own(change.node, space_of(key))
            for change in changes.of_key(db, key)
        )
        for key in records
    }


def _to_move(projects: Projects, name: str, target: str, waiting: dict[str, bool]) -> Filter:
    """A local memory of a project that is not local was kept back on purpose, so it stays.

    So does what a teammate has saved under the same name, while their claim waits.
    """
    theirs = {space_of(key) for key, is_own in waiting.items() if not is_own}
    sources = {SHARED, *projects.spaces, *([LOCAL] if projects.is_local(name) else [])}
    spaces = sorted(sources - theirs - {target})
    return Filter(projects=projects.family(name), archived=None, spaces=spaces)


def _handovers(
    db: Db, audience: Audience, where: Filter, target: str
) -> list[tuple[str, Handover, str]]:
    """Each with its key and its next space. They quote prompts, so none gets a new reader.

    A space that has no other holder yet is most likely about to get some.
    """
    readers, sources = audience.of(target).readers, where.spaces or ()
    safe = {space for space in sources if readers and readers <= audience.of(space).syncing}
    return [
        (key, each, target if space_of(key) in safe else LOCAL)
        for key, each in handing_over.following(db, where.projects or (), sources)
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
    waiting: list[str],
) -> None:
    in_force = [key for each in projects.family(name) for key in projects.records(each)]
    old = [key for key in (*in_force, *waiting) if space_of(key) != target]
    for key, held in changes.of_keys(transaction.db, old).items():
        if folded := fold(held):
            # Only what is set: a flag that is off in one record must not clear another's.
            fields = {field: value for field, value in folded.fields.items() if value}
            if key in waiting:  # Writing a merge would consent to it, and it may be a teammate's.
                fields.pop("merged_into", None)
            set_record(context, transaction, fields["name"], target, fields)
    # The end of a record is what tells other machines to take the project's chats out too.
    with_chats = +chat_census.take(context, projects.family(name)).held
    old += [
        lineage.current(transaction.db, keys.project_record_key(name, space))
        for space in with_chats.keys() - {LOCAL, target}
    ]
    transaction.add(map(tombstone, set(old)))
    if target not in Projects(transaction.db).claims(name):
        set_record(context, transaction, name, target, {"claimed": True})
