"""What ygg did for agents on this machine in the last seven days."""

from ygg.store import memories
from ygg.store.context import Context
from ygg.system import activity

# An agent that takes a nudge saves within the same turn.
_FOLLOWS_S = 600


def this_week(context: Context) -> dict[str, int]:
    """`saves_after_nudges` counts each nudge that a new memory followed within ten minutes."""
    times = activity.this_week(context.home, context.clock())
    followed: set[str] = set()
    with context.store.read() as db:
        for at in times[activity.NUDGE]:
            saved = memories.created_between(db, context.owned(archived=None), at, at + _FOLLOWS_S)
            followed.update([key for key in saved if key not in followed][:1])
    return {kind: len(each) for kind, each in times.items()} | {"saves_after_nudges": len(followed)}
