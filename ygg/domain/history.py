"""Writing a memory's history again under another key, as a move does.

The new history gets one more change, its trail. That names the former key by a hash, and gives the
stamps of the former key's last texts, so that an edit which arrives late still finds its base.
"""

from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any

import msgspec

from ygg.domain import keys
from ygg.domain.memory import BY_EDIT, BY_MOVE, INVERSE_RELATION, KEPT_HERE, META, RELATION
from ygg_sync import change as change_format
from ygg_sync import merge
from ygg_sync.change import Change, is_key
from ygg_sync.merge import TEXT_FIELD
from ygg_sync.space_keys import space_of

Rename = Callable[[str], str | None]
"""Gives the key that stands for another memory's in the new history, or None to leave it out."""

# Stands for the machine's name, so that two machines which make one move write equal changes.
TRAIL_NODE = "move"
_WAS = "was:"
# An edit of a still older text shows as a conflict, which loses nothing.
_BASES = 32
_KEY_VALUES = (META + "superseded_by", "same_as")
_CHANGE_VALUE = META + "merged_at_change"
_KEPT = META + KEPT_HERE


def is_trail(change: Change) -> bool:
    return change.node == TRAIL_NODE and any(name.startswith(_WAS) for name in change.set)


def former_marks(history: Iterable[Change]) -> set[str]:
    """The `keys.mark_of` each key that the memory has had before."""
    names = (name for change in history if change.node == TRAIL_NODE for name in change.set)
    return {name.removeprefix(_WAS) for name in names if name.startswith(_WAS)}


def kept_here(history: Iterable[Change]) -> str:
    return next((str(each.set[_KEPT]) for each in history if each.set.get(_KEPT)), "")


def is_copy(history: Iterable[Change]) -> bool:
    """Whether ygg made this local memory from one that other machines have."""
    return kept_here(history) in (BY_MOVE, BY_EDIT)


def continued(
    history: Collection[Change],
    key: str,
    *,
    project: str | None = None,
    held: Sequence[Change] = (),
) -> list[Change]:
    """What `key` needs to take over from the key of `history`. See `rewritten`."""
    ordered = merge.in_order(history)
    old = ordered[0].key

    def rename(other: str) -> str | None:
        """The other memories of its space are named as if they had made the same move."""
        if space_of(other) != space_of(old):
            return None
        return other if space_of(old) == space_of(key) else keys.moved(other, space_of(key))

    written = rewritten(ordered, key, rename, project=project, held=held)
    # Other machines give their copies the same key, and may delete those.
    if keys.mark_of(old) not in former_marks(held) and not is_copy(ordered):
        texts = [each for each in ordered if TEXT_FIELD in each.set][-_BASES:]
        trail = {_WAS + keys.mark_of(old): {each.id.hex(): each.stamp for each in texts}}
        written.append(change_format.write(key, ordered[0].stamp, TRAIL_NODE, trail))
    return written


def rewritten(
    history: Iterable[Change],
    key: str,
    rename: Rename,
    *,
    project: str | None = None,
    held: Sequence[Change] = (),
) -> list[Change]:
    """The changes that `key` lacks. Equal input gives equal bytes on every machine.

    `held` is what the key has already. `project` replaces every project that the history names.
    """
    twins = {essence(change): change.id for change in held}
    new_ids = _bases(held)
    written = []
    for change in merge.in_order(history):
        if twin := twins.get(essence(change)):
            new_ids[change.id] = twin
            continue
        fields = _renamed(change, rename, new_ids)
        if project is not None and "project" in fields:
            fields["project"] = project
        if fields:
            replaces = [new_ids[old] for old in change.replaces if old in new_ids]
            written.append(change_format.write(key, change.stamp, change.node, fields, replaces))
            new_ids[change.id] = written[-1].id
    return written


def essence(change: Change) -> bytes:
    """What stays the same when a change is rewritten."""
    kept = {
        name: value
        for name, value in change.set.items()
        if name not in ("project", _KEPT, _CHANGE_VALUE, *_KEY_VALUES) and not _is_edge(name)
    }
    return msgspec.json.encode([change.stamp, change.node, kept], order="sorted")


def _bases(held: Sequence[Change]) -> dict[bytes, bytes]:
    """For the id of each text under a former key, its id in `held`."""
    by_stamp = {each.stamp: each.id for each in merge.in_order(held) if TEXT_FIELD in each.set}
    trails = (value for each in held if is_trail(each) for value in each.set.values())
    try:
        stamps = msgspec.convert(list(trails), list[dict[str, int]])
        return {
            bytes.fromhex(old): by_stamp[stamp]
            for trail in stamps
            for old, stamp in trail.items()
            if stamp in by_stamp
        }
    except ValueError:  # Any member can write anything there.
        return {}


def _is_edge(field: str) -> bool:
    return field.startswith((RELATION, INVERSE_RELATION))


def _renamed(change: Change, rename: Rename, new_ids: dict[bytes, bytes]) -> dict[str, Any]:
    fields = {}
    for name, value in change.set.items():
        start, _, other = name.rpartition(":")
        if _is_edge(name) and is_key(other):
            if new := rename(other):
                fields[f"{start}:{new}"] = value
        elif name in _KEY_VALUES and isinstance(value, str) and is_key(value):
            fields[name] = rename(value)
        elif name == _CHANGE_VALUE:
            same = (new.hex() for old, new in new_ids.items() if old.hex() == value)
            fields[name] = next(same, value)
        elif name != _KEPT:
            fields[name] = value
    return fields
