"""Finding out what became of a memory that a source holds, through moves and revivals."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

from ygg.domain import history, keys
from ygg.domain.memory import Memory
from ygg.operations.restore.source import RestoreSource
from ygg.store import changes, lineage, memories
from ygg.store.memories import Filter
from ygg.store.projects import Projects
from ygg.store.sql import Db
from ygg_sync import merge
from ygg_sync.change import Change
from ygg_sync.spaces import space_of


@dataclass
class Trail:
    keys: list[str] = field(default_factory=list)
    """Those that the memory has had, oldest first."""
    is_deleted: bool = False
    """Whether its last line of keys was deleted. If it has not moved either, it is only missing."""
    has_moved: bool = False
    """To a space that this machine does not hold."""
    was_left: bool = False
    """It went with a space that this machine has left."""
    alive_as: str | None = None

    def next_key(self, space: str) -> str:
        """The key under which it comes back in `space`."""
        key = keys.successor(self.keys[-1]) if self.is_deleted else self.keys[-1]
        return key if space_of(key) == space else keys.moved(key, space)


def live_keys(db: Db) -> set[str]:
    return set(memories.keys(db, Filter(archived=None)))


def trace(db: Db, source: RestoreSource, starts: Collection[str]) -> list[Trail]:
    """One trail for each memory, however many of its keys are among `starts`."""
    in_source = defaultdict(list)
    for key in (*source.histories, *source.ended):
        in_source[keys.stem_of(key)].append(key)
    trails = [Trail() for _ in starts]
    steps = list(zip(trails, starts, strict=True))
    while steps:
        paths = lineage.follow(db, [key for _, key in steps], in_source)
        following = []
        for trail, key in steps:
            ended, alive_as = paths[key]
            if alive_as and alive_as not in source.gone:
                trail.alive_as = alive_as
            elif alive_as:
                ended = [*ended, alive_as]
            trail.keys += ended
            following += [(trail, keys.successor(each)) for each in ended]
        steps = following
    _note_ends(db, source, trails)
    longest_last = sorted(trails, key=lambda trail: len(trail.keys))
    return list({trail.keys[-1]: trail for trail in longest_last if trail.keys}.values())


def _note_ends(db: Db, source: RestoreSource, trails: list[Trail]) -> None:
    lost = [trail for trail in trails if trail.keys and not trail.alive_as]
    ended = lineage.ended_among(db, (key for trail in lost for key in trail.keys))
    deleted, left = changes.deleted_among(db, ended), lineage.left_keys(db)
    for trail in lost:
        last = trail.keys[-1]
        has_ended = last in ended or last in source.ended
        line = (key for key in trail.keys if keys.stem_of(key) == keys.stem_of(last))
        trail.is_deleted = has_ended and any(k in deleted or source.ended.get(k) for k in line)
        trail.has_moved = has_ended and not trail.is_deleted
        trail.was_left = space_of(last) in left or any(
            keys.mark_of(keys.moved(last, space)) in had for space, had in left.items()
        )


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
