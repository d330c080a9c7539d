"""The upkeep follower for instruction files. It loads nothing more until there is a block."""

from ygg.mirrors.instructions import TOPIC
from ygg.store.context import Context
from ygg.store.log import changes
from ygg.store.sqlite import state


def follow(context: Context, deleted: list[str]) -> None:
    with context.store.read() as db:
        if not state.all_of(db, TOPIC):
            return
        version = changes.position(db)
    # Upkeep also follows reads, which change no block.
    if deleted or context.resident.get(TOPIC) != version:
        from ygg.mirrors.instructions.blocks import refresh

        context.resident[TOPIC] = version if refresh(context, deleted) else None
