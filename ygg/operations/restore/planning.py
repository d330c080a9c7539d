"""Deciding, for each memory of a source, whether it can come back, and where."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from functools import cache

from ygg.domain import keys
from ygg.domain.memory import BY_MOVE, Edge, Memory, edges_of, fold, memory_of, project_key
from ygg.errors import Refusal
from ygg.importers.report import LEFT
from ygg.operations.restore import tracing
from ygg.operations.restore.source import Claims, RestoreSource, claimed_project
from ygg.operations.restore.tracing import Trail
from ygg.store import changes, lineage, spaces
from ygg.store.context import Context
from ygg.store.sql import Db
from ygg_sync import merge
from ygg_sync.change import Change
from ygg_sync.spaces import LOCAL, SHARED, is_named, space_of


@dataclass
class Fate:
    trail: Trail
    memory: Memory
    """As the source last knew it."""
    project: str
    """The name that its project goes by now."""
    edges: list[Edge]
    key: str = ""
    """Under which it is alive, or would come back."""
    obstacle: str = ""

    @property
    def can_return(self) -> bool:
        return not (self.trail.alive_as or self.obstacle)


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
        self.fates = [fate for fate in map(self._fate, tracing.trace(db, source, wanted)) if fate]
        lost = [fate.memory for fate in self.fates if not fate.trail.alive_as]
        elsewhere = tracing.alive_elsewhere(db, lost, source)
        for fate in self.fates:
            if elsewhere.get(fate.memory.key) in live:
                fate.trail.alive_as = elsewhere[fate.memory.key]
            try:
                fate.key = fate.trail.alive_as or self._next_key(fate)
            except Refusal as error:
                fate.obstacle = str(error)
        self._now = {old: fate.key for fate in self.fates if fate.key for old in fate.trail.keys}
        related = {
            end
            for fate in self.fates
            for edge in fate.edges
            for end in (edge.from_key, edge.to_key)
            if end not in self._now and end not in live
        }
        for trail in tracing.trace(db, source, related):
            self._now |= dict.fromkeys(trail.keys, trail.alive_as) if trail.alive_as else {}

    def key_now(self, key: str) -> str:
        return self._now.get(key, key)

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

    def _fate(self, trail: Trail) -> Fate | None:
        key = next(key for key in reversed(trail.keys) if key in self.source.histories)
        folded = fold(self.source.histories[key].values())
        if folded and (memory := memory_of(0, key, folded)):
            return Fate(
                trail, memory, self._projects.resolve(memory.project), edges_of(key, folded)
            )
        return None

    def _next_key(self, fate: Fate) -> str:
        if fate.trail.was_left:
            raise Refusal(LEFT)
        if fate.trail.has_moved:
            held = self.source.histories[fate.memory.key].values()
            return lineage.local_copy(self._db, held, BY_MOVE, is_asked_for=True)[0]
        space = self._space_for(fate)
        is_fenced = space == SHARED and self._is_in_doubt(fate.project)
        return fate.trail.next_key(LOCAL if is_fenced else space)

    def _space_for(self, fate: Fate) -> str:
        """Its project's. A memory that was kept apart from its project stays where it last was."""
        memory, was = fate.memory, space_of(fate.trail.keys[-1])
        names = {memory.project_key, project_key(fate.project)}
        beside = self.source.claims_beside[memory.key]
        then = {space for name in names for space in beside.get(name, ())}
        now = self._claims_now(fate.project)
        went_with_space = any(memory.created_at < self._left_since.get(name, 0) for name in names)
        if was == SHARED and went_with_space and not now:
            raise Refusal(LEFT)
        # Other machines may still have it under this key, and must not get it twice.
        if not fate.trail.is_deleted and now <= then | {SHARED}:
            return was
        if LOCAL in now:
            return LOCAL
        if was != SHARED and (was in now or not (now and self._has_left(fate, was, then))):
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

    def _has_left(self, fate: Fate, space: str, then: set[str]) -> bool:
        """Whether the whole project was once in this space, which no longer claims it."""
        record = keys.project_record_key(fate.project, space)
        return space in then or (
            is_named(space) and bool(changes.deleted_among(self._db, [record]))
        )
