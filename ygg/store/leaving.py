"""What is remembered of the memories of a space that this machine has left."""

from collections.abc import Collection
from hashlib import sha256

from ygg.domain.memory import SPACE_MEMORY_PREFIX
from ygg.store import changes, spaces, state
from ygg.store.sql import Db
from ygg_sync.spaces import space_of

_LEFT_KEYS_TOPIC = "left_keys"


def gone_among(db: Db, keys: Collection[str]) -> set[str]:
    """Those that were deleted or moved, or went with a space that this machine left."""
    erased = spaces.left(db)
    return changes.deleted_among(db, keys) | {key for key in keys if space_of(key) in erased}


def mark_left(db: Db, id: str) -> None:
    spaces.note_left(db, id)
    # A move into it left tombstones outside, which a restore would otherwise take for deletes.
    keys = (held.key for held in changes.stream(db, id))
    marks = {mark_of(key) for key in keys if key.startswith(SPACE_MEMORY_PREFIX)}
    state.put(db, _LEFT_KEYS_TOPIC, id, sorted(marks | left_keys(db)[id]))


def left_keys(db: Db) -> dict[str, set[str]]:
    """For each space that was left, the `mark_of` each memory's key that it had."""
    return {id: set(state.get(db, _LEFT_KEYS_TOPIC, id) or ()) for id in spaces.left(db)}


def mark_of(key: str) -> str:
    """Recognises a key without giving it away."""
    return sha256(key.encode()).hexdigest()[:16]
