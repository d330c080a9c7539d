"""Keeping the hints in step with the store, by which a tool hook passes over most files."""

from contextlib import suppress

from ygg.domain.memory import FILE, META
from ygg.store import memories
from ygg.store.context import Context
from ygg.system import file_hints
from ygg.system.home import Home
from ygg_sync import atomic
from ygg_sync.change import Change

_FIELD = f'"{META}{FILE}'.encode()


def on_commit(home: Home, added: list[Change], _origin: object) -> None:
    """Before a save is acknowledged, so that the very next read of its file asks the store."""
    if any(_FIELD in change.line for change in added):
        with suppress(OSError):
            (home.run / file_hints.NAME).unlink(missing_ok=True)


def follow(context: Context, deleted: list[str]) -> None:
    path = context.home.run / file_hints.NAME
    if deleted or not path.exists():
        # Inside a write, so that no save falls between reading the store and writing the hints.
        with context.store.write() as transaction, suppress(OSError):
            hints = set(map(file_hints.hint_of, memories.anchors(transaction.db)))
            path.unlink(missing_ok=True)
            atomic.replace(path, "\n".join(sorted(hints)).encode())
