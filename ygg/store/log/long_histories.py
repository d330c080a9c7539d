"""Editing a memory without reading all of its versions.

Few changes of a long history decide its state, and their ids are noted here. Those few fold like
the whole, also after one more change that follows them. The note counts only while the key's rows
are the ones it was made from, so a writer that knows nothing of it cannot make it wrong.
"""

from collections.abc import Iterable

import msgspec

from ygg.domain.memory import fold, usable
from ygg.store.log import changes
from ygg.store.sqlite import state
from ygg.store.sqlite.sql import Db
from ygg_sync import merge
from ygg_sync.change import Change

TOPIC = "long_history"
# A shorter one is read whole in less time than a commit takes.
LONG_CHANGES = 64


class _Note(msgspec.Struct, array_like=True):
    extent: tuple[int, int]
    heads: list[str]
    others: list[str]


def in_brief(db: Db, key: str) -> list[Change]:
    """What gives the key's present state and its next stamp. Earlier texts may be left out."""
    return _noted(db, key) or changes.of_key(db, key)


def before(db: Db, new: Change) -> list[Change] | None:
    """A stand-in for the history, if there is one and `new` simply follows it."""
    held = _noted(db, new.key)
    if not held or new.deleted or new.stamp <= max(each.stamp for each in held):
        return None
    heads = {each.id for each in held if merge.TEXT_FIELD in each.set}
    return held if heads.issuperset(new.replaces) else None


def note(db: Db, key: str, history: list[Change]) -> None:
    """`history` is all that is now stored for the key, or folds like it."""
    folded = fold(history)
    if not (folded and folded.text and folded.text in folded.heads):
        return
    if not _is_whole(history):
        return
    ordered = merge.in_order(history)
    setters = {
        name: each.id for each in ordered for name, value in each.set.items() if usable(name, value)
    }
    heads = {each.id for each in folded.heads}
    others = {ordered[0].id, ordered[-1].id, *setters.values()} - heads
    extent = changes.extent(db, key)
    state.put(db, TOPIC, key, _Note(extent, _as_text(heads), _as_text(others)))


def forget(db: Db, keys: Iterable[str]) -> None:
    state.put_all(db, TOPIC, dict.fromkeys(keys))


def _as_text(ids: Iterable[bytes]) -> list[str]:
    return sorted(each.hex() for each in ids)


def _is_whole(history: list[Change]) -> bool:
    """Otherwise the next change to arrive could be one that is replaced already."""
    return {earlier for each in history for earlier in each.replaces} <= {c.id for c in history}


def _noted(db: Db, key: str) -> list[Change] | None:
    try:
        noted = msgspec.convert(state.get(db, TOPIC, key), _Note | None)
        if noted is None or noted.extent != changes.extent(db, key):
            return None
        wanted = list(map(bytes.fromhex, noted.heads + noted.others))
    except ValueError:  # Damage, which costs only time.
        return None
    found = changes.with_ids(db, key, wanted)
    if len(found) != len(wanted):
        return None
    others = tuple(wanted[len(noted.heads) :])
    return [_unlinked(each, others) for each in found]


def _unlinked(change: Change, others: tuple[bytes, ...]) -> Change:
    """With no links to the changes that are left out, only the heads may have a text.

    A head that is an edit stays one, by replacing a change that is here.
    """
    is_head = change.id not in others
    fields = {
        name: value for name, value in change.set.items() if is_head or name != merge.TEXT_FIELD
    }
    replaces = others[:1] if is_head and change.replaces else ()
    return msgspec.structs.replace(change, set=fields, replaces=replaces)
