"""A restore: the part of a source that a person asked for, to be shown and then written."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from ygg.domain.keys import STEM_DIGITS, digits_of
from ygg.domain.memory import fold, project_key
from ygg.domain.shapes import Restoration, Restored
from ygg.domain.spaces import RECORD_PREFIX, record_key, space_from
from ygg.errors import NotFound, Refusal
from ygg.git_sync.keys import Ask
from ygg.importers.report import LEFT, Progress
from ygg.operations.restore import source as sources
from ygg.operations.restore import writing
from ygg.operations.restore.planning import Fate, RestorePlan
from ygg.operations.restore.source import RestoreSource
from ygg.operations.restore.tracing import live_keys
from ygg.store import changes, memories, spaces
from ygg.store.context import Context
from ygg.store.finding import find_memory, id_start
from ygg.store.sql import Db
from ygg.system.projects import GLOBAL
from ygg_sync.change import Change
from ygg_sync.spaces import space_of

_HOW_TO_LIST = "With nothing named, `ygg restore` lists what it has"


@dataclass(frozen=True)
class Wish:
    """What is to come back. With nothing named, all that could is only listed."""

    ids: Sequence[str] = ()
    project: str | None = None
    all: bool = False

    @property
    def is_listing(self) -> bool:
        return not (self.ids or self.project or self.all)


def prepare(
    context: Context, given: str | None, wish: Wish, *, ask: Ask | None = None, passphrase: str = ""
) -> "Restore":
    """Read the source. Nothing is written yet."""
    named = sum((bool(wish.ids), wish.project is not None, wish.all))
    if named > 1 or (wish.project is not None and not wish.project.strip()):
        raise Refusal("say what to bring back: ids, or --project and its name, or --all")
    wish = replace(wish, ids=list(dict.fromkeys(map(id_start, wish.ids))))
    with context.store.read() as db:
        source = RestoreSource(live_keys(db))
    sources.read(context, given, source, ask, passphrase)
    return Restore(context, source, wish)


class Restore:
    def __init__(self, context: Context, source: RestoreSource, wish: Wish) -> None:
        self._context, self._source, self._wish = context, source, wish
        self._fates: list[Fate] = []
        self._choose()

    def preview(self) -> Restoration:
        return self._report(dry_run=True)

    def carry_out(self, progress: Progress = lambda _: None) -> Restoration:
        """No more than the preview had. It is planned again, as the store may have moved on."""
        with self._context.store.read() as db:
            has_moved_on = changes.position(db) != self._position
        if has_moved_on:
            shown = {fate.memory.key for fate in self._fates if not fate.trail.alive_as}
            self._choose()
            self._fates = [
                fate for fate in self._fates if fate.memory.key in shown or not fate.can_return
            ]
        writing.write(self._context, self._plan, self._records(), self._returning(), progress)
        return self._report(dry_run=False)

    def _choose(self) -> None:
        with self._context.store.read() as db:
            self._position, self._space_names = changes.position(db), spaces.names(db)
            self._plan = RestorePlan(
                self._context, db, self._source, live_keys(db), self._wanted(db)
            )
            self._present = self._of_others = 0
            self._fates = self._by_ids(db) if self._wish.ids else self._by_project(db)
        self._fates.sort(key=lambda fate: (fate.project, fate.memory.created_at, fate.memory.key))

    def _wanted(self, db: Db) -> Collection[str]:
        """The keys of the source that the wish may mean, so that the rest costs nothing more."""
        wish, histories = self._wish, self._source.histories
        if wish.project is not None:
            family = self._context.projects(db).family(wish.project.strip())
            return [
                key
                for key, held in histories.items()
                if any(
                    project_key(str(c.set.get("project", GLOBAL))) in family for c in held.values()
                )
            ]
        stems = tuple(start.rpartition("_")[2][:STEM_DIGITS] for start in wish.ids)
        found = [key for key in histories if digits_of(key).startswith(stems)]
        # An id may be that of a revival, which only its trail leads to.
        is_each_found = all(any(digits_of(key).startswith(s) for key in found) for s in stems)
        return found if wish.ids and is_each_found else histories

    def _by_ids(self, db: Db) -> list[Fate]:
        every = [(key, fate) for fate in self._plan.fates for key in fate.trail.keys]
        chosen: dict[str, Fate] = {}
        for start in self._wish.ids:
            found = {
                fate.memory.key: fate
                for key, fate in every
                if (key if "_" in start else digits_of(key)).startswith(start)
            }
            if len(found) > 1:
                raise Refusal(f"the id {start} is ambiguous. `ygg restore` lists whole ones")
            if not found:
                _require_alive(db, start)
                self._present += 1
            chosen |= found
        return list(chosen.values())

    def _by_project(self, db: Db) -> list[Fate]:
        """Of this user and namespace, as `reset` takes them."""
        context, project = self._context, self._wish.project
        family = None if project is None else context.projects(db).family(project.strip())
        own = []
        for fate in self._plan.fates:
            if family is not None and project_key(fate.project) not in family:
                continue
            if context.owns(fate.memory):
                own.append(fate)
            else:
                self._of_others += fate.can_return
        here = memories.keys(db, context.scope(db).all(projects=family, archived=None))
        self._present = len(self._source.present.intersection(here))
        if project and not (own or self._of_others or self._present):
            raise NotFound(f"the source has no memory of {project[:64]!r}. {_HOW_TO_LIST}")
        return own

    def _returning(self) -> list[Fate]:
        return [fate for fate in self._fates if fate.can_return]

    def _records(self) -> list[Change]:
        """What the store lacks about the returning memories' projects and spaces."""
        returning, lacking = self._returning(), self._plan.records
        names = {project_key(fate.project) for fate in returning}
        names |= {fate.memory.project_key for fate in returning}

        def is_about_them(key: str) -> bool:
            folded = fold(self._source.records[key].values())
            fields = folded.fields if folded and not key.startswith(RECORD_PREFIX) else {}
            named = (fields.get("name"), fields.get("merged_into"))
            return any(project_key(name) in names for name in named if name)

        wanted = {key for key in lacking if self._wish.all or is_about_them(key)}
        in_spaces = {space_of(key) for key in (*wanted, *(fate.key for fate in returning))}
        wanted.update(map(record_key, in_spaces))
        return [change for key in sorted(wanted) for change in lacking.get(key, ())]

    def _report(self, *, dry_run: bool) -> Restoration:
        returning = self._returning()
        return {
            "dry_run": dry_run,
            "restored": len(returning),
            "memories": list(map(self._describe, returning)),
            "records": len({change.key for change in self._records()}),
            "already_here": self._present + sum(bool(fate.trail.alive_as) for fate in self._fates),
            "in_left_spaces": sum(fate.obstacle == LEFT for fate in self._fates),
            "in_other_namespaces": self._of_others,
            "failed": [
                {"id": fate.memory.key, "reason": fate.obstacle}
                for fate in self._fates
                if fate.obstacle not in ("", LEFT)
            ],
            "faults": self._source.faults,
        }

    def _describe(self, fate: Fate) -> Restored:
        space = space_of(fate.key)
        if space not in self._space_names:
            key = record_key(space)
            self._space_names[space] = space_from(key, fold(self._plan.records.get(key, []))).name
        return {
            "id": fate.memory.key,
            "new_id": fate.key,
            "project": fate.project,
            "space": self._space_names[space],
            "content": fate.memory.content,
        }


def _require_alive(db: Db, start: str) -> None:
    try:
        find_memory(db, start)
    except NotFound:
        raise NotFound(f"the source has no memory {start[:36]}. {_HOW_TO_LIST}") from None
