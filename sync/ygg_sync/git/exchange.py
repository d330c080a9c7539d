"""Comparing a store with a place, which gives a plan, and moving the lines that the plan names.

Lines are read a few buckets at a time, and a plan holds only ids, so a large store fits in memory.
The replicas are the space and its chats, whose buckets are numbered one after the other.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from itertools import groupby
from typing import NamedTuple, Protocol

from ygg_sync import digest, roster
from ygg_sync.change import id_of, parse, parse_shared
from ygg_sync.digest import BUCKETS, EMPTY, FIRST_LEAF, fingerprint_of
from ygg_sync.git.errors import Damaged, SyncError
from ygg_sync.git.layout import (
    MAX_FILE_BYTES,
    MAX_FILE_LINES,
    Layout,
    TooLarge,
    check_junk,
    junk_in,
    slot_of,
)
from ygg_sync.git.plan import BucketPlan, Doomed, Moves, SyncPlan, doomed_in, intact, plan_bucket
from ygg_sync.git.workspace import Workspace
from ygg_sync.reconcile import GROUP_CHANGES
from ygg_sync.replica import Held, Replica, held_in
from ygg_sync.space_keys import is_chat

Progress = Callable[[], AbstractContextManager[Callable[[int, int], None]]]
"""Opened only around a long pass, so that no bar is drawn over a prompt."""

_GROUP_BYTES = 4 * 1024 * 1024
# The store is read in 64 parts, which bounds the memory that a sync takes.
_GROUP_BUCKETS = BUCKETS // 64
# Fewer buckets than this need no progress bar.
_QUICK_BUCKETS = 256


def no_progress() -> AbstractContextManager[Callable[[int, int], None]]:
    return nullcontext(lambda _done, _total: None)


class Theirs(NamedTuple):
    """One bucket as the repository has it."""

    sound: list[str]
    """The names of its undamaged files. Several only after somebody merged the branch by hand."""
    lines: dict[bytes, bytes]
    faults: list[str]
    unreadable: list[str]
    sizes: list[int]


class Files(Protocol):
    """A place's files, by bucket."""

    layout: Layout

    def names(self, bucket: int) -> list[str]: ...

    def is_doubted(self, bucket: int, /) -> bool:
        """Whether its files have to be read although their names are right."""

    def read(self, bucket: int) -> Theirs: ...


class Writer(Protocol):
    def put(self, name: str, content: bytes) -> None: ...

    def remove(self, names: Iterable[str]) -> None: ...


class BranchFiles:
    """A commit's files, by bucket."""

    def __init__(self, workspace: Workspace, layout: Layout, blobs: Mapping[str, str]) -> None:
        self.layout = layout
        self._workspace = workspace
        self._by_slot: dict[int, dict[str, str]] = defaultdict(dict)
        for name, blob in blobs.items():
            self._by_slot[slot_of(name)][name] = blob

    def names(self, bucket: int) -> list[str]:
        return list(self._by_slot[self.layout.slot(bucket)])

    def is_doubted(self, _bucket: int) -> bool:
        return False

    def read(self, bucket: int) -> Theirs:
        theirs = Theirs([], {}, [], [], [])
        for name, blob in self._by_slot[self.layout.slot(bucket)].items():
            content = self._workspace.read(blob)
            theirs.sizes.append(len(content or b""))
            if sum(theirs.sizes) > MAX_FILE_BYTES:
                raise TooLarge
            if content is None:
                theirs.unreadable.append(blob)
                theirs.faults.append(f"{name} (object {blob}) cannot be read")
            elif (lines := self.layout.decode(content, name)) is None:
                theirs.faults.append(f"{name} cannot be decrypted")
            else:
                by_id = {id_of(line): line for line in lines}
                theirs.lines.update(by_id)
                if name == self.layout.name(bucket, fingerprint_of(by_id)):
                    theirs.sound.append(name)
                else:
                    theirs.faults.append(f"{name} does not hold what its name says")
        return theirs


class Exchange:
    def __init__(self, replicas: Sequence[Replica], files: Files, progress: Progress) -> None:
        self.layout = files.layout
        self._replicas = replicas
        self._replica = replicas[0]
        self._files = files
        self._progress = progress

    def compare(self, *, read_all: bool) -> SyncPlan:
        """Changes nothing. A file's name holds its fingerprint, so equal buckets are not read."""
        due, roots = [], [EMPTY for _ in self._replicas]
        nodes = range(FIRST_LEAF, FIRST_LEAF + BUCKETS)
        leaves = [leaf for replica in self._replicas for leaf in replica.fingerprints(nodes)]
        for bucket, here in enumerate(leaves):
            names = self._files.names(bucket)
            expected = [self.layout.name(bucket, here)] if here.size else []
            if names != expected or (read_all and names) or self._files.is_doubted(bucket):
                due.append(bucket)
            elif names:
                roots[bucket // BUCKETS] = digest.total([roots[bucket // BUCKETS], here])
        buckets, rewrite, faults, unreadable, junk = {}, [], [], set(), 0
        for bucket, stored in self._stored(due):
            theirs = self._files.read(bucket)
            buckets[bucket] = plan_bucket(stored, theirs.lines, self._of(bucket).space)
            junk += junk_in(sum(theirs.sizes), theirs.lines, buckets[bucket].invalid)
            check_junk(junk)
            union = fingerprint_of(buckets[bucket].union)
            if theirs.sound != ([self.layout.name(bucket, union)] if union.size else []):
                rewrite.append(bucket)
            roots[bucket // BUCKETS] = digest.total([roots[bucket // BUCKETS], union])
            faults += theirs.faults
            unreadable.update(theirs.unreadable)
        return SyncPlan(buckets, rewrite, roots, faults, unreadable)

    def roster_lines(self) -> list[bytes]:
        """Those in the repository. None need be read if the bucket is the same on both sides."""
        key = roster.key_of(self._replica.space)
        bucket = digest.bucket_of(key)
        [here] = self._replica.fingerprints([FIRST_LEAF + bucket])
        if self._files.names(bucket) == [self.layout.name(bucket, here)]:
            return []
        return [line for line in self._files.read(bucket).lines.values() if key.encode() in line]

    def roster_alone(self) -> SyncPlan:
        """A plan that adds this machine's roster to the repository, and nothing else."""
        ours = roster.read(self._replica)
        bucket = digest.bucket_of(ours.key)
        theirs = self._files.read(bucket)
        union = {*theirs.lines, *(change.id for change in ours.changes)}
        planned = BucketPlan(union, [], Moves([], [], [], []), [], [], 0)
        rewrite = [bucket] if len(union) > len(theirs.lines) and not theirs.faults else []
        return SyncPlan({bucket: planned}, rewrite, [], [], set(theirs.unreadable))

    def arriving(self, plan: SyncPlan, space: str) -> Iterator[list[bytes]]:
        """The lines of one set to receive, a bucket at a time."""
        due = [b for b, each in plan.buckets.items() if each.wanted and self._of(b).space == space]
        for bucket in self._counted(due):
            lines = self._read_again(bucket, plan).lines
            yield [lines[each] for each in plan.buckets[bucket].wanted if each in lines]

    def deleting(self, plan: SyncPlan) -> Iterator[list[bytes]]:
        """The lines of each bucket that may delete a memory. A faulty one may hold any key."""
        for bucket, planned in plan.buckets.items():
            moves = planned.moves
            if bucket < BUCKETS and (plan.faults or moves.delete_here or moves.delete_there):
                yield list(self._read_again(bucket, plan).lines.values())

    def write(self, plan: SyncPlan, draft: Writer) -> list[str]:
        """Returns the key of each change sent. One that was deleted since the plan is left out."""
        sent = []
        for bucket, stored in self._stored(plan.rewrite):
            theirs = self._read_again(bucket, plan)
            lines = {change.id: change.line for change in intact(stored)} | theirs.lines
            union = lines.keys() & plan.buckets[bucket].union
            new = union - theirs.lines.keys()
            sent += [change.key for change in stored if change.id in new]
            name = self.layout.name(bucket, fingerprint_of(union))
            if union and name not in theirs.sound:
                draft.put(name, self.layout.encode(name, _fitting([lines[each] for each in union])))
            draft.remove(old for old in theirs.sound if old != name)
        return sent

    def _of(self, bucket: int) -> Replica:
        return self._replicas[bucket // BUCKETS]

    def _read_again(self, bucket: int, plan: SyncPlan) -> Theirs:
        theirs = self._files.read(bucket)
        if not plan.unreadable.issuperset(theirs.unreadable):
            raise Damaged(theirs.faults[0])
        return theirs

    def _counted(self, buckets: Sequence[int]) -> Iterator[int]:
        with self._progress() if len(buckets) > _QUICK_BUCKETS else no_progress() as update:
            for done, bucket in enumerate(buckets):
                update(done, len(buckets))
                yield bucket

    def _stored(self, buckets: list[int]) -> Iterator[tuple[int, list[Held]]]:
        group: dict[int, list[Held]] = {}
        for place, bucket in enumerate(self._counted(buckets)):
            if bucket not in group:
                group = {each: [] for each in buckets[place : place + _GROUP_BUCKETS]}
                for number, some in groupby(group, lambda each: each // BUCKETS):
                    first = number * BUCKETS
                    for change in held_in_buckets(
                        self._replicas[number], [b - first for b in some]
                    ):
                        group[first + digest.bucket_of(change.key)].append(change)
            yield bucket, group[bucket]


def in_batches(files: Iterable[list[bytes]]) -> Iterator[list[bytes]]:
    """Each batch is one transaction, short enough not to stall another writer."""
    batch: list[bytes] = []
    size = 0
    for lines in files:
        batch += lines
        size += sum(map(len, lines))
        if len(batch) >= GROUP_CHANGES or size >= _GROUP_BYTES:
            yield batch
            batch, size = [], 0
    yield batch


def doomed_by(replica: Replica, files: Iterable[list[bytes]]) -> Iterator[Doomed]:
    for lines in files:
        theirs = parse_shared(lines, replica.space)[0]
        buckets = {digest.bucket_of(change.key) for change in theirs}
        yield from doomed_in(list(held_in_buckets(replica, buckets)), theirs)


def _fitting(lines: list[bytes]) -> list[bytes]:
    """Sorted. Never write a file that the next sync would refuse."""
    if sum(map(len, lines)) + len(lines) > MAX_FILE_BYTES or len(lines) > MAX_FILE_LINES:
        sizes: Counter[str] = Counter()
        for line in lines:
            sizes[parse(line).key] += len(line)
        [(key, _)] = sizes.most_common(1)
        step = (
            "Forget that chat"
            if is_chat(key)
            else "Save its text as a new memory, delete the old one"
        )
        raise SyncError(
            f"the history of {key} is too long for a repository's file. {step}, and sync again"
        )
    return sorted(lines)


def held_in_buckets(replica: Replica, buckets: Iterable[int]) -> Iterator[Held]:
    return held_in(replica, digest.bucket_ranges(FIRST_LEAF + bucket for bucket in buckets))
