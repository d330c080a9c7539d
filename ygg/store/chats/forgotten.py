"""Which chats were forgotten, noted in the memories' file.

Their transcripts may still exist, and would be read again if the chats' file lost its tombstones.
"""

from collections.abc import Iterable

from ygg.domain.chat import key_for, stem_of
from ygg.store.sqlite import state
from ygg.store.sqlite.sql import Db
from ygg_sync.space_keys import LOCAL

_TOPIC = "forgotten_chat"


def note(memories: Db, keys: Iterable[str]) -> None:
    state.put_all(memories, _TOPIC, dict.fromkeys(map(stem_of, keys), True))


def keys(memories: Db) -> list[str]:
    """One for each. Deleting it ends the chat under every other key too."""
    return [key_for(stem, LOCAL) for stem in state.all_of(memories, _TOPIC)]
