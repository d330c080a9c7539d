"""Writing a memory's history again under another key, as a move does."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import msgspec

from ygg.domain.memory import INVERSE_RELATION, META, RELATION
from ygg_sync import change as change_format
from ygg_sync import merge
from ygg_sync.change import Change, is_key

Rename = Callable[[str], str | None]
"""Gives the key that stands for another memory's in the new history, or None to leave it out."""

_KEY_VALUES = (META + "superseded_by", "same_as")
_CHANGE_VALUE = META + "merged_at_change"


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
    new_ids: dict[bytes, bytes] = {}
    written = []
    for change in merge.in_order(history):
        if twin := twins.get(essence(change)):
            new_ids[change.id] = twin
            continue
        fields = _renamed(change, rename, new_ids)
        if project is not None and "project" in fields:
            fields["project"] = project
        replaces = [new_ids[old] for old in change.replaces if old in new_ids]
        written.append(change_format.write(key, change.stamp, change.node, fields, replaces))
        new_ids[change.id] = written[-1].id
    return written


def essence(change: Change) -> bytes:
    """What stays the same when a change is rewritten."""
    kept = {
        name: value
        for name, value in change.set.items()
        if name not in ("project", _CHANGE_VALUE, *_KEY_VALUES) and not _is_edge(name)
    }
    return msgspec.json.encode([change.stamp, change.node, kept], order="sorted")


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
        else:
            fields[name] = value
    return fields
