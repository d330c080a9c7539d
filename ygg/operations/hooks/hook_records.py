"""Keeping what hooks read without the store in step with it: file hints and conversations."""

from contextlib import suppress

from ygg.domain.memory import FILE, META
from ygg.store.context import Context
from ygg.store.projections import memories
from ygg.system import conversation, marks
from ygg.system.home import Home
from ygg_sync import atomic
from ygg_sync.change import Change

_FIELD = f'"{META}{FILE}'.encode()


def drop_hints(home: Home) -> None:
    """Until the next upkeep writes them again, a hook asks the store about every file."""
    with suppress(OSError):
        atomic.remove(home.run / marks.HINTS_FILE)


def on_commit(home: Home, added: list[Change], _origin: object) -> None:
    """Before a save is acknowledged, so that the very next read of its file finds it."""
    if any(_FIELD in change.line for change in added):
        drop_hints(home)


def lacks_hints(context: Context) -> bool:
    return not (context.home.run / marks.HINTS_FILE).exists()


def follow(context: Context, deleted: list[str]) -> None:
    from ygg.operations.hooks import recent_failures

    path = context.home.run / marks.HINTS_FILE
    if deleted:
        atomic.remove(path)
        conversation.forget(context.home, deleted)
        recent_failures.forget(context.home)
    if not path.exists():
        # Inside a write, so that no save falls between reading the store and writing the hints.
        with context.store.write() as transaction, suppress(OSError):
            hints = set(map(marks.hint_of, memories.anchors(transaction.db)))
            atomic.replace(path, "\n".join(sorted(hints)).encode())
