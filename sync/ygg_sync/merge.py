"""The merge rules: the union of one key's changes, and the fold that gives its state."""

from collections.abc import Callable, Collection, Iterable
from typing import Any

import msgspec

from ygg_sync.change import Change, rank

TEXT_FIELD = "content"

Usable = Callable[[str, Any], bool]


class Folded(msgspec.Struct, frozen=True, gc=False):
    fields: dict[str, Any]
    stamps: dict[str, int]
    """For each field, the stamp of the change that decided it."""
    heads: list[Change]
    """Text changes that nothing replaces, oldest first."""
    text: Change | None
    """The change whose text shows."""
    conflict: bool
    first_stamp: int
    last_stamp: int


def union(
    held: Collection[Change], incoming: Collection[Change]
) -> tuple[list[Change], list[Change]]:
    """For one key: the changes to add, and the held ones to erase.

    A marked tombstone ends the key's other changes, and a plain one ends those too.
    """
    if not held and len(incoming) == 1:  # Nearly all of a first sync.
        return list(incoming), []
    known = {change.id for change in held}
    added = list({change.id: change for change in incoming if change.id not in known}.values())
    if not (ends := [rank(change.line) for change in (*held, *added) if change.deleted]):
        return added, []
    highest = max(ends)
    return (
        [change for change in added if rank(change.line) == highest],
        [change for change in held if rank(change.line) < highest],
    )


def left_behind(changes: Collection[Change]) -> list[Change]:
    """Of one key's changes, those that its moves did not take along. None after a delete."""
    if any(change.deleted and not change.moved for change in changes):
        return []
    along = {each for change in changes for each in change.moved}
    return [each for each in changes if along and not (each.deleted or each.id in along)]


def in_order(changes: Iterable[Change]) -> list[Change]:
    """Oldest first; the id breaks ties, so every machine finds the same order."""
    unique = {change.id: change for change in changes}
    return sorted(unique.values(), key=lambda change: (change.stamp, change.id))


def fold(changes: Collection[Change], usable: Usable) -> Folded | None:
    """The state of one key, or None if it is deleted or unknown. The last writer wins per field."""
    ordered = in_order(changes) if len(changes) > 1 else list(changes)
    if not ordered:
        return None
    fields: dict[str, Any] = {}
    stamps: dict[str, int] = {}
    texts = []
    for change in ordered:
        if change.deleted:
            return None
        for name, value in change.set.items():
            if usable(name, value):
                fields[name] = value
                stamps[name] = change.stamp
                if name == TEXT_FIELD:
                    texts.append(change)
    heads, conflict = _heads(texts, ordered) if len(texts) > 1 else (texts, False)
    shown = texts[-1] if texts else None
    return Folded(fields, stamps, heads, shown, conflict, ordered[0].stamp, ordered[-1].stamp)


def _heads(texts: list[Change], every: list[Change]) -> tuple[list[Change], bool]:
    replaced = {earlier for change in texts for earlier in change.replaces}
    heads = [change for change in texts if change.id not in replaced]
    # A missing link may be what joins two heads into one line of edits.
    whole = replaced <= {change.id for change in every}
    return heads, whole and len({head.set[TEXT_FIELD] for head in heads}) > 1
