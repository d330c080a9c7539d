"""What a forgotten chat takes along from the memories' file."""

from collections.abc import Iterable

from ygg.domain.chat import handover_mark_in
from ygg.store.chats import forgotten
from ygg.store.log import changes
from ygg.store.projections import handovers
from ygg.store.store import Store
from ygg_sync.space_keys import is_chat


def withdraw_handovers(memories: Store, ended: Iterable[str]) -> None:
    """A hand-over is the short form of a chat, and goes when that is forgotten.

    The same write notes the chat as forgotten.
    """
    with memories.chats_to_write().read() as db:
        deleted = changes.deleted_among(db, filter(is_chat, ended))
    if marks := tuple(map(handover_mark_in, deleted)):
        with memories.write() as transaction:
            forgotten.note(transaction.db, deleted)
            held = handovers.newest_first(transaction.db)
            doomed = {key: each for key, each in held if each.conversation.startswith(marks)}
            transaction.add(handovers.withdrawn(doomed))
