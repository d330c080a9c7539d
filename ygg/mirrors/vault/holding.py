"""Which spaces the vault holds. A vault is often synced by another tool, so none is implied."""

from collections.abc import Sequence

from ygg.errors import Refusal
from ygg.store import spaces, state
from ygg.store.sql import Db
from ygg_sync.spaces import LOCAL, SHARED

_TOPIC = "vault_spaces"


def held(db: Db) -> list[str]:
    chosen = state.get(db, _TOPIC, "ids")
    return [SHARED, LOCAL] if chosen is None else list(chosen)


def names(db: Db) -> list[str]:
    known = spaces.names(db)
    return [known[id] for id in held(db) if id in known]


def choose(db: Db, ids: Sequence[str]) -> None:
    """With none, the default."""
    state.put(db, _TOPIC, "ids", list(dict.fromkeys(ids)) or None)


def check(db: Db, space: str) -> None:
    if space not in held(db):
        raise Refusal(refusal(db, space))


def refusal(db: Db, space: str) -> str:
    return (
        f"its space, {spaces.names(db).get(space, space)}, is not one that the vault holds. "
        "`ygg vault --space NAME` chooses those"
    )
