"""What would have been in the brief, had it arrived in time. It comes with the next prompt."""

from collections.abc import Sequence
from typing import NamedTuple

from ygg.domain import framing
from ygg.domain.handover import PREFIXES, conversation_of
from ygg.domain.memory import FOLLOW_UP
from ygg.domain.origin import Origin
from ygg.operations.hooks import brief, handovers
from ygg.operations.hooks.brief_entries import Page
from ygg.operations.hooks.loaded_files import already_loaded
from ygg.store.context import Context
from ygg.store.log import changes
from ygg.store.projections import memories
from ygg.store.sqlite.sql import Db
from ygg.system.marks import ENDED, HANDED, SINCE, checksum
from ygg.system.places.projects import GLOBAL

_TOKENS = 500
# After more changes than this, it is quicker to look at what a brief would hold.
_MOST_READ = 200
_MOST_ENDED = 10
_OPENING = "New since this conversation began. It outranks what you were told before:"


class News(NamedTuple):
    text: str = ""
    ids: Sequence[str] = ()
    marks: Sequence[str] = ()


def start(context: Context) -> News:
    """For a conversation that gets its brief now."""
    with context.store.read() as db:
        return News(marks=[f"{SINCE}{changes.position(db)}"])


def since_brief(
    context: Context,
    project: str,
    session: str,
    shown: Sequence[str],
    marks: Sequence[str],
    tokens: str | None,
    host: str = "",
) -> News:
    positions = [int(at) for mark in marks if (at := mark.removeprefix(SINCE)).isdecimal()]
    budget = framing.amount(context.settings, "brief_tokens", tokens, _TOKENS)
    if not (positions and budget):
        return News()
    with context.store.read() as db:
        keys, _ = changes.keys_after(db, since := positions[-1], _MOST_READ)
        if not keys:
            return News()
        is_all = changes.position(db) - since <= _MOST_READ
        # One that was called ended is news again if it comes back.
        shown = [key for key in shown if ENDED + checksum(key) not in marks]
        projects = context.projects(db)
        near = {*projects.in_and_around(project), *projects.family(GLOBAL)}
        changed = memories.get_many(db, keys if is_all else shown)
        lines, ids, handed = list[str](), list[str](), list[str]()
        if not is_all or any(each.project_key in near for each in changed.values()):
            lines, ids = _memories(context, db, project, session, shown, since, budget, host)
        if not is_all or any(key.startswith(PREFIXES) for key in keys):
            told = {mark.removeprefix(HANDED) for mark in marks}
            handed, more = handovers.arrived_after(context, db, project, session, since, told)
            lines += more
        fresh = changes.keys_changed_after(db, shown, since)
        ended = [key for key in shown if key in fresh and key in changed and changed[key].archived]
        told_now = memories.get_many(db, ids).values()
        ended += [
            m.key for new in told_now for m in memories.predecessors(db, new) if m.key in shown
        ]
    body = [_OPENING, *framing.notes(lines)] if lines else []
    if any(f" · {framing.EARLIER} · " in line for line in lines):
        body.append(framing.EARLIER_MEANS)
    if ended:
        body.append(f"No longer current: {', '.join(map(framing.short_id, ended[:_MOST_ENDED]))}.")
    noted = [*(HANDED + each for each in handed), *(ENDED + checksum(key) for key in ended)]
    return News(framing.wrapped(body), ids, [*start(context).marks, *noted])


def _memories(
    context: Context,
    db: Db,
    project: str,
    session: str,
    shown: Sequence[str],
    since: int,
    budget: int,
    host: str,
) -> tuple[list[str], list[str]]:
    """The rules and statuses that are new, unless this conversation saved them."""
    page = Page(
        context, db, project, brief.essentials_of(context, db, project, brief.MAX_TOKENS, 0)
    )
    own = conversation_of(session)
    first = [
        each
        for each in page.first
        if each.type != FOLLOW_UP and Origin.parse(each.origin).conversation != own
    ]
    arrived = changes.keys_changed_after(db, [each.key for each in first], since)
    new = [
        each
        for each in first
        if each.key in arrived and (each.key not in shown or each.text_change in arrived[each.key])
    ]
    loaded = already_loaded(db, host, context.projects(db).place_in(project), new)
    chosen = page.selection
    current = [each for each in new if not (each.key in loaded or chosen.successor_of(each))]
    chosen.take(current, budget, budget, with_related=False)
    # An earlier form that the agent has seen comes again, marked.
    seen = [each for each in page.first + page.rest if each.key in shown]
    outdated = [m for m in seen if (newer := chosen.successor_of(m)) and newer.key in chosen.taken]
    chosen.take(outdated, budget // 2, budget, with_related=False)
    lines = page.under_headings()
    if missed := sum(each.key not in chosen.taken for each in current):
        lines.append(f"{missed} more: ygg_bootstrap has them.")
    return lines, list(chosen.taken)
