"""Bringing memories and chats back: those selected from a source, or all of a backup."""

import os
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from ygg.domain import history
from ygg.domain.chat import ID_PREFIX, id_of
from ygg.domain.keys import STEM_DIGITS, digits_of, stem_of
from ygg.domain.memory import Edge, fold, project_key
from ygg.domain.shapes import Restoration, Restored
from ygg.domain.space_rules import RECORD_PREFIX, record_key, space_from
from ygg.errors import NotFound, Refusal
from ygg.importers.report import DELETED_SINCE, LEFT, Progress, Report
from ygg.operations.maintenance import backup_format
from ygg.operations.restore import source as sources
from ygg.operations.restore.chats import ChatRestore
from ygg.operations.restore.plan import Candidate, RestorePlan, live_keys
from ygg.operations.restore.source import RestoreSource
from ygg.operations.table import Operations
from ygg.store.chats.intake import Fate
from ygg.store.context import Context
from ygg.store.log import changes
from ygg.store.placing import spaces
from ygg.store.projections import memories, queries
from ygg.store.projections.finding import find_memory, id_start
from ygg.store.sqlite.database import Damaged, StoreError
from ygg.store.sqlite.sql import Db
from ygg.store.transaction import Transaction, batches
from ygg.store.writes.claiming import space_for_new
from ygg.store.writes.relating import missing_edges
from ygg.system.places.projects import GLOBAL
from ygg_sync import change as change_format
from ygg_sync.change import Change, InvalidChange
from ygg_sync.git.encryption import Ask
from ygg_sync.space_keys import is_chat, is_named, space_of

_HOW_TO_LIST = "With nothing named, `ygg restore` lists what it has"
# Stands for the machine's name, so that two machines which restore write equal changes.
_NODE = "restore"


@dataclass(frozen=True)
class Selection:
    """What is to come back. With nothing named, all that could is only listed."""

    ids: Sequence[str] = ()
    project: str | None = None
    all: bool = False

    @property
    def is_listing(self) -> bool:
        return not (self.ids or self.project or self.all)


def restore(
    client: Operations,
    *ids: str,
    source: str | os.PathLike[str] | None = None,
    project: str | None = None,
    all: bool = False,
    dry_run: bool = False,
    passphrase: str = "",
) -> Restoration:
    """As `ygg restore`, but it never asks. Check `failed` and `faults`."""
    given, selection = None if source is None else os.fspath(source), Selection(ids, project, all)
    with client.in_process() as context:
        prepared = prepare(context, given, selection, passphrase=passphrase)
        if dry_run or selection.is_listing:
            return prepared.preview()
        done = prepared.carry_out()
    client.wake_link(wait=False)
    return done


def prepare(
    context: Context,
    given: str | None,
    selection: Selection,
    *,
    ask: Ask | None = None,
    passphrase: str = "",
) -> "Restore":
    """Read the source. Nothing is written yet."""
    named = sum((bool(selection.ids), selection.project is not None, selection.all))
    if named > 1 or (selection.project is not None and not selection.project.strip()):
        raise Refusal("say what to bring back: ids, or --project and its name, or --all")
    selection = replace(selection, ids=list(dict.fromkeys(map(id_start, selection.ids))))
    with context.store.read() as db:
        live, stored = live_keys(db), changes.sound_ids(db)
    with suppress(StoreError), context.store.read_chats() as chats:  # `Restore` names the fault.
        stored |= changes.sound_ids(chats) if chats else set()
    source = RestoreSource(live, stored=stored)
    sources.read(context, given, source, ask, passphrase)
    return Restore(context, source, selection)


class Restore:
    def __init__(self, context: Context, source: RestoreSource, selection: Selection) -> None:
        self._context, self._source, self._selection = context, source, selection
        self._candidates: list[Candidate] = []
        self._chat_ids = tuple(each for each in selection.ids if each.startswith(ID_PREFIX))
        self._ids = [each for each in selection.ids if each not in self._chat_ids]
        self._chats: ChatRestore
        self._choose()

    def preview(self) -> Restoration:
        return self._report(dry_run=True)

    def carry_out(self, progress: Progress = lambda _: None) -> Restoration:
        """No more than the preview had. It is planned again, as the store may have moved on."""
        with self._context.store.read() as db:
            has_moved_on = changes.position(db) != self._position
        if has_moved_on:
            shown = {each.memory.key for each in self._candidates if not each.alive_as}
            chats = self._chats
            self._choose()
            self._chats = chats  # They are judged again as they are written.
            self._candidates = [
                each for each in self._candidates if each.memory.key in shown or not each.can_return
            ]
        _write(self._context, self._plan, self._records(), self._returning(), progress)
        self._chats.write(with_tombstones=not self._selection.ids)
        return self._report(dry_run=False)

    def _choose(self) -> None:
        with self._context.store.read() as db:
            self._position, self._space_names = changes.position(db), spaces.names(db)
            self._plan = RestorePlan(
                self._context, db, self._source, live_keys(db), self._wanted(db)
            )
            self._present = self._of_others = 0
            self._chats = self._choose_chats(db)
            self._candidates = self._by_ids(db) if self._selection.ids else self._by_project(db)
        self._candidates.sort(
            key=lambda each: (each.project, each.memory.created_at, each.memory.key)
        )

    def _choose_chats(self, db: Db) -> ChatRestore:
        project = self._selection.project
        family = None if project is None else self._context.projects(db).family(project.strip())

        def is_wanted(id: str, name: str) -> bool:
            if self._selection.ids:
                return id.startswith(self._chat_ids)
            return family is None or project_key(name) in family

        arriving = set(map(space_of, self._plan.records))
        if self._chat_ids or not self._ids:
            try:
                chats = ChatRestore(self._context, self._source, arriving, is_wanted)
            except Damaged as error:  # The memories can still come back.
                self._source.faults.append(f"no chat can come back: {error}")
            else:
                for start in self._chat_ids:
                    chats.require_one(start)
                return chats
        return ChatRestore(self._context, RestoreSource(()), arriving, is_wanted)

    def _wanted(self, db: Db) -> Collection[str]:
        """The keys of the source that the selection may mean. Only these need to be traced."""
        selection, histories = self._selection, self._source.histories
        if selection.project is not None:
            family = self._context.projects(db).family(selection.project.strip())
            return [
                key
                for key, held in histories.items()
                if any(
                    project_key(str(c.set.get("project", GLOBAL))) in family for c in held.values()
                )
            ]
        if selection.ids and all(start in histories for start in self._ids):
            whole = set(map(stem_of, self._ids))
            return [key for key in histories if stem_of(key) in whole]
        stems = tuple(start.rpartition("_")[2][:STEM_DIGITS] for start in self._ids)
        found = [key for key in histories if digits_of(key).startswith(stems)]
        # An id may be that of a revival, which only its key history leads to.
        is_each_found = all(any(digits_of(key).startswith(s) for key in found) for s in stems)
        return found if selection.ids and is_each_found else histories

    def _by_ids(self, db: Db) -> list[Candidate]:
        every = [(key, each) for each in self._plan.candidates for key in each.key_history.keys]
        chosen: dict[str, Candidate] = {}
        whole = dict(every)  # A person may pick thousands, and each is then found at once.
        for start in self._ids:
            found = {
                each.memory.key: each
                for key, each in ([(start, whole[start])] if start in whole else every)
                if (key if "_" in start else digits_of(key)).startswith(start)
            }
            if len(found) > 1:
                raise Refusal(f"the id {start} is ambiguous. `ygg restore` lists whole ones")
            if not found:
                _require_alive(db, start)
                self._present += 1
            chosen |= found
        return list(chosen.values())

    def _by_project(self, db: Db) -> list[Candidate]:
        """Of this user and namespace, as `reset` takes them."""
        context, project = self._context, self._selection.project
        family = None if project is None else context.projects(db).family(project.strip())
        own = []
        for candidate in self._plan.candidates:
            if family is not None and project_key(candidate.project) not in family:
                continue
            if context.owns(candidate.memory):
                own.append(candidate)
            else:
                self._of_others += candidate.can_return
        here = memories.keys(db, context.scope(db).all(projects=family, archived=None))
        self._present = len(self._source.present.intersection(here))
        has_chats = self._chats.fates or self._chats.of_others
        if project and not (own or self._of_others or self._present or has_chats):
            raise NotFound(f"the source has no memory of {project[:64]!r}. {_HOW_TO_LIST}")
        return own

    def _returning(self) -> list[Candidate]:
        return [each for each in self._candidates if each.can_return]

    def _records(self) -> list[Change]:
        """What the store lacks about the returning memories' projects and spaces."""
        returning, lacking = self._returning(), self._plan.records
        names = {project_key(each.project) for each in returning}
        names |= {each.memory.project_key for each in returning}
        chats = self._chats.returning.values()
        names |= {project_key(verdict.heading.project) for verdict, _ in chats}

        def is_about_them(key: str) -> bool:
            folded = fold(self._source.records[key].values())
            fields = folded.fields if folded and not key.startswith(RECORD_PREFIX) else {}
            named = (fields.get("name"), fields.get("merged_into"))
            return any(project_key(name) in names for name in named if name)

        wanted = {key for key in lacking if self._selection.all or is_about_them(key)}
        in_spaces = {space_of(key) for key in (*wanted, *(each.key for each in returning))}
        wanted.update(map(record_key, in_spaces.union(space for _, space in chats)))
        return [change for key in sorted(wanted) for change in lacking.get(key, ())]

    def _report(self, *, dry_run: bool) -> Restoration:
        returning = self._returning()
        return {
            "dry_run": dry_run,
            "restored": len(returning),
            "memories": list(map(self._describe, returning)),
            "records": len({change.key for change in self._records()}),
            "already_here": self._present + sum(bool(each.alive_as) for each in self._candidates),
            "in_left_spaces": sum(each.obstacle == LEFT for each in self._candidates),
            "in_other_namespaces": self._of_others + self._chats.of_others,
            "chats": [
                {
                    "id": id_of(key),
                    "project": verdict.heading.project,
                    "space": self._name_of(space),
                    "title": verdict.heading.title,
                }
                for key, (verdict, space) in self._chats.returning.items()
            ],
            "chats_already_here": self._chats.count(Fate.PRESENT),
            "chats_left_out": self._chats.left_out(),
            "failed": [
                {"id": each.memory.key, "reason": each.obstacle}
                for each in self._candidates
                if each.obstacle not in ("", LEFT)
            ],
            "faults": self._source.faults,
        }

    def _name_of(self, space: str) -> str:
        if space not in self._space_names:
            key = record_key(space)
            self._space_names[space] = space_from(key, fold(self._plan.records.get(key, []))).name
        return self._space_names[space]

    def _describe(self, candidate: Candidate) -> Restored:
        past = candidate.key_history
        return {
            "id": candidate.memory.key,
            "new_id": candidate.key,
            "why": "deleted" if past.is_deleted else "moved" if past.has_moved else "missing",
            "project": candidate.project,
            "space": self._name_of(space_of(candidate.key)),
            "content": candidate.memory.content,
        }


def _require_alive(db: Db, start: str) -> None:
    try:
        find_memory(db, start)
    except NotFound:
        raise NotFound(f"the source has no memory {start[:36]}. {_HOW_TO_LIST}") from None


def import_backup(
    context: Context, path: Path, progress: Progress, *, dry_run: bool = False, revive: bool = False
) -> Report:
    """The union with a backup, deletes included."""
    if revive:
        return _revive(context, path, progress, dry_run=dry_run)
    report = backup_format.unite(context, str(path), progress, dry_run=dry_run)
    if refused := {each["id"] for each in report.skipped if each["reason"] == DELETED_SINCE}:
        # Some of them may only have moved.
        report.skipped = [each for each in report.skipped if each["reason"] != DELETED_SINCE]
        for candidate in _plan_import(context, path).candidates:
            if refused.isdisjoint(candidate.key_history.keys):
                continue
            if candidate.alive_as:
                report.duplicates += 1
            else:
                reason = candidate.obstacle or DELETED_SINCE
                report.skip("", reason, unreadable=False, id=candidate.memory.key)
    return report


def _revive(context: Context, path: Path, progress: Progress, *, dry_run: bool) -> Report:
    plan = _plan_import(context, path)
    rekeyed = [each for each in plan.candidates if each.key != each.memory.key]
    old_keys = {key for each in rekeyed for key in each.key_history.keys}
    report = backup_format.unite(context, str(path), progress, dry_run=dry_run, without=old_keys)
    if not dry_run:
        returning = [each for each in rekeyed if each.can_return]
        _write(context, plan, [], returning, lambda _: None)
    for candidate in rekeyed:
        if reason := candidate.obstacle:
            report.skip("", reason, unreadable=reason != LEFT, id=candidate.memory.key)
        elif candidate.alive_as:
            report.duplicates += 1
        else:
            report.added += 1
    return report


def _plan_import(context: Context, path: Path) -> RestorePlan:
    """As if the backup's deletes were taken: a key that it ends does not count as alive."""

    def but_chats() -> Iterator[Change]:
        return (each for each in backup_format.read(str(path), Report()) if not is_chat(each.key))

    ended = {change.key for change in but_chats() if change.deleted}
    with context.store.read() as db:
        live = live_keys(db) - ended
        source = RestoreSource(live, ended)
        source.add(but_chats())
        return RestorePlan(context, db, source, live, source.histories)


def _write(
    context: Context,
    plan: RestorePlan,
    records: Sequence[Change],
    chosen: Sequence[Candidate],
    progress: Progress,
) -> None:
    """A memory that did not come back gets an `obstacle`."""
    # First, so that after a crash no memory is here without the flags of its project.
    with context.store.write() as transaction:
        if plan.source.is_before_consents:  # All of its rules and claims were in force.
            new = {space_of(each.key) for each in records} - spaces.names(transaction.db).keys()
            spaces.set_trusted(transaction.db, new, is_trusted=True)
        transaction.add([*records, *plan.source.fences.values()])
        projects = context.projects(transaction.db)
        for project, space in {(each.project, space_of(each.key)) for each in chosen}:
            if is_named(space) and projects.named_spaces(project) == [space]:
                space_for_new(context, transaction, projects, project)
    waiting: list[Edge] = []
    done = 0
    for batch in batches(chosen):
        with context.store.write() as transaction:
            transaction.add(
                change for each in batch for change in _history(transaction.db, plan, each)
            )
            old_keys = [key for each in batch for key in each.key_history.keys]
            own = [edge for each in batch for edge in each.edges]
            edges = [*waiting, *queries.edges_naming(transaction.db, old_keys), *own]
            waiting = _relate_again(transaction, plan, edges)
            stored = memories.get_many(transaction.db, [each.key for each in batch])
        for candidate in batch:
            if not (candidate.key in stored or candidate.obstacle):
                candidate.obstacle = "another machine deleted it meanwhile. Try again"
        done += len(batch)
        progress(done)


def _history(db: Db, plan: RestorePlan, candidate: Candidate) -> list[Change]:
    old, held = candidate.memory.key, plan.source.histories[candidate.memory.key].values()
    if candidate.key == old:
        return list(held)
    if candidate.key_history.has_moved:
        return plan.local_copy(db, candidate)[1]

    def rename(other: str) -> str | None:
        new = plan.key_now(other)
        was_beside = space_of(other) == space_of(old)
        return new if was_beside and space_of(new) == space_of(candidate.key) else None

    # As in a move, no project of the space that it leaves is named in the new one.
    project = None if space_of(candidate.key) == space_of(old) else candidate.project
    try:
        return history.rewritten(held, candidate.key, rename, project=project)
    except InvalidChange as error:
        candidate.obstacle = f"its history cannot be written again: {error}"
        return []


def _relate_again(transaction: Transaction, plan: RestorePlan, edges: list[Edge]) -> list[Edge]:
    """Write the edges that no history brought. Returns those whose holder is not back yet."""
    missing, waiting = missing_edges(transaction.db, edges, plan.key_now)
    transaction.add(
        change_format.write(owner, round(edge.created_at * 1000), _NODE, {field: True})
        for (owner, field), edge in missing.items()
    )
    return waiting
