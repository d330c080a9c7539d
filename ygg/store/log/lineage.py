"""A memory's line of keys, through moves and revivals.

A move writes the history again under a key with the same stem, and ends the old key with a marked
tombstone. A revival after a delete starts a new line, under the deleted key's successor.

The stem finds the keys of a line in an index. The trail in a history (`domain/history.py`) proves
that they belong together, since imported keys can share a stem too.

After every write, `consequences` keeps these true:
    - An edit that a move left behind is saved: in the moved memory, or else in a local copy.
    - A delete of any key of a line deletes the others. Deleting a local copy deletes only that.
    - A space has one live key of a line.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

from sqlalchemy import delete, insert, select

from ygg.domain import history, keys
from ygg.domain.memory import BY_MOVE, KEPT_HERE, MEMORY_PREFIXES, META, SPACE_MEMORY_PREFIX
from ygg.store.log import changes
from ygg.store.placing import rosters, spaces
from ygg.store.sqlite import state
from ygg.store.sqlite.sql import Db, Prepared, each, elements, listed
from ygg.store.sqlite.tables import ended_keys, memories
from ygg_sync import change as change_format
from ygg_sync import merge
from ygg_sync.change import Change, marked_tombstones, tombstone
from ygg_sync.merge import TEXT_FIELD
from ygg_sync.space_keys import space_of

_LEFT_KEYS_TOPIC = "left_keys"
# For an edit that arrives without the change that named its project.
_UNKNOWN_PROJECT = "moved away"
_start = elements().c.value
_LIVE, _ENDED = (
    Prepared(select(key).where(key.between(_start, _start.concat("~"))))
    for key in (memories.c.key, ended_keys.c.key)
)
_ENDED_AMONG = Prepared(select(ended_keys).where(ended_keys.c.key.in_(each())))
_NOTE_ENDED = Prepared(insert(ended_keys).prefix_with("OR IGNORE"))
_FORGET_ENDED = Prepared(delete(ended_keys).where(ended_keys.c.key.in_(each())))


class Path(NamedTuple):
    ended: list[str]
    """The keys that the memory is known to have had, oldest first."""
    alive_as: str | None


class Consequences(NamedTuple):
    changes: list[Change]
    dropped: list[str]
    """Local copies whose edits are now in the moved memory."""


# Looking keys up


def note_ended(db: Db, ended: Collection[str], forgotten: Collection[str]) -> None:
    _NOTE_ENDED.run_each(db, [(key,) for key in ended])
    if forgotten:
        _FORGET_ENDED.run(db, listed(forgotten))


def live_kin(db: Db, of: Iterable[str]) -> dict[str, list[str]]:
    """By stem, the keys of the memories here that have the stem of one of these."""
    return _kin(db, _LIVE, of)


def ended_kin(db: Db, of: Iterable[str]) -> dict[str, list[str]]:
    return _kin(db, _ENDED, of)


def _kin(db: Db, query: Prepared, of: Iterable[str]) -> dict[str, list[str]]:
    starts = [prefix + stem for stem in set(map(keys.stem_of, of)) for prefix in MEMORY_PREFIXES]
    found = defaultdict(list)
    for (key,) in query.rows(db, listed(starts)) if starts else ():
        found[keys.stem_of(key)].append(key)
    return found


def follow(
    db: Db, starts: Collection[str], also_known: Mapping[str, Collection[str]] = {}
) -> dict[str, Path]:
    """What became of each key. `also_known` has more ended keys by stem, such as a backup's."""
    live, ended = live_kin(db, starts), ended_kin(db, starts)
    paths = {}
    for start in starts:
        stem = keys.stem_of(start)
        alive = live.get(stem, [])
        known = {*alive, *ended.get(stem, ()), *also_known.get(stem, ())}
        spaces_seen, steps = sorted(set(map(space_of, known))), [start]
        for key in steps:
            after = (keys.copied(key), *(keys.moved(key, space) for space in spaces_seen))
            steps += [each for each in after if each in known]
        found = [key for key in steps if key in alive]
        if alive and not found:  # It may have passed through a space that is not here.
            trails = changes.of_keys(db, alive).items()
            found = [k for k, held in trails if keys.mark_of(start) in history.former_marks(held)]
        # A local copy sorts first, and is the last choice.
        now = start if start in alive else max(found, default=None)
        paths[start] = Path([key for key in steps if key in known and key not in alive], now)
    return paths


def moved_to(db: Db, old: Collection[str]) -> dict[str, str]:
    """For each of these keys whose memory lives on under another one here, that one."""
    return {key: now for key, (_, now) in follow(db, old).items() if now and now != key}


def ended_among(db: Db, among: Iterable[str]) -> set[str]:
    """The keys of memories that were deleted or moved."""
    return {key for (key,) in _ENDED_AMONG.rows(db, listed(among))}


def moved_among(db: Db, among: Iterable[str]) -> set[str]:
    ended = ended_among(db, among)
    return ended - changes.deleted_among(db, ended)


def gone_among(db: Db, among: Collection[str]) -> set[str]:
    """Those that were deleted or moved, or went with a space that this machine left."""
    left = spaces.left(db)
    return ended_among(db, among) | {key for key in among if space_of(key) in left}


def current(db: Db, first: str) -> str:
    """The key that a record has now. Each time that one is deleted, its successor takes over."""
    while changes.deleted_among(db, [first]):
        first = keys.successor(first)
    return first


def next_keys(db: Db, old: Iterable[str], space: str) -> dict[str, str]:
    """The key that each gets in `space`. One that has been there and moved on is passed over."""
    new = {key: keys.moved(key, space) for key in old}
    while used := moved_among(db, new.values()):
        new |= {key: keys.moved(each, space) for key, each in new.items() if each in used}
    return new


def note_left(db: Db, space: str) -> None:
    """An import must not bring the memories of a space that was left back into `shared`."""
    held = (each.key for each in changes.stream(db, space))
    marks = {keys.mark_of(key) for key in held if key.startswith(SPACE_MEMORY_PREFIX)}
    marks.update(state.get(db, _LEFT_KEYS_TOPIC, space) or ())
    state.put(db, _LEFT_KEYS_TOPIC, space, sorted(marks))


def left_keys(db: Db) -> dict[str, set[str]]:
    """For each space that was left, the `keys.mark_of` each memory's key that it had."""
    return {id: set(state.get(db, _LEFT_KEYS_TOPIC, id) or ()) for id in spaces.left(db)}


# Keeping a line whole


def local_copy(
    db: Db, held: Collection[Change], why: str, *, is_asked_for: bool = False
) -> tuple[str, list[Change]]:
    """The key of the memory's copy on this machine, and the changes that it lacks.

    A copy that was deleted is made again only if it `is_asked_for`.
    """
    last = merge.in_order(held)[-1]
    key = keys.copied(last.key)
    while (ended_among if is_asked_for else moved_among)(db, [key]):
        key = keys.copied(key)
    there = changes.of_key(db, key)
    written = history.continued(held, key, held=there)
    if not there or (written and _is_as_copied(there)):
        fields = {META + KEPT_HERE: why}
        if not any("project" in each.set for each in (*held, *there)):
            fields["project"] = _UNKNOWN_PROJECT
        written.append(change_format.write(key, last.stamp, history.TRAIL_NODE, fields))
    return key, written


def consequences(
    db: Db,
    before: Mapping[str, list[Change]],
    met: Mapping[str, list[Change]],
) -> Consequences:
    """What follows from a write to these keys, which is stored already.

    `before` is what each key held, and `met` what the write brought, stored or not.
    """
    live, ended = live_kin(db, met), ended_kin(db, met)
    by_stem = defaultdict(list)
    for key in met:
        by_stem[keys.stem_of(key)].append(key)
    kin = {stem: [*live.get(stem, ()), *ended.get(stem, ())] for stem in by_stem}
    held = changes.of_keys(db, (key for each in kin.values() if len(each) > 1 for key in each))
    found = Consequences([], [])
    for stem, touched in by_stem.items():
        line = _Line({key: held[key] for key in kin[stem] if key in held})
        if deletes := line.deletes(before.get(key, []) for key in touched):
            found.changes.extend(deletes)
        else:
            line.merge_copies(found)
        for key in touched:
            own = before.get(key, [])
            if not (late := merge.left_behind([*own, *met[key]])):
                continue
            whole = [each for each in own if not each.deleted] + late
            if heirs := line.heirs(key):
                found.changes.extend(each for heir in heirs for each in line.carried(whole, heir))
            # An edit that only passes by is saved by the machine that wrote it, if that still can.
            elif any(TEXT_FIELD in each.set for each in whole) and not all(
                each not in own and rosters.writer_still_holds(db, each) for each in late
            ):
                found.changes.extend(local_copy(db, whole, BY_MOVE)[1])
    return found


class _Line:
    """The keys with one stem, if there are several, and their changes."""

    def __init__(self, held: dict[str, list[Change]]) -> None:
        self._held = held
        self._marks = {
            key: history.former_marks(each) | {keys.mark_of(key)} for key, each in held.items()
        }
        # Keys that no trail names are left out: an import can give thousands of them one stem.
        traced = {mark for marks in self._marks.values() if len(marks) > 1 for mark in marks}
        self._live = {
            key: each
            for key, each in held.items()
            if keys.mark_of(key) in traced and not any(change.deleted for change in each)
        }
        self._deleted = {key for key, each in held.items() if each == [tombstone(key)]}

    def heirs(self, key: str) -> list[str]:
        """Where the key's memory lives on. Two moves that were made apart give two."""
        return [
            heir
            for heir, held in self._live.items()
            if keys.mark_of(key) in self._marks[heir] and not history.is_copy(held)
        ]

    def carried(self, edits: Collection[Change], heir: str) -> list[Change]:
        held = self._live[heir]
        named = [each.set["project"] for each in merge.in_order(held) if "project" in each.set]
        return history.continued(edits, heir, project=named[-1] if named else None, held=held)

    def deletes(self, earlier: Iterable[list[Change]]) -> list[Change]:
        """`earlier` has the histories that this write may have erased, with their trails."""
        marks = set(map(keys.mark_of, self._deleted))
        for held in earlier:
            if held and held[0].key in self._deleted and not history.is_copy(held):
                marks |= history.former_marks(held)
        reached = (key for key in self._held.keys() - self._deleted if self._marks[key] & marks)
        return list(map(tombstone, reached))

    def merge_copies(self, found: Consequences) -> None:
        for key, held in self._live.items():
            twins = [
                other
                for other in self._live
                if other != key and self._marks[key] & self._marks[other]
                if not history.is_copy(self._live[other])
            ]
            if history.is_copy(held):
                # Not into the key that it was copied from, and not what was written here since.
                heirs = [each for each in twins if keys.mark_of(each) not in self._marks[key]]
                if heirs and _is_as_copied(held):
                    found.changes.extend(new for heir in heirs for new in self.carried(held, heir))
                    found.dropped.append(key)
            elif (keeper := self._keeper(key, twins)) != key:
                found.changes.extend(self.carried(held, keeper))
                found.changes.extend(marked_tombstones(key, (each.id for each in held)))

    def _keeper(self, key: str, twins: list[str]) -> str:
        """Which key stays in this one's space. Never one that the memory has moved on from, since
        its tombstone may still be on the way."""
        rivals = [key, *(each for each in twins if space_of(each) == space_of(key))]
        latest = [old for old in rivals if not any(self._follows(new, old) for new in rivals)]
        return min(latest or rivals)

    def _follows(self, new: str, old: str) -> bool:
        return keys.mark_of(old) in self._marks[new] and keys.mark_of(new) not in self._marks[old]


def _is_as_copied(held: list[Change]) -> bool:
    copied_at = max((each.stamp for each in held if META + KEPT_HERE in each.set), default=-1)
    return history.kept_here(held) == BY_MOVE and all(each.stamp <= copied_at for each in held)
