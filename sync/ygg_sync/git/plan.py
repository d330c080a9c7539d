"""What one sync will do, as a plain value. Nothing here reads or writes."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from typing import NamedTuple

from ygg_sync import merge
from ygg_sync.change import ALIVE, MOVED, Change, Rejected, id_of, parse_shared, rank
from ygg_sync.digest import Fingerprint
from ygg_sync.replica import Held
from ygg_sync.space_keys import space_of


class Moves(NamedTuple):
    """A plan as people see it: the key of each change that travels, and of each text that goes."""

    receive: list[str]
    send: list[str]
    delete_here: list[str]
    delete_there: list[str]


class Doomed(NamedTuple):
    """One key's changes, which a tombstone from the other side would erase."""

    changes: list[Change]
    is_here: bool


class BucketPlan(NamedTuple):
    union: set[bytes]
    """The ids of the changes that both sides hold afterwards."""
    wanted: list[bytes]
    """Those of them that this machine lacks, and any edit that a move may have left behind."""
    moves: Moves
    conflicts: list[str]
    """The keys that have two texts here afterwards, and had not before."""
    invalid: list[Rejected]
    damaged_here: int
    ended: frozenset[str] = frozenset()
    """The keys that either side has deleted or moved."""


class SyncPlan(NamedTuple):
    buckets: Mapping[int, BucketPlan]
    """Only those whose files had to be read."""
    rewrite: list[int]
    """The buckets whose file is replaced."""
    roots: list[Fingerprint]
    """The repository's afterwards: of the space, and of its chats."""
    faults: list[str]
    """What is wrong with the repository, fit to show."""
    unreadable: set[str]
    """The objects that git cannot read."""

    def conflicts(self) -> list[str]:
        return [key for bucket in self.buckets.values() for key in bucket.conflicts]

    def moves(self) -> Moves:
        planned = [bucket.moves for bucket in self.buckets.values()]
        return Moves(
            *(sorted(chain(*keys)) for keys in zip(Moves([], [], [], []), *planned, strict=True))
        )


def intact(stored: Iterable[Held]) -> list[Held]:
    return [change for change in stored if id_of(change.line) == change.id]


def plan_bucket(stored: list[Held], theirs: Mapping[bytes, bytes], space: str) -> BucketPlan:
    """The union of both sides, less the text of every key that either side has deleted."""
    ours = intact(stored)
    here = {change.id: change.key for change in ours}
    parsed, invalid = parse_shared((line for id, line in theirs.items() if id not in here), space)
    new = {change.id: change.key for change in parsed}
    both = here | new
    ranks = {c.id: rank(c.line) for c in ours} | {c.id: rank(c.line) for c in parsed}
    ended = {
        both[each]: ranks[each] for each in sorted(ranks, key=ranks.__getitem__) if ranks[each]
    }
    union = {each for each, key in both.items() if ranks[each] == ended.get(key, ALIVE)}
    wanted = sorted(union.difference(change.id for change in stored))
    # The store looks at these before the repository drops them: it may have their only copy.
    late = [each for each in new.keys() - union if ended[new[each]] == MOVED]
    moves = Moves(
        receive=[new[each] for each in wanted],
        send=[here[each] for each in union - theirs.keys()],
        delete_here=list({here[each] for each in here.keys() - union if not ranks[each]}),
        delete_there=list({new[each] for each in new.keys() - union if not ranks[each]}),
    )
    conflicts = _new_conflicts(ours, [change for change in parsed if change.id in union])
    damaged = len(stored) - len(here)
    return BucketPlan(
        union, wanted + sorted(late), moves, conflicts, invalid, damaged, frozenset(ended)
    )


def doomed_in(stored: list[Held], theirs: list[Change]) -> Iterator[Doomed]:
    """What each side's tombstones would erase on the other."""
    ours = _parsed(intact(stored))
    for side, deleting, is_here in ((ours, theirs, True), (theirs, ours, False)):
        deleted = {change.key for change in deleting if change.deleted}
        for key, changes in _by_key(side).items():
            if key in deleted:
                yield Doomed(changes, is_here)


def _parsed(held: list[Held]) -> list[Change]:
    return parse_shared((each.line for each in held), space_of(held[0].key))[0] if held else []


def _new_conflicts(ours: list[Held], arriving: list[Change]) -> list[str]:
    found, held = [], {change.key for change in ours}
    for key, new in _by_key(arriving).items():
        if len(new) == 1 and key not in held:
            continue
        before = _parsed([change for change in ours if change.key == key])
        if _has_conflict(before + new) and not _has_conflict(before):
            found.append(key)
    return found


def _has_conflict(changes: list[Change]) -> bool:
    def is_text(name: str, value: object) -> bool:
        return name == merge.TEXT_FIELD and type(value) is str and bool(value.strip())

    folded = merge.fold(changes, is_text) if len(changes) > 1 else None
    return bool(folded and folded.conflict)


def _by_key(changes: list[Change]) -> dict[str, list[Change]]:
    grouped = defaultdict(list)
    for change in changes:
        grouped[change.key].append(change)
    return grouped
