"""What the end of a conversation has to wait for."""

from ygg.domain.jsontype import Json
from ygg.domain.memory import MEMORY_PREFIXES
from ygg.git_sync.records import Records
from ygg.git_sync.status import lacks_any, state_of
from ygg.store.chats import placing
from ygg.store.context import Context
from ygg.store.log.replica import StoreHoldings
from ygg.system import save_marks
from ygg.system.home import Home
from ygg_sync.change import Change, is_local
from ygg_sync.space_keys import is_bookkeeping


def is_save(added: list[Change], origin: object) -> bool:
    """Whether this machine wrote something that may leave it."""
    return origin is None and not all(is_local(e.key) or is_bookkeeping(e.key) for e in added)


def on_commit(home: Home, added: list[Change], origin: object) -> None:
    if is_save(added, origin):
        is_memory = any(each.key.startswith(MEMORY_PREFIXES) for each in added)
        save_marks.note_save(home, is_memory=is_memory)


def unsent(context: Context) -> Json:
    """`places` are those that lack something, of the automatic ones and a runner's."""
    held = StoreHoldings(context.store)
    states = [
        state_of(each, held)
        for each in Records(context.home, context.settings).all
        if each.auto or held.is_runner(each.space)
    ]
    with context.store.read_chats() as chats:
        sends_chats = bool(chats and placing.consents(chats))
    return {
        "has_places": bool(states),
        "places": [each for each in states if lacks_any(each)],
        "sends_chats": sends_chats,
    }
