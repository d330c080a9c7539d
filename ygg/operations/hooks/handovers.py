"""Saving, listing and erasing hand-overs."""

from collections.abc import Collection, Iterator, Sequence
from itertools import islice
from typing import cast

import msgspec

from ygg.domain import limits, shapes
from ygg.domain.framing import estimate_tokens
from ygg.domain.handover import (
    Handover,
    Work,
    conversation_of,
    fields_to_write,
    handover_of,
    oldest_kept,
    safe,
)
from ygg.domain.handover_text import for_agent
from ygg.domain.memory import project_key
from ygg.domain.secrets import mask_secrets
from ygg.domain.space_rules import Reach
from ygg.errors import Refusal
from ygg.store.context import Context
from ygg.store.log import changes
from ygg.store.placing import other_spaces, spaces
from ygg.store.placing.projects import Projects
from ygg.store.projections import handovers
from ygg.store.sqlite import state
from ygg.store.sqlite.sql import Db
from ygg.store.writes.claiming import note_traces, space_for_new
from ygg.store.writes.handing_over import current
from ygg.system.places import git_state
from ygg.system.places.projects import Place
from ygg.system.text import one_line
from ygg_sync.change import tombstone
from ygg_sync.space_keys import LOCAL, space_of

# A short conversation is written after every turn, and a long one at most once in each gap.
_CHANGES_WITHOUT_GAP = 5
_GAP_S = 120.0
# More conversations than one project has open at once.
_LOOKED_AT = 30
TOKENS = 400
# A hook waits for the brief, which asks git at most four times.
_GIT_WAIT_S = 0.15
_LABEL_CHARACTERS = 200
_TOPIC, _ERASED_AT = "handover", "erased_at"
_NOT_LISTED = ("conversation", "stays_local", "is_withdrawn", "user_id", "namespace")


def save_handover(
    context: Context,
    current_project: str,
    host: str,
    session: str,
    work: Work,
    last_turn_at: float = 0.0,
    also_in: Sequence[Place] = (),
    is_last: bool = False,
    is_placed: bool = True,
    commit: str = "",
    is_uncommitted: bool = False,
) -> shapes.HandoverSaved:
    """`also_in` is where else the conversation worked, and `is_placed` says that this is all.

    With `is_last`, no later turn will come.
    """
    limits.check_fields({"project": current_project})
    with context.store.write() as transaction:
        db, now = transaction.db, context.clock()
        if 0 < last_turn_at < (state.get(db, _TOPIC, _ERASED_AT) or 0):
            return {"id": None, "retry_in_s": 0}
        projects = context.projects(db)
        name = projects.resolve(current_project)
        space = other_spaces.space_of(projects, name)
        spans = not is_placed or any(
            other_spaces.is_elsewhere(db, place, space) for place in also_in
        )
        new = Handover(
            **msgspec.structs.asdict(safe(work)),
            conversation=conversation_of(session),
            project=name,
            host=_label(host),
            machine=context.settings.machine_name(),
            branch=_label(context.place.branch if context.place else ""),
            commit=one_line(commit, _LABEL_CHARACTERS),
            is_uncommitted=is_uncommitted,
            at=int(now),
            stays_local=spans,
            user_id=context.user_id,
            namespace=context.namespace,
        )
        # One that began on this machine alone quotes what was typed then.
        if spans or current(db, new, LOCAL)[1]:
            space = LOCAL
        elif space != LOCAL:
            space_for_new(context, transaction, projects, name)
            note_traces(context, transaction, projects, name, space)
        key, held = current(db, new, space)
        old = handover_of(held)
        if old and old.is_withdrawn:
            return {"id": None, "retry_in_s": 0}
        fields = fields_to_write(new, old)
        if fields.keys() <= {"at"}:
            return {"id": key, "retry_in_s": 0}
        wait_s = old.at + _GAP_S - now if old and len(held) >= _CHANGES_WITHOUT_GAP else 0
        if 0 < wait_s <= _GAP_S and not is_last:
            return {"id": key, "retry_in_s": wait_s}
        context.set_fields(transaction, key, fields)
    return {"id": key, "retry_in_s": 0}


def list_handovers(
    context: Context,
    project: str | None = None,
    current_project: str = "",
    all: bool = False,
    limit: int = 5,
) -> list[shapes.ListedHandover]:
    """Newest first: those of `project`, else of `current_project` or of `all`. 0 is no limit."""
    if limit < 0:
        raise Refusal("the limit must be 0 or more")
    with context.store.read() as db:
        found = recent(
            context,
            db,
            project or (None if all else current_project or None),
            context.scope(db).reach,
        )
        names = spaces.names(db)
        return [_listed(key, each, names) for key, each in islice(found, limit or None)]


def erase_handovers(
    context: Context,
    project: str | None = None,
    current_project: str = "",
    all: bool = False,
    dry_run: bool = False,
) -> list[str]:
    """On every machine: those of `project`, else of `current_project` or of `all`."""
    with context.store.read() as db:
        keys = keys_of(context, db, project or (None if all else current_project or None))
    if not dry_run:
        erase(context, keys)
    return keys


def for_brief(
    context: Context,
    db: Db,
    project: str,
    tokens: int = TOKENS,
    session: str = "",
    *,
    is_compacted: bool = False,
) -> list[str]:
    """The latest hand-over and then another, by choice of this branch, within `tokens`.

    Those with work come before those without. A conversation gets its own only after compaction,
    and none that is older than its own.
    """
    projects, own = context.projects(db), conversation_of(session)
    found: list[Handover] = []
    with_work = 0
    for _, handover in recent(context, db, project, projects.reach(context.agent_in or project)):
        if session and handover.conversation == own:
            found = [handover] if is_compacted else found
            break
        found.append(handover)
        if (with_work := with_work + handover.has_work()) == _LOOKED_AT:
            break
    place = projects.place_in(project) or Place()
    found.sort(key=lambda each: not each.has_work())
    others = sorted(found[1:], key=lambda each: (not each.has_work(), each.branch != place.branch))
    lines: list[str] = []
    for handover in found[:1] + others[:1]:
        room = tokens - estimate_tokens("\n".join(lines))
        is_own, here = handover.conversation == own, _compared(place, handover)
        lines += for_agent(handover, context.clock(), room, is_own=is_own, here=here)
    return lines


def arrived_after(
    context: Context, db: Db, project: str, session: str, position: int, told: Collection[str]
) -> tuple[list[str], list[str]]:
    """The latest of another conversation, if it is new since then: a mark for `told`, and lines.

    Each conversation is told of once, since one that is still open writes after every turn.
    """
    projects, own = context.projects(db), conversation_of(session)
    found = islice(recent(context, db, project, projects.reach(project)), _LOOKED_AT)
    others = [(key, each) for key, each in found if each.conversation != own]
    for key, latest in sorted(others, key=lambda each: not each[1].has_work())[:1]:
        mark = latest.conversation[:8]
        if mark not in told and changes.keys_changed_after(db, [key], position):
            here = _compared(projects.place_in(project) or Place(), latest)
            return [mark], for_agent(latest, context.clock(), TOKENS, is_own=False, here=here)
    return [], []


def _compared(place: Place, handover: Handover) -> str:
    if not (place.is_checkout and git_state.lacks(place.top, handover.commit, _GIT_WAIT_S)):
        return ""
    is_same_branch = place.branch == handover.branch
    return "this checkout is behind" if is_same_branch else "this checkout lacks that commit"


def recent(
    context: Context, db: Db, project: str | None, reach: Reach | None
) -> Iterator[tuple[str, Handover]]:
    """One for each conversation, newest first, with its key."""
    family = None if project is None else context.projects(db).family(project)
    oldest, seen, scope = oldest_kept(context.clock()), set(), context.scope(db)
    for key, handover in handovers.newest_first(db, family):
        is_in_reach = not reach or reach.holds(space_of(key), project_key(handover.project))
        if scope.grant:
            is_in_reach = scope.opens_chat(space_of(key), handover.project)
        is_new = handover.at >= oldest and handover.conversation not in seen
        if is_in_reach and is_new and context.owns(handover):
            seen.add(handover.conversation)
            yield key, handover


def keys_of(
    context: Context, db: Db, project: str | None, *, every_namespace: bool = False
) -> list[str]:
    family = None if project is None else Projects(db).family(project)
    return [
        key
        for key, handover in handovers.newest_first(db, family)
        if context.owns(handover) or (every_namespace and handover.user_id == context.user_id)
    ]


def erase(context: Context, keys: Sequence[str]) -> None:
    """The time is kept, so that closing a conversation which is still open brings nothing back."""
    if keys:
        with context.store.write() as transaction:
            transaction.add(map(tombstone, keys))
            state.put(transaction.db, _TOPIC, _ERASED_AT, context.clock())


def expire(context: Context) -> None:
    """Every machine does this for all that it holds, and all write the same tombstones."""
    with context.store.read() as db:
        expired = handovers.older_than(db, oldest_kept(context.clock()))
    if expired:
        with context.store.write() as transaction:
            transaction.add(map(tombstone, expired))


def _label(text: str) -> str:
    return one_line(mask_secrets(text), _LABEL_CHARACTERS)


def _listed(key: str, handover: Handover, space_names: dict[str, str]) -> shapes.ListedHandover:
    fields = msgspec.structs.asdict(handover)
    told = {name: value for name, value in fields.items() if name not in _NOT_LISTED}
    return cast(shapes.ListedHandover, {"id": key, "space": space_names[space_of(key)], **told})
