"""The one way in for every reader's records: guard, compare, and save in short transactions."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from ygg.domain import limits
from ygg.domain.jsontype import Json
from ygg.domain.memory import project_key
from ygg.domain.repository_identity import is_named_by_git
from ygg.errors import Refusal
from ygg.importers import folders
from ygg.importers.drafts import ImportJob, MemoryDraft, drafts_of, key_of
from ygg.importers.planning import ImportPlan, Step
from ygg.importers.record import Item, LeftOut, SourceRecord, SourceRelation
from ygg.importers.report import OFF, Progress, Report
from ygg.store.context import Context
from ygg.store.placing import off_projects
from ygg.store.projections import imported
from ygg.store.sqlite.sql import Db
from ygg.store.writes import approval
from ygg.store.writes.claiming import note_traces, space_for_new
from ygg.system.files import textfiles
from ygg.system.places import off_list
from ygg_sync.change import is_key

_NOTE_SUFFIXES = (".md", ".mdc")
# A batch of this size holds the write lock for only a fraction of a second.
_BATCH_STEPS = 2000
_BATCH_CHARACTERS = 1024 * 1024


def load(
    context: Context,
    job: ImportJob,
    items: Iterable[Item],
    report: Report,
    progress: Progress = lambda _: None,
    *,
    with_last: Callable[[Db], None] | None = None,
) -> None:
    """`with_last` runs in the transaction of the last batch, to note how far a job has come."""
    texts: dict[int, str] = {}
    planned: set[str] = set()
    done = 0
    for batch, is_last in _batches(_steps(context, job, items, report)):
        _find_checkouts([step for step in batch if isinstance(step, MemoryDraft)])
        _hash_fences(context, job, batch)
        if job.dry_run:
            with context.store.read() as db:
                plan = ImportPlan(db, context.projects(db), job, report, texts, planned)
                plan.take(batch)
                planned.update(change.key for change in plan.changes)
        elif batch or with_last:
            with context.store.write() as transaction:
                projects = context.projects(transaction.db)
                plan = ImportPlan(transaction.db, projects, job, report, {})
                plan.take(batch)
                for name, as_seen in plan.in_named_spaces.items():
                    space_for_new(context, transaction, as_seen, name)
                for (name, space), place in plan.checkouts.items():
                    note_traces(context, transaction, projects, name, space, place)
                transaction.add(plan.changes)
                if job.needs_approval:
                    approval.hold(context, transaction, plan.changes)
                imported.forget_source(transaction.db, plan.given_up)
                imported.set_origins(transaction.db, plan.origins)
                if is_last and with_last:
                    with_last(transaction.db)
        done += len(batch)
        progress(done)


def _hash_fences(context: Context, job: ImportJob, batch: list[Step]) -> None:
    """Fill the cache of the fences' slow hashes before taking the write lock."""
    with context.store.read() as db:
        if (projects := context.projects(db)).directory.outside:
            drafts = [step for step in batch if isinstance(step, MemoryDraft)]
            ImportPlan(db, projects, job, Report(), {}).apply_rules(drafts)
            for name in {draft.fields["project"] for draft in drafts}:
                projects.is_in_doubt(name)


def _steps(
    context: Context, job: ImportJob, items: Iterable[Item], report: Report
) -> Iterator[Step]:
    def key(name: str) -> str:
        return name if is_key(name) else key_of(context, job, name)

    off = _OffSources(context, job)
    for item in items:
        if isinstance(item, SourceRecord) and off.holds(item):
            report.skip(reason=OFF, unreadable=False, **item.where)
        elif isinstance(item, SourceRecord):
            try:
                yield from drafts_of(context, job, item)
            except (Refusal, LeftOut) as error:
                where = (
                    _with_line_of_secret(item.where)
                    if limits.HOLDS_SECRET in str(error)
                    else item.where
                )
                report.skip(reason=str(error), unreadable=isinstance(error, Refusal), **where)
        elif isinstance(item, SourceRelation):
            where = item.where | {"id": f"{item.start} {item.type} {item.end}"}
            yield SourceRelation(key(item.start), item.type, key(item.end), where)
        else:
            yield item._replace(key=key(item.key))


def _batches(steps: Iterable[Step]) -> Iterator[tuple[list[Step], bool]]:
    batch: list[Step] = []
    size = 0
    for step in steps:
        batch.append(step)
        size += len(step.fields["content"]) if isinstance(step, MemoryDraft) else 0
        if len(batch) >= _BATCH_STEPS or size >= _BATCH_CHARACTERS:
            yield batch, False
            batch, size = [], 0
    yield batch, True


def _with_line_of_secret(where: Json) -> Json:
    """Adds the secret's line, for a note that is a file of its own."""
    if where.keys() == {"file"} and (path := Path(where["file"])).suffix in _NOTE_SUFFIXES:
        with suppress(OSError):
            if found := limits.secret_in(textfiles.decode_prose(path.read_bytes())):
                return where | {"line": found[1]}
    return where


class _OffSources:
    """Tells the records that come from, or are meant for, a project in which ygg is off."""

    def __init__(self, context: Context, job: ImportJob) -> None:
        self._context, self._job = context, job
        self._is_any_off = bool(off_list.read(context.home))
        self._is_off = cache(self._look)

    def holds(self, record: SourceRecord) -> bool:
        # A record with a ygg id is an existing memory, which a sync would also bring.
        if not self._is_any_off or record.key:
            return False
        project = record.project.strip() or self._job.project
        around = os.path.dirname(record.where.get("file") or self._job.origin)
        folder = record.folder or self._job.folder or around
        others = (self._is_off(each, None) for each in (around, *record.other_folders))
        return self._is_off(folder, project) or any(others)

    def _look(self, folder: str, project: str | None) -> bool:
        place = folders.place_of(folder and os.path.abspath(folder))
        return bool(off_projects.find(self._context, place, project))


def _find_checkouts(drafts: Sequence[MemoryDraft]) -> None:
    """A reader knows only a folder's name, but two repositories can share one, or be renamed.

    Call it outside a transaction, since it may start git.
    """
    place_at = cache(folders.place_of)
    for draft in drafts:
        if draft.keeps_id:  # An export names its projects itself, wherever it lies.
            continue
        place = place_at(draft.folder or os.path.dirname(draft.origin))
        is_named_so = place and project_key(place.project) == project_key(draft.fields["project"])
        if place and is_named_so and is_named_by_git(place):
            draft.checkout = place
