"""Finding out what became of a memory that a source holds.

A key ends with a tombstone when its memory moves and when it is deleted. The next key follows
from it either way, so the trail can be walked, and every machine finds the same end.
"""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field

from ygg.domain import history, keys
from ygg.domain.memory import Memory
from ygg.operations.restore.source import RestoreSource
from ygg.store import changes, leaving, memories, spaces
from ygg.store.memories import Filter
from ygg.store.projects import Projects
from ygg.store.sql import Db
from ygg_sync import merge
from ygg_sync.change import Change
from ygg_sync.spaces import LOCAL, SHARED, space_of


@dataclass
class Trail:
    keys: list[str] = field(default_factory=list)
    """Those that the memory has had, oldest first."""
    is_deleted: bool = False
    """Whether the last one has a tombstone. Otherwise the store merely lacks it."""
    alive_as: str | None = None

    def next_key(self, space: str) -> str:
        """The key under which it comes back in `space`."""
        key = keys.successor(self.keys[-1]) if self.is_deleted else self.keys[-1]
        return key if space_of(key) == space else keys.moved(key, space)


def live_keys(db: Db) -> set[str]:
    return set(memories.keys(db, Filter(archived=None)))


def trace(db: Db, source: RestoreSource, live: Collection[str]) -> list[Trail]:
    """One trail for each memory of the source, however many of its keys the source has."""
    left = leaving.left_keys(db)
    everywhere = {SHARED, LOCAL, *spaces.ids(db), *left, *map(space_of, source.histories)}
    trails = {key: Trail() for key in source.histories}
    steps = {(key, key) for key in trails}
    while steps:
        deleted = changes.deleted_among(db, {key for _, key in steps})
        following: set[tuple[str, str]] = set()
        for start, key in sorted(steps):
            trail = trails[start]
            is_deleted = key in deleted or key in source.deleted
            was_left = space_of(key) in left and leaving.mark_of(key) in left[space_of(key)]
            if key in live:
                trail.alive_as = key
            elif is_deleted or was_left or key in source.histories:
                trail.keys = [*(each for each in trail.keys if each != key), key]
                trail.is_deleted = is_deleted
                following.update((start, each) for each in _after(key, everywhere))
        steps = following
    longest_last = sorted(trails.values(), key=lambda trail: len(trail.keys))
    return list({trail.keys[-1]: trail for trail in longest_last}.values())


def _after(key: str, everywhere: Collection[str]) -> Iterator[str]:
    revived = keys.successor(key)
    yield revived
    for space in everywhere:
        if space != space_of(key):
            yield keys.moved(key, space)
            yield keys.moved(revived, space)


def alive_elsewhere(db: Db, lost: Collection[Memory], source: RestoreSource) -> dict[str, str]:
    """The live key of each whose trail breaks off, in a space that this machine never held.

    It is told by its first text, which keeps its time and its machine under every key.
    """
    born_then = memories.created_at_times(db, {memory.created_at for memory in lost})
    by_birth: dict[bytes | None, list[str]] = {}
    for key, held in changes.of_keys(db, born_then).items():
        by_birth.setdefault(_birth(held), []).append(key)
    projects = Projects(db)
    return {
        memory.key: key
        for memory in (lost if by_birth else ())
        for key in by_birth.get(_birth(source.histories[memory.key].values()), ())
        # An import gives one text in two projects the same birth.
        if keys.stem_of(key) == keys.stem_of(memory.key)
        or (key not in source.present and projects.same(born_then[key], memory.project))
    }


def _birth(held: Iterable[Change]) -> bytes | None:
    texts = (change for change in merge.in_order(held) if merge.TEXT_FIELD in change.set)
    return next(map(history.essence, texts), None)
