"""Resolving issues. Nothing here deletes or edits a text, and all but a move can be undone.

A merge is refused for a contradiction, for more tags, files or cues than a memory may have, or for
a text that changed since it was shown. Where machines that were apart chose differently, the later
choice holds for the whole group, so that one memory stays live.
"""

from collections import defaultdict
from collections.abc import Sequence

from msgspec.structs import replace

from ygg.domain import limits
from ygg.domain.dismissals import dismissal, issue_id, seniority
from ygg.domain.jsontype import Json
from ygg.domain.keys import new_key
from ygg.domain.memory import META, Memory, relation_field
from ygg.domain.shapes import Decided
from ygg.errors import NotFound, Refusal
from ygg.operations.memories.listing import check_count
from ygg.operations.placing.audience import Audience
from ygg.operations.review import inheritance, journal, proposals, queue
from ygg.operations.review.issues import MERGED_AT, OF_PLACE
from ygg.operations.review.journal import Decision
from ygg.search.wording import wording_of
from ygg.store.context import Context
from ygg.store.log import changes
from ygg.store.placing.projects import Projects
from ygg.store.projections import memories, queries
from ygg.store.projections.finding import find_memory
from ygg.store.sqlite.sql import Db
from ygg.store.transaction import batches
from ygg.store.writes.editing import UNARCHIVED
from ygg.store.writes.moving import move
from ygg.store.writes.relating import SUPERSEDES
from ygg.store.writes.saving import new_fields
from ygg_sync.change import is_local

# Short transactions let other writers in between.
_MERGES_AT_ONCE = 200
_LABELS = ("project", "type", "scope", "user_id", "namespace")
_NOT_RETIRED = UNARCHIVED | {META + MERGED_AT: None}


def review_merge(
    context: Context, keep: str, ids: Sequence[str], issue: str | None = None
) -> Decided:
    """Archive the others of `ids`; `keep` gains their tags, pins, cues, files and relations.

    With `issue`, the call is refused if a text changed since that issue was shown.
    """
    with context.store.write() as transaction:
        survivor, losers = _split(transaction.db, ids, keep, issue)
        assert survivor is not None
        if len({wording_of(each.content).negations for each in (survivor, *losers)}) > 1:
            raise Refusal(
                "one of these denies what another says, so they were not merged. "
                "Archive the wrong one with `ygg supersede ID --by ID`"
            )
        batch = journal.write(context, transaction, _merge(transaction.db, survivor, losers))
    return _outcome(batch, survivor.key, losers)


def review_archive(
    context: Context, ids: Sequence[str], keep: str | None = None, issue: str | None = None
) -> Decided:
    """Archive all of `ids` but `keep`, which replaces them and gains nothing from them."""
    with context.store.write() as transaction:
        survivor, losers = _split(transaction.db, ids, keep, issue)
        if survivor and (not is_local(survivor.key) or all(is_local(each.key) for each in losers)):
            decision = _replace(survivor.key, losers)
        else:
            decision = Decision([], {loser.key: _retired(loser) for loser in losers})
        batch = journal.write(context, transaction, decision)
    return _outcome(batch, survivor.key if survivor else None, losers)


def review_dismiss(
    context: Context, ids: Sequence[str], issue: str | None = None, kind: str | None = None
) -> Decided:
    """Leave these as they are. No machine raises them again until one of the texts is edited.

    Memories outside their space can also be alike, and `kind` says which of the two is meant.
    """
    queue.check_kind(kind)
    with context.store.write() as transaction:
        group = _group(transaction.db, ids, issue)
        if len(group) == 1 and group[0].conflict and not group[0].archived:
            raise Refusal("a conflict cannot be dismissed. Keep one text with `ygg revert`")
        is_stray = any(queue.outside_space(Projects(transaction.db), group))
        decision = Decision([], dismissal(group, of_place=kind in OF_PLACE if kind else is_stray))
        batch = journal.write(context, transaction, decision)
    return _outcome(batch, None, [])


def review_accept(context: Context, issue: str, content: str | None = None) -> Decided:
    """Save a proposed text, or `content` in its place, and archive the memories that it merges."""
    with context.store.write() as transaction:
        db = transaction.db
        found = proposals.issues(context.home, db)
        proposed = next((each for each in found if issue_id(each.memories) == issue), None)
        if proposed is None:
            raise NotFound("there is no such proposal, or its memories changed. Run `ygg review`")
        losers = proposed.memories
        first = losers[0]
        fields = new_fields(
            context,
            content=proposed.details["proposal"] if content is None else content,
            source="consolidate",
            **{name: getattr(first, name) for name in _LABELS},
        )
        limits.check_fields(fields)
        if content is not None and context.scope(db).space_for_edit(first) != first.space:
            raise Refusal("these are in shared, which their project has left. Move them first")
        key = new_key(first.space)
        decision = _replace(key, losers)
        _inherit(db, decision, None, losers)
        decision.fields[key].update(fields)
        batch = journal.write(context, transaction, decision)
    return _outcome(batch, key, losers)


def review_move(
    context: Context, ids: Sequence[str], issue: str | None = None, dry_run: bool = False
) -> Json:
    """Move these to the space that claims their project. `moved` has the new ids."""
    with context.store.write() as transaction:
        group, projects = _group(transaction.db, ids, issue), Projects(transaction.db)
        project = projects.resolve(group[0].project)
        claiming = projects.named_spaces(project)
        if len(claiming) != 1 or not all(
            queue.is_stray(each) and projects.same(each.project, project) for each in group
        ):
            raise Refusal("give shared memories of one project that one space claims")
        sources = {each.space for each in group}
        audience = Audience(context, transaction.db).of_move(project, sources, claiming[0])
        moved = {} if dry_run else move(context, transaction, group, claiming[0], project)
    return {"space": projects.spaces[claiming[0]].name, "moved": list(moved.values()), **audience}


def review_apply(
    context: Context, project: str | None = None, kind: str | None = None, limit: int = 0
) -> Json:
    """Merge the safe issues: copies of one text, in one project and of one type."""
    check_count("limit", limit, 0)
    queue.check_kind(kind)
    with context.store.read() as db:
        found = queue.open_issues(context, db, project, None)
    groups = [each.memories for each in found if each.safe and kind in (None, each.kind)]
    groups = groups[: limit or None]
    batch, merged, archived = None, 0, []
    for some in batches(groups, _MERGES_AT_ONCE):
        with context.store.write() as transaction:
            db = transaction.db
            for survivor, *losers in _unchanged(db, some):
                # One at a time, since a merge may move an edge that the next one has to move again.
                batch = journal.write(context, transaction, _merge(db, survivor, losers), batch)
                merged += 1
                archived += [loser.key for loser in losers]
    return {"batch": batch, "merged": merged, "archived": archived, "skipped": len(groups) - merged}


def _unchanged(db: Db, groups: Sequence[list[Memory]]) -> list[list[Memory]]:
    """The groups that are still as they were found, and whose ages are certain."""
    keys = [memory.key for group in groups for memory in group]
    now, held = memories.get_many(db, keys), changes.of_keys(db, keys)

    def is_settled(memory: Memory) -> bool:
        own = held.get(memory.key, [])
        whole = {gone for change in own for gone in change.replaces} <= {each.id for each in own}
        fresh = now.get(memory.key)
        # An earlier merge of this batch may have given it an edge, which only moves this time.
        return (
            whole and fresh is not None and replace(fresh, updated_at=memory.updated_at) == memory
        )

    return [group for group in groups if all(map(is_settled, group))]


def _merge(db: Db, survivor: Memory, losers: list[Memory]) -> Decision:
    if is_local(survivor.key) and not all(is_local(loser.key) for loser in losers):
        raise Refusal("other machines would lose the text: keep the shared memory, not the local")
    if any(loser.conflict for loser in losers):
        raise Refusal("one of these has a conflict. Settle that first, with `ygg review`")
    decision = _replace(survivor.key, losers)
    # What a local memory holds never reaches a shared one.
    givers = [loser for loser in losers if is_local(loser.key) == is_local(survivor.key)]
    _inherit(db, decision, survivor, givers)
    return decision


def _replace(survivor: str, losers: list[Memory]) -> Decision:
    """It also sets what a machine that chose another survivor would have set the other way."""
    fields: dict[str, Json] = defaultdict(dict, {survivor: dict(_NOT_RETIRED)})
    for loser in losers:
        fields[loser.key] |= _retired(loser) | {
            "meta:superseded": True,
            "meta:superseded_by": survivor,
        }
        for ends, holds in (((survivor, loser.key), True), ((loser.key, survivor), False)):
            owner, name = relation_field(ends[0], SUPERSEDES, ends[1])
            fields[owner][name] = holds
    return Decision([survivor, *(loser.key for loser in losers)], fields)


def _retired(memory: Memory) -> Json:
    return {"archived": True, META + MERGED_AT: memory.text_change.hex()}


def _inherit(db: Db, decision: Decision, own: Memory | None, givers: list[Memory]) -> None:
    key = decision.rivals[0]
    decision.fields[key].update(inheritance.labels(own, givers))
    decision.fields[key].update(inheritance.subject(db, own, givers))
    given, inside = {giver.key for giver in givers}, set(decision.rivals)
    for edge in queries.edges_touching(db, list(given))[0]:
        if edge.from_key in given and edge.to_key not in inside:
            owner, name = relation_field(key, edge.type, edge.to_key)
        # That a copy was once superseded does not make the survivor so.
        elif edge.to_key in given and edge.from_key not in inside and edge.type != SUPERSEDES:
            owner, name = relation_field(edge.from_key, edge.type, key)
        else:
            continue
        decision.fields[owner][name] = True


def _group(db: Db, ids: Sequence[str], issue: str | None) -> list[Memory]:
    found = {memory.key: memory for memory in (find_memory(db, each) for each in ids)}
    if not found:
        raise Refusal("give the ids of the issue's memories")
    _check_one_space(list(found.values()))
    if issue is not None and issue_id(found.values()) != issue:
        raise Refusal("one of these was edited meanwhile, so nothing was changed. Review it again")
    return sorted(found.values(), key=seniority)


def _split(
    db: Db, ids: Sequence[str], keep: str | None, issue: str | None
) -> tuple[Memory | None, list[Memory]]:
    survivor = None if keep is None else find_memory(db, keep)
    group = _group(db, ids, issue)
    if issue is not None and survivor and survivor not in group:
        raise Refusal(f"{survivor.key} is not one of this issue's memories")
    _check_one_space([*group, survivor] if survivor else group)
    if survivor and survivor.archived:
        raise Refusal(f"{survivor.key} is archived. To keep it, run `ygg unarchive` first")
    losers = [memory for memory in group if memory != survivor]
    if not losers:
        raise Refusal("give at least one memory besides the one to keep")
    return survivor, losers


def _check_one_space(group: list[Memory]) -> None:
    if len(set(map(queue.side_of, group))) > 1:
        raise Refusal("these are in different spaces, so nothing was changed")


def _outcome(batch: str, kept: str | None, losers: list[Memory]) -> Decided:
    return {"batch": batch, "kept": kept, "archived": [loser.key for loser in losers]}
