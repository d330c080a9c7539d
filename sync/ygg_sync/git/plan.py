"""What one sync will do, as a plain value. Nothing here reads or writes."""

from collections.abc import Iterable, Mapping
from itertools import chain
from typing import NamedTuple

from ygg_sync.change import Rejected, id_of, parse_shared, tombstone
from ygg_sync.digest import Fingerprint
from ygg_sync.replica import Held


class Moves(NamedTuple):
    """A plan as people see it: the key of each change that travels, and of each text that goes."""

    receive: list[str]
    send: list[str]
    delete_here: list[str]
    delete_there: list[str]


class BucketPlan(NamedTuple):
    union: set[bytes]
    """The ids of the changes that both sides hold afterwards."""
    wanted: list[bytes]
    """Those of them that this machine lacks."""
    moves: Moves
    invalid: list[Rejected]
    damaged_here: int


class SyncPlan(NamedTuple):
    buckets: Mapping[int, BucketPlan]
    """Only those whose files had to be read."""
    rewrite: list[int]
    """The buckets whose file is replaced."""
    root: Fingerprint
    """The repository's, afterwards."""
    faults: list[str]
    """What is wrong with the repository, fit to show."""
    unreadable: set[str]
    """The objects that git cannot read."""

    def moves(self) -> Moves:
        planned = [bucket.moves for bucket in self.buckets.values()]
        return Moves(
            *(sorted(chain(*keys)) for keys in zip(Moves([], [], [], []), *planned, strict=True))
        )


def intact(stored: Iterable[Held]) -> list[Held]:
    return [change for change in stored if id_of(change.line) == change.id]


def plan_bucket(stored: list[Held], theirs: Mapping[bytes, bytes]) -> BucketPlan:
    """The union of both sides, less the text of every key that either side has deleted."""
    here = {change.id: change.key for change in intact(stored)}
    parsed, invalid = parse_shared(line for each, line in theirs.items() if each not in here)
    new = {change.id: change.key for change in parsed}
    both = here | new
    tombstones = {key: each for each, key in both.items() if each == tombstone(key).id}
    union = {each for each, key in both.items() if tombstones.get(key, each) == each}
    wanted = sorted(union.difference(change.id for change in stored))
    moves = Moves(
        receive=[new[each] for each in wanted],
        send=[here[each] for each in union - theirs.keys()],
        delete_here=list({here[each] for each in here.keys() - union}),
        delete_there=list({new[each] for each in new.keys() - union}),
    )
    return BucketPlan(union, wanted, moves, invalid, len(stored) - len(here))
