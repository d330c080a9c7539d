"""What ygg did for agents on this machine in the last seven days."""

from itertools import islice

from ygg.domain.shapes import Week
from ygg.store.context import Context
from ygg.store.log import changes
from ygg.store.projections import memories
from ygg.store.sqlite.sql import Db
from ygg.system import activity

# An agent that takes a nudge saves within the same turn.
_FOLLOWS_S = 600
_WEEK_S = 7 * 86400


def this_week(context: Context) -> Week:
    times = activity.this_week(context.home, context.clock())
    followed: set[str] = set()
    here = context.settings.machine_name()
    with context.store.read() as db:
        where = context.scope(db).all(archived=None)
    with context.store.read() as db:
        for at in times[activity.NUDGE]:
            saved = memories.created_between(db, where, at, at + _FOLLOWS_S)
            new = (key for key in saved if key not in followed and _saver(db, key) == here)
            followed.update(islice(new, 1))
    return Week(
        briefs=len(times[activity.BRIEF]),
        recalled=len(times[activity.RECALLED]),
        fixes=len(times[activity.FIX]),
        file_notes=len(times[activity.FILE_NOTE]),
        nudges=len(times[activity.NUDGE]),
        saves_after_nudges=len(followed),
    )


def saved_this_week(context: Context) -> int:
    """How many memories are that new, whoever saved them."""
    now = context.clock()
    with context.store.read() as db:
        return len(
            memories.created_between(db, context.scope(db).all(archived=None), now - _WEEK_S, now)
        )


def _saver(db: Db, key: str) -> str:
    """The machine that wrote its first change."""
    return min(((each.stamp, each.node) for each in changes.of_key(db, key)), default=(0, ""))[1]
