"""The followers that keep notes in step. They load nothing more until they have work."""

from ygg.store.context import Context
from ygg.store.log import changes
from ygg.store.sqlite import state

_DAEMON_TURN_S = 60.0
_CLIENT_TURN_S = 2.0


def follow_vault(context: Context, deleted: list[str]) -> None:
    folder = context.settings["vault"]
    with context.store.read() as db:
        seen = state.all_of(db, "vault")
        if not (folder or seen):
            return
        seen.pop("swept_at", None)
        in_step = seen == {"folder": folder, "position": changes.position(db)}
    if deleted or not in_step:
        from ygg.mirrors.vault import vault

        vault.keep_up(context, deleted, _DAEMON_TURN_S if context.in_daemon else _CLIENT_TURN_S)


def remove_leftovers(context: Context, deleted: list[str]) -> None:
    if deleted or context.facts("notes_owed"):
        from ygg.mirrors.vault import leftovers

        leftovers.remove(context, deleted)
