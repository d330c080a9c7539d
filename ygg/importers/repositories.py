"""Finding the repositories that imported records come from, and whether ygg is off in them.

A reader knows only a folder's name, but two repositories can share a name, and one can be renamed.
"""

import os
from collections.abc import Sequence
from functools import cache

from ygg.domain.memory import project_key
from ygg.domain.repository_identity import is_named_by_git
from ygg.importers import folders
from ygg.importers.drafts import ImportJob, MemoryDraft
from ygg.importers.record import SourceRecord
from ygg.store.context import Context
from ygg.store.placing import off_projects
from ygg.store.placing.projects import Projects
from ygg.store.sqlite.sql import Db
from ygg.system.places import off_list
from ygg.system.places.projects import Place


class OffSources:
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
        return self._is_off(folder, project) or self._is_off(around, None)

    def _look(self, folder: str, project: str | None) -> bool:
        place = folders.place_of(folder and os.path.abspath(folder))
        return bool(off_projects.find(self._context, place, project))


def find_checkouts(drafts: Sequence[MemoryDraft]) -> None:
    """Call it outside a transaction, since it may start git."""
    place_at = cache(folders.place_of)
    for draft in drafts:
        if draft.keeps_id:  # An export names its projects itself, wherever it lies.
            continue
        place = place_at(draft.folder or os.path.dirname(draft.origin))
        is_named_so = place and project_key(place.project) == project_key(draft.fields["project"])
        if place and is_named_so and is_named_by_git(place):
            draft.checkout = place


def name_projects(db: Db, drafts: Sequence[MemoryDraft]) -> None:
    """As a save in each checkout would, in turn: two namesakes in one batch are told apart."""
    projects = Projects(db)
    names: dict[Place, str] = {}
    for draft in drafts:
        if place := draft.checkout:
            if place not in names:
                names[place] = projects.identify(place)[0]
                projects.suppose(names[place], place)
            draft.fields["project"] = names[place]
