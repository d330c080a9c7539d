"""What became of each memory of a source, whether it can come back, and under which key."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from functools import cache

from ygg.domain import history, keys
from ygg.domain.memory import BY_MOVE, Edge, Memory, edges_of, fold, memory_of, project_key
from ygg.errors import Refusal
from ygg.importers.report import LEFT
from ygg.operations.restore.source import Claims, RestoreSource, claimed_project
from ygg.store.context import Context
from ygg.store.log import changes, lineage
from ygg.store.placing import spaces
from ygg.store.placing.projects import Projects
from ygg.store.projections import memories
from ygg.store.projections.memories import Filter
from ygg.store.sqlite.sql import Db
from ygg_sync import merge
from ygg_sync.change import Change
from ygg_sync.space_keys import LOCAL, SHARED, is_named, space_of


@dataclass
class KeyHistory:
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


def _trace(db: Db, source: RestoreSource, starts: Collection[str]) -> list[KeyHistory]:
    """One for each memory, however many of its keys are among `starts`."""
    in_source = defaultdict(list)
    for key in (*source.histories, *source.ended):
        in_source[keys.stem_of(key)].append(key)
    key_histories = [KeyHistory() for _ in starts]
    steps = list(zip(key_histories, starts, strict=True))
    while steps:
        paths = lineage.follow(db, [key for _, key in steps], in_source)
        following = []
        for key_history, key in steps:
            ended, alive_as = paths[key]
            if alive_as and alive_as not in source.gone:
                key_history.alive_as = alive_as
            elif alive_as:
                ended = [*ended, alive_as]
            key_history.keys += ended
            following += [(key_history, keys.successor(each)) for each in ended]
        steps = following
    _note_ends(db, source, key_histories)
    longest_last = sorted(key_histories, key=lambda each: len(each.keys))
    return list({each.keys[-1]: each for each in longest_last if each.keys}.values())


def _note_ends(db: Db, source: RestoreSource, key_histories: list[KeyHistory]) -> None:
    lost = [each for each in key_histories if each.keys and not each.alive_as]
    ended = lineage.ended_among(db, (key for each in lost for key in each.keys))
    deleted, left = changes.deleted_among(db, ended), lineage.left_keys(db)
    for key_history in lost:
        last = key_history.keys[-1]
        has_ended = last in ended or last in source.ended
        line = (key for key in key_history.keys if keys.stem_of(key) == keys.stem_of(last))
        key_history.is_deleted = has_ended and any(
            k in deleted or source.ended.get(k) for k in line
        )
        key_history.has_moved = has_ended and not key_history.is_deleted
        key_history.was_left = space_of(last) in left or any(
            keys.mark_of(keys.moved(last, space)) in had for space, had in left.items()
        )


def _alive_elsewhere(db: Db, lost: Collection[Memory], source: RestoreSource) -> dict[str, str]:
    """The live key of each memory that came back through a space that this machine never held.

    Its first text identifies it: that keeps its time and its machine under every key.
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


@dataclass
class Candidate:
    key_history: KeyHistory
    memory: Memory
    """As the source last knew it."""
    project: str
    """The name that its project goes by now."""
    edges: list[Edge]
    key: str = ""
    """Under which it is alive, or would come back."""
    obstacle: str = ""

    @property
    def alive_as(self) -> str | None:
        return self.key_history.alive_as

    @property
    def can_return(self) -> bool:
        return not (self.alive_as or self.obstacle)


class RestorePlan:
    def __init__(
        self,
        context: Context,
        db: Db,
        source: RestoreSource,
        live: Collection[str],
        wanted: Collection[str],
    ) -> None:
        """Only the `wanted` keys of the source, and those that they are related to, are traced."""
        self.source = source
        self._db, self._projects, self._left = db, context.projects(db), spaces.left(db)
        self.records: dict[str, list[Change]] = {}
        """What the store lacks of each record of a project or a space."""
        self._arriving: Claims = defaultdict(set)
        self._left_since: dict[str, float] = {}
        self._claims: Claims = {}
        self._is_in_doubt = cache(self._projects.is_in_doubt)
        self._compare_records()
        self.candidates = list(filter(None, map(self._candidate, _trace(db, source, wanted))))
        lost = [each.memory for each in self.candidates if not each.alive_as]
        elsewhere = _alive_elsewhere(db, lost, source)
        for candidate in self.candidates:
            if elsewhere.get(candidate.memory.key) in live:
                candidate.key_history.alive_as = elsewhere[candidate.memory.key]
            try:
                candidate.key = candidate.alive_as or self._next_key(candidate)
            except Refusal as error:
                candidate.obstacle = str(error)
        self._now = {
            old: each.key for each in self.candidates if each.key for old in each.key_history.keys
        }
        related = {
            end
            for each in self.candidates
            for edge in each.edges
            for end in (edge.from_key, edge.to_key)
            if end not in self._now and end not in live
        }
        for key_history in _trace(db, source, related):
            if key_history.alive_as:
                self._now |= dict.fromkeys(key_history.keys, key_history.alive_as)

    def key_now(self, key: str) -> str:
        return self._now.get(key, key)

    def local_copy(self, db: Db, candidate: Candidate) -> tuple[str, list[Change]]:
        """The key and the changes for a memory that has moved out of this machine's reach."""
        old, last = candidate.memory.key, candidate.key_history.keys[-1]
        held: Collection[Change] = self.source.histories[old].values()
        # The source has it from before a delete, and a copy in that line would be deleted too.
        if keys.stem_of(old) != keys.stem_of(last):
            held = history.rewritten(held, last, lambda other: other)
        return lineage.local_copy(db, held, BY_MOVE, is_asked_for=True)

    def _compare_records(self) -> None:
        held = changes.of_keys(self._db, self.source.records)
        for key, by_id in self.source.records.items():
            record = list(by_id.values())
            project = claimed_project(record)
            if key in self.source.ended:
                continue
            if space_of(key) in self._left:
                if project:
                    self._left_since[project] = max(change.stamp for change in record) / 1000
            elif lacking := merge.union(held.get(key, []), record)[0]:
                self.records[key] = lacking
                if project := claimed_project(held.get(key, []) + lacking):
                    self._arriving[project].add(space_of(key))

    def _candidate(self, key_history: KeyHistory) -> Candidate | None:
        key = next(key for key in reversed(key_history.keys) if key in self.source.histories)
        folded = fold(self.source.histories[key].values())
        if folded and (memory := memory_of(0, key, folded)):
            return Candidate(
                key_history, memory, self._projects.resolve(memory.project), edges_of(key, folded)
            )
        return None

    def _next_key(self, candidate: Candidate) -> str:
        if candidate.key_history.was_left:
            raise Refusal(LEFT)
        if candidate.key_history.has_moved:
            return self.local_copy(self._db, candidate)[0]
        space = self._space_for(candidate)
        is_fenced = space == SHARED and self._is_in_doubt(candidate.project)
        return candidate.key_history.next_key(LOCAL if is_fenced else space)

    def _space_for(self, candidate: Candidate) -> str:
        """Its project's. A memory that was kept apart from its project stays where it last was."""
        memory, was = candidate.memory, space_of(candidate.key_history.keys[-1])
        names = {memory.project_key, project_key(candidate.project)}
        beside = self.source.claims_beside[memory.key]
        then = {space for name in names for space in beside.get(name, ())}
        now = self._claims_now(candidate.project)
        went_with_space = any(memory.created_at < self._left_since.get(name, 0) for name in names)
        if was == SHARED and went_with_space and not now:
            raise Refusal(LEFT)
        # Other machines may still have it under this key, and must not get it twice.
        if not candidate.key_history.is_deleted and now <= then | {SHARED}:
            return was
        if LOCAL in now:
            return LOCAL
        if was != SHARED and (was in now or not (now and self._has_left(candidate, was, then))):
            return was
        named = list(filter(is_named, now))
        if len(named) > 1:
            raise Refusal("two spaces claim its project. Choose with `ygg space move`")
        return named[0] if named else SHARED

    def _claims_now(self, project: str) -> set[str]:
        if project not in self._claims:
            projects = self._projects
            arriving = (self._arriving[name] for name in projects.family(project))
            self._claims[project] = projects.claims(project).union(
                projects.named_spaces(project), *arriving
            )
        return self._claims[project]

    def _has_left(self, candidate: Candidate, space: str, then: set[str]) -> bool:
        """Whether the whole project was once in this space, which no longer claims it."""
        record = keys.project_record_key(candidate.project, space)
        return space in then or (
            is_named(space) and bool(changes.deleted_among(self._db, [record]))
        )
